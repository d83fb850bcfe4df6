/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The connection manager's rules, one story each. a connects, and b listens. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "unit/support/cm_pair.h"

#include <cmocka.h>

enum {
	ACTIVE_QPN = 0x111,
	PASSIVE_QPN = 0x222,
};

static const struct xroce_cm_offer acceptance = { .qpn = PASSIVE_QPN,
						  .data_length = 3,
						  .data = "ok" };

static struct cm_pair *pair;
static struct cm_end *active, *passive;

static int set_up(void **state)
{
	(void)state;
	pair = cm_pair_create(1);
	passive = &pair->b.ends[0];
	return 0;
}

/* Whatever the story, nothing is left once the owners have gone. */
static int tear_down(void **state)
{
	(void)state;
	pair->b.admission = CM_REJECT_NO_LISTENER;
	cm_pair_release_all(pair);
	cm_pair_run(pair, NEVER);
	bool empty = cm_pair_is_empty(pair);

	cm_pair_destroy(pair);
	return empty ? 0 : -1;
}

static void wait_a_little(void)
{
	cm_pair_run(pair, 200 * MILLISECOND);
}

static void send_request(struct cm_request request)
{
	active = cm_host_connect(&pair->a, &request);
	assert_non_null(active);
	cm_pair_run(pair, 0);
}

static void request(enum xroce_cm_service service)
{
	send_request(cm_host_request(&pair->a, service, ACTIVE_QPN));
}

static void accept_request(void)
{
	assert_int_equal(cm_accept(&pair->b.cm, passive->connection, &acceptance, pair->now), 0);
	cm_pair_run(pair, 0);
}

static void establish(struct cm_end *end)
{
	assert_int_equal(cm_establish(&end->host->cm, end->connection), 0);
	cm_pair_run(pair, 0);
}

static void disconnect(struct cm_end *end)
{
	assert_int_equal(cm_disconnect(&end->host->cm, end->connection, pair->now), 0);
}

static void connect_both(void)
{
	request(XROCE_CM_RC);
	accept_request();
	establish(active);
}

static void expect_events(const char *of_active, const char *of_passive)
{
	assert_string_equal(active->events, of_active);
	assert_string_equal(passive->events, of_passive);
}

static void expect_rejection(uint32_t reason)
{
	assert_string_equal(active->events, "R");
	assert_int_equal(active->status, reason);
}

#define STORY(name) static void name(void **state __attribute__((unused)))

STORY(connection_lives_and_ends_in_five_messages)
{
	connect_both();
	expect_events("A", "QE");
	assert_int_equal(active->offer.qpn, PASSIVE_QPN);
	assert_int_equal(passive->offer.qpn, ACTIVE_QPN);
	assert_string_equal((char *)active->offer.data, "ok");
	assert_int_equal(cm_deadline(&pair->a.cm), NEVER);

	disconnect(active);
	cm_pair_run(pair, 0);
	expect_events("A", "QED");
	disconnect(passive);
	cm_pair_run(pair, NEVER);
	expect_events("ADW", "QEDW");
	assert_int_equal(pair->a.cm.counters.cm_sent_msgs + pair->b.cm.counters.cm_sent_msgs, 5);
}

STORY(each_message_is_lost_once)
{
	for (int attribute = CM_REQ; attribute <= CM_DREP; attribute++)
		pair->drop_next[attribute] = 1;
	request(XROCE_CM_RC);
	cm_pair_run(pair, SECOND);
	accept_request();
	wait_a_little();
	establish(active);
	cm_pair_run(pair, SECOND);
	expect_events("A", "QE");
	disconnect(active);
	wait_a_little();
	disconnect(passive);
	cm_pair_run(pair, NEVER);
	expect_events("ADW", "QEDW");
	assert_int_equal(active->status, 0);
}

