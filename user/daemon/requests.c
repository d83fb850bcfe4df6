/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/requests.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/backend.h"
#include "daemon/ring_pairs.h"
#include "daemon/core/refusal.h"
#include "daemon/core/resources.h"
#include "daemon/device.h"
#include "daemon/directory.h"
#include "daemon/faults.h"
#include "daemon/groups.h"
#include "daemon/options.h"
#include "daemon/path_test.h"
#include "daemon/qpn.h"
#include "daemon/report.h"
#include "daemon/resolve.h"
#include "daemon/served.h"
#include "daemon/session.h"
#include "daemon/socket/handover.h"
#include "daemon/other_users.h"
#include "daemon/unmaps.h"

enum needs {
	NEEDS_NOTHING,
	NEEDS_FRESH_CONNECTION,
	NEEDS_SESSION,
	NEEDS_PORT,
	NEEDS_OWNER
};

static const struct xroce_device_info *device_of(const struct call *call)
{
	return &served[call->client->connection->peer.device];
}

static void query(struct call *call)
{
	struct session *session = call->client->session;

	call->reply.device = *device_of(call);
	if (!session)
		return;
	faults_review_soon(NULL);
	session->has_news = false;
	call->reply.device.removed |= session->is_unplugged;
	call->reply.device.has_carrier &= !session->is_unplugged;
}

static void describe_session(struct call *call, struct session *session)
{
	call->client->session = session;
	if (!session)
		return;
	call->reply.device = *device_of(call);
	call->fds.count = XROCE_SESSION_FDS;
	call->fds.fds[XROCE_FD_CHANGED] = session->changed[0];
	call->fds.fds[XROCE_FD_STATS] = session->stats;
	call->fds.fds[XROCE_FD_DIRECTORY] = session->directory_fd;
	call->fds.fds[XROCE_FD_FAULT_COUNTS] = fault_counts.fd;
	call->gifts = (struct fd_list){ 2, { session->changed[0], session->directory_fd } };
}

static const struct peer *identify(const struct call *call)
{
	struct peer *peer = &call->client->connection->peer;

	if (!backend->serves_everyone)
		peer->process = call->request.process;
	return peer;
}

static void open_session(struct call *call)
{
	describe_session(call, session_open(identify(call), &call->reply));
}

static void resume_session(struct call *call)
{
	describe_session(call, session_resume(identify(call), &call->received, &call->reply));
}

static void port_opened(void *context, struct port *port, struct xroce_reply *reply)
{
	struct client *client = context;

	if (port)
		session_take_port(client->session, port);
	client_reply_late(client, reply, port ? &port->fds : NULL);
}

static void open_port(struct call *call)
{
	struct client *client = call->client;

	if (client->session->port)
		refuse(&call->reply, EEXIST, "the session already has a port");
	else if (call->request.port_flags & ~(XROCE_PORT_DIRECT | XROCE_PORT_EXTRA))
		refuse(&call->reply, EINVAL, "there is no such port flag");
	else if (!port_open(client->connection, call->request.port_flags, &call->reply, port_opened,
			    client))
		call->next = REPLY_LATER;
}

static void allocate_qpn(struct call *call)
{
	qpn_allocate(call->client->session->port, &call->reply);
}

static void free_qpn(struct call *call)
{
	qpn_give_back(call->client->session->port, call->request.qpn, &call->reply);
}

static void move_qpns(struct call *call)
{
	qpns_move(call->client->session->port, &call->request.move, &call->reply);
}

static void find_backlogs(struct call *call)
{
	const struct port *port = call->client->session->port;
	const struct xroce_qpns *list = &call->request.qpns;
	bool has_own = stand_in_sees_backlog(port);

	directory_list_vacant(port, list);
	for (uint32_t i = 0; i < MIN(list->count, XROCE_MAX_LISTED_QPNS); i++) {
		uint32_t qpn = list->qpns[i];
		const struct port *holder = port_by_id(qpn_holder(qpn));

		/* Word of a stopped peer could not cross a cut cable. */
		if (qpn_belongs_to(qpn, port->record.peer.uid) &&
		    (has_own || stand_in_sees_backlog(holder)) &&
		    !faults_sever(port->record.peer.device, holder->record.peer.device, qpn))
			call->reply.backlogs |= UINT64_C(1) << i;
	}
}

static void explain_route(struct call *call, int error)
{
	resolve_explain(device_of(call), call->request.address.sgid_index, error, &call->reply);
}

static void resolve(struct call *call)
{
	explain_route(call, resolve_route(device_of(call), call->request.address.sgid_index,
					  call->request.address.gid, &call->reply.route));
}

