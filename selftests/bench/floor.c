/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The floor under any AF_XDP transport: frames of a RoCE size over a veth pair, with no protocol
 * on top.
 *
 *   floor ping|pong|send|recv NIC PAYLOAD [port] [udp] [skb] [hot]
 *
 * port: reach the NIC through the veth pair pa/pb instead of binding to it
 * udp:  send GSO buffers to 192.0.2.2 through a UDP socket, straight to the NIC
 * skb:  generic XDP on the NIC, which takes a GSO buffer whole
 * hot:  keep so few receive chunks in circulation that they fit the cache
 *
 * ping prints microseconds one way, and recv prints Gb/s of payload.
 */
#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <err.h>
#include <linux/if_link.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xdp/xsk.h>

#include "base/clock.h"
#include "base/embed.h"
#include "link/xdp/layout.h"

enum {
	RING = 2048,
	HOT_RING = 256,
	HEADERS = 58,
	UDP_END = 42,
	BATCH = 32,
	MESSAGE = 65536
};

#define CHECK(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static struct xsk_ring_prod fill, tx;
static struct xsk_ring_cons completions, rx;
static uint8_t *umem, outgoing[MESSAGE], incoming[MESSAGE];
static int fd;
static unsigned int frame_size, next_chunk, in_flight;

/* Walks through a buffer of the size that perftest uses. */
static unsigned int next_offset(unsigned int size)
{
	static unsigned int end;

	end = end + size > MESSAGE ? size : end + size;
	return end - size;
}

static void kick(void)
{
	__u32 at;

	sendto(fd, NULL, 0, MSG_DONTWAIT, NULL, 0);

	unsigned int count = xsk_ring_cons__peek(&completions, RING, &at);

	xsk_ring_cons__release(&completions, count);
	in_flight -= count;
}

static void send_frames(unsigned int frames)
{
	unsigned int count = frames * howmany(frame_size, CHUNK_ROOM);
	__u32 at = 0;

	if (in_flight + count <= TX_CHUNKS && xsk_ring_prod__reserve(&tx, count, &at) == count) {
		for (unsigned int left = frame_size; frames;) {
			struct xdp_desc *segment = xsk_ring_prod__tx_desc(&tx, at++);

			segment->addr = (__u64)(RING + next_chunk++ % TX_CHUNKS) * CHUNK_SIZE;
			segment->len = MIN(left, CHUNK_ROOM);
			left -= segment->len;
			segment->options = left ? XSK_CONTINUED : 0;
			memcpy(umem + segment->addr, outgoing + next_offset(segment->len),
			       segment->len);
			frames -= !left;
			left = left ?: frame_size;
		}
		xsk_ring_prod__submit(&tx, count);
		in_flight += count;
	}
	kick();
}

static void send_gso_buffers(uint64_t until)
{
	int segment = (int)frame_size - UDP_END, sock = socket(AF_INET, SOCK_DGRAM, 0);
	const struct sockaddr_in to = { AF_INET, htons(4791),
					.sin_addr.s_addr = inet_addr("192.0.2.2") };
	size_t size = (size_t)MIN(65000 / segment, 64) * segment;

	CHECK(!setsockopt(sock, SOL_IP, IP_MTU_DISCOVER, &(int){ IP_PMTUDISC_DO }, sizeof(int)));
	CHECK(!setsockopt(sock, SOL_UDP, UDP_SEGMENT, &segment, sizeof(segment)));
	while (clock_now() < until)
		CHECK(sendto(sock, outgoing, size, 0, (const void *)&to, sizeof(to)) > 0);
}

/* Returns their bytes. */
static unsigned int receive_frames(void)
{
	__u32 at = 0, fill_at = 0;
	unsigned int bytes = 0, count = xsk_ring_cons__peek(&rx, 64, &at);

	if (!count)
		return 0;
	CHECK(xsk_ring_prod__reserve(&fill, count, &fill_at) == count);
	for (unsigned int i = 0; i < count; i++) {
		const struct xdp_desc *segment = xsk_ring_cons__rx_desc(&rx, at++);

		memcpy(incoming + next_offset(segment->len), umem + segment->addr, segment->len);
		bytes += segment->len;
		*xsk_ring_prod__fill_addr(&fill, fill_at++) =
			segment->addr & ~(__u64)(CHUNK_SIZE - 1);
	}
	xsk_ring_prod__submit(&fill, count);
	xsk_ring_cons__release(&rx, count);
	return bytes;
}

static bool has(char **argv, const char *word)
{
	while (*++argv)
		if (!strcmp(*argv, word))
			return true;
	return false;
}

EMBED(floor_object, "selftests/floor.bpf.o");

