/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/policy.h"

/* A program that is busy with posts or completions still takes in packets this often. */
#define RECEIVE_INTERVAL (50 * MICROSECOND)
/* Calls that are closer than this are one burst, which neither the thread nor an ACK breaks up. */
#define BURST_GAP (2 * MICROSECOND)
/* It outlasts the two wake-ups of a peer's event loop, or two ends that sleep would stay so. */
#define SPIN (100 * MICROSECOND)
#define SHORTEST_STREAM (100 * MICROSECOND)
#define REPLY_PATIENCE (50 * MICROSECOND)
/* A waiter that stays away for longer would hardly notice a wake-up. */
#define SHORT_ABSENCE (100 * MICROSECOND)

/*
 * To spin, to leave the link to the program and to delay an ACK are bets. Each that wins saves a
 * wake-up, and each that loses costs its time. Losses may take one part in BET_SHARE of the time,
 * after a credit. So a debt is the time by which they are paid for.
 */
#define WAKE_UP (5 * MICROSECOND)
#define CREDIT (200 * MILLISECOND)
#define LARGEST_LOSS (10 * MILLISECOND)

enum {
	BET_SHARE = 64,
	STEADY_CALLS = 32,
	MOVE_PACKETS = POLICY_RECEIVE | POLICY_SEND,
};

static bool may_bet(uint64_t debt, uint64_t now)
{
	return debt < now + CREDIT;
}

static void lose(uint64_t *debt, uint64_t now, uint64_t time)
{
	*debt = MAX(*debt, now) + BET_SHARE * MIN(time, LARGEST_LOSS);
}

static void win(uint64_t *debt)
{
	*debt -= MIN(*debt, BET_SHARE * WAKE_UP);
}

void policy_init(struct policy *policy)
{
	*policy = (struct policy){ .state = THREAD_SLEEPS, .alarm_at = NEVER };
}

static void pay_for_ack_delay(struct policy *policy, uint64_t now)
{
	if (policy->delays_acks && policy->owes_reply)
		lose(&policy->ack_delay_debt, now, MIN(now - policy->asked_at, POLICY_WATCHDOG));
}

static void release_acks(struct policy *policy, uint64_t now)
{
	pay_for_ack_delay(policy, now);
	policy->replies_promptly &= !policy->owes_reply;
	policy->delays_acks = false;
}

static bool take_over(struct policy *policy, uint64_t now)
{
	if (!may_bet(policy->driving_debt, now))
		return false;
	policy->state = PROGRAM_DRIVES;
	return true;
}

bool policy_expects_poll(const struct policy *policy)
{
	return policy->state == PROGRAM_DRIVES && policy->calls >= STEADY_CALLS;
}

static void note_call(struct policy *policy, uint64_t now)
{
	policy->called_at = now;
	policy->calls += policy->calls < STEADY_CALLS;
}

/* A poll of an armed CQ may be the last call before a sleep. */
unsigned int policy_polled(struct policy *policy, uint64_t now, struct poll poll)
{
	note_call(policy, now);
	if (policy->calls >= STEADY_CALLS && !poll.cq_is_armed)
		take_over(policy, now);
	if (poll.cq_has_news && now - policy->received_at <= RECEIVE_INTERVAL)
		return 0;
	if (policy->calls >= STEADY_CALLS && !poll.has_packets_to_send &&
	    now - policy->asked_at >= BURST_GAP)
		release_acks(policy, now);
	return MOVE_PACKETS;
}

unsigned int policy_posted(struct policy *policy, uint64_t now, bool doorbell_rang)
{
	note_call(policy, now);
	policy->active_at = now;
	if (now - policy->asked_at >= REPLY_PATIENCE) {
		pay_for_ack_delay(policy, now);
	} else if (policy->owes_reply) {
		policy->replies_promptly = true;
		win(&policy->ack_delay_debt);
	}
	policy->owes_reply = false;
	if (now - policy->received_at > (doorbell_rang ? RECEIVE_INTERVAL : POLICY_WATCHDOG / 4))
		return MOVE_PACKETS;
	return doorbell_rang ? POLICY_SEND : 0;
}

unsigned int policy_handed_over(struct policy *policy, uint64_t now)
{
	if (policy->state == PROGRAM_DRIVES || policy->state == WAITER_SLEEPS) {
		policy->state = THREAD_SLEEPS;
		policy->spins = false;
		release_acks(policy, now);
		policy->delays_acks_until = 0;
	}
	policy->waits = false;
	return POLICY_SEND;
}

unsigned int policy_armed(struct policy *policy, uint64_t now)
{
	policy->armed_at = now;
	policy->calls = 0;
	return policy->waits ? 0 : policy_handed_over(policy, now);
}

