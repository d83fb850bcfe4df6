/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * relay INTERFACE INTERFACE LEAST MOST: a cable that holds each frame for a random number of
 * microseconds, so that frames overtake each other, and that pads short frames as Ethernet does.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "common/raw_socket.h"

struct frame {
	TAILQ_ENTRY(frame) link;
	uint64_t due;
	int exit;
	ssize_t length;
	uint8_t bytes[ETH_FRAME_LEN + 4];
};

static TAILQ_HEAD(frames, frame) held = TAILQ_HEAD_INITIALIZER(held);
static uint64_t least, most;

static void hold(struct frame *frame)
{
	struct frame *before = TAILQ_LAST(&held, frames);

	frame->due = clock_now() + (least + lrand48() % (most - least + 1)) * MICROSECOND;
	while (before && before->due > frame->due)
		before = TAILQ_PREV(before, frames, link);
	if (before)
		TAILQ_INSERT_AFTER(&held, before, frame, link);
	else
		TAILQ_INSERT_HEAD(&held, frame, link);
}

static void take_frames(int entry, int exit)
{
	struct frame *frame;

	while ((frame = calloc(1, sizeof(*frame)))) {
		frame->exit = exit;
		frame->length = recv(entry, frame->bytes, sizeof(frame->bytes), MSG_DONTWAIT);
		if (frame->length < 0)
			break;
		if (frame->length < ETH_ZLEN && frame->bytes[23] == IPPROTO_UDP)
			puts("padded a UDP frame");
		frame->length = MAX(frame->length, ETH_ZLEN);
		hold(frame);
	}
	free(frame);
}

/* Returns the time until the next is due. */
static struct timespec release_frames(void)
{
	uint64_t now = clock_now();
	struct frame *frame = TAILQ_FIRST(&held), *next;

	for (; frame && frame->due <= now; frame = next) {
		next = TAILQ_NEXT(frame, link);
		send(frame->exit, frame->bytes, frame->length, 0);
		TAILQ_REMOVE(&held, frame, link);
		free(frame);
	}
	return frame ? (struct timespec){ .tv_nsec = frame->due - now }
		     : (struct timespec){ .tv_sec = 1 };
}

int main(int argc, char **argv)
{
	const int on = 1, buffer = 16 << 20;
	struct pollfd ends[2];

	if (argc != 5)
		errx(2, "usage: relay INTERFACE INTERFACE LEAST MOST");
	least = strtoul(argv[3], NULL, 0);
	most = strtoul(argv[4], NULL, 0);
	for (int i = 0; i < 2; i++) {
		ends[i] = (struct pollfd){ .fd = open_raw_socket(argv[1 + i]), .events = POLLIN };
		if (setsockopt(ends[i].fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on)) ||
		    setsockopt(ends[i].fd, SOL_SOCKET, SO_RCVBUFFORCE, &buffer, sizeof(buffer)))
			err(1, "setsockopt");
	}
	setlinebuf(stdout);
	puts("ready");
	for (;;) {
		struct timespec timeout = release_frames();

		ppoll(ends, 2, &timeout, NULL);
		take_frames(ends[0].fd, ends[1].fd);
		take_frames(ends[1].fd, ends[0].fd);
	}
}
