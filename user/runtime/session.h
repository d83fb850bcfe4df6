/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A connection to the daemon, and the memory that the two share. It outlasts a daemon that is slow
 * to answer: hanging up would cost the process its port. Errors are positive errno values. The
 * caller serializes calls.
 */
#pragma once

#include "base/list.h"
#include "protocol/socket.h"
#include "xroce/stats.h"

struct session {
	int socket; /* -1 while there is no daemon */
	int changed;
	int stats_fd;
	int summary; /* see summary.h */
	struct xroce_client_stats *stats;
	struct xroce_fault_counts *fault_counts;
	const struct xroce_directory *directory; /* at one address, whichever daemon made it */
	bool has_copied_holders;

	bool overdue; /* a reply is, and no other request may be sent before it has come */
	enum xroce_op overdue_op;
	bool gave_up_early; /* on it, which says little about the daemon */
	struct list queued_requests;
	bool closing; /* set at any time, to cut a wait short */

	/* For the call at hand, since a verb's caller may have little stack. */
	struct xroce_reply reply;
};

/* Fails with ENOENT or ECONNREFUSED if no daemon listens at the path. Others are logged. */
int session_open(struct session *session, const char *path);
/* The same with a daemon that follows a dead one. The link's first socket proves whose port it is.
 */
int session_resume(struct session *session, const char *path, const int *sockets,
		   unsigned int count, struct xroce_reply *reply);
void session_hang_up(struct session *session);
void session_close(struct session *session);
/* In a forked child: lets go of what is shared with the parent. */
void session_disown(struct session *session);

/*
 * An error with reply->version set is the daemon's refusal. ETIMEDOUT without it leaves the session
 * standing, and a QP number that comes late is given back. Any other has ended the connection.
 */
int session_call(struct session *session, struct xroce_request *request, struct xroce_reply *reply,
		 struct fd_list *fds);

/* The same for what can be done without. It waits a second, and not at all for a known stall. */
int session_call_briefly(struct session *session, struct xroce_request *request,
			 struct xroce_reply *reply, struct fd_list *fds);

/* For a request whose answer does not matter. If it cannot go now, it goes before the next call. */
void session_tell(struct session *session, const struct xroce_request *request);

/* Whether the program has closed one of its descriptors. It can then only be hung up and closed. */
bool session_is_lost(const struct session *session);

/* Whether a call would first have to wait for an earlier one's reply. */
bool session_is_stalled(const struct session *session);
