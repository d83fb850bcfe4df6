/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/client.h"

#include <errno.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/gid.h"
#include "link/faults.h"
#include "link/delayed_acks.h"
#include "runtime/adapter.h"
#include "runtime/log.h"
#include "transport/datagram.h"

/* With a daemon that says EAGAIN. */
#define PATIENCE (5 * SECOND)

static int lock_sessions(struct device *device)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&device->sessions_lock);
	for_each_lane_session(lane_session, device) {
		if (!session_is_lost(&lane_session->session) &&
		    !descriptor_is_lost(device->control_wakeup))
			continue;
		log_debug("the program has closed the descriptors of %s", device->name);
		session_hang_up(&lane_session->session);
		device_declare_removed(device);
	}
	return cancel_state;
}

static void unlock_sessions(struct device *device, int cancel_state)
{
	pthread_mutex_unlock(&device->sessions_lock);
	pthread_setcancelstate(cancel_state, NULL);
}

/* Not eventfd_write(), which is a cancellation point. */
static void wake_control_thread(const struct device *device, uint64_t news)
{
	if (!descriptor_is_lost(device->control_wakeup))
		syscall(SYS_write, device->control_wakeup, &news, sizeof(news));
}

/* It must wait on other descriptors, look for the next daemon, or wait for an overdue reply. */
void client_tell_control_thread(const struct device *device)
{
	wake_control_thread(device, CONTROL_SESSION);
}

static struct xroce_request about_group(enum xroce_op op, const union ibv_gid *group)
{
	struct xroce_request request = { .op = op };

	memcpy(request.address.gid, group, sizeof(*group));
	return request;
}

/* Groups change only under the sessions' lock. */
static void rejoin_groups(struct lane_session *lane_session)
{
	list_for_each(struct group, group, &lane_session->lane.engine.groups, link) {
		struct xroce_request request = about_group(XROCE_OP_JOIN, &group->gid);

		session_tell(&lane_session->session, &request);
	}
}

/* A thread that has moved to another network namespace cannot tell. */
static bool interface_is_gone(const struct device *device)
{
	char name[IF_NAMESIZE], path[PROTOCOL_PATH_SIZE];

	return !protocol_path(path, device->name, ".sock") && !strcmp(path, device->path) &&
	       !if_indextoname(device->info.ifindex, name) && errno == ENXIO;
}

/* A further lane that got no port. Nothing depends on its session. */
static bool is_vacant(const struct lane_session *lane_session)
{
	return lane_session != &lane_session->device->first && !lane_session->has_port;
}

static void resume(struct lane_session *lane_session)
{
	struct device *device = lane_session->device;
	const struct link *link = lane_session->lane.pump.link;
	struct xroce_reply *reply = &lane_session->session.reply;
	/* The daemon monitors them for a stopped process, and takes several only from root. */
	unsigned int count =
		link && device->is_direct && !geteuid() ? link->traits.socket_count : !!link;

	reply->version[0] = 0;

	int error = session_resume(&lane_session->session, device->path,
				   link ? link->traits.sockets : NULL, count, reply);
	/* The process's own shortage of memory or descriptors may pass. */
	bool is_refused = reply->version[0] && reply->error && error != EMFILE;

	if (!error) {
		client_tell_control_thread(device);
		device_update(device, &reply->device);
		rejoin_groups(lane_session);
	} else if (!is_vacant(lane_session) &&
		   (is_refused || error == ENOENT || interface_is_gone(device))) {
		/* Only a daemon's refusal is final. One that died leaves its socket behind. */
		device_declare_removed(device);
	}
}

/* With the sessions locked, which is enough to read the description. The session gets the reply. */
static int call(struct lane_session *lane_session, struct xroce_request *request,
		struct fd_list *fds)
{
	struct device *device = lane_session->device;
	struct session *session = &lane_session->session;
	struct xroce_reply *reply = &session->reply;

