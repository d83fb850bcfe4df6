/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Making and ending connections. */
#include "rdmacm/private.h"

#include <stdlib.h>

#include "wire/cm.h"

enum {
	MAX_RETRY_COUNT = 7
};

static const struct rdma_conn_param default_parameters = {
	.responder_resources = RDMA_MAX_RESP_RES,
	.initiator_depth = RDMA_MAX_INIT_DEPTH,
	.retry_count = MAX_RETRY_COUNT,
	.rnr_retry_count = MAX_RETRY_COUNT,
};

static int set_data(struct xroce_cm_offer *offer, const void *data, uint8_t length, uint8_t room)
{
	if (!data)
		return 0;
	if (length > room)
		return refuse(EINVAL, "%u bytes of private data are more than the %u that fit",
			      length, room);
	memcpy(offer->data, data, length);
	offer->data_length = length;
	return 0;
}

/* RDMA_MAX_RESP_RES and RDMA_MAX_INIT_DEPTH, which are equal, ask for as many as can be had. */
static uint8_t depth(uint8_t asked, uint8_t most)
{
	return asked == RDMA_MAX_RESP_RES ? most : asked;
}

static int make_offer(struct cma_id *id, const struct rdma_conn_param *given, uint8_t room,
		      struct xroce_cm_offer *offer)
{
	const struct rdma_conn_param *param = given ? given : &default_parameters;
	const struct ibv_qp *qp = id->public.qp;
	bool datagram = cma_service(id) == XROCE_CM_UD;

	*offer = (struct xroce_cm_offer){
		.qpn = qp ? qp->qp_num : param->qp_num,
		.psn = id->receive_psn,
		.qkey = RDMA_UDP_QKEY,
		.ece_vendor = (id->knows_peer ? id->remote_ece : id->local_ece).vendor_id,
		.ece_options = id->local_ece.options,
		.responder_resources =
			depth(param->responder_resources,
			      id->knows_peer ? id->responder_resources : adapter->max_rd_atomic),
		.initiator_depth =
			depth(param->initiator_depth,
			      id->knows_peer ? id->initiator_depth : adapter->max_rd_atomic),
		.flow_control = param->flow_control != 0,
		.retry_count = MIN(param->retry_count, MAX_RETRY_COUNT),
		.rnr_retry_count = MIN(param->rnr_retry_count, MAX_RETRY_COUNT),
		.srq = qp ? qp->srq != NULL : param->srq != 0,
	};
	id->peers_rnr_retry = offer->rnr_retry_count;
	if (!qp && !given && (!datagram || id->knows_peer))
		return refuse(EINVAL, "an id with no QP needs parameters that name one");
	if (!datagram && (adapter_check_field(offer, responder_resources, adapter->max_rd_atomic) ||
			  adapter_check_field(offer, initiator_depth, adapter->max_rd_atomic)))
		return errno;
	if (!datagram &&
	    MAX(offer->responder_resources, offer->initiator_depth) > XROCE_MAX_RD_ATOMIC)
		return refuse(EINVAL, "responder_resources and initiator_depth are at most %d",
			      XROCE_MAX_RD_ATOMIC);
	return set_data(offer, param->private_data, param->private_data_len, room);
}

int cma_send_offer(struct cma_id *id, enum xroce_cm_op op)
{
	return cma_id_call(id, &(struct xroce_cm_command){
				       .op = op,
				       .service = cma_service(id),
				       .destination = id->destination,
				       .identity = id->identity,
				       .path = id->path,
				       .offer = id->offer,
			       });
}

static int send_offer(struct cma_id *id, enum xroce_cm_op op, enum cma_state next)
{
	enum cma_state before = id->state;
	int error = cma_send_offer(id, op);

	if (error == EPERM)
		return refuse(error, "QP 0x%06x is another user's", id->offer.qpn);
	if (error)
		return refuse(error, "the daemon refused: %s", strerror(error));
	/* The reply comes before any answer from the peer. */
	if (id->state == before)
		id->state = next;
	id->identity.local_qpn = id->offer.qpn;
	id->responder_resources = id->offer.responder_resources;
	id->initiator_depth = id->offer.initiator_depth;
	return 0;
}

static int connect_id(struct cma_id *id, const struct rdma_conn_param *param)
{
	int error = cma_check_state(id, CMA_IN(ROUTE_RESOLVED));

	if (!error)
		error = make_offer(id, param,
				   cma_service(id) == XROCE_CM_UD ? XROCE_CM_DATAGRAM_CONNECT_DATA
								  : XROCE_CM_CONNECT_DATA,
				   &id->offer);
	if (error)
		return error;
	id->retry_count = id->offer.retry_count;
	id->identity.local_id = arc4random();
	return send_offer(id, XROCE_CM_CONNECT, CMA_CONNECTING);
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	VERB(rdma_connect, id, conn_param);
	CMA_FAIL_BY_RULE(id, rdma_connect, -1);
	cma_lock();
	int error = connect_id(cma_id_of(id), conn_param);

	return cma_unlock_and_complete(cma_id_of(id), error);
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	VERB(rdma_accept, id, conn_param);
	CMA_FAIL_BY_RULE(id, rdma_accept, -1);
	struct cma_id *self = cma_id_of(id);
	bool datagram = cma_service(self) == XROCE_CM_UD;

	cma_lock();
	int error = cma_check_state(self, CMA_IN(REQUESTED));

	if (!error)
		error = make_offer(self, conn_param,
				   datagram ? XROCE_CM_DATAGRAM_ACCEPT_DATA : XROCE_CM_ACCEPT_DATA,
				   &self->offer);
	cma_unlock();
	if (!error && !datagram)
		error = cma_connect_qp(self, self->offer.responder_resources,
				       self->offer.initiator_depth);
	if (error)
		return cma_result(error);
	cma_lock();
	error = send_offer(self, XROCE_CM_ACCEPT, datagram ? CMA_CLOSED : CMA_ACCEPTING);
	if (!error && !datagram)
		return cma_unlock_and_complete(self, 0);
	cma_unlock();
	if (!datagram)
		cma_fail_qp(self);
	return cma_result(error);
}

