/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/lane.h"

#include <errno.h>
#include <linux/sched.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/descriptors.h"
#include "base/watch.h"
#include "runtime/log.h"
#include "runtime/sanitizer.h"
#include "runtime/summary.h"

#define AUDIT_INTERVAL (10 * MILLISECOND)

enum {
	BATCHES_PER_POST = 4,
	TRIES_BEFORE_WAITING = 4096,
	/* A thread often has two CQs. */
	POLLS_BEFORE_YIELDING = 2,
};

static int transmit(struct engine *engine, const struct tx_packet *packet)
{
	struct link *link = lane_of_engine(engine)->pump.link;

	if (unlikely(!link))
		return EAGAIN;
	/* The link reads the payload, and may send it off at once. */
	sanitizer_note_sent(packet->headers.dest_qp);

	int error = link_transmit(link, packet);

	sanitizer_note_sent(packet->headers.dest_qp);
	return error;
}

static void make_path(struct engine *engine, struct path *path, const struct xroce_route *route,
		      const struct path_options *options)
{
	lane_of_engine(engine)->kind->make_path(path, route, options);
}

static uint32_t draw_random(struct engine *engine)
{
	(void)engine;
	return arc4random();
}

static void note_qp_failure(struct qp *qp, const char *reason)
{
	struct xroce_client_stats *stats =
		container_of(qp->engine->totals, struct xroce_client_stats, total);

	if (stats->failure_count < ARRAY_SIZE(stats->failures)) {
		struct xroce_qp_failure *failure = &stats->failures[stats->failure_count];

		failure->qpn = qp_number(qp);
		memccpy(failure->reason, reason, 0, sizeof(failure->reason) - 1);
	}
	stats->failure_count++;
	log_failure("QP 0x%06x: %s", qp_number(qp), reason);
}

static void explain(struct engine *engine, const struct incident *incident)
{
	(void)engine;
	if (incident->is_fatal)
		note_qp_failure(incident->qp, incident->text);
	else if (incident->qp)
		log_failure("QP 0x%06x: %s", qp_number(incident->qp), incident->text);
	else
		log_failure("%s", incident->text);
}

static void note_timeout_check(struct engine *engine)
{
	struct lane *lane = lane_of_engine(engine);

	if (!lane->has_timeout_checks)
		lane->call_control(lane);
	lane->has_timeout_checks = true;
}

static bool is_vacant(struct engine *engine, uint32_t qpn)
{
	const struct pump *pump = &lane_of_engine(engine)->pump;

	return pump->memory && memory_link_is_vacant(pump->memory, qpn);
}

void lane_init(struct lane *lane, const struct link_kind *kind, const struct engine_ops *events,
	       struct table *keys, struct xroce_client_stats *stats)
{
	*lane = (struct lane){ LOCK_INITIALIZER,    .ops = *events,
			       .kind = kind,	    .epoll = -1,
			       .alarm = -1,	    .alarm_at = NEVER,
			       .next_audit = NEVER, .notifying = PTHREAD_MUTEX_INITIALIZER };
	lane->ops.transmit = transmit;
	lane->ops.make_path = make_path;
	lane->ops.random = draw_random;
	lane->ops.explain = log_is_on() || summary_is_wanted() ? explain : NULL;
	lane->ops.check_timeout = note_timeout_check;
	lane->ops.is_vacant = is_vacant;
	engine_init(&lane->engine, &lane->ops, keys, &stats->link, &stats->total);
	pump_init(&lane->pump, &lane->engine);
	lane->pump.emptied_at = &stats->emptied_at;
}

static void set_alarm(struct lane *lane, uint64_t time)
{
	struct itimerspec setting = { .it_value = to_timespec(time) };

	lane->alarm_at = time;
	if (time != NEVER)
		timerfd_settime(lane->alarm, TFD_TIMER_ABSTIME, &setting, NULL);
}

/* Out of the set and not merely muted, so that an arriving packet calls nobody. */
static void listen_to_link(struct lane *lane, bool listens)
{
	const struct link_traits *traits = &lane->pump.link->traits;

	lane->listens_to_link = listens;
	for (unsigned int i = 0; i < traits->socket_count; i++)
		epoll_ctl(lane->epoll, listens ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, traits->sockets[i],
			  &(struct epoll_event){ .events = EPOLLIN });
}

