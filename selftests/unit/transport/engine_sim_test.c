/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Usage: engine_sim_test [FIRST_SEED [PACKETS]]. A seed alone runs just that episode. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "unit/support/sim.h"
#include "unit/support/unit.h"

#define FULL_RUN 1000000

static uint64_t first = 1, wanted = FULL_RUN;
static char replay[256];

static void say_how_to_replay(int signal_number)
{
	if (write(STDERR_FILENO, replay, strlen(replay)) < 0)
		_exit(EXIT_FAILURE);
	raise(signal_number);
}

/* So that the sanitizers' findings name their seed too. */
const char *__asan_default_options(void)
{
	return "abort_on_error=1";
}

const char *__ubsan_default_options(void)
{
	return __asan_default_options();
}

/* A full run that never met one of these would prove less than it seems to. */
static bool met_everything(const struct xroce_qp_counters *totals)
{
	return totals->duplicate_request && totals->duplicate_response && totals->rcvd_seq_err &&
	       totals->implied_nak_seq_err && totals->rcvd_rnr_err && totals->loss_probes &&
	       totals->local_ack_timeout_err && totals->rp_cnp_handled &&
	       totals->rx_atomic_requests && totals->resp_remote_access_errors;
}

static void engines_keep_their_promises_on_bad_links(NO_STATE)
{
	static const int signals[] = { SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGTERM };
	uint64_t seed = first, packets = 0;
	struct xroce_qp_counters totals = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i],
			  &(struct sigaction){ .sa_handler = say_how_to_replay,
					       .sa_flags = SA_RESETHAND },
			  NULL);
	do {
		snprintf(replay, sizeof(replay), "To replay: %s %" PRIu64 "\n",
			 program_invocation_name, seed);
		packets += sim_run_episode(seed++, &totals);
		/* Timeouts are rare enough for a million packets to have none. */
	} while (packets < wanted ||
		 (wanted >= FULL_RUN && packets < 5 * FULL_RUN && !met_everything(&totals)));
	print_message("# %" PRIu64 " packets, seeds %" PRIu64 " to %" PRIu64 "\n", packets, first,
		      seed - 1);
	assert_true(packets < FULL_RUN || met_everything(&totals));
}

/* Against a peer that goes back, with 17% loss: nearly every timed packet is sent twice. */
static void probes_stay_prompt_where_no_round_trip_can_be_measured(NO_STATE)
{
	static const uint64_t seeds[] = { 1047789605, 1389916046, 754661558 };
	struct xroce_qp_counters totals = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		sim_run_episode(seeds[i], &totals);
	assert_true(totals.loss_probes);
}

/* With 17% loss, half of the packets are up to 100 ms late, and the rest come at once. */
static void a_path_that_lets_packets_by_is_not_taken_for_many_senders(NO_STATE)
{
	struct xroce_qp_counters totals = { 0 };

	sim_run_episode(1308652871, &totals);
	assert_true(totals.loss_probes);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(probes_stay_prompt_where_no_round_trip_can_be_measured),
		cmocka_unit_test(a_path_that_lets_packets_by_is_not_taken_for_many_senders),
		cmocka_unit_test(engines_keep_their_promises_on_bad_links),
	};

	if (argc > 1) {
		first = strtoull(argv[1], NULL, 0);
		wanted = argc > 2 ? strtoull(argv[2], NULL, 0) : 0;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
