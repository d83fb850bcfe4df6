/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Our managers replay what Linux said in the captures. Given the same addresses, parameters and
 * random numbers, each message must be the captured one in every byte but the transaction ID's.
 */
#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/gid.h"
#include "unit/support/capture_file.h"
#include "unit/support/cm_pair.h"
#include "wire/packet.h"

#include <cmocka.h>

enum {
	MAX_FRAMES = 32,
	TRANSACTION_START = 8,
	TRANSACTION_END = 16,
};

static const uint64_t client_guid = 0x505400fffe19ca6f, server_guid = 0x505400fffe20ebb9;
static uint8_t captured[CM_ATTRIBUTES][CM_MAD_SIZE];
static uint32_t next_id;

static uint32_t give_next_id(void *context)
{
	(void)context;
	return next_id;
}

static struct cm_pair *replay(const char *file, const char *client, const char *server)
{
	static struct captured_frame frames[MAX_FRAMES];
	static struct cm_hooks hooks;
	size_t count = capture_file_read(file, frames, MAX_FRAMES);
	struct cm_pair *pair = cm_pair_create(1);

	assert_true(count);
	memset(captured, 0, sizeof(captured));
	for (size_t i = 0; i < count; i++) {
		struct cm_message message;
		struct rx_packet packet;

		assert_int_equal(packet_parse(&packet, frames[i].bytes, frames[i].size), PARSE_OK);
		if (packet.headers.dest_qp != ROCE_CM_QPN)
			continue;
		assert_true(cm_parse(&message, packet.payload, packet.length));
		memcpy(captured[message.attribute], packet.payload, CM_MAD_SIZE);
	}
	hooks = *pair->a.cm.hooks;
	hooks.random = give_next_id;
	pair->a.cm.hooks = pair->b.cm.hooks = &hooks;
	pair->a.cm.guid = client_guid;
	pair->b.cm.guid = server_guid;
	inet_pton(AF_INET6, client, pair->a.peer.local_gid);
	inet_pton(AF_INET6, server, pair->a.peer.remote_gid);
	inet_pton(AF_INET6, server, pair->b.peer.local_gid);
	inet_pton(AF_INET6, client, pair->b.peer.remote_gid);
	/* Each side hears only Linux. */
	pair->drop = 100;
	return pair;
}

static void expect_as_captured(const struct cm_pair *pair, enum cm_attribute attribute)
{
	const uint8_t *ours = pair->last_sent[attribute], *theirs = captured[attribute];

	assert_int_equal(pair->sent[attribute], 1);
	assert_memory_equal(ours, theirs, TRANSACTION_START);
	assert_memory_equal(ours + TRANSACTION_END, theirs + TRANSACTION_END,
			    CM_MAD_SIZE - TRANSACTION_END);
}

/* An answer has its question's transaction ID, so nothing may differ. */
static void expect_answer_as_captured(const struct cm_pair *pair, enum cm_attribute attribute)
{
	assert_memory_equal(pair->last_sent[attribute], captured[attribute], CM_MAD_SIZE);
}

static void hear(struct cm_host *host, enum cm_attribute attribute)
{
	cm_host_receive(host, captured[attribute], CM_MAD_SIZE);
}

/* What differs between two runs of rping, as tshark shows it. */
struct rping_run {
	const char *file, *client, *server;
	uint32_t client_id, client_qpn, client_psn, server_id, server_qpn, server_psn;
	uint32_t flow_label;
	uint16_t client_port;
};

static struct xroce_cm_offer rping_offer(uint32_t qpn, uint32_t psn)
{
	return (struct xroce_cm_offer){ .qpn = qpn,
					.psn = psn,
					.responder_resources = 1,
					.initiator_depth = 1,
					.retry_count = 7,
					.rnr_retry_count = 7 };
}