void lane_leave(struct lane *lane)
{
	const struct policy *policy = &lane->pump.policy;

	if (likely(lane->pump.link && !lane->stopping)) {
		if (unlikely(lane->listens_to_link != pump_listens_to_link(&lane->pump)))
			listen_to_link(lane, !lane->listens_to_link);
		if (unlikely(lane->alarm_at != policy->alarm_at))
			set_alarm(lane, policy->alarm_at);
	}
	lock_release(&lane->lock);
}

/* In between, it is their high numbers that keep the descriptors apart from the program's new ones.
 */
void lane_audit(struct lane *lane)
{
	lane->next_audit = lane->engine.now + AUDIT_INTERVAL;
	if (!descriptor_is_lost(lane->alarm) &&
	    !descriptor_is_lost(lane->pump.link->traits.sockets[0]))
		return;
	log_failure(
		"the program has closed the device's descriptors, and its QPs go to the error state");
	lane->next_audit = NEVER;
	lane->lost_link = lane->pump.link;
	lane->pump.link = NULL;
	qps_enter_error(&lane->engine);
}

struct lane *lane_enter_polling(const struct cq *cq, struct poller *poller)
{
	static __thread unsigned int failed_tries __attribute__((tls_model("initial-exec")));
	const void *this_thread = &failed_tries;
	struct lane *lane = lane_holding(&cq->engine);

	/* The holder makes progress for all. It may need this CPU to finish, though. */
	if (!lock_try(&lane->lock)) {
		if (!cq_has_news(cq) && ++failed_tries < TRIES_BEFORE_WAITING)
			return NULL;
		lock_take(&lane->lock);
	}
	if (unlikely(lane != lane_holding(&cq->engine))) {
		lock_release(&lane->lock);
		lane = lane_lock_holding(&cq->engine);
	}
	failed_tries = 0;
	lane_keep_time(lane);
	if (contention_note_poll(&lane->contention, poller, this_thread, lane->engine.now) &&
	    lane->pump.link)
		lane->call_control(lane);
	pump_polled(&lane->pump, cq);
	return lane;
}

/* What the thread waits for may need its CPU, and so do the others, whose answers have come. */
void lane_leave_polling(struct lane *lane, bool found)
{
	lane->empty_polls = found ? 0 : lane->empty_polls + 1;

	bool yields = lane->shares_cpu && lane->empty_polls >= POLLS_BEFORE_YIELDING;

	lane_leave(lane);
	if (unlikely(yields))
		sched_yield();
}

void lane_posted(struct lane *lane, const struct qp *qp, struct doorbell *doorbell, uint32_t first)
{
	bool more = likely(lane->pump.link) && pump_posted(&lane->pump, qp, doorbell, first);

	for (int batch = 2; more; batch++) {
		lane_leave(lane);
		lane_enter(lane);
		more = pump_send_more(&lane->pump, batch == BATCHES_PER_POST);
	}
}

static void drain(struct engine *const *engine, const struct qp *qp)
{
	bool done = false;

	for (int i = 0; i < DRAIN_BATCHES && !done; i++) {
		struct lane *lane = lane_enter_holding(engine);
		struct pump *pump = &lane->pump;
		bool incoming = pump_cycle(pump);
		bool in_line = qp ? qp_awaits_turn(qp) : engine_has_packets(&lane->engine);
		/* A busy interface soon has room. One that is down has backed off further. */
		bool soon =
			pump->link && link_deadline(pump->link) <= lane->engine.now + MILLISECOND;
		bool moves = incoming || (in_line && pump->link && !pump->link_full &&
					  !engine_has_parked(&lane->engine));

		lane_leave(lane);
		done = !moves && !(soon && (in_line || !qp));
		if (!moves && !done)
			clock_sleep(200 * MICROSECOND);
	}
}

bool lane_hurry(struct lane *lane)
{
	lock_take(&lane->lock);

	bool had_packets = lane->pump.link && link_hurry(lane->pump.link);

	lock_release(&lane->lock);
	return had_packets;
}

void lane_drain(struct lane *lane)
{
	drain(&lane->pump.engine, NULL);
}

void lane_drain_qp(const struct qp *qp)
{
	drain(&qp->engine, qp);
}

void lane_notify(struct lane *lane, struct notice *notice)
{
	if (lane->deferred)
		list_append(lane->deferred, &notice->link);
	else
		notice->deliver(notice);
}

void lane_await_notices(struct lane *lane)
{
	pthread_mutex_lock(&lane->notifying);
	pthread_mutex_unlock(&lane->notifying);
}

