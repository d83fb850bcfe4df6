/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "check/calls.h"

#include <stdio.h>

#include "check/checker.h"
#include "check/objects.h"
#include "runtime/adapter.h"
#include "trace/trace.h"

/*
 * glibc exports these without declaring them. Unlike pthread_cleanup_push(), they need not be in
 * one block and put no setjmp() in each entry point, and longjmp() runs their handler too.
 */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*handler)(void *),
			   void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);

static PER_THREAD struct {
	unsigned int depth;
	bool is_to_run; /* the next call is the inner one of a pair */
	uint32_t waiting;
	enum check_rule rule;
	int error; /* of the last refusal, or 0 */
	char reason[256];
	/* The last that the adapter refused, which counts unless the program finds another way. */
	const struct signature *tried;
	uint32_t trial;
} present;

bool call_is_outer(void)
{
	bool is_outer = !present.is_to_run;

	present.is_to_run = false;
	return is_outer;
}

bool call_is_nested(void)
{
	return present.depth > 1;
}

void call_withdraws_at_end(uint32_t finding)
{
	withdraw(&present.waiting);
	present.waiting = finding;
}

void calls_forget(void)
{
	present.trial = 0;
}

void call_awaits_acks(const void *handle, unsigned int count)
{
	if (is_tracing)
		trace_call_awaits_acks(count);
	HOLD_CHECKER_LOCK();
	const struct tracked *tracked = count ? tracked_find_any(handle) : NULL;

	if (!tracked || !log_verb) {
		call_withdraws_at_end(0);
		return;
	}
	call_withdraws_at_end(report_unless_withdrawn(
		AN_ERROR(UNACKED_EVENTS, HERE("called at"), made_at(tracked)),
		"%s waits, since %u event%s of %s %s read and not acknowledged.\n"
		"With an adapter it waits in the same way, for ever if no other thread acknowledges.",
		log_verb, count, count > 1 ? "s" : "", tracked_name(tracked).text,
		count > 1 ? "were" : "was"));
}

void call_refused(enum check_rule rule, int error, const char *reason)
{
	if (!error) {
		report(&(struct finding){ rule, false, { HERE("called at") } },
		       "%s: %s.\nAn adapter would refuse the call.", log_verb, reason);
		return;
	}
	present.rule = rule;
	present.error = error;
	snprintf(present.reason, sizeof(present.reason), "%s", reason);
}

static bool is_posting_verb(const char *verb)
{
	return strstr(verb, "_post_") || strstr(verb, "_wr_");
}

static enum check_rule rule_for(const char *verb, int error)
{
	if (error == EBUSY && is_destroying_verb(verb))
		return RULE_DESTROY_IN_USE;
	if (error == EINVAL && !strcmp(verb, "ibv_modify_qp"))
		return RULE_BAD_TRANSITION;
	if (error == EINVAL && is_posting_verb(verb))
		return RULE_BAD_REQUEST;
	/* Walking a table until it ends is the way to read it. */
	return (error == EINVAL || error == EFAULT) && !strstr(verb, "_query_") ? RULE_REFUSED_CALL
										: RULE_NONE;
}

/* Programs find an adapter's limits and features by trying. */
static bool replaces_trial(const struct signature *success)
{
	return success == present.tried || success->result == TYPE_QP ||
	       (success->result < HANDLE_TYPE_COUNT && success->result == present.tried->result);
}

static void report_refusal(const struct call *call)
{
	const char *verb = call->signature->name;
	enum check_rule rule =
		present.rule == RULE_REFUSED_CALL ? rule_for(verb, present.error) : present.rule;

	if (rule == RULE_NONE || !is_checking)
		return;
	HOLD_CHECKER_LOCK();

	struct finding finding = { rule,
				   rule != RULE_REFUSED_CALL,
				   { HERE("called at"),
				     made_at(tracked_find_any(call_pointer(call, 0))) } };
	char text[sizeof(present.reason) + 128];

	snprintf(text, sizeof(text), "%s fails with %s: %s.\nIt does not work on %s either.", verb,
		 strerror(present.error), present.reason,
		 adapter_is_chosen() ? adapter->title : "an adapter");
	if ((rule != RULE_ADAPTER_LIMIT && rule != RULE_ADAPTER_LACKS) || is_posting_verb(verb)) {
		report(&finding, "%s", text);
		return;
	}
	withdraw(&present.trial);
	present.tried = call->signature;
	present.trial = report_unless_withdrawn(&finding, "%s", text);
}

static bool enter(struct call *call)
{
	const struct signature *signature = call->signature;

	/* No call of the library's own threads is the program's. */
	present.depth = MAX(present.depth, thread_is_librarys());
	if (!present.depth++) {
		present.error = 0;
		*present.reason = 0;
		if (is_tracing)
			trace_call_begins(call);
	}
	for (unsigned int i = 0; i < signature->count; i++)
		if (signature->types[i] < HANDLE_TYPE_COUNT &&
		    !check_handle(signature->types[i], call_pointer(call, i)))
			return false;
	return true;
}

static void leave(const struct call *call)
{
	if (--present.depth)
		return;
	call_withdraws_at_end(0);
	if (call_has_failed(call) && present.error)
		report_refusal(call);
	if (is_tracing)
		trace_call_ends(call, call_has_failed(call) ? present.reason : "");
}

/* The thread was cancelled in the call, or a signal handler jumped out of it. */
static void abandon(void *unused)
{
	(void)unused;
	if (--present.depth)
		return;
	log_verb = NULL;
	call_withdraws_at_end(0);
	if (is_tracing)
		trace_call_is_abandoned();
}

bool call_begin(struct call *call, struct _pthread_cleanup_buffer *cleanup)
{
	int saved = errno;

	_pthread_cleanup_push(cleanup, abandon, NULL);
	call->runs = enter(call) && objects_before_call(call);
	errno = call->runs ? saved : EINVAL;
	present.is_to_run = call->runs;
	return call->runs;
}

void call_end(struct call *call, struct _pthread_cleanup_buffer *cleanup)
{
	int saved = errno;

	if (call->runs)
		objects_after_call(call, !call_has_failed(call));
	if (present.trial && !call_has_failed(call) && replaces_trial(call->signature))
		withdraw(&present.trial);
	_pthread_cleanup_pop(cleanup, false);
	errno = saved;
	leave(call);
	errno = saved;
}

bool data_call_begin(struct call *call, const struct tracked *queue)
{
	call->runs = likely(!is_tracing && !is_destroyed(queue));
	if (!call->runs)
		return enter(call);
	present.error = 0;
	return true;
}

int data_call_end(struct call *call, int result)
{
	if (likely(call->runs && !result))
		return 0;

	int saved = errno;

	call->result = result;
	present.depth += call->runs;
	leave(call);
	errno = saved;
	return result;
}
