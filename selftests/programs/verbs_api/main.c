/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * verbs_api [GLOB]: the verbs interface against its man pages and the specification. It needs two
 * devices, and PEER_NAMESPACE names the network namespace of a host that the first can reach.
 */
#include <fnmatch.h>
#include <stdlib.h>

#include "fixture.h"

static struct CMUnitTest *tests;
static size_t count;

void add_test(const char *name, CMUnitTestFunction function)
{
	tests = made(reallocarray(tests, count + 1, sizeof(*tests)));
	tests[count++] = (struct CMUnitTest){ name, function, open_fixture, close_fixture, NULL };
}

int main(int argc, char **argv)
{
	const char *glob = argc > 1 ? argv[1] : "*";
	size_t chosen = 0;

	for (size_t i = 0; i < count; i++) {
		if (!fnmatch(glob, tests[i].name, 0))
			tests[chosen++] = tests[i];
	}
	if (!chosen)
		errx(2, "no test matches '%s'", glob);
	return _cmocka_run_group_tests("verbs", tests, chosen, NULL, NULL) != 0;
}
