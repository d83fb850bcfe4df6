/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "bpf/rig.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <net/ethernet.h>
#include <sched.h>

#include "base/bytes.h"
#include "base/gid.h"
#include "host/xdp/veth.h"
#include "wire/checksum.h"

struct rig rig = { .own_port = 10, .neighbours_port = 11, .daemons_port = 12 };

static const uint8_t own_mac[] = { 2, 0, 0, 0, 0, 1 }, peers_mac[] = { 2, 0, 0, 0, 0, 2 };
static const uint8_t groups_mac[] = { 0x33, 0x33, 0, 0, 0, 9 };
static const char *const own_gids[] = { "::ffff:192.0.2.1", "2001:db8::1", "fe80::ff:fe00:1" };
static const char *const peers_gids[] = { "::ffff:192.0.2.2", "2001:db8::2", "fe80::ff:fe00:2" };
static const char *const groups_gids[] = { "::ffff:239.0.0.9", "ff0e::9", "ff0e::9" };

static void steer(uint32_t qpn, uint32_t ifindex)
{
	programs.steering[qpn % XROCE_STEERING_SIZE] =
		(union xroce_steering){ .qpn = qpn, .ifindex = ifindex };
}

static void configure(void)
{
	struct xroce_device_info device = { .former_gids[0].type = XROCE_GID_ROCE_V2 };
	struct xroce_gid *gid = device.gids;
	uint8_t group[GID_SIZE];

	for (int network = NETWORK_IPV4; network <= NETWORK_ROCE_V1; network++) {
		for (int vlan = 0; vlan <= RIG_VLAN; vlan += RIG_VLAN, gid++) {
			gid->type =
				network == NETWORK_ROCE_V1 ? XROCE_GID_ROCE_V1 : XROCE_GID_ROCE_V2;
			gid->vlan = vlan;
			inet_pton(AF_INET6, own_gids[network], gid->raw);
		}
		inet_pton(AF_INET6, groups_gids[network], group);
		assert_int_equal(
			bpf_map_update_elem(programs.groups, group, &(struct xroce_group){ 0 }, 0),
			0);
	}
	gid_from_ipv4(device.former_gids[0].raw, (uint8_t[]){ 192, 0, 2, RIG_FORMER_ADDRESS });
	programs_set_addresses(&device);
	memcpy(programs.config->mac, own_mac, sizeof(own_mac));
	programs.config->ifindex = 1;
	programs.config->mtu = RIG_MTU;
	programs.config->hub_ifindex = rig.own_port;
	steer(OWN_QP, rig.own_port);
	steer(NEIGHBOURS_QP, rig.neighbours_port);
	steer(ROCE_CM_QPN, rig.daemons_port);
	steer(PORTLESS_QP, 99);
}

int rig_set_up(__attribute__((unused)) void **state)
{
	static struct bpf_object *object;
	struct bpf_prog_info info = { 0 };

	assert_int_equal(unshare(CLONE_NEWNET), 0);
	object = programs_open_object();
	assert_int_equal(bpf_object__load(object), 0);
	rig.xdp_program = bpf_program__fd(bpf_object__next_program(object, NULL));
	assert_int_equal(
		bpf_obj_get_info_by_fd(rig.xdp_program, &info, &(uint32_t){ sizeof(info) }), 0);
	assert_int_equal(programs_open(info.id), 0);
	assert_int_equal(programs_load_port_programs(), 0);
	for (uint32_t port = rig.own_port; port <= rig.daemons_port; port++) {
		assert_int_equal(veth_create(&(struct veth_end){ "outer%d", port, 1 },
					     &(struct veth_end){ "inner%d", port + 10, 1 }, -1),
				 0);
		assert_int_equal(bpf_map_update_elem(programs.ports, &port, &port, 0), 0);
	}
	configure();
	return 0;
}

void build(struct frame *frame, struct recipe recipe)
{
	static uint8_t payload[XROCE_MAX_MTU];
	bool to_us = !recipe.outgoing || recipe.to_self;
	struct xroce_route route = { .vlan = recipe.vlan,
				     .tagged = recipe.tagged,
				     .roce_v1 = recipe.network == NETWORK_ROCE_V1 };
	struct path path;

	for (size_t i = 0; i < recipe.length; i++)
		payload[i] = i * 131 + (i >> 8);
	memcpy(route.smac, recipe.outgoing ? own_mac : peers_mac, ETH_ALEN);
	memcpy(route.dmac, recipe.to_group ? groups_mac : to_us ? own_mac : peers_mac, ETH_ALEN);
	inet_pton(AF_INET6, (recipe.outgoing ? own_gids : peers_gids)[recipe.network], route.sgid);
	inet_pton(AF_INET6,
		  (recipe.to_group ? groups_gids
		   : to_us	   ? own_gids
				   : peers_gids)[recipe.network],
		  route.dgid);
	path_init(&path, &route, &(struct path_options){ .sl = recipe.sl });

	const struct tx_packet packet = {
		.headers = { .opcode = recipe.opcode,
			     .dest_qp = recipe.dest_qp,
			     .source_qp = recipe.source_qp },
		.path = &path,
		.payload = &(struct iovec){ payload, recipe.length },
		.payload_count = 1,
		.length = recipe.length,
	};

	*frame = (struct frame){ .network = recipe.network,
				 .network_offset = path.network_offset,
				 .body_offset = path.header_size };
	frame->size = packet_write_frame(&packet, frame->bytes);
}

