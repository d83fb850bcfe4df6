/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process that uses the device. */
#pragma once

#include "base/gid.h"
#include "daemon/stand_in.h"
#include "daemon/gso_monitor.h"
#include "wire/path.h"

struct session {
	struct list node;
	struct peer peer;
	/* Sockets: whoever holds an eventfd or a pipe can make a write to it block. */
	int changed[2]; /* the first is given away with the directory_fd */
	int stats;
	struct directory *directory;
	int directory_fd; /* only until the reply that opens the session has taken it */
	bool has_news; /* it has not asked since sessions_signal() */
	bool is_unplugged; /* its device was, and has gone for it even if it is back */
	struct port *port; /* or NULL */
	struct stand_in stand_in; /* with a port */
	struct gso_monitor gso_monitor;
	struct unmaps *unmaps; /* or NULL */
};

extern struct list sessions;

/* NULL after filling in the refusal. Resuming takes over the proof, unless it fails. */
struct session *session_open(const struct peer *peer, struct xroce_reply *refusal);
struct session *session_resume(const struct peer *peer, struct fd_list *proof,
			       struct xroce_reply *refusal);
void session_close(struct session *session);

void session_take_port(struct session *session, struct port *port);

/* Tells one, or each, to ask for the device's description again. */
void session_signal(const struct session *session);
void sessions_signal(void);
bool sessions_have_heard(void);
/* Nothing wakes the loop when that turns true. */
#define HEARING_POLL_INTERVAL (100 * MICROSECOND)

/* These read a stats memfd without mapping it, so that a hole in it costs no memory. */
void stats_add_totals(int stats, struct totals *totals);
/* Visits the QPs that the stats list and the port with this id holds, each once. */
void stats_for_each_qp(int stats, uint32_t port_id, uint8_t seen[XROCE_STEERING_SIZE / NBBY],
		       void (*visit)(const struct xroce_qp_stats *qp, void *context),
		       void *context);

/* All zeroes for a QP that has had no path. */
static inline void stats_read_dgid(const struct xroce_qp_stats *qp, uint8_t dgid[GID_SIZE])
{
	uint8_t sgid[GID_SIZE];
	struct path path;

	memcpy(&path, qp->path, sizeof(path));
	memset(dgid, 0, GID_SIZE);
	if (path_is_sound(&path))
		path_read_gids(&path, sgid, dgid);
}
