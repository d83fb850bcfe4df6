/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's one event loop. Everything but the work of a job runs on its thread. */
#pragma once

#include <event2/event_struct.h>

#include "base/util.h"

/*
 * Something that the loop waits for. Embed it, and find its owner with container_of(). A handler
 * may remove and free its source.
 */
struct loop_source {
	struct event event;
	void (*handler)(struct loop_source *source);
};

/* Level-triggered. Call these on a source that is zeroed, removed or active. */
void loop_on_readable(struct loop_source *source, int fd, void (*handler)(struct loop_source *));
void loop_on_writable(struct loop_source *source, int fd, void (*handler)(struct loop_source *));
void loop_on_signal(struct loop_source *source, int signal, void (*handler)(struct loop_source *));
/* Fires once, at a time of clock_now(). NEVER removes it. */
void loop_on_deadline(struct loop_source *source, uint64_t deadline,
		      void (*handler)(struct loop_source *));
/* Must come before its descriptor is closed. Harmless on a zeroed or removed source. */
void loop_remove(struct loop_source *source);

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