static void replay_rping(const struct rping_run *run)
{
	struct cm_pair *pair = replay(run->file, run->client, run->server);
	struct cm_request request = cm_host_request(&pair->a, XROCE_CM_RC, 0);
	struct xroce_cm_offer acceptance = rping_offer(run->server_qpn, run->server_psn);
	struct cm_end *passive = &pair->b.ends[0];

	request.offer = rping_offer(run->client_qpn, run->client_psn);
	request.addresses.source.service_port = run->client_port;
	request.path.flow_label = run->flow_label;
	next_id = run->client_id;
	struct cm_end *active = cm_host_connect(&pair->a, &request);

	expect_as_captured(pair, CM_REQ);
	hear(&pair->a, CM_REP);
	assert_int_equal(active->offer.psn, run->server_psn);
	cm_establish(&pair->a.cm, active->connection);
	expect_as_captured(pair, CM_RTU);
	cm_disconnect(&pair->a.cm, active->connection, pair->now);
	expect_as_captured(pair, CM_DREQ);
	hear(&pair->a, CM_DREP);
	assert_string_equal(active->events, "AD");

	next_id = run->server_id;
	hear(&pair->b, CM_REQ);
	assert_int_equal(passive->offer.psn, run->client_psn);
	assert_int_equal(passive->offer.data_length, XROCE_CM_CONNECT_DATA);
	cm_accept(&pair->b.cm, passive->connection, &acceptance, pair->now);
	expect_answer_as_captured(pair, CM_REP);
	hear(&pair->b, CM_RTU);
	hear(&pair->b, CM_DREQ);
	cm_disconnect(&pair->b.cm, passive->connection, pair->now);
	expect_answer_as_captured(pair, CM_DREP);
	assert_string_equal(passive->events, "QED");
	cm_pair_destroy(pair);
}

static void rping_over_ipv4_matches(void **state)
{
	(void)state;
	replay_rping(&(struct rping_run){ "selftests/captures/cm-rping-ipv4.pcap",
					  "::ffff:192.0.2.2", "::ffff:192.0.2.1", 0x3b24b1d6, 0x11,
					  0x803040, 0x81444a15, 0x11, 0x0e8905, 0xcd7dd, 0xed49 });
}

static void rping_over_ipv6_matches(void **state)
{
	(void)state;
	replay_rping(&(struct rping_run){ "selftests/captures/cm-rping-ipv6.pcap", "2001:db8::2",
					  "2001:db8::1", 0x3824b1d6, 0x1f, 0xc03992, 0x86444a15,
					  0x1e, 0x433640, 0x16fb0, 0x8f16 });
}

static void rejection_matches(void **state)
{
	struct cm_pair *pair =
		replay("selftests/captures/cm-reject.pcap", "::ffff:192.0.2.2", "::ffff:192.0.2.1");
	struct cm_request request = cm_host_request(&pair->a, XROCE_CM_RC, 0x12);

	(void)state;
	next_id = 0x3a24b1d6;
	pair->b.admission = CM_REJECT_NO_LISTENER;
	hear(&pair->b, CM_REQ);
	expect_answer_as_captured(pair, CM_REJ);

	struct cm_end *active = cm_host_connect(&pair->a, &request);

	hear(&pair->a, CM_REJ);
	assert_string_equal(active->events, "R");
	assert_int_equal(active->status, 8);
	cm_pair_destroy(pair);
}

static void udaddy_matches(void **state)
{
	struct cm_pair *pair = replay("selftests/captures/cm-sidr-udaddy.pcap", "::ffff:192.0.2.2",
				      "::ffff:192.0.2.1");
	struct cm_request request = cm_host_request(&pair->a, XROCE_CM_UD, 0);
	const struct xroce_cm_offer acceptance = { .qpn = 0x1c, .qkey = 0x01234567 };

	(void)state;
	next_id = 0x3924b1d6;
	request.addresses.port_space = 0x111;
	request.addresses.source.service_port = 0xc223;
	struct cm_end *active = cm_host_connect(&pair->a, &request);

	expect_as_captured(pair, CM_SIDR_REQ);
	hear(&pair->a, CM_SIDR_REP);
	assert_int_equal(active->offer.qpn, acceptance.qpn);
	assert_int_equal(active->offer.qkey, acceptance.qkey);

	hear(&pair->b, CM_SIDR_REQ);
	cm_accept(&pair->b.cm, pair->b.ends[0].connection, &acceptance, pair->now);
	expect_answer_as_captured(pair, CM_SIDR_REP);
	cm_pair_destroy(pair);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rping_over_ipv4_matches),
		cmocka_unit_test(rping_over_ipv6_matches),
		cmocka_unit_test(rejection_matches),
		cmocka_unit_test(udaddy_matches),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
