/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns what a daemon reports into an id's state and librdmacm's events. */
#include "rdmacm/private.h"

/* What the peer can answer is what we may ask, and the other way round. */
static void learn_peer(struct cma_id *id, const struct xroce_cm_event *news)
{
	const struct xroce_cm_offer *offer = &news->offer;

	id->knows_peer = true;
	id->identity = news->identity;
	id->send_psn = offer->psn;
	id->responder_resources = MIN(offer->initiator_depth, adapter->max_rd_atomic);
	id->initiator_depth = MIN(offer->responder_resources, adapter->max_rd_atomic);
	id->rnr_retry_count = offer->rnr_retry_count;
	id->remote_ece =
		(struct ibv_ece){ .vendor_id = offer->ece_vendor, .options = offer->ece_options };
}

static void describe_offer(struct cma_event *event, const struct cma_id *id,
			   const struct xroce_cm_offer *offer)
{
	const void *data = offer->data_length ? event->data : NULL;

	memcpy(event->data, offer->data, sizeof(event->data));
	if (cma_service(id) == XROCE_CM_UD) {
		event->public.param.ud = (struct rdma_ud_param){
			.private_data = data,
			.private_data_len = offer->data_length,
			.ah_attr = cma_address_vector(&id->path),
			.qp_num = offer->qpn,
			.qkey = offer->qkey,
		};
		return;
	}
	event->public.param.conn = (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = offer->data_length,
		.responder_resources = offer->initiator_depth,
		.initiator_depth = offer->responder_resources,
		.flow_control = offer->flow_control,
		.retry_count = offer->retry_count,
		.rnr_retry_count = offer->rnr_retry_count,
		.srq = offer->srq,
		.qp_num = offer->qpn,
	};
}

static void post_with_offer(struct cma_id *id, enum rdma_cm_event_type type,
			    const struct xroce_cm_event *news)
{
	struct cma_event *event = cma_event_create(id, type, news->status);

	if (!event)
		return;
	describe_offer(event, id, &news->offer);
	cma_event_publish(event);
}

/* False if the daemon must be told to drop the request. */
static bool on_request(struct cma_id *listener, struct cma_device *device,
		       const struct xroce_cm_event *news)
{
	struct cma_id *id = cma_id_create(listener->public.ps, listener->public.qp_type);
	struct cma_event *event = NULL;

	if (!id)
		return false;
	id->state = CMA_REQUESTED;
	struct cma_claim *claim = cma_claim_add(id, device);

	if (claim && !cma_claim_set_handle(claim, news->handle))
		event = cma_event_create(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	if (!event) {
		cma_id_destroy(id);
		return false;
	}
	id->source = news->source;
	id->destination = news->destination;
	id->path = news->path;
	id->retry_count = news->offer.retry_count;
	learn_peer(id, news);
	cma_id_set_device(id, device);
	cma_publish_addresses(id, gid_is_ipv4(id->source.gid) ? AF_INET : AF_INET6);
	cma_publish_path(id);

	event->public.id = &id->public;
	event->public.listen_id = &listener->public;
	describe_offer(event, id, &news->offer);
	cma_event_publish(event);
	return true;
}

static void on_acceptance(struct cma_id *id, const struct xroce_cm_event *news)
{
	if (cma_service(id) == XROCE_CM_UD) {
		id->state = CMA_CLOSED;
		post_with_offer(id, RDMA_CM_EVENT_ESTABLISHED, news);
		return;
	}
	learn_peer(id, news);
	id->path.mtu = news->path.mtu;
	id->state = CMA_RESPONDED;
	post_with_offer(id, RDMA_CM_EVENT_CONNECT_RESPONSE, news);
}

void cma_disconnected(struct cma_id *id, int status)
{
	if (id->state == CMA_DISCONNECTED)
		return;
	id->state = CMA_DISCONNECTED;
	id->disconnect_unseen = !cma_post(id, RDMA_CM_EVENT_DISCONNECTED, status);
}

static void on_news(struct cma_id *id, const struct xroce_cm_event *news)
{
	switch (news->type) {
	case XROCE_CM_ACCEPTED:
		on_acceptance(id, news);
		break;
	case XROCE_CM_ESTABLISHED:
		id->identity = news->identity;
		if (id->state == CMA_ACCEPTING)
			id->state = CMA_CONNECTED;
		cma_post(id, RDMA_CM_EVENT_ESTABLISHED, 0);
		break;
	case XROCE_CM_REJECTED:
		id->state = CMA_CLOSED;
		if (cma_service(id) == XROCE_CM_UD) {
			post_with_offer(id, RDMA_CM_EVENT_UNREACHABLE, news);
			break;
		}
		cma_log_rejection(news);
		post_with_offer(id, RDMA_CM_EVENT_REJECTED, news);
		break;
	case XROCE_CM_REFUSED:
		cma_log_refusal(news);
		break;
	case XROCE_CM_TIMED_OUT:
		log_debug("no answer from the peer's connection manager; is RoCE up there?");
		id->state = CMA_CLOSED;
		cma_post(id, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
		break;
	case XROCE_CM_DISCONNECTED:
		if (news->status || !cma_defer_disconnect(id))
			cma_disconnected(id, -(int)news->status);
		break;
	case XROCE_CM_TIMEWAIT_OVER:
		cma_post(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
		break;
	default:
		break;
	}
}

void cma_dispatch(struct cma_device *device, const struct xroce_cm_event *event)
{
	bool request = event->type == XROCE_CM_REQUESTED;
	struct cma_claim *claim = cma_claim_find(device, request ? event->listener : event->handle);

	if (request && (!claim || !on_request(claim->id, device, event)))
		cma_tell(device, event->handle,
			 &(struct xroce_cm_command){ .op = XROCE_CM_DESTROY });
	/* The program has had its last event from an id that it closed itself. */
	else if (!request && claim && claim->id->state != CMA_CLOSED)
		on_news(claim->id, event);
}
