/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sends one datagram, or prints a line about each that arrives. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/queue_pair.h"

static const char usage[] =
	"usage: datagram [-j GROUP] [-r]\n"
	"       datagram [-g GID_INDEX] [-i ID] [-s SIZE] [-l SL] [-c] [-r] [-e MS] ADDRESS QPN\n"
	"-j joins a group, -r sends or awaits a reply, and -c fills in the UDP checksum.\n"
	"-e sends again every MS milliseconds, with one address handle.";

enum {
	RECEIVES = 16,
	SLOT_SIZE = 8192
};

/* The last is for sending. */
static uint8_t slots[RECEIVES + 1][SLOT_SIZE];
static struct ibv_comp_channel *channel;
static struct ibv_qp *qp;
static struct ibv_mr *mr;
static long repeat_ms;

static union ibv_gid parse_gid(const char *text)
{
	union ibv_gid gid = { .raw = { [10] = 0xff, 0xff } };

	if (inet_pton(AF_INET, text, &gid.raw[12]) != 1 && inet_pton(AF_INET6, text, &gid) != 1)
		errx(2, "%s is no address", text);
	return gid;
}

static void post_slot(uint64_t slot)
{
	struct ibv_sge sge = { (uintptr_t)slots[slot], SLOT_SIZE, mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 }, *bad;

	done(ibv_post_recv(qp, &wr, &bad));
}

static void set_up(void)
{
	struct ibv_context *context = open_device(NULL);
	struct ibv_pd *pd = made(ibv_alloc_pd(context));
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_UD, .cap = { 1, RECEIVES, 1, 1, 0 } };

	channel = made(ibv_create_comp_channel(context));
	init.send_cq = made(ibv_create_cq(context, 1, NULL, NULL, 0));
	init.recv_cq = made(ibv_create_cq(context, RECEIVES, NULL, channel, 0));
	mr = made(ibv_reg_mr(pd, slots, sizeof(slots), IBV_ACCESS_LOCAL_WRITE));
	qp = made(ibv_create_qp(pd, &init));
	done(connect_qp(qp, (struct ibv_qp_attr){ .port_num = 1, .qkey = TEST_QKEY }));
	for (int slot = 0; slot < RECEIVES; slot++)
		post_slot(slot);
}

static void send_one(struct ibv_ah_attr *to, uint32_t qpn, uint32_t id, uint32_t size, int flags)
{
	struct ibv_sge sge = { (uintptr_t)slots[RECEIVES], size, mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_SEND_WITH_IMM,
		.send_flags = IBV_SEND_SIGNALED | flags,
		.sg_list = &sge,
		.num_sge = 1,
		.imm_data = htonl(id),
		.wr.ud = { made(ibv_create_ah(qp->pd, to)), qpn, TEST_QKEY },
	};
	struct ibv_wc wc;

	for (int i = 0; i < SLOT_SIZE; i++)
		slots[RECEIVES][i] = i;
	do {
		done(ibv_post_send(qp, &wr, &bad));
		if (!await_completion(qp->send_cq, &wc))
			errx(1, "the send did not complete");
		if (wc.status)
			errx(1, "send: %s", ibv_wc_status_str(wc.status));
	} while (repeat_ms && !usleep(repeat_ms * 1000));
	done(ibv_destroy_ah(wr.wr.ud.ah));
}

static struct ibv_wc sleep_until_completion(void)
{
	struct ibv_cq *cq = qp->recv_cq;
	struct ibv_wc wc;
	void *unused;

	for (;;) {
		done(ibv_req_notify_cq(cq, 0));
		if (ibv_poll_cq(cq, 1, &wc))
			return wc;
		done(ibv_get_cq_event(channel, &cq, &unused));
		ibv_ack_cq_events(cq, 1);
	}
}

static void receive_one(bool reply)
{
	struct ibv_wc wc = sleep_until_completion();
	struct ibv_ah_attr sender;
	uint8_t *slot;

	if (wc.status || !(wc.wc_flags & IBV_WC_GRH))
		errx(1, "receive: %s, flags %#x", ibv_wc_status_str(wc.status), wc.wc_flags);
	slot = slots[wc.wr_id];
	for (uint32_t i = GRH_SIZE; i < wc.byte_len; i++)
		if (slot[i] != (uint8_t)(i - GRH_SIZE))
			errx(1, "byte %u is wrong", i);
	printf("id=%u length=%u sl=%u checksum_ok=%d grh=", ntohl(wc.imm_data),
	       wc.byte_len - GRH_SIZE, wc.sl, !!(wc.wc_flags & IBV_WC_IP_CSUM_OK));
	for (int i = 0; i < GRH_SIZE; i++)
		printf("%02x", slot[i]);
	putchar('\n');
	if (reply) {
		done(ibv_init_ah_from_wc(qp->context, 1, &wc, (struct ibv_grh *)slot, &sender));
		send_one(&sender, wc.src_qp, ntohl(wc.imm_data), wc.byte_len - GRH_SIZE, 0);
	}
	post_slot(wc.wr_id);
}

int main(int argc, char **argv)
{
	long numbers[128] = { ['g'] = 1, ['s'] = 8 };
	union ibv_gid gid;
	int letter;

	setlinebuf(stdout);
	set_up();
	while ((letter = getopt(argc, argv, "g:i:s:l:j:e:cr")) != -1) {
		if (letter == '?')
			errx(2, usage);
		numbers[letter] = optarg ? strtol(optarg, NULL, 0) : 1;
		if (letter == 'j' && optarg) {
			gid = parse_gid(optarg);
			done(ibv_attach_mcast(qp, &gid, 0));
		}
	}
	if (argc - optind == 2) {
		struct ibv_ah_attr to;

		gid = parse_gid(argv[optind]);
		to = connection_to(&gid, 0, numbers['g']).ah_attr;
		to.sl = numbers['l'];
		repeat_ms = numbers['e'];
		send_one(&to, strtol(argv[optind + 1], NULL, 0), numbers['i'], numbers['s'],
			 numbers['c'] ? IBV_SEND_IP_CSUM : 0);
		if (numbers['r'])
			receive_one(false);
		return 0;
	}
	printf("qpn=%u\n", qp->qp_num);
	for (;;)
		receive_one(numbers['r']);
}
