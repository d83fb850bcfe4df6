/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A key must name the memory that was registered, and not its addresses.
 *
 *   stale_keys STORY...                   each of those in the table below
 *   stale_keys freed|replaced [SERVER]    the server frees a buffer, and may get another
 */
#include <string.h>

#include "stale_keys.h"

static const struct {
	const char *name;
	void (*run)(void);
} stories[] = {
	{ "losses", run_losses },
	{ "survivals", run_survivals },
	{ "discards", run_discards },
	{ "guards", run_guards },
	{ "process_advice", run_process_advice },
	{ "write_protection", run_beside_write_protection },
	{ "stops", run_stops },
	{ "stops_after_a_shortage", run_stops_after_a_shortage },
	{ "raw_stops", run_raw_stops },
	{ "churn", run_churn },
	{ "breakpoints", run_breakpoints },
	{ "parking", run_parking },
	{ "races", run_races },
	{ "habits", run_habits },
	{ "many_mappings", run_many_mappings },
	{ "raw_losses", run_raw_losses },
	{ "raw_races", run_raw_races },
	{ "neighbour", run_beside_userfaultfd },
};

static void run(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(stories); i++) {
		if (!strcmp(name, stories[i].name)) {
			stories[i].run();
			return;
		}
	}
	errx(2, "no story is called %s", name);
}

int main(int argc, char **argv)
{
	require(argc > 1);
	requests_start();
	if (!strcmp(argv[1], "freed") || !strcmp(argv[1], "replaced"))
		run_old_key(argv[2], !strcmp(argv[1], "replaced"));
	else
		for (int i = 1; i < argc; i++)
			run(argv[i]);
	done(ibv_close_device(pd->context));
	return 0;
}
