/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Who moves a lane's packets, and when. Events and the time go in, and actions come out: it does no
 * I/O and reads no clock.
 *
 *   From             On                                    To
 *   THREAD_SLEEPS    a packet, or the alarm                THREAD_WORKS
 *   THREAD_WORKS     a turn without work                   THREAD_SPINS or THREAD_SLEEPS
 *   THREAD_SPINS     work; none for a while                THREAD_WORKS; THREAD_SLEEPS
 *   any of those     many polls of any CQ                  PROGRAM_DRIVES
 *   PROGRAM_DRIVES   the program arms a CQ; stops polling  THREAD_SLEEPS; THREAD_WORKS
 */
#pragma once

#include "base/util.h"

/* The thread takes over this long after the program's last poll, at the latest. */
#define POLICY_WATCHDOG MILLISECOND

enum policy_state {
	THREAD_SLEEPS,
	THREAD_WORKS,
	THREAD_SPINS,
	PROGRAM_DRIVES, /* the thread ignores the link, and the alarm is a watchdog */
};

enum policy_action {
	POLICY_RECEIVE = 1, /* and then report it with policy_received() */
	POLICY_SEND = 2,
	POLICY_HOLD_ACKS = 4,
};

/* Only policy.c writes it. */
struct policy {
	enum policy_state state;
	uint64_t alarm_at; /* when the thread must wake, or NEVER */
	uint64_t last_call, last_receive;

	struct {
		unsigned int polls; /* since the thread was last put in charge */
		uint64_t driving_since;
		uint64_t refused_until, refused_for;
		bool leaves_work; /* as the watchdog found, and it has not polled on since */
		bool on_trial; /* the thread was put in charge for that, perhaps wrongly */
		bool heard; /* a message has come since */
	} takeover;

	struct {
		uint64_t asked_at; /* when a poll last found a message that may get a reply */
		bool prompt; /* the last one got it at once */
		bool awaited; /* by an ACK */
	} reply;

	struct {
		uint64_t until;
		bool watchdog; /* it was what woke the thread */
		bool tried, paid, woke_program;
		unsigned int backoff, skips;
		unsigned int busy_turns; /* since it woke */
	} spin;
};

void policy_init(struct policy *policy);

/* The program's calls. Each returns actions. */
unsigned int policy_polled(struct policy *policy, uint64_t now, bool cq_has_news);
unsigned int policy_posted(struct policy *policy, uint64_t now, bool doorbell_rang);
unsigned int policy_armed(struct policy *policy);

/* What a POLICY_RECEIVE brought. */
struct intake {
	unsigned int packets;
	bool completed; /* a work request */
	bool owes_acks;
};

/* Returns further actions. */
unsigned int policy_received(struct policy *policy, uint64_t now, struct intake intake);

/* The thread wakes, and then takes turns for as long as policy_turn_ended() says true. */
void policy_woke(struct policy *policy, uint64_t now);
unsigned int policy_turn_began(const struct policy *policy);
bool policy_turn_ended(struct policy *policy, uint64_t now, bool worked, bool completed);

/* Sets alarm_at, after any of the above. deadline: when there is work though no packet comes. */
void policy_schedule(struct policy *policy, uint64_t deadline);

enum {
	TURNS_OF_A_STREAM = 32
};

/* In a stream the thread is awake anyway, and each packet's sender would pay for calling it. */
static inline bool policy_watches_link(const struct policy *policy)
{
	return policy->state == THREAD_SLEEPS ||
	       (policy->state != PROGRAM_DRIVES && policy->spin.busy_turns < TURNS_OF_A_STREAM);
}
