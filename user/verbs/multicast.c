/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The process is in a group, as far as the daemon knows, while any of its QPs is attached. */
#include "base/gid.h"
#include "transport/datagram.h"
#include "verbs/objects.h"
#include "verbs/session.h"

static int tell_daemon(struct device *device, enum xroce_op op, const union ibv_gid *gid)
{
	struct xroce_request request = { .op = op };
	struct xroce_reply reply;

	memcpy(request.address.gid, gid, sizeof(*gid));
	return session_call(device, &request, &reply);
}

static bool is_joined(struct device *device, const union ibv_gid *gid)
{
	lock_take(&device->lock);

	bool joined = group_find(&device->engine, gid->raw);

	lock_release(&device->lock);
	return joined;
}

static int change_membership(struct ibv_qp *qp, const union ibv_gid *gid,
			     int (*change)(struct qp *, const union ibv_gid *))
{
	struct device *device = device_of(qp);

	lock_take(&device->lock);

	int error = change(&qp_of(qp)->shared->qp, gid);

	error = explain(device, error);
	lock_release(&device->lock);
	return error;
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	(void)lid;
	if (qp->qp_type != IBV_QPT_UD || !gid_is_multicast(gid->raw))
		return refuse(EINVAL, "the QP is not UD, or the GID is no multicast address");

	int error = change_membership(qp, gid, group_attach);

	if (!error && (error = tell_daemon(device_of(qp), XROCE_OP_JOIN, gid)))
		change_membership(qp, gid, group_detach);
	return error;
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	struct device *device = device_of(qp);
	int error = change_membership(qp, gid, group_detach);

	(void)lid;
	if (error || is_joined(device, gid))
		return error;
	tell_daemon(device, XROCE_OP_LEAVE, gid);
	/* Another thread's join may have reached the daemon just before that. */
	if (is_joined(device, gid))
		tell_daemon(device, XROCE_OP_JOIN, gid);
	return 0;
}

void multicast_detach_all(struct ibv_qp *qp)
{
	union ibv_gid gids[XROCE_MAX_MCAST_GROUPS];
	struct device *device = device_of(qp);
	size_t count = 0;

	lock_take(&device->lock);
	list_for_each(struct group, group, &device->engine.groups, link)
		for (uint32_t i = 0; i < group->member_count; i++)
			if (group->members[i] == &qp_of(qp)->shared->qp)
				gids[count++] = group->gid;
	lock_release(&device->lock);
	while (count--)
		ibv_detach_mcast(qp, &gids[count], 0);
}
