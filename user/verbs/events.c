/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/events.h"

#include "runtime/waiter.h"

enum {
	/* An object keeps its newest twelve unread events: each is its type plus one, oldest
	 * lowest. */
	TYPE_BITS = 5,
	MOST_UNREAD = 64 / TYPE_BITS
};

#define source_of(pointer) container_of(pointer, struct event_source, link)

static void add_type(struct list *link, int type)
{
	struct event_source *source = source_of(link);
	int count = 0;

	if (source->unread >> (MOST_UNREAD - 1) * TYPE_BITS)
		source->unread >>= TYPE_BITS;
	while (source->unread >> count * TYPE_BITS)
		count++;
	source->unread |= (uint64_t)(type + 1) << count * TYPE_BITS;
}

static bool take_type(struct list *link, void *result)
{
	struct event_source *source = source_of(link);
	struct ibv_async_event *event = result;

	*event = (struct ibv_async_event){ .element.cq = source->element,
					   .event_type = source->unread % (1 << TYPE_BITS) - 1 };
	if (!source->element)
		event->element.port_num = event->event_type != IBV_EVENT_DEVICE_FATAL;
	source->reported++;
	source->unread >>= TYPE_BITS;
	return source->unread;
}

static void raise_async(struct ibv_context *context, struct event_source *source,
			enum ibv_event_type type)
{
	/* A forked child shares the queue's descriptor with its parent. */
	if (!context_of(context)->device->inherited)
		event_queue_push(context_of(context)->events, &source->link, add_type, type);
}

void events_device(struct device *device, enum ibv_event_type type)
{
	list_for_each(struct context, context, &inventory_of(device)->contexts, link)
		raise_async(&context->verbs.context, &context->device_events, type);
}

void events_qp(struct qp *qp, enum ibv_event_type type)
{
	list_for_each(struct verbs_qp, handle, &container_of(qp, struct shared_qp, qp)->handles,
		      in_shared)
		raise_async(handle->ibv.context, &handle->events, type);
}

void events_srq_limit_reached(struct srq *engine_srq)
{
	struct verbs_srq *srq = container_of(engine_srq, struct verbs_srq, srq);

	raise_async(srq->ibv.context, &srq->events, IBV_EVENT_SRQ_LIMIT_REACHED);
}

void events_cq_overrun(struct cq *engine_cq)
{
	struct verbs_cq *cq = container_of(engine_cq, struct verbs_cq, cq);

	log_failure(cq->cq.count == cq->cq.capacity ? "a CQ of %d entries overran"
						    : "a CQ of %d entries had a fatal error",
		    cq->ibv.cqe);
	raise_async(cq->ibv.context, &cq->events, IBV_EVENT_CQ_ERR);
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	VERB(ibv_get_async_event, context, event);
	FAIL_BY_RULE(context, ibv_get_async_event, -1);
	return event_queue_pop(context_of(context)->events, take_type, event) ? 0 : -1;
}

static struct event_queue *queue_of(struct ibv_comp_channel *channel)
{
	return container_of(channel, struct channel, ibv)->events;
}

static void add_notification(struct list *link, int count)
{
	source_of(link)->unread += count;
}

static bool take_notification(struct list *link, void *cq)
{
	struct event_source *source = source_of(link);

	*(struct ibv_cq **)cq = source->element;
	source->reported++;
	return --source->unread;
}

static void notify(struct notice *notice)
{
	struct verbs_cq *cq = container_of(notice, struct verbs_cq, notice);

	if (!device_of(&cq->ibv)->inherited)
		event_queue_push(queue_of(cq->ibv.channel), &cq->notifications.link,
				 add_notification, 1);
}

void events_init_cq(struct verbs_cq *cq)
{
	event_source_init(&cq->events, &cq->ibv);
	event_source_init(&cq->notifications, &cq->ibv);
	cq->notice.deliver = notify;
}

void events_cq_notify(struct cq *cq)
{
	lane_notify(lane_of_engine(cq->engine), &container_of(cq, struct verbs_cq, cq)->notice);
}

