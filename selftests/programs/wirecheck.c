/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* wirecheck FILE: checks the lengths, checksums, padding and ICRC of each RoCE frame in a capture.
 */
#include <endian.h>
#include <err.h>
#include <pcap.h>
#include <string.h>

#include "common/reference.h"

static unsigned int frames, right, tagged, with_checksum;

static unsigned int word_at(const uint8_t *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

static void require(bool condition, const char *what)
{
	if (!condition)
		errx(1, "frame %u has a wrong %s", frames, what);
}

static void check_udp(const struct reference_packet *packet)
{
	const uint8_t *udp = packet->bytes + reference_ip_size(packet);

	require(word_at(udp + 4) == packet->length + 4 - reference_ip_size(packet), "UDP length");
	if (word_at(udp + 6)) {
		require(reference_udp_sum(packet) == 0xffff, "UDP checksum");
		with_checksum++;
	}
}

static void check_packet(const struct reference_packet *packet)
{
	const uint8_t *end = packet->bytes + packet->length;
	unsigned int padding = packet->bytes[reference_bth_offset(packet) + 1] >> 4 & 3;
	uint32_t icrc = htole32(reference_icrc(packet));

	if (packet->ipv4)
		require(reference_sum(0, packet->bytes, 20) == 0xffff, "IPv4 checksum");
	if (!packet->roce_v1)
		check_udp(packet);
	require(memcmp(end - padding, "\0\0\0", padding) == 0, "padding");
	require(memcmp(end, &icrc, sizeof(icrc)) == 0, "ICRC");
	right++;
}

static void check_frame(u_char *unused, const struct pcap_pkthdr *header, const u_char *frame)
{
	size_t offset = word_at(frame + 12) == 0x8100 ? 18 : 14;
	unsigned int type = word_at(frame + offset - 2);
	const uint8_t *ip = frame + offset;
	struct reference_packet packet = { ip, 0, type == 0x0800, type == 0x8915 };
	bool udp = packet.ipv4 ? ip[9] == 17 : type == 0x86dd && ip[6] == 17;

	(void)unused;
	frames++;
	if (!packet.roce_v1 && !(udp && word_at(ip + reference_ip_size(&packet) + 2) == 4791))
		return;
	packet.length = (packet.ipv4 ? word_at(ip + 2) : 40 + word_at(ip + 4)) - 4;
	require(packet.length % 4 == 0 && offset + packet.length + 4 <= header->caplen,
		"IP length");
	check_packet(&packet);
	tagged += offset == 18;
}

int main(int argc, char **argv)
{
	char message[PCAP_ERRBUF_SIZE] = "usage: wirecheck FILE";
	pcap_t *capture = argc == 2 ? pcap_open_offline(argv[1], message) : NULL;

	if (!capture)
		errx(2, "%s", message);
	if (pcap_loop(capture, -1, check_frame, NULL))
		errx(1, "%s", pcap_geterr(capture));
	pcap_close(capture);
	printf("%u right, %u tagged, %u with a UDP checksum\n", right, tagged, with_checksum);
	return !right;
}
