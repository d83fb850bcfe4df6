/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Owners act at random on two managers whose link drops, duplicates, delays and so reorders.
 * Usage: sim_test [FIRST_SEED [SEEDS]]. A failure prints the seed that replays it.
 */
#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "unit/support/cm_pair.h"

#include <cmocka.h>

enum {
	STEPS = 150,
	MAX_REQUESTS = 24,
	/* The accepting QP's number is the connecting one's with this bit. */
	PASSIVE = 0x1000,
};

static uint32_t first_seed = 1, seeds = 2000, seed;
static regex_t valid_stories;

#define check(condition)                                                   \
	do {                                                               \
		if (!(condition))                                          \
			fail_msg("seed %u: not so: %s", seed, #condition); \
	} while (0)

struct simulation {
	struct cm_pair *pair;
	unsigned int request_count;
	/* Request i offers QP i + 1, and says so in its private data. */
	struct cm_end *requesters[MAX_REQUESTS];
};

static struct xroce_cm_offer offer_of(uint32_t qpn)
{
	struct xroce_cm_offer offer = { .qpn = qpn, .data_length = XROCE_CM_CONNECT_DATA };

	memset(offer.data, (uint8_t)qpn, offer.data_length);
	return offer;
}

static void start_request(struct simulation *sim, struct cm_host *host)
{
	if (sim->request_count == MAX_REQUESTS)
		return;
	struct cm_request request =
		cm_host_request(host, cm_pair_random(sim->pair, XROCE_CM_UD + 1), 0);

	request.offer = offer_of(sim->request_count + 1);
	sim->requesters[sim->request_count] = cm_host_connect(host, &request);
	sim->request_count += sim->requesters[sim->request_count] != NULL;
}

static bool is_in(const struct cm_end *end, enum cm_state state)
{
	return end && end->connection && end->connection->state == state;
}

/* Does what the connection is waiting for its owner to do. True if there was something. */
static bool answer(struct cm_end *end)
{
	struct xroce_cm_offer offer = offer_of(end->offer.data[0] | PASSIVE);
	struct cm *cm = &end->host->cm;
	uint64_t now = end->host->pair->now;

	if (is_in(end, CM_REQ_RECEIVED) || is_in(end, CM_SIDR_RECEIVED))
		check(!cm_accept(cm, end->connection, &offer, now));
	else if (is_in(end, CM_REP_RECEIVED))
		check(!cm_establish(cm, end->connection));
	else if (is_in(end, CM_DREQ_RECEIVED))
		check(!cm_disconnect(cm, end->connection, now));
	else
		return false;
	return true;
}

static void change_admission(struct cm_host *host, uint32_t choice)
{
	static const int admissions[] = { CM_ADMITTED, CM_ADMITTED, CM_BUSY, CM_EARLY,
					  CM_REJECT_NO_LISTENER };

	host->admission = admissions[choice % ARRAY_SIZE(admissions)];
	cm_listener_added(&host->cm, host->pair->now);
}

static void act(struct simulation *sim, struct cm_host *host)
{
	uint32_t choice = cm_pair_random(sim->pair, 100);
	struct cm_end *end = &host->ends[cm_pair_random(sim->pair, host->end_count)];

	if (choice < 15)
		start_request(sim, host);
	else if (choice < 20)
		change_admission(host, choice);
	else if (!end->connection)
		return;
	else if (choice < 85)
		answer(end);
	else if (choice < 92)
		cm_disconnect(&host->cm, end->connection, sim->pair->now);
	else if (choice < 96)
		cm_end_release(end);
	else if (!is_in(end, CM_REP_SENT))
		cm_reject(&host->cm, end->connection, CM_REJECT_CONSUMER, &end->offer,
			  sim->pair->now);
}

static bool answer_all(struct cm_host *host)
{
	bool any = false;

	host->admission = CM_ADMITTED;
	for (unsigned int i = 0; i < host->end_count; i++)
		any |= answer(&host->ends[i]);
	return any;
}

static void settle(struct cm_pair *pair)
{
	for (int quiet = 0; quiet < 120; quiet++) {
		bool busy = answer_all(&pair->a);

		if (answer_all(&pair->b) || busy)
			quiet = 0;
		cm_pair_run(pair, SECOND);
	}
}

static struct cm_end *find_accepter(struct cm_host *host, uint32_t qpn)
{
	struct cm_end *found = NULL;

	for (struct cm_end *end = host->ends; end < host->ends + host->end_count; end++) {
		if (end->events[0] != 'Q' || end->offer.data[0] != qpn)
			continue;
		/* No request is delivered twice. */
		check(!found);
		found = end;
	}
	return found;
}

static void check_request(struct cm_pair *pair, struct cm_end *active, uint32_t qpn)
{
	struct cm_end *passive = find_accepter(active->host == &pair->a ? &pair->b : &pair->a, qpn);

	check(!regexec(&valid_stories, active->events, 0, NULL, 0));
	check(!passive || !regexec(&valid_stories, passive->events, 0, NULL, 0));
	/* Every request has an outcome, and only one that was seen is accepted. */
	check(!active->connection || active->events[0]);
	check(passive || active->events[0] != 'A');
	check(!passive || !strchr(passive->events, 'E') || active->events[0] == 'A');
	/* Nothing is half open, unless a manager gave up. */
	if (!pair->a.cm.counters.cm_timeouts && !pair->b.cm.counters.cm_timeouts)
		check(is_in(active, CM_ESTABLISHED) == is_in(passive, CM_ESTABLISHED));
	if (!is_in(active, CM_ESTABLISHED) || !is_in(passive, CM_ESTABLISHED))
		return;
	check(active->offer.qpn == (qpn | PASSIVE) && passive->offer.qpn == qpn);
	check(!memcmp(active->offer.data, offer_of(qpn).data, XROCE_CM_CONNECT_DATA));
	check(!memcmp(passive->offer.data, offer_of(qpn).data, XROCE_CM_CONNECT_DATA));
	check(active->connection->mtu == passive->connection->mtu);
	check(active->connection->mtu == MIN(pair->a.peer.mtu, pair->b.peer.mtu));
}

/* Returns how many connections were established. */
static uint64_t simulate(unsigned int corrupt)
{
	struct simulation sim = { .pair = cm_pair_create(seed) };
	struct cm_pair *pair = sim.pair;
	uint64_t pace = MICROSECOND << cm_pair_random(pair, 20);

	pair->drop = cm_pair_random(pair, 30);
	pair->duplicate = cm_pair_random(pair, 30);
	pair->max_delay = MICROSECOND << cm_pair_random(pair, 21);
	pair->corrupt = corrupt;
	pair->a.peer.mtu = 1 + cm_pair_random(pair, 5);
	pair->b.peer.mtu = 1 + cm_pair_random(pair, 5);
	for (int step = 0; step < STEPS; step++) {
		act(&sim, cm_pair_random(pair, 2) ? &pair->a : &pair->b);
		cm_pair_run(pair, cm_pair_random(pair, pace));
	}
	settle(pair);
	for (unsigned int i = 0; i < sim.request_count && !corrupt; i++)
		check_request(pair, sim.requesters[i], i + 1);
	uint64_t established = pair->a.cm.counters.cm_established;

	pair->a.admission = pair->b.admission = CM_REJECT_NO_LISTENER;
	cm_pair_release_all(pair);
	cm_pair_run(pair, NEVER);
	check(cm_pair_is_empty(pair));
	cm_pair_destroy(pair);
	return established;
}

static void simulate_all(unsigned int corrupt)
{
	uint64_t established = 0;

	for (seed = first_seed; seed - first_seed < seeds; seed++)
		established += simulate(corrupt);
	assert_true(established >= seeds - 1);
}

static void both_ends_agree_whatever_the_link_does(void **state)
{
	(void)state;
	simulate_all(0);
}

static void corruption_past_the_icrc_leaves_nothing_behind(void **state)
{
	(void)state;
	simulate_all(20);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_ends_agree_whatever_the_link_does),
		cmocka_unit_test(corruption_past_the_icrc_leaves_nothing_behind),
	};

	if (argc > 1) {
		first_seed = strtoul(argv[1], NULL, 0);
		seeds = argc > 2 ? strtoul(argv[2], NULL, 0) : 1;
	}
	if (regcomp(&valid_stories, "^(A|QE?)?(R|T|DW?)?$", REG_EXTENDED | REG_NOSUB))
		return 1;
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	regfree(&valid_stories);
	return failed;
}
