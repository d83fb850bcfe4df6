/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/gso_monitor.h"

#include <errno.h>

#include "base/clock.h"
#include "daemon/core/loop.h"
#include "daemon/device.h"
#include "daemon/log.h"
#include "daemon/path_test.h"
#include "daemon/served.h"
#include "daemon/session.h"

#define SHORTEST_REST (SECOND / 2)
#define LONGEST_REST (64 * SECOND)
#define VERDICT_LIFE (300 * SECOND)

enum {
	/* Suspicious: so many packets sent again, and more than one in eight. */
	MANY_RESENT = 32,
	SAMPLE = 8 * MANY_RESENT,
	/*
	 * Or as many as if every GSO buffer had been lost, since few of a slow sender's packets are
	 * in one. The sample is so large that losing one full buffer is not enough.
	 */
	SHORTEST_GSO_BUFFER = 2,
	GSO_SAMPLE = 48,
	RESPONSES_PER_READ = 16,
	/* A second apart, while another test runs or the neighbour is being resolved. */
	RETEST_TRIES = 30
};

static uint64_t rest = SHORTEST_REST, next_test_at;
/* The QP whose path was tested last. */
static struct xroce_qp_stats witness;
static struct loop_source retest_timer;
static unsigned int retest_tries;

static void retest(struct loop_source *source);

/* Responses that are sent again have no counter, so a request that comes again stands for some. */
static uint64_t resent(const struct xroce_qp_counters *counters)
{
	return counters->retransmitted_pkts +
	       (counters->rx_read_requests ? RESPONSES_PER_READ * counters->duplicate_request : 0);
}

static void set_verdict(bool split)
{
	if (split) {
		retest_tries = 0;
		loop_on_deadline(&retest_timer, clock_now() + VERDICT_LIFE, retest);
	}
	if (split == device.splits_gso)
		return;
	log_error(0, "trains from %s %s", device.ifname,
		  split ? "fail while single packets arrive, so they are now split"
			: "are no longer seen to fail, so they are whole again");
	rest = SHORTEST_REST;
	next_test_at = 0;
	device.splits_gso = split;
	device_announce();
}

static void judge(__attribute__((unused)) void *context, const struct xroce_path_test *result)
{
	bool split = false;

	if (!result)
		return;
	for (uint32_t i = 0; i < result->size_count; i++)
		split |= xroce_only_gso_fails(&result->sizes[i]);
	set_verdict(split);
}

static int test_path(const struct xroce_qp_stats *qp)
{
	uint8_t dgid[GID_SIZE];

	stats_read_dgid(qp, dgid);
	/* A private network's GSO buffers meet no driver. */
	return device.network.hosts ? ENETUNREACH
				    : path_test_start(served, qp->sgid_index, dgid, UNTIL_GSO_FAILS,
						      judge, NULL);
}

/* One peer's word slows every user, so it holds only while that peer bears it out. */
static void retest(struct loop_source *source)
{
	if (device.removed)
		return;
	if (device.fault_count) {
		loop_on_deadline(source, clock_now() + VERDICT_LIFE, retest);
		return;
	}

	int error = test_path(&witness);

	if (error == EAGAIN && ++retest_tries < RETEST_TRIES)
		loop_on_deadline(source, clock_now() + SECOND, retest);
	else if (error)
		set_verdict(false);
}

static void keep_worst(const struct xroce_qp_stats *qp, void *context)
{
	struct xroce_qp_stats *worst = context;

	if (resent(&qp->counters) > resent(&worst->counters))
		*worst = *qp;
}

static void test_worst_path(const struct session *session)
{
	uint8_t seen[XROCE_STEERING_SIZE / NBBY] = { 0 };
	struct xroce_qp_stats worst = { 0 };

	stats_for_each_qp(session->stats, session->port->record.id, seen, keep_worst, &worst);
	if (!test_path(&worst)) {
		witness = worst;
		rest = MIN(2 * rest, LONGEST_REST);
	}
	next_test_at = clock_now() + rest;
}

void gso_monitor_review(struct session *session, const struct totals *now)
{
	const struct xroce_qp_counters *qp = &now->qp;
	struct gso_counts counts = { qp->sent_pkts, resent(qp), now->link.sent_trains };
	struct gso_counts *last = &session->gso_monitor.by_packets;
	uint64_t sent = counts.sent - last->sent, again = counts.resent - last->resent;
	bool suspicious = counts.gso_buffers != last->gso_buffers && again >= MANY_RESENT &&
			  again * SAMPLE >= sent * MANY_RESENT;

	if (suspicious || sent >= SAMPLE)
		*last = counts;

	/*
	 * A request that comes again stands for one GSO buffer here, or mild loss would look total.
	 */
	counts.resent = qp->retransmitted_pkts +
			(qp->rx_read_requests ? SHORTEST_GSO_BUFFER * qp->duplicate_request : 0);
	last = &session->gso_monitor.by_gso_buffers;

	uint64_t gso_buffers = counts.gso_buffers - last->gso_buffers;

	if (gso_buffers >= GSO_SAMPLE) {
		suspicious |= counts.resent - last->resent >= SHORTEST_GSO_BUFFER * gso_buffers;
		*last = counts;
	}
	/* Fault rules would explain the losses, and spoil the test. */
	if (suspicious && !device.splits_gso && !device.fault_count && !device.removed &&
	    clock_now() >= next_test_at)
		test_worst_path(session);
}
