/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * relay INTERFACE INTERFACE LEAST MOST: a cable that holds each frame for a random number of
 * microseconds, so that frames may overtake each other, and that pads short frames as Ethernet
 * does. What the sender left to its offloads crosses as it is, which makes it fast enough to
 * measure by.
 */
#include <linux/virtio_net.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "common/raw_socket.h"

enum {
	OFFLOADS = sizeof(struct virtio_net_hdr), /* before each frame */
	BATCH = 16
};

struct frame {
	TAILQ_ENTRY(frame) link;
	uint64_t due;
	int exit;
	ssize_t length;
	uint8_t bytes[];
};

static TAILQ_HEAD(frames, frame) delayed = TAILQ_HEAD_INITIALIZER(delayed);
static uint64_t least, most;

static void delay_packet(struct frame *frame)
{
	struct frame *before = TAILQ_LAST(&delayed, frames);

	frame->due = clock_now() + (least + lrand48() % (most - least + 1)) * MICROSECOND;
	while (before && before->due > frame->due)
		before = TAILQ_PREV(before, frames, link);
	if (before)
		TAILQ_INSERT_AFTER(&delayed, before, frame, link);
	else
		TAILQ_INSERT_HEAD(&delayed, frame, link);
}

static void take_frames(int entry, int exit)
{
	static uint8_t bytes[1 << 17];

	for (int i = 0; i < BATCH; i++) {
		ssize_t length = recv(entry, bytes, sizeof(bytes), MSG_DONTWAIT);

		if (length < 0)
			return;

		ssize_t padded = MAX(length, OFFLOADS + ETH_ZLEN);
		struct frame *frame = malloc(sizeof(*frame) + padded);

		if (!frame)
			err(1, "malloc");
		if (length < padded && bytes[OFFLOADS + 23] == IPPROTO_UDP)
			puts("padded a UDP frame");
		memset(bytes + length, 0, padded - length);
		memcpy(frame->bytes, bytes, padded);
		frame->exit = exit;
		frame->length = padded;
		delay_packet(frame);
	}
}

/* Returns the time until the next is due. */
static struct timespec release_frames(void)
{
	uint64_t now = clock_now();
	struct frame *frame = TAILQ_FIRST(&delayed), *next;

	for (; frame && frame->due <= now; frame = next) {
		next = TAILQ_NEXT(frame, link);
		send(frame->exit, frame->bytes, frame->length, 0);
		TAILQ_REMOVE(&delayed, frame, link);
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
		    setsockopt(ends[i].fd, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof(on)) ||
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
