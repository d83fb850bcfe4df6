/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/train_watch.h"

#include "base/clock.h"
#include "daemon/device.h"
#include "daemon/log.h"
#include "daemon/path_test.h"
#include "daemon/session.h"

#define LONGEST_REST (64 * SECOND)

enum {
	/* Suspicious: so many packets sent again, and more than one in eight. */
	MANY_RESENT = 32,
	SAMPLE = 8 * MANY_RESENT,
	RESPONSES_PER_READ = 16
};

static uint64_t rest = SECOND / 2, next_test_at;

/* Responses that are sent again have no counter, so a request that comes again stands for some. */
static uint64_t resent(const struct xroce_qp_counters *counters)
{
	return counters->retransmitted_pkts +
	       (counters->rx_read_requests ? RESPONSES_PER_READ * counters->duplicate_request : 0);
}

static void judge(__attribute__((unused)) void *context, const struct xroce_path_test *result)
{
	for (uint32_t i = 0; result && i < result->size_count; i++) {
		if (!xroce_only_trains_fail(&result->sizes[i]))
			continue;
		log_error(0,
			  "trains from %s fail while single packets arrive, so they are now split",
			  device.ifname);
		device.splits_trains = true;
		device_announce();
		return;
	}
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
	if (!path_test_start(worst.sgid_index, worst.dgid, UNTIL_TRAINS_FAIL, judge, NULL))
		rest = MIN(2 * rest, LONGEST_REST);
	next_test_at = clock_now() + rest;
}

void train_watch_review(struct session *session, const struct totals *now)
{
	const struct train_watch counts = { now->qp.sent_pkts, resent(&now->qp),
					    now->link.sent_trains };
	struct train_watch *last = &session->train_watch;
	uint64_t sent = counts.sent - last->sent, again = counts.resent - last->resent;
	bool suspicious = counts.trains != last->trains && again >= MANY_RESENT &&
			  again * SAMPLE >= sent * MANY_RESENT;

	if (suspicious || sent >= SAMPLE)
		*last = counts;
	/* Fault rules would explain the losses, and spoil the test. */
	if (suspicious && !device.splits_trains && !device.fault_count && !device.removed &&
	    clock_now() >= next_test_at)
		test_worst_path(session);
}