static void leave_and_deliver(struct lane *lane, struct list *notices)
{
	if (list_empty(notices)) {
		lane_leave(lane);
		return;
	}
	pthread_mutex_lock(&lane->notifying);
	lane_leave(lane);
	list_for_each(struct notice, notice, notices, link) {
		list_remove(&notice->link);
		notice->deliver(notice);
	}
	pthread_mutex_unlock(&lane->notifying);
}

/* Works until the policy says to sleep. False if the thread is to end. */
static bool serve(struct lane *lane)
{
	enum policy_step step = STEP_WORK;

	for (bool first = true; step != STEP_SLEEP; first = false) {
		struct list notices;

		list_init(&notices);
		lane_enter(lane);
		/* The program may have closed and reused the descriptors while the thread slept. */
		if (first && lane->pump.link)
			lane_audit(lane);
		if (lane->stopping || lane->lost_link) {
			lane_leave(lane);
			return false;
		}
		lane->deferred = &notices;
		if (first)
			pump_woke(&lane->pump);
		step = pump_take_turn(&lane->pump);
		lane->deferred = NULL;
		leave_and_deliver(lane, &notices);
		/* The program, or a peer on this host, may be waiting for this very CPU. */
		if (step == STEP_SPIN)
			sched_yield();
	}
	return true;
}

/* Since Linux 6.12, a short time slice lets a waking thread take the CPU from one that spins. */
static void ask_for_short_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		uint32_t nice, priority;
		uint64_t runtime, deadline, period;
	} attributes = { 0 };

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) ||
	    attributes.policy != SCHED_OTHER)
		return;
	attributes.runtime = 100 * MICROSECOND;
	attributes.flags |= SCHED_FLAG_KEEP_POLICY; /* which another thread may be raising */
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *run(void *argument)
{
	struct lane *lane = argument;
	struct epoll_event events[2];

	ask_for_short_slices();
	/* Any other error means that the program has closed our descriptors. */
	while ((epoll_wait(lane->epoll, events, ARRAY_SIZE(events), -1) >= 0 || errno == EINTR) &&
	       serve(lane))
		;
	return NULL;
}

static void close_descriptors(struct lane *lane)
{
	descriptor_close(lane->epoll);
	descriptor_close(lane->alarm);
	lane->epoll = lane->alarm = -1;
}

static int start_thread(struct lane *lane)
{
	lane->epoll = descriptor_hide(epoll_create1(EPOLL_CLOEXEC));
	if (lane->epoll < 0)
		return errno;
	lane->alarm = descriptor_hide(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
	if (lane->alarm < 0)
		return errno;
	if (epoll_ctl(lane->epoll, EPOLL_CTL_ADD, lane->alarm,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return errno;
	return thread_start(&lane->thread, "xroce", run, lane);
}

static void note_misaddressed(void *engine, const struct rx_packet *packet)
{
	engine_note_misaddressed(engine, packet);
}

int lane_start(struct lane *lane, struct link *link, struct memory_link *memory,
	       void (*call_control)(struct lane *lane))
{
	int error = watch_add_gate(&lane->pump.gate) ?: start_thread(lane);

	if (error) {
		watch_remove_gate(&lane->pump.gate);
		close_descriptors(lane);
		link_close(link);
		return error;
	}
	lane_enter(lane);
	pump_connect(&lane->pump, link);
	lane->pump.memory = memory;
	if (memory)
		memory_link_show_misaddressed(memory, note_misaddressed, &lane->engine);
	lane->call_control = call_control;
	lane->contention = (struct contention){ 0 };
	lane->next_audit = 0;
	lane_leave(lane);
	return 0;
}

static void close_link(struct lane *lane)
{
	if (lane->pump.link || lane->lost_link)
		link_close(lane->pump.link ?: lane->lost_link);
	lane->pump.link = lane->lost_link = NULL;
	lane->pump.memory = NULL;
	lane->next_audit = NEVER;
	close_descriptors(lane);
}

static void stop_thread(struct lane *lane)
{
	lane_enter(lane);
	lane->stopping = true;
	/* Its wait is its only cancellation point. */
	if (descriptor_is_lost(lane->alarm))
		pthread_cancel(lane->thread);
	else
		set_alarm(lane, 1);
	lane_leave(lane);
	pthread_join(lane->thread, NULL);
}

void lane_free(struct lane *lane)
{
	if (lane->epoll >= 0)
		stop_thread(lane);
	watch_remove_gate(&lane->pump.gate);
	close_link(lane);
	engine_free(&lane->engine);
}

void lane_disown(struct lane *lane)
{
	lane->lock = (struct lock)LOCK_INITIALIZER;
	pthread_mutex_init(&lane->notifying, NULL);
	close_link(lane);
}
