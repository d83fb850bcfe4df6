/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Who moves a lane's packets, and when. Events and the time go in, and actions come out: it does no
 * I/O and reads no clock.
 *
 *   From             On                                          To
 *   THREAD_SLEEPS    a packet, or the alarm                      THREAD_RUNS
 *   THREAD_RUNS      the end of its work and its spin            THREAD_SLEEPS
 *   either           steady polling, or a wait for an event      PROGRAM_DRIVES
 *   PROGRAM_DRIVES   arming a CQ, or giving up a wait            THREAD_SLEEPS
 *                    the watchdog                                THREAD_RUNS
 *                    the end of a waiter's spin                  WAITER_SLEEPS
 *   WAITER_SLEEPS    a packet; the alarm                         PROGRAM_DRIVES; THREAD_RUNS
 */
#pragma once

#include "base/util.h"

/* The thread takes over this long after the program's last look at the link, at the latest. */
#define POLICY_WATCHDOG MILLISECOND
/* A waiter then hands over, before the watchdog can ring. */
#define POLICY_LONGEST_WAIT (POLICY_WATCHDOG / 2)

enum policy_state {
	THREAD_SLEEPS,
	THREAD_RUNS,
	PROGRAM_DRIVES,
	WAITER_SLEEPS,
};

enum policy_action {
	POLICY_RECEIVE = 1, /* and then report it with policy_received() */
	POLICY_SEND = 2,
};

/* What follows a turn of the thread or of a waiter. */
enum policy_step {
	STEP_WORK,
	STEP_SPIN,
	STEP_SLEEP,
};

/* Only policy.c writes it. */
struct policy {
	enum policy_state state;
	uint64_t alarm_at; /* when the thread must wake, or NEVER */
	uint64_t called_at, armed_at, received_at, woke_at;
	uint64_t active_at; /* the last post or packet */

	unsigned int calls; /* since the program last showed that it would sleep */
	bool waits; /* its way to sleep is a wait for an event */
	bool spins, watchdog_rang;
	uint64_t spin_debt, driving_debt, ack_delay_debt;

	bool replies_promptly, owes_reply, delays_acks;
	uint64_t asked_at;
	uint64_t delays_acks_until; /* 0 once a batch has left with none delayed */
};

void policy_init(struct policy *policy);

struct poll {
	bool cq_has_news, cq_is_armed, has_packets_to_send;
};

/* The program's calls. Each returns actions. */
unsigned int policy_polled(struct policy *policy, uint64_t now, struct poll poll);
unsigned int policy_posted(struct policy *policy, uint64_t now, bool doorbell_rang);
unsigned int policy_armed(struct policy *policy, uint64_t now);
/* A turn of a wait for an event. 0 if the wait must leave the link to the thread. */
unsigned int policy_waited(struct policy *policy, uint64_t now);
unsigned int policy_handed_over(struct policy *policy, uint64_t now);

/* Whether the next poll, which sends what was gathered, is about to come. */
bool policy_expects_poll(const struct policy *policy);

struct intake {
	unsigned int packets;
	bool owes_acks, ends_mid_message;
};

void policy_received(struct policy *policy, uint64_t now, struct intake intake);

/* The thread wakes, and takes turns for as long as the state is THREAD_RUNS. */
void policy_woke(struct policy *policy, uint64_t now);
unsigned int policy_turn_began(struct policy *policy, uint64_t now);
/* For a waiter's turns too. */
enum policy_step policy_turn_ended(struct policy *policy, uint64_t now, bool worked);

/* Sets alarm_at, after any of the above. deadline: when there is work though no packet comes. */
void policy_schedule(struct policy *policy, uint64_t deadline);
bool policy_listens_to_link(const struct policy *policy);
