/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Posting work requests. */
#include "verbs/objects.h"
#include "verbs/progress.h"

int post_requests(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr,
		  bool all_or_none)
{
	struct device *device = device_of(ibv);
	struct qp *qp = &qp_of(ibv)->shared->qp;

	if (unlikely(device->inherited)) {
		*bad_wr = wr;
		return refuse(EIO, "the QP is the parent process's");
	}
	device_enter(device);

	int error = send_queue_post(qp, wr, bad_wr, all_or_none);

	error = explain(device, error);
	progress_posted(device, qp);
	device_leave(device);
	return error;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	return post_requests(qp, wr, bad_wr, false);
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct device *device = device_of(qp);

	lock_take(&device->lock);

	int error = qp_post_recv(&qp_of(qp)->shared->qp, wr, bad_wr);

	error = explain(device, error);
	lock_release(&device->lock);
	return error;
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct device *device = device_of(srq);

	lock_take(&device->lock);

	int error = recv_queue_post(&srq_of(srq)->srq.queue, wr, bad_wr);

	error = explain(device, error);
	lock_release(&device->lock);
	return error;
}

void post_set_ops(struct verbs_context *verbs)
{
	verbs->context.ops.post_send = post_send;
	verbs->context.ops.post_recv = post_recv;
	verbs->context.ops.post_srq_recv = post_srq_recv;
}
