/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sends one UD packet as a raw frame, as a peer with other habits than xroce's would. */
#include <netinet/ether.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/queue_pair.h"
#include "common/raw_socket.h"
#include "common/reference.h"

static const char usage[] =
	"usage: forge [-i ID] [-s SIZE] [-p PRIORITY] [-c zero|correct|pseudo-header|wrong] [-d]\n"
	"             INTERFACE FROM_MAC TO_MAC FROM_ADDRESS TO_ADDRESS QPN\n"
	"-d damages the payload after the ICRC is made.";

static uint8_t frame[8192], *end = frame;

static void put(const void *bytes, size_t length)
{
	end = mempcpy(end, bytes, length);
}

static void put_number(uint32_t value, unsigned int length)
{
	while (length--)
		*end++ = value >> 8 * length;
}

static void patch_word(uint8_t *place, uint16_t value)
{
	place[0] = value >> 8;
	place[1] = value;
}

static void put_ip_header(bool ipv4, size_t udp_length, char **addresses)
{
	uint8_t *start = end;

	if (ipv4) {
		put_number(0x45000000 | (20 + udp_length), 4);
		put_number(0x12344000, 4);
		put_number(0x40110000, 4);
	} else {
		put_number(0x60000000, 4);
		put_number(udp_length << 16 | 0x1140, 4);
	}
	for (int i = 0; i < 2; i++, end += ipv4 ? 4 : 16)
		if (inet_pton(ipv4 ? AF_INET : AF_INET6, addresses[i], end) != 1)
			errx(2, "%s is no address", addresses[i]);
	if (ipv4)
		patch_word(start + 10, ~reference_sum(0, start, 20));
}

static uint16_t udp_checksum(const struct reference_packet *packet, const char *kind)
{
	uint16_t correct = (uint16_t)~reference_udp_sum(packet) ?: 0xffff;

	if (strcmp(kind, "correct") == 0)
		return correct;
	if (strcmp(kind, "pseudo-header") == 0)
		return reference_pseudo_header_sum(packet);
	if (strcmp(kind, "wrong") != 0)
		return 0;
	for (uint16_t wrong = 1;; wrong++)
		if (wrong != correct && wrong != reference_pseudo_header_sum(packet))
			return wrong;
}

/* The ICRC is left to the caller. */
static void put_datagram(size_t udp_length, uint32_t qpn, uint32_t id, size_t size)
{
	put_number(0xc0000000 | 4791, 4);
	put_number(udp_length << 16, 4);
	/* A SEND with immediate, and no MigReq. */
	put_number(0x6500ffff | (-size & 3) << 20, 4);
	put_number(qpn, 4);
	put_number(0, 4);
	put_number(TEST_QKEY, 4);
	put_number(0x123, 4);
	put_number(id, 4);
	for (size_t i = 0; i < size; i++)
		*end++ = i;
	end += -size & 3;
}

int main(int argc, char **argv)
{
	struct reference_packet packet = { 0 };
	long id = 0, size = 8, priority = -1;
	const char *checksum = "zero";
	bool damaged = false;
	size_t udp_length;
	int letter;

	while ((letter = getopt(argc, argv, "i:s:p:c:d")) != -1) {
		if (letter == '?')
			errx(2, usage);
		if (letter == 'c')
			checksum = optarg;
		else if (letter == 'd')
			damaged = true;
		else
			*(letter == 'i'	  ? &id
			  : letter == 's' ? &size
					  : &priority) = strtol(optarg, NULL, 0);
	}
	if (argc - optind != 6 || size < 0 || size > 4096)
		errx(2, usage);
	argv += optind;
	packet.ipv4 = !strchr(argv[3], ':');
	udp_length = 8 + 12 + 8 + 4 + size + (-size & 3) + 4;

	put(made(ether_aton(argv[2])), ETH_ALEN);
	put(made(ether_aton(argv[1])), ETH_ALEN);
	if (priority >= 0)
		put_number(0x81000000 | priority << 13, 4);
	put_number(packet.ipv4 ? ETH_P_IP : ETH_P_IPV6, 2);
	packet.bytes = end;
	put_ip_header(packet.ipv4, udp_length, &argv[3]);
	put_datagram(udp_length, strtol(argv[5], NULL, 0), id, size);
	packet.length = end - packet.bytes;
	put_number(__builtin_bswap32(reference_icrc(&packet)), 4);
	end[-8] ^= damaged;
	patch_word(end - udp_length + 6, udp_checksum(&packet, checksum));

	if (send(open_raw_socket(argv[0]), frame, end - frame, 0) < 0)
		err(1, "send");
	return 0;
}