STORY(lost_rejection_is_repeated_with_its_data)
{
	request(XROCE_CM_RC);
	cm_pair_run(pair, 10 * SECOND);
	pair->drop_next[CM_REJ] = 1;
	cm_reject(&pair->b.cm, passive->connection, CM_REJECT_CONSUMER, &acceptance, pair->now);
	cm_end_release(passive);
	cm_pair_run(pair, 3 * SECOND);
	expect_rejection(CM_REJECT_CONSUMER);
	assert_string_equal((char *)active->rejection.data, "ok");
	assert_int_equal(pair->b.end_count, 1);
}

STORY(silent_peer_times_out_after_the_advertised_retries)
{
	pair->drop = 100;
	request(XROCE_CM_RC);
	cm_pair_run(pair, 27 * SECOND);
	assert_string_equal(active->events, "");
	cm_pair_run(pair, SECOND);
	assert_string_equal(active->events, "T");
	assert_int_equal(pair->sent[CM_REQ], 16);
}

STORY(slow_owners_are_waited_for)
{
	request(XROCE_CM_RC);
	cm_pair_run(pair, 300 * SECOND);
	accept_request();
	cm_pair_run(pair, 300 * SECOND);
	establish(active);
	expect_events("A", "QE");
}

STORY(busy_listener_gets_the_request_later)
{
	pair->b.admission = CM_BUSY;
	request(XROCE_CM_RC);
	assert_int_equal(pair->b.cm.counters.cm_drop_busy, 1);
	pair->b.admission = CM_ADMITTED;
	wait_a_little();
	expect_events("", "Q");
}

STORY(stopped_listener_with_a_full_backlog_is_waited_for)
{
	pair->b.admission = CM_BUSY;
	request(XROCE_CM_RC);
	cm_pair_run(pair, 3600 * SECOND);
	pair->b.admission = CM_ADMITTED;
	cm_pair_run(pair, 3 * SECOND);
	accept_request();
	expect_events("A", "Q");
}

STORY(stopped_datagram_listener_is_waited_for)
{
	pair->b.admission = CM_BUSY;
	request(XROCE_CM_UD);
	cm_pair_run(pair, 3600 * SECOND);
	pair->b.admission = CM_ADMITTED;
	cm_pair_run(pair, 3600 * SECOND);
	accept_request();
	expect_events("A", "Q");
}

STORY(early_request_waits_for_its_listener)
{
	pair->b.admission = CM_EARLY;
	request(XROCE_CM_RC);
	wait_a_little();
	cm_listener_added(&pair->b.cm, pair->now);
	pair->b.admission = CM_ADMITTED;
	cm_listener_added(&pair->b.cm, pair->now);
	accept_request();
	expect_events("A", "Q");
}

STORY(early_request_is_refused_after_half_a_second)
{
	pair->b.admission = CM_EARLY;
	request(XROCE_CM_RC);
	cm_pair_run(pair, 600 * MILLISECOND);
	expect_rejection(CM_REJECT_NO_LISTENER);
}

STORY(both_ends_disconnect_at_once)
{
	connect_both();
	disconnect(active);
	disconnect(passive);
	cm_pair_run(pair, 0);
	expect_events("AD", "QED");
}

STORY(unanswered_disconnect_still_ends)
{
	connect_both();
	pair->drop = 100;
	disconnect(active);
	cm_pair_run(pair, NEVER);
	expect_events("ADW", "QE");
	assert_int_equal(active->status, ETIMEDOUT);
}

STORY(released_connection_repeats_its_disconnect)
{
	connect_both();
	pair->drop_next[CM_DREQ] = 3;
	cm_end_release(active);
	cm_pair_run(pair, SECOND);
	expect_events("A", "QED");
}

STORY(abandoned_request_is_withdrawn)
{
	request(XROCE_CM_RC);
	cm_end_release(active);
	wait_a_little();
	expect_events("", "QR");
	assert_int_equal(passive->status, CM_REJECT_TIMEOUT);
}

STORY(data_stands_in_for_a_lost_rtu)
{
	pair->drop_next[CM_RTU] = 100;
	connect_both();
	establish(passive);
	cm_pair_run(pair, NEVER);
	expect_events("A", "QE");
	assert_int_equal(pair->sent[CM_REP], 1);
}

