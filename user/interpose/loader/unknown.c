/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "interpose/loader/unknown.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "runtime/log.h"

enum {
	FAIL_WITH_MINUS_ONE = -1,
	FAIL_WITH_NULL = 0,
	FAIL_WITH_ERRNO = EOPNOTSUPP,
	CALL_THE_REAL_ONE = -2,
};

enum {
	WAYS_OF_FAILING = 3
};

/* A symbol has no type, but rdma-core's names tell how a function fails. The first match holds. */
static const struct {
	const char *pattern;
	int action;
} conventions[] = {
	{ "*_str", CALL_THE_REAL_ONE },
	{ "ibv_rate_to_*", CALL_THE_REAL_ONE },
	{ "ibv_copy_*_kern", CALL_THE_REAL_ONE },
	{ "ibv_do*fork_range", CALL_THE_REAL_ONE },
	{ "ibv_*_sysfs_*", CALL_THE_REAL_ONE },
	{ "rdma_*", FAIL_WITH_MINUS_ONE },
	{ "*_fd", FAIL_WITH_MINUS_ONE },
	{ "*ibv_@(alloc|create|import|open|reg)_*", FAIL_WITH_NULL },
	{ "*ibv_*_to_*", FAIL_WITH_NULL },
	{ "*", FAIL_WITH_ERRNO },
};

/* Each name needs a function of its own, as nothing else tells the calls apart. */
/* clang-format off */
#define OCTAL_DIGIT(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7)
#define TWO_DIGITS(F, n) \
	OCTAL_DIGIT(F, n##0) OCTAL_DIGIT(F, n##1) OCTAL_DIGIT(F, n##2) OCTAL_DIGIT(F, n##3) \
	OCTAL_DIGIT(F, n##4) OCTAL_DIGIT(F, n##5) OCTAL_DIGIT(F, n##6) OCTAL_DIGIT(F, n##7)
#define FOR_EACH_INDEX(F) TWO_DIGITS(F, 00) TWO_DIGITS(F, 01) TWO_DIGITS(F, 02) TWO_DIGITS(F, 03)
/* clang-format on */

static intptr_t refuse_call(unsigned int index);

#define DEFINE_STUB(index)                 \
	static intptr_t stub_##index(void) \
	{                                  \
		return refuse_call(index); \
	}
#define LIST_STUB(index) stub_##index,

FOR_EACH_INDEX(DEFINE_STUB)
static intptr_t (*const stubs[])(void) = { FOR_EACH_INDEX(LIST_STUB) };

/* Names are copied, since their library may be unloaded. */
static struct refusal {
	char name[64];
	int result;
} refusals[ARRAY_SIZE(stubs)];
static unsigned int refusal_count;

__attribute__((noinline)) static intptr_t refuse_call(unsigned int index)
{
	VERB_NAMED(refusals[index].name);

	log_refusal(EOPNOTSUPP, "this function is newer than xroce");
	return refusals[index].result;
}

static uintptr_t stub_for(const char *name, int result)
{
	struct refusal wanted = { .result = result };
	unsigned int index = 0;

	/* The last stubs are shared, one for each way of failing. */
	if (refusal_count >= ARRAY_SIZE(stubs) - WAYS_OF_FAILING)
		name = "a function of rdma-core";
	snprintf(wanted.name, sizeof(wanted.name), "%s", name);
	while (index < refusal_count && memcmp(&refusals[index], &wanted, sizeof(wanted)) != 0)
		index++;
	if (index == refusal_count)
		refusals[refusal_count++] = wanted;
	return (uintptr_t)stubs[index];
}

uintptr_t unknown_function(const char *name)
{
	size_t i = 0;

	while (fnmatch(conventions[i].pattern, name, FNM_EXTMATCH))
		i++;
	if (conventions[i].action == CALL_THE_REAL_ONE)
		return 0;
	return stub_for(name, conventions[i].action);
}
