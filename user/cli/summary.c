/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/summary.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/list.h"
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
	struct list node;
	int fd, stats;
	int outer; /* its connection to the summary of a run around this one, or -1 */
	struct xroce_summary_greeting greeting;
};

static struct list sessions = { &sessions, &sessions };
static int listener = -1, epoll = -1;
static char outer_path[PROTOCOL_PATH_SIZE];
static bool was_opened;
static struct xroce_qp_counters totals;
static uint64_t failure_count;
static char *failures[MOST_SHOWN_FAILURES];
static unsigned int shown_failures;

static int add_source(int fd, struct session *session)
{
	return epoll_ctl(epoll, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN, .data.ptr = session });
}

void summary_listen(void)
{
	const char *path = text_format(XROCE_ABSTRACT_DIR "/summary/%u/%08x%08x",
				       protocol_user(geteuid()), arc4random(), arc4random());
	struct sockaddr_un address;

	epoll = epoll_create1(EPOLL_CLOEXEC);
	listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (bind(listener, (struct sockaddr *)&address, protocol_address(&address, path)) ||
	    listen(listener, SOMAXCONN) || add_source(listener, NULL))
		die("cannot listen for the summary: %s", strerror(errno));
	snprintf(outer_path, sizeof(outer_path), "%s", getenv(XROCE_SUMMARY_VARIABLE) ?: "");
	setenv(XROCE_SUMMARY_VARIABLE, path, 1);
}

int summary_fd(void)
{
	return epoll;
}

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
	for (size_t i = 0; i < sizeof(own) / sizeof(__u64); i++)
		((__u64 *)&totals)[i] += ((const __u64 *)&own)[i];
	failure_count += failed;
	for (size_t i = 0;
	     i < MIN(failed, ARRAY_SIZE(first)) && shown_failures < ARRAY_SIZE(failures); i++)
		note_failure(&session->greeting, &first[i]);
}

static void end_session(struct session *session)
{
	count(session);
	close(session->fd);
	close(session->stats);
	close(session->outer);
	list_remove(&session->node);
	free(session);
}

static void hear(struct session *session)
{
	size_t size = sizeof(session->greeting);
	struct fd_list fds;

	if (session->stats >= 0 || protocol_receive(session->fd, &session->greeting, &size, &fds) ||
	    !fds.count) {
		end_session(session);
		return;
	}
	if (*outer_path && !protocol_connect_now(outer_path, &session->outer))
		protocol_send(session->outer, &session->greeting, size, &fds);
	session->stats = fds.fds[--fds.count];
	fd_list_close(&fds);
}

/* Root's programs may have become another user. False if there is no room for now. */
static bool accept_session(void)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct session *session = fd < 0 ? NULL : malloc(sizeof(*session));

	if (!session || (geteuid() && !protocol_peer_is(fd, protocol_user(geteuid()))) ||
	    add_source(fd, session)) {
		free(session);
		return fd >= 0 && !close(fd);
	}
	*session = (struct session){ .fd = fd, .stats = -1, .outer = -1 };
	list_append(&sessions, &session->node);
	return true;
}

void summary_gather(void)
{
	struct epoll_event event;
	struct rlimit files;

	/* Only here, since the program must start with the caller's. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	while (epoll_wait(epoll, &event, 1, 0) > 0) {
		if (event.data.ptr)
			hear(event.data.ptr);
		else if (!accept_session())
			break;
	}
	text_release();
}

static void print_traffic(void)
{
	if (!totals.sent_pkts && !totals.rcvd_pkts) {
		notice("nothing used RDMA: %s.\nMiddleware falls back to TCP without a word.",
		       was_opened ? "a device was opened, but no QP sent or received"
				  : "no program opened a device");
		return;
	}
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
	summary_gather();
	list_for_each(struct session, session, &sessions, node)
		end_session(session);
	print_traffic();
	print_failures();
	print_rules();
}
