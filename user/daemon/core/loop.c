/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/core/loop.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/clock.h"

static struct event_base *base;

static struct {
	unsigned int running;
	int wakeup;
	struct loop_source source;
	pthread_mutex_t lock;
	struct job *finished; /* under the lock */
} jobs = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void fire(__attribute__((unused)) int fd, __attribute__((unused)) short what, void *context)
{
	struct loop_source *source = context;

	source->handler(source);
}

static void start(struct loop_source *source, int fd, short what, const struct timeval *timeout,
		  void (*handler)(struct loop_source *))
{
	loop_remove(source);
	source->handler = handler;
	event_assign(&source->event, base, fd, what, fire, source);
	event_add(&source->event, timeout);
}

void loop_on_readable(struct loop_source *source, int fd, void (*handler)(struct loop_source *))
{
	start(source, fd, EV_READ | EV_PERSIST, NULL, handler);
}

void loop_on_writable(struct loop_source *source, int fd, void (*handler)(struct loop_source *))
{
	start(source, fd, EV_WRITE | EV_PERSIST, NULL, handler);
}

void loop_on_signal(struct loop_source *source, int signal, void (*handler)(struct loop_source *))
{
	start(source, signal, EV_SIGNAL | EV_PERSIST, NULL, handler);
}

void loop_on_deadline(struct loop_source *source, uint64_t deadline,
		      void (*handler)(struct loop_source *))
{
	if (deadline == NEVER) {
		loop_remove(source);
		return;
	}

	uint64_t now = clock_now();
	struct timespec delay = to_timespec(MAX(deadline, now) - now + MICROSECOND);
	struct timeval timeout;

	TIMESPEC_TO_TIMEVAL(&timeout, &delay);
	start(source, -1, 0, &timeout, handler);
}

void loop_remove(struct loop_source *source)
{
	if (source->handler)
		event_del(&source->event);
	source->handler = NULL;
}

static void *run_job(void *context)
{
	struct job *job = context;

	job->work(job);
	pthread_mutex_lock(&jobs.lock);
	job->next = jobs.finished;
	jobs.finished = job;
	eventfd_write(jobs.wakeup, 1);
	pthread_mutex_unlock(&jobs.lock);
	return NULL;
}

static void collect_jobs(__attribute__((unused)) struct loop_source *source)
{
	eventfd_t count;

	pthread_mutex_lock(&jobs.lock);
	struct job *job = jobs.finished;

	jobs.finished = NULL;
	eventfd_read(jobs.wakeup, &count);
	pthread_mutex_unlock(&jobs.lock);

	for (struct job *next; job; job = next) {
		next = job->next;
		jobs.running--;
		job->done(job);
	}
}

void job_start(struct job *job, void (*work)(struct job *), void (*done)(struct job *))
{
	pthread_t thread;

	job->work = work;
	job->done = done;
	jobs.running++;
	/* Without a thread, a late answer is still better than none. */
	if (pthread_create(&thread, NULL, run_job, job))
		run_job(job);
	else
		pthread_detach(thread);
}

static void ignore(__attribute__((unused)) int signal)
{
}

static void work_impatiently(struct job *job)
{
	const struct timespec patience = to_timespec(10 * MILLISECOND);
	struct sigevent to_thread = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG };
	timer_t timer;

	to_thread._sigev_un._tid = gettid();
	sigaction(SIGURG, &(struct sigaction){ .sa_handler = ignore }, NULL);

	bool timed = !timer_create(CLOCK_MONOTONIC, &to_thread, &timer);

	if (timed)
		timer_settime(timer, 0, &(struct itimerspec){ patience, patience }, NULL);
	job->impatient_work(job);
	if (timed)
		timer_delete(timer);
}

void job_start_impatient(struct job *job, void (*work)(struct job *), void (*done)(struct job *))
{
	job->impatient_work = work;
	job_start(job, work_impatiently, done);
}

void jobs_finish(void)
{
	while (jobs.running)
		loop_turn(true);
}

int loop_open(void)
{
	if (base)
		return 0;

	struct event_config *config = event_config_new();

	if (!config)
		return ENOMEM;
	event_config_set_flag(config,
			      EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
	base = event_base_new_with_config(config);
	event_config_free(config);
	if (!base)
		return ENOMEM;
	jobs.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (jobs.wakeup < 0)
		return errno;
	loop_on_readable(&jobs.source, jobs.wakeup, collect_jobs);
	return 0;
}

void loop_turn(bool wait)
{
	event_base_loop(base, wait ? EVLOOP_ONCE : EVLOOP_NONBLOCK);
}