	if (device->inherited)
		return refuse(EIO, "the parent process opened this context; open the device again");
	for (int attempt = 0; attempt < PROTOCOL_ATTEMPTS && !device->info.removed; attempt++) {
		if (session->socket < 0)
			resume(lane_session);
		if (session->socket < 0)
			break;

		int error = session_call(session, request, reply, fds);

		/* The daemon's words for a wrong address would have its own GID index in them. */
		if (!error || error == EAGAIN ||
		    (error == EINVAL && request->op == XROCE_OP_RESOLVE))
			return error;
		if (reply->version[0])
			return refuse(error, "%s", reply->reason);
		client_tell_control_thread(device);
		if (session->socket >= 0)
			return refuse(error, "the daemon of %s does not answer; is it stopped?",
				      device->name);
	}
	if (device->info.removed)
		return refuse(ENODEV, "%s is gone", device->name);
	return refuse(ENOTCONN, "the daemon of %s is not running; start it with `xroce up`",
		      device->name);
}

static void tell(struct device *device, struct xroce_request request)
{
	session_tell(&device->first.session, &request);
	if (device->first.session.overdue)
		client_tell_control_thread(device);
}

static int ask_for_news(struct lane_session *lane_session, bool is_stalled)
{
	char signals[256];

	while (read(lane_session->session.changed, signals, sizeof(signals)) > 0)
		;
	if (is_stalled || session_is_stalled(&lane_session->session))
		return ETIMEDOUT;
	return call(lane_session, &(struct xroce_request){ .op = XROCE_OP_QUERY }, NULL);
}

bool client_refresh(struct device *device)
{
	int cancel_state = lock_sessions(device), error = 0;
	bool answered = true;
	const struct xroce_device_info *news = NULL;
	__u64 *is_taking_news = &device->first.session.stats->is_taking_news;

	__atomic_store_n(is_taking_news, true, __ATOMIC_RELEASE);
	for_each_lane_session(lane_session, device) {
		if (is_vacant(lane_session) && lane_session->session.socket < 0)
			continue;
		error = ask_for_news(lane_session, error == ETIMEDOUT);
		if (!error)
			news = &lane_session->session.reply.device;
		answered &= error != ENOTCONN && error != ETIMEDOUT;
	}
	if (news)
		device_update(device, news);
	__atomic_store_n(is_taking_news, false, __ATOMIC_RELEASE);
	if (device->info.removed)
		for_each_lane_session(lane_session, device)
			session_hang_up(&lane_session->session);
	unlock_sessions(device, cancel_state);
	return answered;
}

bool client_device_is_gone(struct device *device)
{
	/* The control thread may not have heard yet of what the program did just before. This
	 * takes its news, so it must be told. */
	client_refresh(device);
	if (!device->inherited)
		client_tell_control_thread(device);
	lock_take(&device->lock);

	bool removed = device->info.removed;

	lock_release(&device->lock);
	return removed;
}

/* After an EAGAIN from the daemon. False when it is time to give up. */
static bool wait_to_ask_again(struct stopwatch *waiting)
{
	uint64_t waited = stopwatch_read(waiting);

	if (waited > PATIENCE)
		return false;
	clock_sleep(MIN(100 * MICROSECOND + waited / 8, STOPWATCH_TICK));
	return true;
}

/* Any lane's lock keeps every lane's QPs in place, since they come and go only under all. */
static uint32_t find_detour(void *own, const struct rx_packet *packet)
{
	const struct lane_session *asking = own;
	uint32_t qpn = packet->headers.dest_qp;

	/* Passing it on would hide its age. */
	if (pump_drops(&asking->lane.pump, packet))
		return 0;
	/* A QP that has changed lanes keeps its number, and so its socket. */
	for_each_lane_session(lane_session, asking->device)
		if (table_find(&lane_session->lane.engine.qps, qpn))
			return lane_session->session.directory->wakeup_qpn;
	return qpn;
}

void client_pass_on_lookups(void *lane_session)
{
	wake_control_thread(((const struct lane_session *)lane_session)->device, CONTROL_LOOKUPS);
}

/* The daemon reviews its rules at each question. */
static void ask_daemon_soon(void *device)
{
	client_tell_control_thread(device);
}

static void call_control(struct lane *lane)
{
	client_pass_on_lookups(lane_session_of(lane));
}