void mend_ip_checksum(struct frame *frame)
{
	uint8_t *ip = frame->bytes + frame->network_offset;

	if (frame->network != NETWORK_IPV4)
		return;
	memset(ip + 10, 0, 2);
	memcpy(ip + 10, &(uint16_t){ ~checksum_fold(checksum_add(0, ip, 20)) }, 2);
}

void mend_lengths(struct frame *frame)
{
	uint8_t *ip = frame->bytes + frame->network_offset;
	uint32_t size = frame->size - frame->network_offset;

	if (frame->network == NETWORK_IPV4)
		store_be16(ip + 2, size);
	else
		store_be16(ip + 4, size - ROCE_GRH_SIZE);
	if (frame->network != NETWORK_ROCE_V1)
		store_be16(frame->bytes + frame->body_offset - 4,
			   frame->size - frame->body_offset + 8);
	mend_ip_checksum(frame);
}

void set_udp_checksum(struct frame *frame, enum udp_checksum_kind kind)
{
	uint8_t *udp = frame->bytes + frame->body_offset - 8;
	size_t addresses = frame->network == NETWORK_IPV4 ? 8 : 32;
	uint16_t length = load_be16(udp + 4);
	uint64_t sum = checksum_add(htons(IPPROTO_UDP) + htons(length), udp - addresses, addresses);
	uint16_t field = kind == UDP_PSEUDO_HEADER ? checksum_fold(sum) : 0;

	memset(udp + 6, 0, 2);
	if (kind == UDP_RIGHT)
		field = (uint16_t)~checksum_fold(checksum_add(sum, udp, length)) ?: 0xffff;
	memcpy(udp + 6, &field, 2);
}

/* Without a context, it is an XDP program. */
static struct outcome run_program(int program, struct __sk_buff *skb, const struct frame *frame,
				  uint8_t out[sizeof(frame->bytes)])
{
	struct xroce_verdict_counts before, after;
	struct outcome outcome = { .verdict = -1 };
	LIBBPF_OPTS(bpf_test_run_opts, test, .data_in = frame->bytes, .data_size_in = frame->size,
		    .data_out = out, .data_size_out = sizeof(frame->bytes));

	if (skb) {
		skb->gso_size = frame->gso_size;
		test.ctx_in = test.ctx_out = skb;
		test.ctx_size_in = test.ctx_size_out = sizeof(*skb);
	}
	assert_int_equal(programs_read_counts(&before), 0);
	assert_int_equal(bpf_prog_test_run_opts(program, &test), 0);
	assert_int_equal(programs_read_counts(&after), 0);
	for (int verdict = 0; verdict < XROCE_VERDICT_COUNT; verdict++) {
		if (after.of[verdict] == before.of[verdict])
			continue;
		assert_int_equal(outcome.verdict, -1);
		assert_int_equal(after.of[verdict], before.of[verdict] + 1);
		outcome.verdict = verdict;
	}
	assert_int_equal(test.data_size_out, frame->size);
	outcome.action = test.retval;
	outcome.priority = skb ? skb->priority : 0;
	memcpy(&outcome.in_frame, out, sizeof(outcome.in_frame));
	outcome.unchanged = !memcmp(out, frame->bytes, frame->size);
	outcome.only_destination_changed =
		!memcmp(out + ETH_ALEN, frame->bytes + ETH_ALEN, frame->size - ETH_ALEN);
	return outcome;
}

struct outcome run(const struct frame *frame, uint32_t port)
{
	struct __sk_buff skb = { .ifindex = port, .priority = 6 };
	uint8_t out[sizeof(frame->bytes)];

	return port ? run_program(programs.guard, &skb, frame, out)
		    : run_program(rig.xdp_program, NULL, frame, out);
}

struct outcome run_tc(int program, struct __sk_buff *skb, const struct frame *frame,
		      struct frame *result)
{
	*result = *frame;
	return run_program(program, skb, frame, result->bytes);
}
