/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "trace/trace.h"

#include <limits.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "protocol/network.h"
#include "trace/calls.h"
#include "trace/constants.h"
#include "trace/record.h"
#include "trace/sink.h"
#include "trace/values.h"
#include "xroce/trace.h"

/* On the heap, since a verb's caller may have little stack. */
struct thread {
	pid_t process, id;

	/* The present call. */
	const char *call_name;
	uint64_t call_start;
	bool is_unfinished; /* its start has been written */
	char arguments[2400];

	char name[128], subject[128], result[1400];
	/* The texts above make a line that a pipe keeps whole. JSON may double them. */
	char line[2 * PIPE_BUF + 512];
};

static pthread_key_t thread_key;
static bool is_timeline;

static void restore_errno(const int *saved)
{
	errno = *saved;
}

#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) const int saved_errno = errno

bool trace_start(void)
{
	KEEP_ERRNO;
	const char *path = secure_getenv(XROCE_TRACE_VARIABLE);

	if (!path || !*path)
		return false;
	is_timeline = xroce_trace_is_timeline(path);
	return sink_open(path) && !pthread_key_create(&thread_key, free);
}

static void write_record(struct thread *thread, enum record_kind kind, uint64_t start,
			 const char *name, const char *arguments, const char *result)
{
	struct record record = { kind, thread->process, thread->id, start, clock_now(),
				 name, arguments,	result };
	struct text line = TEXT_IN(thread->line, NULL);

	(is_timeline ? record_as_json : record_as_line)(&line, &record);
	if (line.length)
		sink_write(line.bytes, line.length);
}

static void introduce_process(struct thread *thread)
{
	struct text name = TEXT_IN(thread->name, NULL);

	text_add_printable(&name, program_invocation_short_name,
			   strnlen(program_invocation_short_name, sizeof(thread->name)));
	if (private_network.host)
		text_add(&name, " on host %u", private_network.host);
	write_record(thread, RECORD_PROCESS, clock_now(), name.bytes, "", "");
}

static void introduce_thread(struct thread *thread)
{
	static pid_t introduced;
	char own_name[16] = "";

	thread->process = getpid();
	if (__atomic_exchange_n(&introduced, thread->process, __ATOMIC_RELAXED) != thread->process)
		introduce_process(thread);

	struct text name = TEXT_IN(thread->name, NULL);

	prctl(PR_GET_NAME, own_name);
	text_add_printable(&name, own_name, strlen(own_name));
	write_record(thread, RECORD_THREAD, clock_now(), name.bytes, "", "");
}

/* NULL without memory. A fork shows as a new id. */
static struct thread *this_thread(void)
{
	struct thread *thread = pthread_getspecific(thread_key);
	pid_t id = gettid();

	if (!thread &&
	    (!(thread = calloc(1, sizeof(*thread))) || pthread_setspecific(thread_key, thread))) {
		free(thread);
		return NULL;
	}
	if (thread->id != id) {
		thread->id = id;
		introduce_thread(thread);
	}
	return thread;
}

static void write_unfinished(struct thread *thread, const char *why)
{
	if (!thread->call_name || thread->is_unfinished)
		return;
	thread->is_unfinished = true;
	write_record(thread, RECORD_UNFINISHED, thread->call_start, thread->call_name,
		     thread->arguments, why);
}

void trace_call_begins(const struct call *call)
{
	KEEP_ERRNO;
	struct thread *thread = this_thread();

	if (!thread)
		return;

	struct text arguments = TEXT_IN(thread->arguments, call);
	bool lacks_handle = call->signature->count && !call->arguments[0] &&
			    call->signature->types[0] < TYPE_CM_CHANNEL;

	show_arguments(&arguments);
	thread->call_name = call->signature->name;
	thread->is_unfinished = false;
	thread->call_start = clock_now();
	/* The first two may crash it. */
	if (lacks_handle || arguments.met_bad_pointer || call_waits(call))
		write_unfinished(thread, "");
}

void trace_call_awaits_acks(unsigned int count)
{
	KEEP_ERRNO;
	struct thread *thread = this_thread();

	if (!thread || !count)
		return;

	struct text why = TEXT_IN(thread->subject, NULL);

	text_add(&why, "%u event%s not acknowledged", count, count == 1 ? " is" : "s are");
	write_unfinished(thread, why.bytes);
}

void trace_call_ends(const struct call *call, const char *reason)
{
	KEEP_ERRNO;
	struct thread *thread = this_thread();

	if (!thread || !thread->call_name)
		return;
	thread->call_name = NULL;
	if (!thread->is_unfinished && call_found_nothing(call, saved_errno))
		return;

	struct text result = TEXT_IN(thread->result, call), event = TEXT_IN(thread->name, call);

	show_result(&result, saved_errno, reason);
	write_record(thread, thread->is_unfinished ? RECORD_RESUMED : RECORD_CALL,
		     thread->call_start, call->signature->name, thread->arguments, result.bytes);
	if (show_event_name(&event))
		write_record(thread, RECORD_EVENT, 0, event.bytes, thread->arguments, result.bytes);
}

void trace_call_is_abandoned(void)
{
	KEEP_ERRNO;
	struct thread *thread = this_thread();

	if (!thread || !thread->call_name)
		return;
	write_record(thread, thread->is_unfinished ? RECORD_RESUMED : RECORD_CALL,
		     thread->call_start, thread->call_name, thread->arguments,
		     "? (did not return)");
	thread->call_name = NULL;
}

void trace_completion(struct ibv_cq *cq, const struct ibv_wc *wc)
{
	KEEP_ERRNO;
	struct thread *thread = this_thread();

	if (!thread)
		return;

	struct text name = TEXT_IN(thread->name, NULL), source = TEXT_IN(thread->subject, NULL);
	struct text result = TEXT_IN(thread->result, NULL);

	if (wc->status)
		show_wc_status(&name, wc->status);
	else
		show_wc_opcode(&name, wc->opcode);
	text_add(&name, " completion");
	show_CQ(&source, (uint64_t)cq);
	show_wc(&result, (uint64_t)wc);
	write_record(thread, RECORD_COMPLETION, clock_now(), name.bytes, source.bytes,
		     result.bytes);
}

void trace_request_ends(const struct traced_request *request, const struct ibv_wc *wc)
{
	KEEP_ERRNO;
	struct thread *thread = is_timeline ? this_thread() : NULL;

	if (!thread)
		return;

	struct text name = TEXT_IN(thread->name, NULL), subject = TEXT_IN(thread->subject, NULL);
	struct text result = TEXT_IN(thread->result, NULL);

	/* Perfetto puts slices of one name on one track. */
	if (request->qp)
		show_QP(&name, (uint64_t)request->qp);
	else
		show_SRQ(&name, (uint64_t)request->srq);
	text_add(&name, request->is_send ? " " : " RECV");
	if (request->is_send)
		show_wr_opcode(&name, request->opcode);
	text_add(&subject, "{wr_id=%#lx, length=%lu}", request->wr_id, request->length);
	if (wc)
		show_wc(&result, (uint64_t)wc);
	else
		text_add(&result, "no completion");
	write_record(thread, RECORD_REQUEST, request->posted_at, name.bytes, subject.bytes,
		     result.bytes);
}
