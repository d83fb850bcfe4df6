/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The least that a RoCE transport on UDP sockets could cost. It pays for both CRCs, the copy into
 * the program's buffer, acknowledgements and a window.
 */
#include <arpa/inet.h>
#include <err.h>
#include <isa-l/crc.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "xroce/limits.h"
#include "xroce/roce.h"

static const char usage[] = "usage: socket_floor ping|pong|send|recv SELF PEER PAYLOAD\n"
			    "ping prints microseconds one way, and recv Gb/s.";

enum {
	BTH = sizeof(struct roce_bth),
	ACK = BTH + 4 + ROCE_ICRC_SIZE,
	MESSAGE = 64 << 10,
	/* In GSO buffers. One ACK answers two. */
	WINDOW = 12,
};

#define WARM_UP (400 * MILLISECOND)
#define DURATION SECOND
/* For which the side that prints nothing goes on, since it may have started earlier. */
#define GRACE (500 * MILLISECOND)

static _Alignas(4096) uint8_t source[2 * MESSAGE], destination[2 * MESSAGE];
static unsigned int payload;

static int udp;
static struct sockaddr_in peer_address;
static unsigned int gso_packets;
static volatile uint32_t last_crc;

static void set_option(int level, int name, int value)
{
	if (setsockopt(udp, level, name, &value, sizeof(value)))
		err(1, "setsockopt");
}

static void open_socket(const char *self, const char *peer)
{
	struct sockaddr_in own = { .sin_family = AF_INET, .sin_port = htons(ROCE_UDP_PORT) };

	peer_address = own;
	if (!inet_aton(self, &own.sin_addr) || !inet_aton(peer, &peer_address.sin_addr))
		errx(2, usage);
	gso_packets = MIN(65000 / (BTH + payload + ROCE_ICRC_SIZE), XROCE_MAX_GSO_PACKETS);
	udp = socket(AF_INET, SOCK_DGRAM, 0);
	set_option(SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
	set_option(SOL_UDP, UDP_GRO, 1);
	set_option(SOL_UDP, UDP_SEGMENT, (int)(BTH + payload + ROCE_ICRC_SIZE));
	set_option(SOL_SOCKET, SO_RCVBUF, 4 << 20);
	if (bind(udp, (struct sockaddr *)&own, sizeof(own)))
		err(1, "bind");
}

/* The kernel gathers the payloads. A seam is one packet's ICRC and the next one's header. */
static void send_gso_buffer(unsigned int packets, bool with_ack)
{
	static uint8_t seams[XROCE_MAX_GSO_PACKETS + 1][ROCE_ICRC_SIZE + ACK];
	struct iovec parts[2 * XROCE_MAX_GSO_PACKETS + 1], *part = parts;

	for (size_t i = 0; i < packets; i++) {
		uint8_t *bytes = source + i * payload;

		last_crc = crc32_gzip_refl(crc32_gzip_refl(0, seams[i], BTH), bytes, payload);
		*part++ = (struct iovec){ seams[i], (i ? ROCE_ICRC_SIZE : 0) + BTH };
		*part++ = (struct iovec){ bytes, payload };
	}
	*part++ = (struct iovec){ seams[packets],
				  (packets ? ROCE_ICRC_SIZE : 0) + (with_ack ? ACK : 0) };
	if (sendmsg(udp,
		    &(struct msghdr){ .msg_name = &peer_address,
				      .msg_namelen = sizeof(peer_address),
				      .msg_iov = parts,
				      .msg_iovlen = part - parts },
		    0) < 0)
		err(1, "sendmsg");
}

static unsigned int take_gso_buffer(void)
{
	static _Alignas(4096) uint8_t datagram[MESSAGE];
	static unsigned int at;
	size_t size = BTH + payload + ROCE_ICRC_SIZE;
	ssize_t length = recv(udp, datagram, sizeof(datagram), MSG_DONTWAIT);
	unsigned int packets = MAX(length, 0) / size;

	for (size_t i = 0; i < packets; i++, at = (at + payload) % MESSAGE) {
		last_crc = crc32_gzip_refl(0, datagram + i * size, BTH + payload);
		memcpy(destination + at, datagram + i * size + BTH, payload);
	}
	return packets;
}

static void send_reply_and_ack(void)
{
	send_gso_buffer(1, true);
}

static void fill_window(void)
{
	static int in_flight;
	uint8_t ack[ACK];

	for (; in_flight < WINDOW; in_flight++)
		send_gso_buffer(gso_packets, false);
	while (recv(udp, ack, sizeof(ack), MSG_DONTWAIT) > 0)
		in_flight -= 2;
}

static unsigned int take_and_acknowledge(void)
{
	static unsigned int gso_buffers;
	unsigned int packets = take_gso_buffer();

	if (packets && ++gso_buffers % 2 == 0)
		send_gso_buffer(0, true);
	return packets;
}

static void ping(uint64_t start)
{
	uint64_t rounds = 0, now = start;

	for (; now < start + DURATION; now = clock_now(), rounds++) {
		send_reply_and_ack();
		while (!take_gso_buffer())
			if (clock_now() > now + SECOND)
				errx(1, "no answer");
	}
	printf("%.3f us\n", (double)(now - start) / MICROSECOND / 2 / (double)rounds);
}

static void count(uint64_t start)
{
	uint64_t packets = 0;

	while (clock_now() < start + WARM_UP)
		take_and_acknowledge();
	while (clock_now() < start + WARM_UP + DURATION)
		packets += take_and_acknowledge();
	printf("%.2f Gb/s\n", (double)(packets * payload * NBBY) / DURATION);
}

int main(int argc, char **argv)
{
	payload = argc == 5 ? strtoul(argv[4], NULL, 10) : 0;
	if (payload < ACK || payload > XROCE_MAX_MTU)
		errx(2, usage);
	memset(source, 1, sizeof(source));
	memset(destination, 2, sizeof(destination));
	open_socket(argv[2], argv[3]);
	/* Nothing is sent again, so the other side must be there first. */
	clock_sleep(!strcmp(argv[1], "ping") || !strcmp(argv[1], "send") ? 300 * MILLISECOND
									 : 200 * MILLISECOND);

	uint64_t start = clock_now();

	if (!strcmp(argv[1], "ping")) {
		ping(start);
	} else if (!strcmp(argv[1], "recv")) {
		count(start);
	} else if (!strcmp(argv[1], "pong")) {
		while (clock_now() < start + DURATION + GRACE)
			if (take_gso_buffer())
				send_reply_and_ack();
	} else {
		while (clock_now() < start + WARM_UP + DURATION + GRACE)
			fill_window();
	}
	return 0;
}