STORY(disconnect_that_overtakes_the_rtu_establishes_first)
{
	pair->drop_next[CM_RTU] = 100;
	connect_both();
	disconnect(active);
	cm_pair_run(pair, 0);
	expect_events("A", "QED");
}

STORY(disconnect_that_overtakes_the_rep_rejects)
{
	pair->drop_next[CM_REP] = 1;
	request(XROCE_CM_RC);
	accept_request();
	cm_end_release(passive);
	cm_pair_run(pair, 0);
	cm_host_receive(&pair->a, pair->last_sent[CM_REP], CM_MAD_SIZE);
	expect_rejection(CM_REJECT_CONSUMER);
}

STORY(late_copy_of_a_request_makes_no_second_connection)
{
	connect_both();
	cm_pair_release_all(pair);
	cm_pair_run(pair, 10 * SECOND);
	cm_host_receive(&pair->b, pair->last_sent[CM_REQ], CM_MAD_SIZE);
	assert_int_equal(pair->b.end_count, 1);
}

STORY(qp_offered_again_ends_its_stale_connection)
{
	connect_both();
	request(XROCE_CM_RC);
	expect_rejection(CM_REJECT_STALE);
	assert_string_equal(pair->a.ends[0].events, "AD");
}

STORY(smaller_mtu_is_agreed_in_one_more_round)
{
	pair->b.peer.mtu = IBV_MTU_1024;
	pair->duplicate = 100;
	connect_both();
	expect_events("A", "QE");
	assert_int_equal(active->connection->mtu, IBV_MTU_1024);
	assert_int_equal(passive->connection->mtu, IBV_MTU_1024);
	assert_int_equal(pair->sent[CM_REQ], 2);
}

STORY(bad_paths_are_rejected_with_their_reasons)
{
	struct cm_request good = cm_host_request(&pair->a, XROCE_CM_RC, ACTIVE_QPN), bad = good;

	bad.path.sl = 8;
	send_request(bad);
	expect_rejection(CM_REJECT_INVALID_SL);
	bad = good;
	bad.path.local_gid[15] = 99;
	send_request(bad);
	expect_rejection(CM_REJECT_INVALID_GID);
	bad = good;
	bad.path.mtu = 0;
	send_request(bad);
	expect_rejection(CM_REJECT_INVALID_MTU);
}

STORY(third_host_cannot_end_a_connection)
{
	struct cm_peer wrong_peer = pair->b.peer;

	connect_both();
	pair->drop_next[CM_DREQ] = 1;
	disconnect(active);
	wrong_peer.remote_gid[15] = 99;
	cm_receive(&pair->b.cm, &wrong_peer, pair->last_sent[CM_DREQ], CM_MAD_SIZE, pair->now);
	expect_events("A", "QE");
	assert_int_equal(pair->b.cm.counters.cm_drop_unexpected, 1);
}

STORY(malformed_messages_are_counted)
{
	uint8_t mad[CM_MAD_SIZE];

	pair->drop_next[CM_REQ] = 1;
	request(XROCE_CM_RC);
	cm_host_receive(&pair->b, pair->last_sent[CM_REQ], CM_MAD_SIZE - 1);
	/* Both versions, the class, the method and the attribute. */
	for (const char *byte = "\1\2\3\4\21\22"; *byte; byte++) {
		memcpy(mad, pair->last_sent[CM_REQ], sizeof(mad));
		mad[*byte - 1] ^= 0x40;
		cm_host_receive(&pair->b, mad, sizeof(mad));
	}
	assert_int_equal(pair->b.cm.counters.cm_drop_malformed, 7);
	assert_int_equal(pair->b.end_count, 0);
}

STORY(lost_datagram_answer_is_repeated)
{
	pair->drop_next[CM_SIDR_REP] = 1;
	request(XROCE_CM_UD);
	accept_request();
	cm_pair_run(pair, NEVER);
	expect_events("A", "Q");
	assert_int_equal(active->offer.qpn, PASSIVE_QPN);
	assert_int_equal(pair->b.end_count, 1);
}

