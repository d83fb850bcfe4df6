/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "programs/common/cm_many.h"

static void give_shared_qp(struct rdma_cm_id *id)
{
	static struct ibv_cq *cq;

	if (!cq || cq->context != id->verbs)
		cq = made(ibv_create_cq(id->verbs, 16, NULL, NULL, 0));
	give_qp(id, cq);
}

/* Does what the next event asks for, and returns its type. */
static enum rdma_cm_event_type advance(struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event = next_event(channel);
	enum rdma_cm_event_type type = event->event;
	struct rdma_cm_id *id = event->id;

	if (event->status)
		errx(1, "%s with status %d", rdma_event_str(type), event->status);
	rdma_ack_cm_event(event);
	switch (type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		done(rdma_resolve_route(id, RESOLVE_MS));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		give_shared_qp(id);
		done(rdma_connect(id, NULL));
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		give_shared_qp(id);
		done(rdma_accept(id, NULL));
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		done(rdma_disconnect(id));
		rdma_destroy_ep(id);
		break;
	default:
		errx(1, "%s", rdma_event_str(type));
	}
	return type;
}

void handle_events(struct rdma_event_channel *channel, enum rdma_cm_event_type type, size_t count)
{
	while (count)
		count -= advance(channel) == type;
}

void connect_all(struct rdma_event_channel *channel, struct rdma_cm_id **ids, size_t count,
		 struct sockaddr *server)
{
	for (size_t i = 0; i < count; i++) {
		ids[i] = new_id(channel, RDMA_PS_TCP);
		done(rdma_resolve_addr(ids[i], NULL, server, RESOLVE_MS));
	}
	handle_events(channel, RDMA_CM_EVENT_ESTABLISHED, count);
}