static struct bpf_object *load_programs(__u32 nic_ifindex)
{
	struct bpf_object *bpf = bpf_object__open_mem(EMBEDDED(floor_object), NULL);

	CHECK(bpf && !bpf_map__set_initial_value(bpf_object__find_map_by_name(bpf, ".rodata"),
						 &nic_ifindex, sizeof(nic_ifindex)));
	CHECK(!bpf_object__load(bpf));
	return bpf;
}

static int program_fd(const struct bpf_object *bpf, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(bpf, name));
}

static void attach(const char *device, int program, bool generic)
{
	CHECK(!bpf_xdp_attach((int)if_nametoindex(device), program,
			      generic ? XDP_FLAGS_SKB_MODE : XDP_FLAGS_DRV_MODE, NULL));
}

static void attach_port(const struct bpf_object *bpf, const char *nic, bool generic)
{
	int zero = 0, outer = (int)if_nametoindex("pb");
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = outer, .attach_point = BPF_TC_INGRESS);
	LIBBPF_OPTS(bpf_tc_opts, options, .prog_fd = program_fd(bpf, "to_nic"));

	CHECK(!bpf_tc_hook_create(&hook) && !bpf_tc_attach(&hook, &options));
	CHECK(!bpf_map_update_elem(bpf_object__find_map_fd_by_name(bpf, "ports"), &zero, &outer,
				   0));
	attach(nic, program_fd(bpf, "to_port"), generic);
}

static void open_socket(char **argv)
{
	const char *nic = argv[2], *bound = has(argv, "port") ? "pa" : nic;
	unsigned int chunks = has(argv, "hot") ? HOT_RING : RING;
	const struct xsk_umem_config umem_config = { 2 * RING, RING, .frame_size = CHUNK_SIZE };
	const struct xsk_socket_config config = { RING, RING,
						  .libxdp_flags =
							  XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
						  .bind_flags = XDP_COPY | XSK_USE_SG };
	const size_t size = 2UL * RING * CHUNK_SIZE;
	struct bpf_object *bpf = load_programs(if_nametoindex(nic));
	struct xsk_socket *sock;
	struct xsk_umem *area;
	__u32 at = 0;

	if (bound != nic)
		attach_port(bpf, nic, has(argv, "skb"));
	attach(bound, program_fd(bpf, "to_socket"), bound == nic && has(argv, "skb"));

	umem = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(!xsk_umem__create(&area, umem, size, &fill, &completions, &umem_config));
	CHECK(!xsk_socket__create(&sock, bound, 0, area, &rx, &tx, &config));
	CHECK(!xsk_socket__update_xskmap(sock, bpf_object__find_map_fd_by_name(bpf, "xsks")));
	fd = xsk_socket__fd(sock);
	CHECK(xsk_ring_prod__reserve(&fill, chunks, &at) == chunks);
	for (__u64 i = 0; i < chunks; i++)
		*xsk_ring_prod__fill_addr(&fill, at++) = i * CHUNK_SIZE;
	xsk_ring_prod__submit(&fill, chunks);
}

static void ping(void)
{
	uint64_t start = clock_now(), count;

	for (count = 0; clock_now() < start + SECOND; count++) {
		send_frames(1);
		while (!receive_frames())
			if (clock_now() > start + SECOND * 6 / 5)
				errx(1, "no answer");
	}
	printf("%.2f\n", (double)(clock_now() - start) / (double)(2 * count * MICROSECOND));
}

static uint64_t receive_for(uint64_t duration)
{
	uint64_t bytes = 0;

	for (uint64_t end = clock_now() + duration; clock_now() < end;)
		bytes += receive_frames();
	return bytes / frame_size;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(2, "usage: floor ping|pong|send|recv NIC PAYLOAD [port] [udp] [skb] [hot]");

	unsigned long payload = strtoul(argv[3], NULL, 10);

	frame_size = payload + HEADERS;
	memset(outgoing, 2, sizeof(outgoing));
	open_socket(argv);
	/* The two sides start together, and the one that measures stays within the other's time. */
	usleep(500000);

	uint64_t end = clock_now() + SECOND * 9 / 5;

	if (has(argv, "ping")) {
		usleep(300000);
		ping();
	} else if (has(argv, "recv")) {
		receive_for(SECOND * 2 / 5);
		printf("%.2f\n", (double)(receive_for(SECOND) * payload * 8) / 1e9);
	} else if (has(argv, "udp")) {
		send_gso_buffers(end);
	} else {
		for (bool streams = has(argv, "send"); clock_now() < end;)
			if (streams || receive_frames())
				send_frames(streams ? BATCH : 1);
	}
	return 0;
}