static int start_lane(struct lane_session *lane_session, const struct xroce_port_layout *layout,
		      struct fd_list *fds)
{
	struct device *device = lane_session->device;
	struct session *session = &lane_session->session;
	struct link *link;

	for (unsigned int i = 0; i < fds->count; i++)
		fds->fds[i] = descriptor_hide(fds->fds[i]);

	int error = device->link_kind->open(&link, layout, fds->fds, &session->stats->link);

	if (error)
		return refuse(error, "cannot map the port's rings");

	struct memory_link_lane lane = {
		&lane_session->lane.engine.qps, session->directory, &lane_session->lane.engine.now,
		client_pass_on_lookups,		find_detour,	    lane_session
	};
	struct faults_owner owner = { session->fault_counts, &lane_session->lane.engine.now,
				      ask_daemon_soon, device };
	struct memory_link *memory = memory_link_wrap(link, &lane);

	link = memory ? faults_wrap(memory_link_as_link(memory), owner) : NULL;
	if (link)
		link = delayed_acks_wrap(link, &session->stats->delayed_acks);
	if (!link)
		return ENOMEM;
	link_configure(link, &device->info);
	lane_session->lane.pump.stops = &session->directory->stops;
	error = lane_start(&lane_session->lane, link, memory, call_control);
	return error ? refuse(error, "cannot start the progress thread: %s", strerror(error)) : 0;
}

static int open_port(struct lane_session *lane_session, uint32_t flags)
{
	struct xroce_request request = { .op = XROCE_OP_OPEN_PORT, .port_flags = flags };
	struct session *session = &lane_session->session;
	struct stopwatch waiting = stopwatch_start();
	struct fd_list fds;
	int error;

	while ((error = call(lane_session, &request, &fds)) == EAGAIN)
		if (flags & XROCE_PORT_EXTRA || !wait_to_ask_again(&waiting))
			return refuse(EDQUOT, "%s", session->reply.reason);
	if (error && !session->overdue)
		return error;
	if (!error)
		error = start_lane(lane_session, &session->reply.port, &fds);
	if (error) {
		/* A session gets one port. The daemon takes this one back with the session. */
		session_hang_up(session);
		client_tell_control_thread(lane_session->device);
	}
	return error;
}

static int open_first_port(struct device *device)
{
	const char *direct = getenv("XROCE_DIRECT");

	device->is_direct = direct && *direct == '1';

	int error = open_port(&device->first, device->is_direct ? XROCE_PORT_DIRECT : 0);

	log_limits_behind(error);
	return error;
}

int client_open_port(struct lane_session *lane_session)
{
	int cancel_state = lock_sessions(lane_session->device);
	int error = open_port(lane_session, XROCE_PORT_EXTRA);

	lane_session->has_port = !error;
	unlock_sessions(lane_session->device, cancel_state);
	return error;
}

int client_open_first_port(struct device *device)
{
	int cancel_state = lock_sessions(device);
	int error = device->first.lane.pump.link ? 0 : open_first_port(device);

	unlock_sessions(device, cancel_state);
	return error;
}

int client_allocate_qpn(struct lane_session *lane_session, uint32_t *qpn)
{
	int cancel_state = lock_sessions(lane_session->device);
	int error = call(lane_session, &(struct xroce_request){ .op = XROCE_OP_ALLOC_QPN }, NULL);

	if (!error)
		*qpn = lane_session->session.reply.qpn;
	unlock_sessions(lane_session->device, cancel_state);
	return error;
}

/* Without a daemon it stays taken, until the next one sees that the stats no longer list it. */
void client_free_qpn(struct device *device, uint32_t qpn)
{
	int cancel_state = lock_sessions(device);
	struct lane *of_datagrams = &device->first.lane;

	lock_take(&of_datagrams->lock);
	if (of_datagrams->pump.memory)
		memory_link_forget_qp(of_datagrams->pump.memory, qpn);
	lock_release(&of_datagrams->lock);
	tell(device, (struct xroce_request){ .op = XROCE_OP_FREE_QPN, .qpn = qpn });
	unlock_sessions(device, cancel_state);
}

