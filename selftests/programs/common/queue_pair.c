/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "queue_pair.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = made(ibv_get_device_list(NULL));
	struct ibv_device **device = devices;
	struct ibv_context *context;

	while (*device && name && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	if (!*device)
		errx(1, "no RDMA device %s", name ? name : "at all");
	context = made(ibv_open_device(*device));
	ibv_free_device_list(devices);
	return context;
}

struct ibv_qp_attr connection_to(const union ibv_gid *gid, uint32_t qpn, int sgid_index)
{
	return (struct ibv_qp_attr){
		.port_num = 1,
		.qkey = TEST_QKEY,
		.qp_access_flags = REMOTE_ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qpn,
		.ah_attr = {
			.grh = { .dgid = *gid, .sgid_index = sgid_index, .hop_limit = 64 },
			.is_global = 1,
			.port_num = 1,
		},
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 12,
		.timeout = 17,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
}

int required_attributes(enum ibv_qp_type type, enum ibv_qp_state state)
{
	bool responder = type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV;
	bool requester = type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND;
	int mask = IBV_QP_STATE;

	if (state == IBV_QPS_INIT) {
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT;
		mask |= type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	} else if (state == IBV_QPS_RTR) {
		if (type != IBV_QPT_UD)
			mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
		if (responder)
			mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	} else if (state == IBV_QPS_RTS) {
		mask |= IBV_QP_SQ_PSN;
		if (requester || responder)
			mask |= IBV_QP_TIMEOUT;
		if (requester)
			mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	}
	return mask;
}

int step_qp(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state)
{
	attr.qp_state = state;
	return ibv_modify_qp(qp, &attr, required_attributes(qp->qp_type, state));
}

int connect_qp(struct ibv_qp *qp, struct ibv_qp_attr attr)
{
	int error = 0;

	for (enum ibv_qp_state state = IBV_QPS_INIT; !error && state <= IBV_QPS_RTS; state++)
		error = step_qp(qp, attr, state);
	return error;
}

bool await_completion(struct ibv_cq *cq, struct ibv_wc *wc)
{
	time_t deadline = time(NULL) + 60;

	for (unsigned int polls = 1; time(NULL) < deadline; polls++) {
		int count = ibv_poll_cq(cq, 1, wc);

		if (count)
			return count == 1;
		/* The peer may need this core. */
		if (polls % 512 == 0)
			usleep(1);
	}
	return false;
}

void await_cq_event(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *unused;

	done(ibv_get_cq_event(channel, &cq, &unused));
	ibv_ack_cq_events(cq, 1);
}
