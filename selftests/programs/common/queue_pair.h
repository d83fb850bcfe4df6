/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Opening a device and connecting queue pairs by hand, with nothing but libibverbs. */
#pragma once

#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

enum {
	TEST_QKEY = 0x11223344,
	GRH_SIZE = 40,
	REMOTE_ACCESS = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	FULL_ACCESS = IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS,
};

/* Each ends the program if the call gives NULL, or an errno value. */
#define made(call) ((typeof(call))exit_if_null(call, #call))
#define done(call) exit_if_error(call, #call)

static inline void *exit_if_null(void *object, const char *call)
{
	if (!object)
		err(1, "%s", call);
	return object;
}

static inline void exit_if_error(int error, const char *call)
{
	if (error > 0)
		errno = error;
	if (error)
		err(1, "%s", call);
}

/* The first device, if name is NULL. */
struct ibv_context *open_device(const char *name);

/* Attributes for every step from RESET to RTS, which retry patiently. A caller may change any. */
struct ibv_qp_attr connection_to(const union ibv_gid *gid, uint32_t qpn, int sgid_index);

/* The attributes that the specification requires on the way up to this state. */
int required_attributes(enum ibv_qp_type type, enum ibv_qp_state state);

/* Each returns 0 or an errno value. */
int step_qp(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state);
int connect_qp(struct ibv_qp *qp, struct ibv_qp_attr attr);

/* Sleeps until an armed CQ of the channel has news, and acknowledges the event. */
void await_cq_event(struct ibv_comp_channel *channel);

/* False if none comes in a minute. */
bool await_completion(struct ibv_cq *cq, struct ibv_wc *wc);
