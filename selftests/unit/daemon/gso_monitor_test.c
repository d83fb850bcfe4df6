/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which counts make the daemon test a path. The rest of the daemon is stubbed. */
#include "daemon/gso_monitor.h"

#include <errno.h>

#include "daemon/device.h"
#include "daemon/log.h"
#include "daemon/path_test.h"
#include "daemon/session.h"
#include "unit/support/unit.h"

/* What a process sends, evenly over so many of the daemon's looks. */
struct traffic {
	uint64_t looks, packets, gso_buffers, resent, reads_served, duplicate_requests;
};

struct xroce_device_info device, *served = &device;

static struct port port;
static struct session session;
static struct totals totals;
static unsigned int path_tests;

#define UNUSED __attribute__((unused))

void device_announce(void)
{
}

int log_error(int error, UNUSED const char *format, ...)
{
	return error;
}

void loop_on_deadline(UNUSED struct loop_source *source, UNUSED uint64_t deadline,
		      UNUSED void (*handler)(struct loop_source *))
{
}

void stats_for_each_qp(UNUSED int stats, UNUSED uint32_t port_id,
		       UNUSED uint8_t seen[XROCE_STEERING_SIZE / NBBY],
		       UNUSED void (*visit)(const struct xroce_qp_stats *qp, void *context),
		       UNUSED void *context)
{
}

int path_test_start(UNUSED const struct xroce_device_info *info, UNUSED uint32_t sgid_index,
		    UNUSED const uint8_t *dgid, UNUSED enum path_test_extent extent,
		    UNUSED path_test_done *done, UNUSED void *context)
{
	path_tests++;
	return EAGAIN;
}

/* Each call is a day later, so that no rest between path tests hides a suspicion. */
int clock_gettime(UNUSED clockid_t clock_id, struct timespec *tp)
{
	static time_t days;

	*tp = (struct timespec){ .tv_sec = ++days * 24 * 60 * 60 };
	return 0;
}

static int start_session(NO_STATE)
{
	session = (struct session){ .port = &port };
	totals = (struct totals){ 0 };
	return 0;
}

static unsigned int path_tests_after(struct traffic traffic)
{
	const struct totals before = totals;

	path_tests = 0;
	for (uint64_t look = 1; look <= traffic.looks; look++) {
#define ADVANCE(counter, amount) totals.counter = before.counter + (amount)*look / traffic.looks
		ADVANCE(qp.sent_pkts, traffic.packets);
		ADVANCE(link.sent_trains, traffic.gso_buffers);
		ADVANCE(qp.retransmitted_pkts, traffic.resent);
		ADVANCE(qp.rx_read_requests, traffic.reads_served);
		ADVANCE(qp.duplicate_request, traffic.duplicate_requests);
		gso_monitor_review(&session, &totals);
	}
	return path_tests;
}

#define PATH_TESTS_AFTER(...) path_tests_after((struct traffic){ __VA_ARGS__ })
#define SLOW_SENDER .looks = 500, .packets = 6800, .gso_buffers = 142
#define BULK_SENDER .looks = 10000, .packets = 6400000, .gso_buffers = 100000

static void slow_sender_that_loses_every_gso_buffer_is_suspected(NO_STATE)
{
	assert_true(PATH_TESTS_AFTER(SLOW_SENDER, .resent = 339));
}

static void slow_responder_that_loses_every_gso_buffer_is_suspected(NO_STATE)
{
	assert_true(PATH_TESTS_AFTER(.looks = 500, .packets = 68000, .gso_buffers = 142,
				     .reads_served = 1000, .duplicate_requests = 142));
}

static void healthy_past_does_not_hide_lost_gso_buffers(NO_STATE)
{
	assert_int_equal(PATH_TESTS_AFTER(BULK_SENDER), 0);
	assert_true(PATH_TESTS_AFTER(SLOW_SENDER, .resent = 339));
}

static void heavy_loss_is_suspected_after_few_gso_buffers(NO_STATE)
{
	assert_int_equal(
		PATH_TESTS_AFTER(.looks = 1, .packets = 256, .gso_buffers = 1, .resent = 32), 1);
}

static void loss_without_gso_is_not_suspected(NO_STATE)
{
	assert_int_equal(PATH_TESTS_AFTER(.looks = 100, .packets = 10000, .resent = 5000), 0);
}

static void bulk_sender_that_resends_3_percent_is_not_suspected(NO_STATE)
{
	assert_int_equal(PATH_TESTS_AFTER(BULK_SENDER, .resent = 192000), 0);
}

static void bulk_responder_with_mild_loss_is_not_suspected(NO_STATE)
{
	assert_int_equal(
		PATH_TESTS_AFTER(BULK_SENDER, .reads_served = 100000, .duplicate_requests = 32000),
		0);
}

static void one_long_gso_buffer_that_is_lost_is_not_suspected(NO_STATE)
{
	assert_int_equal(
		PATH_TESTS_AFTER(.looks = 1, .packets = 640, .gso_buffers = 10, .resent = 64), 0);
	assert_int_equal(PATH_TESTS_AFTER(.looks = 100, .packets = 6400, .gso_buffers = 100), 0);
}

static void old_losses_are_suspected_only_once(NO_STATE)
{
	assert_int_equal(
		PATH_TESTS_AFTER(.looks = 1, .packets = 6400, .gso_buffers = 100, .resent = 3200),
		1);
	assert_int_equal(PATH_TESTS_AFTER(BULK_SENDER), 0);
}

#define TEST(name) cmocka_unit_test_setup(name, start_session)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(slow_sender_that_loses_every_gso_buffer_is_suspected),
		TEST(slow_responder_that_loses_every_gso_buffer_is_suspected),
		TEST(healthy_past_does_not_hide_lost_gso_buffers),
		TEST(heavy_loss_is_suspected_after_few_gso_buffers),
		TEST(loss_without_gso_is_not_suspected),
		TEST(bulk_sender_that_resends_3_percent_is_not_suspected),
		TEST(bulk_responder_with_mild_loss_is_not_suspected),
		TEST(one_long_gso_buffer_that_is_lost_is_not_suspected),
		TEST(old_losses_are_suspected_only_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