/* For as many of them as fit. */
static struct xroce_request about_move(const struct lane_session *to, const uint32_t *qpns,
				       uint32_t count)
{
	struct xroce_request request = {
		.op = XROCE_OP_MOVE_QPNS,
		.move = { .port = to->session.directory->self,
			  .list.count = MIN(count, XROCE_MAX_LISTED_QPNS) },
	};

	memcpy(request.move.list.qpns, qpns, request.move.list.count * sizeof(*qpns));
	return request;
}

int client_move_qpns(const struct lane_session *from, const struct lane_session *to,
		     const uint32_t *qpns, uint32_t count)
{
	struct device *device = from->device;
	int cancel_state = lock_sessions(device), error = 0;
	uint32_t asked = 0;

	for (; asked < count && !error; asked += XROCE_MAX_LISTED_QPNS) {
		struct xroce_request request = about_move(to, qpns + asked, count - asked);

		error = call(&device->first, &request, NULL);
	}
	/* One that timed out may yet take effect. */
	for (uint32_t i = 0; error && i < asked; i += XROCE_MAX_LISTED_QPNS)
		tell(device, about_move(from, qpns + i, count - i));
	unlock_sessions(device, cancel_state);
	return error;
}

bool client_may_move_to(const struct lane_session *to)
{
	struct xroce_request request = about_move(to, &(uint32_t){ 0 }, 0);
	int cancel_state = lock_sessions(to->device);
	int error = call(&to->device->first, &request, NULL);

	unlock_sessions(to->device, cancel_state);
	return !error;
}

bool client_may_spread(struct device *device)
{
	int cancel_state = lock_sessions(device);
	/* The interface's own queues bring every packet to the one port. */
	bool is_possible = !device->is_direct && !device->info.removed;
	struct xroce_reply reply;

	unlock_sessions(device, cancel_state);
	return is_possible &&
	       !client_call_briefly(&device->first, &(struct xroce_request){ .op = XROCE_OP_QUERY },
				    &reply, NULL);
}

uint64_t client_find_backlogs(struct lane_session *lane_session, const struct xroce_qpns *peers)
{
	struct xroce_request request = { .op = XROCE_OP_FIND_BACKLOGS, .qpns = *peers };
	int cancel_state = lock_sessions(lane_session->device);
	uint64_t backlogs =
		call(lane_session, &request, NULL) ? 0 : lane_session->session.reply.backlogs;

	unlock_sessions(lane_session->device, cancel_state);
	return backlogs;
}

int client_call_briefly(struct lane_session *lane_session, struct xroce_request *request,
			struct xroce_reply *reply, struct fd_list *fds)
{
	struct device *device = lane_session->device;
	struct session *session = &lane_session->session;
	int cancel_state = lock_sessions(device);
	bool was_well = session->socket >= 0 && !session->overdue;
	int error = session_call_briefly(session, request, reply, fds);

	if (was_well && (session->socket < 0 || session->overdue))
		client_tell_control_thread(device);
	unlock_sessions(device, cancel_state);
	return error;
}

static int change_membership(struct qp *qp, const union ibv_gid *group,
			     int (*change)(struct qp *, const union ibv_gid *))
{
	struct lane *lane = lane_of_engine(qp->engine);

	lane_enter(lane);

	int error = change(qp, group);

	if (error)
		log_refusal(error, "%s", qp->engine->refusal);
	lane_leave(lane);
	return error;
}

static void leave_if_unused(struct device *device, struct engine *engine,
			    const union ibv_gid *group)
{
	if (!group_find(engine, group->raw))
		tell(device, about_group(XROCE_OP_LEAVE, group));
}

static int check_room(const struct qp *qp, const struct group *group)
{
	uint32_t others = 0;

	for (uint32_t i = 0; i < group->member_count; i++)
		others += group->members[i] != qp;
	return adapter_check_limit("the number of QPs in the group", others + 1,
				   adapter->max_mcast_qps, ENOMEM);
}

int client_attach(struct device *device, struct qp *qp, const union ibv_gid *group)
{
	struct xroce_request join = about_group(XROCE_OP_JOIN, group);
	int cancel_state = lock_sessions(device);
	const struct group *joined = group_find(qp->engine, group->raw);
	int error = joined ? check_room(qp, joined) : call(&device->first, &join, NULL);

	if (!error)
		error = change_membership(qp, group, group_attach);
	/* A join that timed out may yet take effect. */
	leave_if_unused(device, qp->engine, group);
	unlock_sessions(device, cancel_state);
	return error;
}

