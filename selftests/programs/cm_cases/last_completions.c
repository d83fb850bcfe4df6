/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A program finds its CQ empty, and loses its CPU until the peer has finished and disconnected. */
#include "programs/cm_cases/cases.h"

#include "base/clock.h"

#define WHOLE_HOLD (200 * MILLISECOND)
#define LEAST_HOLD (WHOLE_HOLD / 2)

enum {
	PATIENCE_MS = 30000,
	TRIES = 50
};

struct ending {
	struct rdma_cm_id *stays, *leaves;
	struct ibv_cq *cq; /* of the one that stays */
	uint64_t left_at;
};

static bool polls(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count = ibv_poll_cq(cq, 1, &wc);

	check(!count || (count == 1 && wc.status == IBV_WC_SUCCESS));
	return count;
}

/* The one that stays has an empty poll behind it, and a completion before it. */
static struct ending miss_last_message(bool sends)
{
	struct connection connection = connect_to(listen_on(servers, host, 0, 0), host);
	struct ending ending = { .stays = connection.active, .leaves = connection.passive };
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND }, *bad_send;
	struct ibv_recv_wr receive = { 0 }, *bad_receive;
	struct ibv_wc wc;

	ending.cq = sends ? ending.stays->send_cq : ending.stays->recv_cq;
	check(!polls(ending.cq));
	done(ibv_post_recv((sends ? ending.leaves : ending.stays)->qp, &receive, &bad_receive));
	done(ibv_post_send((sends ? ending.stays : ending.leaves)->qp, &send, &bad_send));
	check((sends ? rdma_get_recv_comp : rdma_get_send_comp)(ending.leaves, &wc) == 1);
	ending.left_at = clock_now();
	done(rdma_disconnect(ending.leaves));
	return ending;
}

static void expect_one_disconnect(struct ending ending)
{
	struct rdma_cm_event *event;

	check(pass_event(clients, RDMA_CM_EVENT_DISCONNECTED) == ending.stays);
	done(rdma_disconnect(ending.stays));
	check(pass_event(servers, RDMA_CM_EVENT_DISCONNECTED) == ending.leaves);
	while (has_event(clients, 0)) {
		done(rdma_get_cm_event(clients, &event));
		check(event->event == RDMA_CM_EVENT_TIMEWAIT_EXIT);
		done(rdma_ack_cm_event(event));
	}
}

static void expect_hold(struct ending ending, int wait_ms)
{
	check(!has_event(clients, wait_ms) || clock_now() - ending.left_at >= LEAST_HOLD);
}

STORY(a_disconnect_waits_for_the_next_poll)
{
	for (int sends = 0; sends < 2; sends++) {
		struct ending ending = miss_last_message(sends);

		expect_hold(ending, 50);
		check(polls(ending.cq));
		expect_one_disconnect(ending);
	}
}

/* One of many tries is quick even on a slow machine, unless they all last the whole hold. */
STORY(a_poll_ends_the_deferral_early)
{
	bool early = false;

	for (int i = 0; i < TRIES && !early; i++) {
		struct ending ending = miss_last_message(true);

		expect_hold(ending, 20);
		check(polls(ending.cq));
		check(has_event(clients, PATIENCE_MS));
		early = clock_now() - ending.left_at < WHOLE_HOLD;
		expect_one_disconnect(ending);
	}
	check(early);
}

STORY(a_disconnect_comes_though_no_poll_does)
{
	struct ending ending = miss_last_message(true);

	expect_hold(ending, PATIENCE_MS);
	expect_one_disconnect(ending);
	check(polls(ending.cq));
}

STORY(a_deferred_disconnect_crosses_the_programs_own)
{
	struct ending ending = miss_last_message(true);

	expect_hold(ending, 50);
	done(rdma_disconnect(ending.stays));
	check(has_event(clients, 0));
	expect_one_disconnect(ending);
}

STORY(a_deferred_disconnect_outlives_the_qp_and_goes_with_the_id)
{
	struct ending ending = miss_last_message(true);

	expect_hold(ending, 50);
	done(ibv_destroy_qp(ending.stays->qp));
	check(pass_event(clients, RDMA_CM_EVENT_DISCONNECTED) == ending.stays);
	done(rdma_destroy_id(ending.stays));
	pass_event(servers, RDMA_CM_EVENT_DISCONNECTED);
	done(rdma_destroy_id(ending.leaves));

	ending = miss_last_message(true);
	expect_hold(ending, 50);
	rdma_destroy_ep(ending.stays);
	pass_event(servers, RDMA_CM_EVENT_DISCONNECTED);
	check(!has_event(clients, 300));
}

STORY(an_id_is_destroyed_as_its_disconnect_comes)
{
	for (int i = 0; i < TRIES; i++) {
		struct ending ending = miss_last_message(true);
		struct ibv_qp *qp = ending.stays->qp;

		while (clock_now() < ending.left_at + 2 * MICROSECOND * i)
			continue;
		done(rdma_destroy_id(ending.stays));
		check(pass_event(servers, RDMA_CM_EVENT_DISCONNECTED) == ending.leaves);
		done(ibv_destroy_qp(qp));
		rdma_destroy_ep(ending.leaves);
	}
	check(!has_event(clients, 300));
}
