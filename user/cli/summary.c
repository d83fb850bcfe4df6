/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/summary.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/counters.h"
#include "cli/listener.h"
#include "cli/report.h"
#include "cli/rules.h"
#include "cmdline/text.h"
#include "protocol/network.h"
#include "xroce/summary.h"

#define INDENT "       "

enum {
	MOST_SHOWN_FAILURES = 20
};

struct session {
	int stats;
	struct xroce_summary_greeting greeting;
};

static bool was_opened;
static struct xroce_qp_counters totals;
static uint64_t failure_count;
static char *failures[MOST_SHOWN_FAILURES];
static unsigned int shown_failures;

static void note_failure(const struct xroce_summary_greeting *who, struct xroce_qp_failure *failure)
{
	failure->reason[sizeof(failure->reason) - 1] = 0;
	failures[shown_failures++] = strdup(text_format(
		"QP 0x%06x of %s (pid %u%s): %s", failure->qpn,
		printable(text_format("%.*s", (int)sizeof(who->name), who->name)), who->pid,
		who->host ? text_format(", host %u", who->host) : "", printable(failure->reason)));
}

#define READ_STATS(session, member, place)                \
	(pread((session)->stats, place, sizeof(*(place)), \
	       offsetof(struct xroce_client_stats, member)) > 0)

static void count(const struct session *session)
{
	struct xroce_qp_failure first[ARRAY_SIZE(((struct xroce_client_stats *)0)->failures)];
	struct xroce_qp_counters own;
	uint32_t failed;

	if (!READ_STATS(session, total, &own) || !READ_STATS(session, failure_count, &failed) ||
	    !READ_STATS(session, failures, &first))
		return;
	was_opened = true;
	counters_add(&totals, &own, sizeof(own));
	failure_count += failed;
	for (size_t i = 0;
	     i < MIN(failed, ARRAY_SIZE(first)) && shown_failures < ARRAY_SIZE(failures); i++)
		note_failure(&session->greeting, &first[i]);
}

static void hang_up(struct caller *caller)
{
	struct session *session = caller->state;

	if (!session)
		return;
	count(session);
	close(session->stats);
	free(session);
}

static int hear(struct caller *caller)
{
	struct session session = { 0 };
	size_t size = sizeof(session.greeting);
	struct fd_list fds;

	if (caller->state)
		return ECONNRESET;

	int error = protocol_receive(caller->fd, &session.greeting, &size, &fds);

	if (error || !fds.count)
		return error ?: EPROTO;
	listener_pass_on(caller, &session.greeting, size, &fds);
	session.stats = fds.fds[--fds.count];
	fd_list_close(&fds);
	caller->state = memcpy(allocate(sizeof(session)), &session, sizeof(session));
	return 0;
}

static struct listener listener = {
	.name = "summary", .variable = XROCE_SUMMARY_VARIABLE, .hear = hear, .hang_up = hang_up
};

void summary_listen(void)
{
	listener_open(&listener);
}

void summary_stop(void)
{
	listener_close(&listener);
}

bool summary_warn_if_unused(void)
{
	if (totals.sent_pkts || totals.rcvd_pkts)
		return false;
	notice("nothing used RDMA: %s.\nMiddleware falls back to TCP without a word.",
	       was_opened ? "a device was opened, but no QP sent or received"
			  : "no program opened a device");
	return true;
}

static void print_traffic(void)
{
	notice("RDMA sent %sB and received %sB, in %llu and %llu packets. %llu were sent again.",
	       scaled((double)totals.sent_bytes), scaled((double)totals.rcvd_bytes),
	       totals.sent_pkts, totals.rcvd_pkts, totals.retransmitted_pkts);
	if (!failure_count)
		fputs(INDENT "No QP failed.\n", stderr);
}

static void print_failures(void)
{
	if (failure_count)
		fprintf(stderr, INDENT "%" PRIu64 " QP%s failed:\n", failure_count,
			failure_count > 1 ? "s" : "");
	for (unsigned int i = 0; i < shown_failures; i++)
		fprintf(stderr, INDENT "  %s\n", failures[i] ?: "");
	if (failure_count > shown_failures)
		fprintf(stderr, INDENT "  and %" PRIu64 " more\n", failure_count - shown_failures);
}

static void print_rules(void)
{
	devices_hurry = true;

	const struct device_list *list = devices_find(NULL);

	for (unsigned int i = 0; i < MIN(list->count, private_network.host ? 1 : list->count);
	     i++) {
		struct json_object *report = report_fetch(&list->devices[i]);

		if (member_length(report, "faults"))
			rules_print(stderr, member(report, "faults"), INDENT);
		json_object_put(report);
	}
	devices_forget();
}

void summary_print(void)
{
	if (!summary_warn_if_unused())
		print_traffic();
	print_failures();
	print_rules();
}
