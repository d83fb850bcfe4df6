/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a device asks of its daemon. Each of these may wait for it, so the caller holds neither the
 * device's lock nor a lane's. They log the reason for an error.
 */
#pragma once

#include "runtime/device.h"

/* Unless the first lane has one already. */
int client_open_first_port(struct device *device);

/* A number that is steered to the lane's port. */
int client_allocate_qpn(struct lane_session *lane_session, uint32_t *qpn);
void client_free_qpn(struct device *device, uint32_t qpn);

/* Steers them all to another lane's port. After an error, they go back as soon as may be. */
int client_move_qpns(const struct lane_session *from, const struct lane_session *to,
		     const uint32_t *qpns, uint32_t count);

/* For a further lane that has none. */
int client_open_port(struct lane_session *lane_session);

/* Whether the daemon would move numbers to that lane, and so from it. */
bool client_may_move_to(const struct lane_session *to);

/* Whether further lanes may be had, and the daemon answers within a second. */
bool client_may_spread(struct device *device);

/* The process is in a group, as far as the daemon knows, while any of its QPs is attached. */
int client_attach(struct device *device, struct qp *qp, const union ibv_gid *group);
int client_detach(struct device *device, struct qp *qp, const union ibv_gid *group);

/* Checks an address vector and finds its route, waiting for the neighbour to answer. */
int client_resolve(struct device *device, const struct ibv_ah_attr *vector,
		   struct xroce_route *route);

/* Asks once, and says EAGAIN while the neighbour has not answered. */
int client_try_resolve(struct device *device, uint32_t sgid_index, const uint8_t *dgid,
		       struct xroce_route *route);

/* Has the control thread look again. It waits for nothing, so any lock may be held. */
void client_tell_control_thread(const struct device *device);

/* Fetches the description, from a new daemon if the last died. False while none answers. */
bool client_refresh(struct device *device);

/* Asks anew. A device whose daemon merely died is not gone; one that another has replaced is. */
bool client_device_is_gone(struct device *device);

/* As XROCE_OP_FIND_BACKLOGS. Without a daemon it finds none. */
uint64_t client_find_backlogs(struct lane_session *lane_session, const struct xroce_qpns *peers);

/* As session_call_briefly(). It logs nothing, and looks for no new daemon. */
int client_call_briefly(struct lane_session *lane_session, struct xroce_request *request,
			struct xroce_reply *reply, struct fd_list *fds);
/* Has the control thread tend the lanes and their peers. It never waits. */
void client_pass_on_lookups(void *lane_session);