static void path_tested(void *client, const struct xroce_path_test *result)
{
	struct xroce_reply reply = { 0 };

	if (result)
		reply.path_test = *result;
	else
		refuse(&reply, ENODEV, "%s is going down", device.name);
	client_reply_late(client, &reply, NULL);
}

static void test_path(struct call *call)
{
	int error =
		path_test_start(device_of(call), call->request.address.sgid_index,
				call->request.address.gid, EVERY_SIZE, path_tested, call->client);

	if (error == EAGAIN)
		refuse(&call->reply, error,
		       "another test is running, or the peer's MAC address is being asked for");
	else if (error)
		explain_route(call, error);
	else
		call->next = REPLY_LATER;
}

static void join(struct call *call)
{
	group_join(call->client->session->port, call->request.address.gid, &call->reply);
}

static void leave(struct call *call)
{
	group_leave(call->client->session->port, call->request.address.gid, &call->reply);
}

static void look_up(struct call *call)
{
	ring_pair_look_up(call->client->session->port, &call->request.wanted, &call->reply);
}

static void take_ring_pair(struct call *call)
{
	if (ring_pair_take(call->client->session->port, call->request.peer, &call->reply,
			   &call->fds.fds[0]))
		return;
	call->fds.count = 1;
	call->gifts = call->fds;
}

static void open_cm(struct call *call)
{
	identify(call);
	call->next = HAND_TO_CM;
}

static void report(struct call *call)
{
	if (!report_start(&call->client->connection->peer, &call->reply, client_reply_late,
			  call->client))
		call->next = REPLY_LATER;
}

static void count(struct call *call)
{
	uint32_t own = call->client->connection->peer.device;
	struct totals totals = saved->devices[own].finished;

	list_for_each(struct session, session, &sessions, node)
		if (session->peer.device == own)
			stats_add_totals(session->stats, &totals);
	call->reply.counters = (struct xroce_counters){ totals.link, totals.qp };
}

static void stop_waiting(struct client *client)
{
	loop_remove(&client->timer);
	client_reply_late(client, &(struct xroce_reply){ .fault_id = client->fault_id }, NULL);
}

static void await_hearers(struct loop_source *timer)
{
	struct client *client = container_of(timer, struct client, timer);

	if (sessions_have_heard() || clock_now() > client->waits_until)
		stop_waiting(client);
	else
		loop_on_deadline(timer, clock_now() + HEARING_POLL_INTERVAL, await_hearers);
}

/* It has hung up, or has its next request. */
static void note_impatience(struct loop_source *source)
{
	stop_waiting(container_of(source, struct client, source));
}

/* A test's next step counts on the rule. A process that is stopped hears when it wakes. */
static void reply_once_heard(struct call *call)
{
	struct client *client = call->client;

	client->fault_id = call->reply.fault_id;
	client->waits_until = clock_now() + SECOND / 2;
	loop_on_deadline(&client->timer, 0, await_hearers);
	loop_on_readable(&client->source, client->connection->fd, note_impatience);
	call->next = REPLY_FROM_LOOP;
}

static void add_fault(struct call *call)
{
	if (!fault_add(&call->request.fault, &call->reply))
		reply_once_heard(call);
}

static void clear_fault(struct call *call)
{
	if (!fault_clear(call->request.fault_id, &call->reply))
		reply_once_heard(call);
}

static void try_call(struct call *call)
{
	call->reply.call_error = fault_try_call(device_of(call), call->request.call);
}

static void capture(struct call *call)
{
	if (device.capturing) {
		refuse(&call->reply, EBUSY, "%s is already being captured; end that capture first",
		       device.name);
		return;
	}

	int error = backend->start_capture(&call->fds);

	if (error) {
		refuse(&call->reply, error, "the daemon could not make the capture's ring: %s",
		       strerror(error));
		return;
	}
	call->client->capturing = true;
	directories_set_capturing(true);
	device.capturing = true;
	device_announce();
	call->reply.device = *device_of(call);
}

static void stand_by(struct call *call)
{
	if (!device.automatic || call->client->connection->peer.uid != daemon_options.owner) {
		refuse(&call->reply, EINVAL, "only your own device of `xroce run` takes standbys");
		return;
	}
	call->reply.enlistment = handover_answer(&call->request.standby);
	call->next = HAND_TO_HANDOVER;
}

static void give_pass(struct call *call)
{
	call->reply.pass = saved->pass;
}

static void read_unmaps(struct call *call)
{
	unmaps_start(&call->received, &call->reply);
}

static void stop(struct call *call)
{
	call->next = STOP_THE_DAEMON;
}