static int reject(struct cma_id *id, enum cm_reject_reason reason, const void *data, uint8_t length)
{
	struct xroce_cm_command command = { .op = XROCE_CM_REJECT, .reason = reason };
	int error = set_data(&command.offer, data, length,
			     cma_service(id) == XROCE_CM_UD ? XROCE_CM_DATAGRAM_ACCEPT_DATA
							    : XROCE_CM_REJECT_DATA);

	cma_lock();
	if (!error)
		error = cma_check_state(id,
					CMA_IN(REQUESTED) | CMA_IN(RESPONDED) | CMA_IN(ACCEPTING));
	if (!error) {
		cma_id_tell(id, &command);
		id->state = CMA_CLOSED;
	}
	cma_unlock();
	return error;
}

int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	VERB(rdma_reject, id, private_data, private_data_len);
	CMA_FAIL_BY_RULE(id, rdma_reject, -1);
	return cma_result(
		reject(cma_id_of(id), CM_REJECT_CONSUMER, private_data, private_data_len));
}

int rdma_reject_ece(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	VERB(rdma_reject_ece, id, private_data, private_data_len);
	CMA_FAIL_BY_RULE(id, rdma_reject_ece, -1);
	return cma_result(
		reject(cma_id_of(id), CM_REJECT_VENDOR_OPTION, private_data, private_data_len));
}

int cma_finish_connecting(struct cma_id *id)
{
	int error = cma_connect_qp(id, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH);

	if (error)
		reject(id, CM_REJECT_CONSUMER, NULL, 0);
	cma_lock();
	if (!error)
		error = cma_check_state(id, CMA_IN(RESPONDED));
	if (!error) {
		cma_id_tell(id, &(struct xroce_cm_command){ .op = XROCE_CM_ESTABLISH });
		id->state = CMA_CONNECTED;
	}
	cma_unlock();
	if (error)
		cma_fail_qp(id);
	return error;
}

int rdma_establish(struct rdma_cm_id *id)
{
	VERB(rdma_establish, id);
	CMA_FAIL_BY_RULE(id, rdma_establish, -1);
	if (id->qp)
		return refuse_minus_one(EINVAL, "an id with a QP is established without this call");
	return cma_result(cma_finish_connecting(cma_id_of(id)));
}

int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
	VERB(rdma_notify, id, event);
	CMA_FAIL_BY_RULE(id, rdma_notify, -1);
	struct cma_id *self = cma_id_of(id);

	if (event != IBV_EVENT_COMM_EST)
		return refuse_minus_one(EINVAL, "only IBV_EVENT_COMM_EST concerns a connection");
	cma_lock();
	int error =
		self->state == CMA_CONNECTED ? EISCONN : cma_check_state(self, CMA_IN(ACCEPTING));

	if (!error)
		cma_id_tell(self, &(struct xroce_cm_command){ .op = XROCE_CM_ESTABLISH });
	cma_unlock();
	return cma_result(error);
}

/* Returns whether RDMA_CM_EVENT_DISCONNECTED is still to be read. */
static bool disconnect(struct cma_id *id)
{
	struct xroce_cm_command command = { .op = XROCE_CM_DISCONNECT };

	if (id->state == CMA_DISCONNECTED) {
		cma_release_disconnect(id);
		cma_id_tell(id, &command);
	} else if (id->state == CMA_CONNECTED || id->state == CMA_ACCEPTING) {
		id->state = CMA_DISCONNECTING;
		id->peer_untold = !cma_id_tell(id, &command);
		if (id->peer_untold)
			cma_recover(id->device);
		if (id->peer_untold && id->state == CMA_DISCONNECTING)
			cma_disconnected(id, 0);
	}
	return id->state == CMA_DISCONNECTING || id->disconnect_unseen;
}

int rdma_disconnect(struct rdma_cm_id *id)
{
	VERB(rdma_disconnect, id);
	CMA_FAIL_BY_RULE(id, rdma_disconnect, -1);
	struct cma_id *self = cma_id_of(id);

	/* In any state, as librdmacm does. The peer must be told even if the QP cannot be moved. */
	cma_fail_qp(self);
	cma_lock();
	/* Linux refuses only an id that its InfiniBand CM does not know. */
	int error = cma_check_state(self,
				    CMA_FROM(CONNECTING) | (self->device ? CMA_IN(LISTENING) : 0));

	if (!error && disconnect(self))
		return cma_unlock_and_complete(self, 0);
	cma_unlock();
	return cma_result(error);
}