void events_cq_armed(struct verbs_cq *cq, struct lane *lane)
{
	event_queue_set_source(queue_of(cq->ibv.channel), waiter_moves_packets, lane);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	/*
	 * A thread whose events always come in time never reaches a read. It is cancelled before
	 * the log takes this verb's name, or under an observer, once that has seen the call.
	 */
	if (!observer)
		pthread_testcancel();
	VERB(ibv_get_cq_event, channel, cq, cq_context);
	FAIL_BY_RULE(channel->context, ibv_get_cq_event, -1);
	if (unlikely(observer))
		pthread_testcancel();
	if (!event_queue_pop(queue_of(channel), take_notification, cq))
		return -1;
	*cq_context = (*cq)->cq_context;
	return 0;
}

/* Where libibverbs's structures count the acks of one kind of event. */
struct acks {
	pthread_mutex_t *mutex;
	pthread_cond_t *cond;
	uint32_t *count;
};

#define ACKS(ibv, counter) ((struct acks){ &(ibv)->mutex, &(ibv)->cond, &(ibv)->counter })

static void acknowledge(struct acks acks, unsigned int events)
{
	pthread_mutex_lock(acks.mutex);
	*acks.count += events;
	pthread_cond_broadcast(acks.cond);
	pthread_mutex_unlock(acks.mutex);
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	VOID_VERB(ibv_ack_cq_events, cq, nevents);
	acknowledge(ACKS(cq, comp_events_completed), nevents);
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	VOID_VERB(ibv_ack_async_event, event);
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		acknowledge(ACKS(event->element.cq, async_events_completed), 1);
		break;
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		acknowledge(ACKS(event->element.srq, events_completed), 1);
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		acknowledge(ACKS(event->element.qp, events_completed), 1);
		break;
	default:
		break;
	}
}

static void settle(struct ibv_context *context, struct event_queue *queue,
		   struct event_source *source, struct acks acks)
{
	if (context_of(context)->device->inherited)
		return;
	event_queue_cancel(queue, &source->link);
	if (context_of(context)->closing)
		return;
	pthread_mutex_lock(acks.mutex);
	if (observer)
		observer->awaits_acks(source->element,
				      MAX((int32_t)(source->reported - *acks.count), 0));
	while ((int32_t)(source->reported - *acks.count) > 0)
		pthread_cond_wait(acks.cond, acks.mutex);
	pthread_mutex_unlock(acks.mutex);
}

void events_settle_qp(struct verbs_qp *qp)
{
	settle(qp->ibv.context, context_of(qp->ibv.context)->events, &qp->events,
	       ACKS(&qp->ibv, events_completed));
}

void events_settle_srq(struct verbs_srq *srq)
{
	settle(srq->ibv.context, context_of(srq->ibv.context)->events, &srq->events,
	       ACKS(&srq->ibv, events_completed));
}

void events_settle_cq(struct verbs_cq *cq)
{
	struct ibv_cq *ibv = &cq->ibv;

	settle(ibv->context, context_of(ibv->context)->events, &cq->events,
	       ACKS(ibv, async_events_completed));
	if (!ibv->channel)
		return;
	/* The lane may go with its last CQ. */
	if (!device_of(ibv)->inherited)
		event_queue_clear_source(queue_of(ibv->channel));
	lane_await_notices(lane_holding(cq_engine(ibv)));
	settle(ibv->context, queue_of(ibv->channel), &cq->notifications,
	       ACKS(ibv, comp_events_completed));
}

void events_close(struct context *context)
{
	if (!context->device->inherited)
		event_queue_cancel(context->events, &context->device_events.link);
	event_queue_destroy(context->events);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	VERB(ibv_create_comp_channel, context);
	FAIL_BY_RULE(context, ibv_create_comp_channel, NULL);
	struct channel *channel = malloc(sizeof(*channel));
	struct event_queue *events = channel ? event_queue_create() : NULL;

	if (!events) {
		free(channel);
		return NULL;
	}
	*channel = (struct channel){ { context, event_queue_fd(events), 0 }, events };
	return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	VERB(ibv_destroy_comp_channel, channel);
	FAIL_BY_RULE(channel->context, ibv_destroy_comp_channel, errno);
	if (__atomic_load_n(&channel->refcnt, __ATOMIC_ACQUIRE))
		return refuse(EBUSY, "CQs still use the channel");
	event_queue_destroy(queue_of(channel));
	free_handle_memory(channel, container_of(channel, struct channel, ibv));
	return 0;
}
