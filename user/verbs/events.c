/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/events.h"

struct event {
	struct list link;
	struct ibv_async_event async; /* of a completion event, only element.cq */
	uint32_t *reported; /* its object's count, or NULL */
};

static struct event *new_event(struct ibv_context *context, struct ibv_async_event async,
			       uint32_t *reported)
{
	/* A forked child shares the queue's descriptor with its parent. */
	struct event *event =
		context_of(context)->device->inherited ? NULL : malloc(sizeof(*event));

	if (event)
		*event = (struct event){ .async = async, .reported = reported };
	return event;
}

static void raise_async(struct ibv_context *context, struct ibv_async_event async,
			struct object *object)
{
	struct event *event = new_event(context, async, object ? &object->events_reported : NULL);

	if (event)
		event_queue_push(context_of(context)->events, &event->link);
}

void events_port(struct device *device, enum ibv_event_type type)
{
	list_for_each(struct context, context, &device->contexts, link)
		raise_async(&context->verbs.context,
			    (struct ibv_async_event){
				    { .port_num = type != IBV_EVENT_DEVICE_FATAL }, type },
			    NULL);
}

void events_qp(struct qp *qp, enum ibv_event_type type)
{
	list_for_each(struct verbs_qp, handle, &container_of(qp, struct shared_qp, qp)->handles,
		      in_shared)
		raise_async(handle->ibv.context,
			    (struct ibv_async_event){ { .qp = &handle->ibv }, type },
			    &handle->object);
}

void events_srq_limit_reached(struct srq *engine_srq)
{
	struct verbs_srq *srq = container_of(engine_srq, struct verbs_srq, srq);

	raise_async(srq->ibv.context,
		    (struct ibv_async_event){ { .srq = &srq->ibv }, IBV_EVENT_SRQ_LIMIT_REACHED },
		    &srq->object);
}

void events_cq_overrun(struct cq *engine_cq)
{
	struct verbs_cq *cq = container_of(engine_cq, struct verbs_cq, cq);

	log_debug("error", "a CQ of %d entries overran", cq->ibv.cqe);
	raise_async(cq->ibv.context,
		    (struct ibv_async_event){ { .cq = &cq->ibv }, IBV_EVENT_CQ_ERR }, &cq->object);
}

static struct event_queue *queue_of(struct ibv_comp_channel *channel)
{
	return container_of(channel, struct channel, ibv)->events;
}

static void notify(struct event *event)
{
	event_queue_push(queue_of(event->async.element.cq->channel), &event->link);
}

void events_cq_notify(struct cq *engine_cq)
{
	struct verbs_cq *cq = container_of(engine_cq, struct verbs_cq, cq);
	struct list *held = device_of(&cq->ibv)->held_notifications;
	struct event *event =
		new_event(cq->ibv.context, (struct ibv_async_event){ .element.cq = &cq->ibv },
			  &cq->notifications_reported);

	if (event && held)
		list_append(held, &event->link);
	else if (event)
		notify(event);
}

void events_enter_holding(struct device *device, struct list *held)
{
	list_init(held);
	device_enter(device);
	device->held_notifications = held;
}

void events_leave_and_notify(struct device *device)
{
	struct list *held = device->held_notifications;

	device->held_notifications = NULL;
	if (list_empty(held)) {
		device_leave(device);
		return;
	}
	pthread_mutex_lock(&device->notifying);
	device_leave(device);
	list_for_each(struct event, event, held, link) {
		list_remove(&event->link);
		notify(event);
	}
	pthread_mutex_unlock(&device->notifying);
}

static void count_reported(struct list *link)
{
	const struct event *event = container_of(link, struct event, link);

	if (event->reported)
		++*event->reported;
}

static int take_event(struct event_queue *queue, struct ibv_async_event *async)
{
	struct list *link = event_queue_pop(queue, count_reported);

	if (!link)
		return -1;

	struct event *event = container_of(link, struct event, link);

	*async = event->async;
	free(event);
	return 0;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	return take_event(context_of(context)->events, event);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	struct ibv_async_event event;

	if (take_event(queue_of(channel), &event))
		return -1;
	*cq = event.element.cq;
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
	acknowledge(ACKS(cq, comp_events_completed), nevents);
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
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

static bool is_counted_in(const struct list *link, const void *reported)
{
	return container_of(link, struct event, link)->reported == reported;
}

static void drop_events(struct ibv_context *context, struct event_queue *queue,
			const uint32_t *reported)
{
	struct list dropped;

	list_init(&dropped);
	if (!context_of(context)->device->inherited)
		event_queue_remove(queue, is_counted_in, reported, &dropped);
	list_for_each(struct event, event, &dropped, link)
		free(event);
}

static void settle(struct ibv_context *context, struct event_queue *queue, const uint32_t *reported,
		   struct acks acks)
{
	drop_events(context, queue, reported);
	if (context_of(context)->closing || context_of(context)->device->inherited)
		return;
	pthread_mutex_lock(acks.mutex);
	while ((int32_t)(*reported - *acks.count) > 0)
		pthread_cond_wait(acks.cond, acks.mutex);
	pthread_mutex_unlock(acks.mutex);
}

void events_settle_qp(struct verbs_qp *qp)
{
	settle(qp->ibv.context, context_of(qp->ibv.context)->events, &qp->object.events_reported,
	       ACKS(&qp->ibv, events_completed));
}

void events_settle_srq(struct verbs_srq *srq)
{
	settle(srq->ibv.context, context_of(srq->ibv.context)->events, &srq->object.events_reported,
	       ACKS(&srq->ibv, events_completed));
}

void events_settle_cq(struct verbs_cq *cq)
{
	struct ibv_cq *ibv = &cq->ibv;

	settle(ibv->context, context_of(ibv->context)->events, &cq->object.events_reported,
	       ACKS(ibv, async_events_completed));
	if (!ibv->channel)
		return;
	/* The thread may still hold a notification for it. */
	pthread_mutex_lock(&device_of(ibv)->notifying);
	pthread_mutex_unlock(&device_of(ibv)->notifying);
	settle(ibv->context, queue_of(ibv->channel), &cq->notifications_reported,
	       ACKS(ibv, comp_events_completed));
}

void events_close(struct context *context)
{
	drop_events(&context->verbs.context, context->events, NULL);
	event_queue_destroy(context->events);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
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
	if (__atomic_load_n(&channel->refcnt, __ATOMIC_ACQUIRE))
		return refuse(EBUSY, "CQs still use the channel");
	event_queue_destroy(queue_of(channel));
	free(container_of(channel, struct channel, ibv));
	return 0;
}