/* A spin gives the CPU to whoever wants it, and so may take much longer than it meant to. */
static void pay_for_spin(struct policy *policy, uint64_t now)
{
	if (!policy->spins || now - policy->active_at < SPIN)
		return;
	lose(&policy->spin_debt, now, now - policy->active_at);
	policy->spins = false;
}

/* A program that calls and never arms a CQ would not give the CPU back to the thread. */
static bool may_spin(const struct policy *policy, uint64_t now)
{
	return now - policy->active_at < SPIN && may_bet(policy->spin_debt, now) &&
	       (policy->state != THREAD_RUNS || now - policy->called_at > POLICY_WATCHDOG ||
		now - policy->armed_at < POLICY_WATCHDOG);
}

unsigned int policy_waited(struct policy *policy, uint64_t now)
{
	pay_for_spin(policy, now);
	/* The thread has listened to the link until now. */
	if (policy->state != PROGRAM_DRIVES)
		policy->received_at = now;
	policy->calls = 0;
	policy->waits = take_over(policy, now);
	if (!policy->waits)
		return 0;
	release_acks(policy, now);
	return MOVE_PACKETS;
}

/* The ACK for part of a message opens the peer's window, and no reply can come before the rest. */
void policy_received(struct policy *policy, uint64_t now, struct intake intake)
{
	uint64_t absence = now - policy->received_at;
	bool waiter_drives = policy->state == PROGRAM_DRIVES && !policy_expects_poll(policy);

	policy->received_at = now;
	if (intake.packets && waiter_drives && absence > SHORT_ABSENCE)
		lose(&policy->driving_debt, now, MIN(absence, POLICY_WATCHDOG));
	else if (intake.packets)
		win(&policy->driving_debt); /* or it would have, had it been allowed */

	/* An ACK that was released and is delayed again keeps its first deadline. */
	uint64_t until = policy->delays_acks_until ?: now + POLICY_WATCHDOG;

	if (intake.owes_acks && intake.ends_mid_message) {
		policy->delays_acks = false;
	} else if (intake.owes_acks) {
		policy->asked_at = now;
		policy->owes_reply = true;
		policy->delays_acks |=
			policy->replies_promptly && may_bet(policy->ack_delay_debt, now);
	}
	policy->delays_acks &= now < until;
	policy->delays_acks_until = policy->delays_acks ? until : 0;
}

void policy_woke(struct policy *policy, uint64_t now)
{
	if (policy->alarm_at <= now)
		policy->alarm_at = NEVER;
	if (policy->state == PROGRAM_DRIVES) {
		if (now - policy->received_at < POLICY_WATCHDOG / 2)
			return;
		policy->watchdog_rang = true;
		policy->waits = policy->spins = false;
		release_acks(policy, now);
	}
	policy->state = THREAD_RUNS;
	policy->woke_at = now;
}

unsigned int policy_turn_began(struct policy *policy, uint64_t now)
{
	pay_for_spin(policy, now);
	if (now - policy->called_at < BURST_GAP && may_spin(policy, now))
		return 0;
	if (now - MAX(policy->active_at, policy->asked_at) >= REPLY_PATIENCE)
		release_acks(policy, now);
	return MOVE_PACKETS;
}

enum policy_step policy_turn_ended(struct policy *policy, uint64_t now, bool worked)
{
	if (worked && policy->watchdog_rang)
		lose(&policy->driving_debt, now, POLICY_WATCHDOG);
	if (worked && policy->spins)
		win(&policy->spin_debt);
	policy->watchdog_rang = false;
	policy->spins = !worked && may_spin(policy, now);
	if (worked) {
		policy->active_at = now;
		return STEP_WORK;
	}
	if (policy->spins)
		return STEP_SPIN;
	policy->state = policy->state == PROGRAM_DRIVES ? WAITER_SLEEPS : THREAD_SLEEPS;
	return STEP_SLEEP;
}

/* Moving the alarm takes a system call, so it may ring early, and is never cancelled. */
void policy_schedule(struct policy *policy, uint64_t deadline)
{
	uint64_t watchdog = policy->received_at + POLICY_WATCHDOG;

	if (policy->delays_acks && policy->state == THREAD_SLEEPS)
		deadline = MIN(deadline, policy->delays_acks_until);
	if (policy->state != PROGRAM_DRIVES)
		policy->alarm_at = MIN(policy->alarm_at, deadline);
	else if (policy->alarm_at > watchdog || policy->alarm_at < watchdog - POLICY_WATCHDOG / 2)
		policy->alarm_at = watchdog;
}

/* In a stream the thread is awake anyway, and each packet's sender would pay for calling it. */
bool policy_listens_to_link(const struct policy *policy)
{
	return policy->state == THREAD_SLEEPS ||
	       (policy->state == THREAD_RUNS &&
		policy->received_at < policy->woke_at + SHORTEST_STREAM);
}