STORY(datagram_request_without_a_listener_is_refused)
{
	pair->b.admission = CM_REJECT_NO_LISTENER;
	request(XROCE_CM_UD);
	expect_rejection(CM_SIDR_NO_LISTENER);
}

STORY(xrc_target_is_named_in_its_own_field)
{
	struct cm_message rep;

	request(XROCE_CM_XRC);
	assert_int_equal(passive->connection->service, XROCE_CM_XRC);
	accept_request();
	assert_true(cm_parse(&rep, pair->last_sent[CM_REP], CM_MAD_SIZE));
	assert_int_equal(rep.xrc_qpn, PASSIVE_QPN);
	assert_int_equal(active->offer.qpn, PASSIVE_QPN);
}

STORY(new_manager_hears_a_disconnect_that_came_before_the_restore)
{
	struct cm *cm = &pair->b.cm;

	connect_both();
	struct xroce_cm_identity identity = passive->connection->identity;

	pair->drop_next[CM_DREQ] = 1;
	cm_end_release(passive);
	cm_free(cm);
	cm_init(cm, cm->hooks, cm->context);
	cm->recovering_until = pair->now + SECOND;

	disconnect(active);
	wait_a_little();
	assert_int_equal(cm_restore(cm, &pair->b.peer, &identity, XROCE_CM_RC,
				    XROCE_CM_STAGE_ESTABLISHED, passive, &passive->connection),
			 0);
	assert_int_equal(cm_restore(cm, &pair->b.peer, &identity, XROCE_CM_RC,
				    XROCE_CM_STAGE_ESTABLISHED, passive, NULL),
			 EEXIST);
	cm_pair_run(pair, SECOND);
	expect_events("A", "QED");
}

STORY(closed_connections_take_bounded_memory)
{
	for (int i = 0; i < 3000; i++) {
		pair->a.end_count = pair->b.end_count = 0;
		connect_both();
		cm_pair_release_all(pair);
		cm_pair_run(pair, 0);
	}
	assert_int_equal(pair->b.cm.by_local_id.count, 1024);
}

#define TELL(story) cmocka_unit_test_setup_teardown(story, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TELL(connection_lives_and_ends_in_five_messages),
		TELL(each_message_is_lost_once),
		TELL(lost_rejection_is_repeated_with_its_data),
		TELL(silent_peer_times_out_after_the_advertised_retries),
		TELL(slow_owners_are_waited_for),
		TELL(busy_listener_gets_the_request_later),
		TELL(stopped_listener_with_a_full_backlog_is_waited_for),
		TELL(stopped_datagram_listener_is_waited_for),
		TELL(early_request_waits_for_its_listener),
		TELL(early_request_is_refused_after_half_a_second),
		TELL(both_ends_disconnect_at_once),
		TELL(unanswered_disconnect_still_ends),
		TELL(released_connection_repeats_its_disconnect),
		TELL(abandoned_request_is_withdrawn),
		TELL(data_stands_in_for_a_lost_rtu),
		TELL(disconnect_that_overtakes_the_rtu_establishes_first),
		TELL(disconnect_that_overtakes_the_rep_rejects),
		TELL(late_copy_of_a_request_makes_no_second_connection),
		TELL(qp_offered_again_ends_its_stale_connection),
		TELL(smaller_mtu_is_agreed_in_one_more_round),
		TELL(bad_paths_are_rejected_with_their_reasons),
		TELL(third_host_cannot_end_a_connection),
		TELL(malformed_messages_are_counted),
		TELL(lost_datagram_answer_is_repeated),
		TELL(datagram_request_without_a_listener_is_refused),
		TELL(xrc_target_is_named_in_its_own_field),
		TELL(new_manager_hears_a_disconnect_that_came_before_the_restore),
		TELL(closed_connections_take_bounded_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