static const struct {
	void (*handle)(struct call *call);
	enum needs needs;
} operations[] = {
	[XROCE_OP_QUERY] = { query, NEEDS_NOTHING },
	[XROCE_OP_OPEN_SESSION] = { open_session, NEEDS_FRESH_CONNECTION },
	[XROCE_OP_OPEN_PORT] = { open_port, NEEDS_SESSION },
	[XROCE_OP_RESUME_SESSION] = { resume_session, NEEDS_FRESH_CONNECTION },
	[XROCE_OP_ALLOC_QPN] = { allocate_qpn, NEEDS_PORT },
	[XROCE_OP_FREE_QPN] = { free_qpn, NEEDS_PORT },
	[XROCE_OP_MOVE_QPNS] = { move_qpns, NEEDS_PORT },
	[XROCE_OP_FIND_BACKLOGS] = { find_backlogs, NEEDS_PORT },
	[XROCE_OP_RESOLVE] = { resolve, NEEDS_NOTHING },
	[XROCE_OP_JOIN] = { join, NEEDS_PORT },
	[XROCE_OP_LEAVE] = { leave, NEEDS_PORT },
	[XROCE_OP_LOOK_UP] = { look_up, NEEDS_PORT },
	[XROCE_OP_TAKE_RING_PAIR] = { take_ring_pair, NEEDS_PORT },
	[XROCE_OP_OPEN_CM] = { open_cm, NEEDS_FRESH_CONNECTION },
	[XROCE_OP_REPORT] = { report, NEEDS_NOTHING },
	[XROCE_OP_COUNTERS] = { count, NEEDS_NOTHING },
	[XROCE_OP_TEST_PATH] = { test_path, NEEDS_NOTHING },
	[XROCE_OP_READ_UNMAPS] = { read_unmaps, NEEDS_NOTHING },
	[XROCE_OP_TRY_CALL] = { try_call, NEEDS_NOTHING },
	[XROCE_OP_STAND_BY] = { stand_by, NEEDS_FRESH_CONNECTION },
	[XROCE_OP_GET_PASS] = { give_pass, NEEDS_OWNER },
	[XROCE_OP_ADD_FAULT] = { add_fault, NEEDS_OWNER },
	[XROCE_OP_CLEAR_FAULT] = { clear_fault, NEEDS_OWNER },
	[XROCE_OP_CAPTURE] = { capture, NEEDS_OWNER },
	[XROCE_OP_STOP] = { stop, NEEDS_OWNER },
};

static int check_request(struct call *call, size_t size)
{
	const struct client *client = call->client;
	struct xroce_reply *reply = &call->reply;
	uint32_t op = call->request.op;

	if (!protocol_version_is_ours(call->request.version))
		return refuse(reply, EPROTO, "the daemon is version %s", protocol_version);
	if (size != sizeof(call->request) || op >= ARRAY_SIZE(operations) ||
	    (call->received.count && op != XROCE_OP_RESUME_SESSION && op != XROCE_OP_READ_UNMAPS))
		return refuse(reply, EINVAL, "the request is malformed");
	if (device.removed && op != XROCE_OP_QUERY && op != XROCE_OP_STOP)
		return refuse(reply, ENODEV, "%s is going down", device.name);

	enum needs needs = operations[op].needs;
	uid_t uid = client->connection->peer.uid;

	if (needs != NEEDS_NOTHING && needs != NEEDS_OWNER && op != XROCE_OP_STAND_BY &&
	    (device_of(call)->is_unplugged || (client->session && client->session->is_unplugged)))
		return refuse(reply, ENODEV, "a fault rule has removed %s", device_of(call)->name);
	if (needs == NEEDS_OWNER && uid && uid != daemon_options.owner)
		return refuse(reply, EPERM, "only root may do that; use sudo");
	/* Whoever holds one of its sockets could steer them all. */
	if (needs == NEEDS_FRESH_CONNECTION && !backend->serves_everyone &&
	    uid != daemon_options.owner && !client->is_other_user)
		return refuse_other_user(reply);
	if (needs == NEEDS_FRESH_CONNECTION && (client->session || client->capturing))
		return refuse(reply, EISCONN, "the connection is already in use");
	if ((needs == NEEDS_SESSION || needs == NEEDS_PORT) && !client->session)
		return refuse(reply, ENOTCONN, "the request needs a session");
	if (needs == NEEDS_PORT && !client->session->port)
		return refuse(reply, ENOTCONN, "the request needs a port");
	/* One that resumes its session would take a refusal for the device's end. */
	if ((op == XROCE_OP_OPEN_SESSION || op == XROCE_OP_OPEN_PORT || op == XROCE_OP_OPEN_CM) &&
	    !resources_have_spare_descriptors())
		return refuse_failed_step(reply, EMFILE, "take a further process");
	return 0;
}

void request_execute(struct call *call, size_t size)
{
	if (!check_request(call, size))
		operations[call->request.op].handle(call);
}