int client_detach(struct device *device, struct qp *qp, const union ibv_gid *group)
{
	int cancel_state = lock_sessions(device);
	int error = change_membership(qp, group, group_detach);

	if (!error)
		leave_if_unused(device, qp->engine, group);
	unlock_sessions(device, cancel_state);
	return error;
}

/* The reason, if there is room for one, is that for EAGAIN. */
static int ask_for_route(struct device *device, uint32_t sgid_index, const uint8_t *dgid,
			 struct xroce_route *route, char reason[XROCE_REASON_SIZE])
{
	struct xroce_request request = { .op = XROCE_OP_RESOLVE, .address.sgid_index = sgid_index };
	const struct xroce_reply *reply = &device->first.session.reply;

	memcpy(request.address.gid, dgid, sizeof(request.address.gid));

	int cancel_state = lock_sessions(device);
	int error = call(&device->first, &request, NULL);

	if (!error)
		*route = reply->route;
	if (error == EAGAIN && reason)
		memcpy(reason, reply->reason, sizeof(reply->reason));
	unlock_sessions(device, cancel_state);
	return error;
}

int client_try_resolve(struct device *device, uint32_t sgid_index, const uint8_t *dgid,
		       struct xroce_route *route)
{
	return ask_for_route(device, sgid_index, dgid, route, NULL);
}

static int refuse_gids(struct device *device, const struct ibv_global_route *grh)
{
	lock_take(&device->lock);

	struct xroce_gid source = adapter_gid(&device->info, grh->sgid_index);
	uint32_t length = adapter_gid_table_length(&device->info);

	lock_release(&device->lock);
	if (!source.type && grh->sgid_index >= length)
		return refuse_by(BAD_ADDRESS, EINVAL, "sgid_index is %u, and %s has %u GID entries",
				 grh->sgid_index, device->name, length);
	if (!source.type)
		return refuse_by(BAD_ADDRESS, adapter_is_chosen() ? ENODATA : EINVAL,
				 "GID %u of %s is empty; `ibv_devinfo -v` lists the GIDs",
				 grh->sgid_index, device->name);
	if (gid_is_unspecified(grh->dgid.raw))
		return refuse_by(BAD_ADDRESS, EINVAL,
				 "dgid is all zeroes; the peer may have read an empty GID entry");
	return refuse_by(
		BAD_ADDRESS, EINVAL,
		"GID %u of %s is IPv%c, and the peer's is not; `ibv_devinfo -v` lists the GIDs",
		grh->sgid_index, device->name, gid_is_ipv4(source.raw) ? '4' : '6');
}

int client_resolve(struct device *device, const struct ibv_ah_attr *vector,
		   struct xroce_route *route)
{
	const struct ibv_global_route *grh = &vector->grh;
	uint32_t sgid_index = gid_index_of_device(grh->sgid_index);
	struct stopwatch waiting = stopwatch_start();
	char reason[XROCE_REASON_SIZE];
	int error;

	if (!vector->is_global)
		return refuse_by(
			BAD_ADDRESS, EINVAL,
			"RoCE needs is_global and a GID; give the program a GID index, such as -g %u or -x %u",
			gid_index_shown(1), gid_index_shown(1));
	if (vector->port_num != 1)
		return refuse_by(BAD_ADDRESS, EINVAL,
				 "the address vector's port_num is %u, and must be 1",
				 vector->port_num);
	if (vector->sl > XROCE_MAX_SL)
		return refuse_by(BAD_ADDRESS, EINVAL, "sl is %u, and a VLAN priority is at most 7",
				 vector->sl);

	while ((error = ask_for_route(device, sgid_index, grh->dgid.raw, route, reason)) == EAGAIN)
		if (!wait_to_ask_again(&waiting))
			return refuse(ETIMEDOUT, "%s", reason);
	return error == EINVAL ? refuse_gids(device, grh) : error;
}
