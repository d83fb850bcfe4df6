/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's one event loop. Everything but the work of a job runs on its thread. */
#pragma once

#include <event2/event_struct.h>

#include "base/util.h"

/* Embed it, and find its owner with container_of(). A handler may stop and free its watch. */
struct watch {
	struct event event;
	void (*handler)(struct watch *watch);
};

/* Level-triggered. Call these on a watch that is zeroed, stopped or running. */
void watch_readable(struct watch *watch, int fd, void (*handler)(struct watch *));
void watch_writable(struct watch *watch, int fd, void (*handler)(struct watch *));
void watch_signal(struct watch *watch, int signal, void (*handler)(struct watch *));
/* Fires once, at a time of clock_now(). NEVER stops it. */
void watch_deadline(struct watch *watch, uint64_t deadline, void (*handler)(struct watch *));
/* Must come before its descriptor is closed. Harmless on a zeroed or stopped watch. */
void watch_stop(struct watch *watch);

/* Something that may block: work() gets a thread of its own, then done() runs in the loop. */
struct job {
	void (*work)(struct job *job);
	void (*done)(struct job *job);
	void (*impatient_work)(struct job *job);
	struct job *next;
};

void job_start(struct job *job, void (*work)(struct job *), void (*done)(struct job *));
/* The same where a client can make a call block: a signal cuts each wait short. */
void job_start_impatient(struct job *job, void (*work)(struct job *), void (*done)(struct job *));
/* Turns the loop until every job is done. */
void jobs_finish(void);

int loop_open(void);
/* Handles what is ready, after waiting for something if wait is set. */
void loop_turn(bool wait);
