/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/counters.h"
#include "daemon/backend.h"
#include "daemon/ring_pairs.h"
#include "daemon/core/connection.h"
#include "daemon/core/refusal.h"
#include "daemon/core/resources.h"
#include "daemon/directory.h"
#include "daemon/own_link.h"
#include "daemon/qpn.h"
#include "daemon/served.h"
#include "daemon/shared_memory.h"
#include "daemon/unmaps.h"

enum {
	QPS_PER_READ = 64
};

struct list sessions = { &sessions, &sessions };

void stats_add_totals(int stats, struct totals *totals)
{
	struct totals read = { 0 };

	if (pread(stats, &read.link, sizeof(read.link), offsetof(struct xroce_client_stats, link)) >
		    0 &&
	    pread(stats, &read.qp, sizeof(read.qp), offsetof(struct xroce_client_stats, total)) > 0)
		counters_add(totals, &read, sizeof(read));
}

void stats_for_each_qp(int stats, uint32_t port_id, uint8_t seen[XROCE_STEERING_SIZE / NBBY],
		       void (*visit)(const struct xroce_qp_stats *qp, void *context), void *context)
{
	struct xroce_qp_stats qps[QPS_PER_READ];
	uint32_t used = 0;

	if (pread(stats, &used, sizeof(used), offsetof(struct xroce_client_stats, slots_used)) < 0)
		return;
	used = MIN(used, XROCE_MAX_QP);
	for (uint32_t first = 0; first < used; first += QPS_PER_READ) {
		ssize_t size =
			pread(stats, qps, MIN(used - first, QPS_PER_READ) * sizeof(*qps),
			      offsetof(struct xroce_client_stats, qps) + first * sizeof(*qps));

		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*qps); i++) {
			uint32_t index = qps[i].qpn % XROCE_STEERING_SIZE;

			if (qpn_holder(qps[i].qpn) != port_id || isset(seen, index))
				continue;
			setbit(seen, index);
			if (visit)
				visit(&qps[i], context);
		}
	}
}

static struct session *new_session(const struct peer *peer, int stats, struct xroce_reply *refusal)
{
	struct session *session = calloc(1, sizeof(*session));

	if (session)
		session->directory = directory_create(&session->directory_fd);
	if (!session || !session->directory ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, session->changed)) {
		refuse_failed_step(refusal, errno, "open a session");
		if (session && session->directory) {
			close(session->directory_fd);
			directory_destroy(session->directory);
		}
		free(session);
		return NULL;
	}
	/* Otherwise the client could leave descriptors in our end whose closing blocks. */
	shutdown(session->changed[1], SHUT_RD);
	session->peer = *peer;
	session->stats = stats;
	list_append(&sessions, &session->node);
	return session;
}

struct session *session_open(const struct peer *peer, struct xroce_reply *refusal)
{
	int stats;
	int error = shared_memory_create("xroce-stats", sizeof(struct xroce_client_stats), &stats);

	if (error) {
		refuse_failed_step(refusal, error, "share memory");
		return NULL;
	}

	struct session *session = new_session(peer, stats, refusal);

	if (!session)
		close(stats);
	return session;
}

struct session *session_resume(const struct peer *peer, struct fd_list *proof,
			       struct xroce_reply *refusal)
{
	if (!proof->count ||
	    !shared_memory_is_sound(proof->fds[0], sizeof(struct xroce_client_stats))) {
		refuse(refusal, EINVAL, "resuming takes the session's sealed stats memfd");
		return NULL;
	}

	struct port *port = proof->count > 1 ? port_find_orphan(proof->fds[1], peer->uid) : NULL;

	if (proof->count > 1 && !port) {
		refuse(refusal, ENODEV,
		       "the process's port went with the device; restart the program");
		return NULL;
	}

	if (port && proof->count - 2 > port->record.direct_queues) {
		refuse(refusal, EINVAL, "the port has fewer sockets than were brought");
		return NULL;
	}

	struct session *session = new_session(peer, proof->fds[0], refusal);

	if (!session)
		return NULL;
	if (port) {
		uint8_t listed[XROCE_STEERING_SIZE / NBBY] = { 0 };

		/* The last daemon may have been in other namespaces. */
		if (!backend->serves_everyone)
			port->record.peer = saved->ports[port->slot].peer = *peer;
		port_take_sockets(port, proof->fds + 1, proof->count - 1);
		stats_for_each_qp(session->stats, port->record.id, listed, NULL, NULL);
		qpn_free_except(port, listed);
		directory_restore(session->directory, session->stats);
		session_take_port(session, port);
	}
	proof->count = 0;
	return session;
}

void session_take_port(struct session *session, struct port *port)
{
	session->port = port;
	ring_pairs_attach(session);
	stand_in_start(session);
}

void session_close(struct session *session)
{
	unmaps_stop(session);
	if (session->port) {
		stand_in_stop(session);
		own_link_send_delayed_acks(session->stats);
		port_close(session->port);
	}
	stats_add_totals(session->stats, &saved->devices[session->peer.device].finished);
	directory_destroy(session->directory);
	close(session->stats);
	close(session->changed[1]);
	list_remove(&session->node);
	free(session);
}

void session_signal(const struct session *session)
{
	send(session->changed[1], "", 1, MSG_NOSIGNAL);
}

void sessions_signal(void)
{
	list_for_each(struct session, session, &sessions, node) {
		session->has_news = true;
		session->is_unplugged |= served[session->peer.device].is_unplugged;
		session_signal(session);
	}
}

static bool is_taking_news(const struct session *session)
{
	uint64_t flag;

	return pread(session->stats, &flag, sizeof(flag),
		     offsetof(struct xroce_client_stats, is_taking_news)) > 0 &&
	       flag;
}

bool sessions_have_heard(void)
{
	list_for_each(struct session, session, &sessions, node)
		if (session->has_news || is_taking_news(session))
			return false;
	return true;
}
