/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * verbs_api [GLOB]: the verbs interface against its man pages and the specification. It needs two
 * devices, and PEER_NAMESPACE names the network namespace of a host that the first can reach.
 */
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
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("verbs", tests, count, NULL, NULL) != 0;
}
