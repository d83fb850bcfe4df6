/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/policy.h"

/* A program that has completions to read still takes in packets this often. */
#define RECEIVE_INTERVAL (50 * MICROSECOND)
/* Waking costs more than the gaps within a stream. */
#define SPIN (100 * MICROSECOND)
#define REPLY_PATIENCE (20 * MICROSECOND)
/* For an ACK that waits while the thread is in charge. */
#define LONGEST_HOLD (100 * MICROSECOND)
#define STEADY_DRIVING (10 * MILLISECOND)

enum {
	POLLS_TO_TAKE_OVER = 128,
	/* More than it takes to empty a CQ or two, before turning to memory. */
	POLLS_TO_END_TRIAL = 8,
	FEW_PACKETS = 8,
	MOST_SPINS_SKIPPED = 63,
};

void policy_init(struct policy *policy)
{
	*policy = (struct policy){ .state = THREAD_SLEEPS, .alarm_at = NEVER };
}

/* Armed CQs do not count: middleware keeps some armed for good while it polls the others. */
unsigned int policy_polled(struct policy *policy, uint64_t now, bool cq_has_news)
{
	unsigned int enough = policy->takeover.on_trial ? POLLS_TO_END_TRIAL : POLLS_TO_TAKE_OVER;

	policy->last_call = now;
	if (policy->state != PROGRAM_DRIVES && ++policy->takeover.polls >= enough &&
	    now >= policy->takeover.refused_until) {
		policy->state = PROGRAM_DRIVES;
		policy->takeover.driving_since = now;
		policy->takeover.leaves_work &= !policy->takeover.on_trial;
	}
	if (cq_has_news && now - policy->last_receive <= RECEIVE_INTERVAL)
		return 0;
	if (policy->reply.awaited)
		policy->reply.prompt = policy->reply.awaited = false;
	return POLICY_RECEIVE | POLICY_SEND;
}

unsigned int policy_posted(struct policy *policy, uint64_t now, bool doorbell_rang)
{
	bool drives = policy->state == PROGRAM_DRIVES;

	policy->last_call = now;
	/* It answers a message that it did not poll for. */
	policy->takeover.on_trial &= !policy->takeover.heard;
	policy->reply.prompt |= now - policy->reply.asked_at < REPLY_PATIENCE;
	/* A long burst of posts is no reason to wake the thread. */
	if (drives && now - policy->last_receive > POLICY_WATCHDOG / 4)
		return POLICY_RECEIVE | POLICY_SEND;
	if (drives && !doorbell_rang)
		return 0;
	policy->reply.awaited = false;
	return POLICY_SEND;
}

static void put_thread_in_charge(struct policy *policy, enum policy_state state)
{
	policy->state = state;
	policy->takeover.polls = 0;
	policy->takeover.on_trial = false;
	policy->reply.awaited = false;
}

unsigned int policy_armed(struct policy *policy)
{
	bool drove = policy->state == PROGRAM_DRIVES;

	put_thread_in_charge(policy, drove ? THREAD_SLEEPS : policy->state);
	return drove ? POLICY_SEND : 0;
}

static bool thread_is_at_work(const struct policy *policy)
{
	return policy->state == THREAD_WORKS || policy->state == THREAD_SPINS;
}

/* A program that has just polled, and has no CQ armed, may now be spinning on its memory. */
static bool program_will_notice(const struct policy *policy, uint64_t now, struct intake intake)
{
	if (policy->state == PROGRAM_DRIVES)
		return intake.completed;
	return policy->takeover.polls && now - policy->last_call < LONGEST_HOLD;
}

/* Its reply has completed, and the peer's next message did not come along. */
static bool may_turn_to_its_memory(const struct policy *policy, uint64_t now, struct intake intake)
{
	return policy->state == PROGRAM_DRIVES && policy->takeover.leaves_work &&
	       intake.completed && !intake.owes_acks &&
	       now - policy->reply.asked_at < STEADY_DRIVING;
}

unsigned int policy_received(struct policy *policy, uint64_t now, struct intake intake)
{
	policy->last_receive = now;
	/* The peer does not wait for the reply, so neither does its ACK. */
	if (policy->reply.awaited && intake.packets) {
		policy->reply.awaited = false;
		return POLICY_SEND;
	}
	if (may_turn_to_its_memory(policy, now, intake)) {
		put_thread_in_charge(policy, THREAD_SLEEPS);
		policy->takeover.polls = 1;
		policy->takeover.on_trial = true;
		policy->takeover.heard = false;
	}
	policy->takeover.heard |= intake.owes_acks;
	if (!intake.owes_acks || intake.packets >= FEW_PACKETS ||
	    !program_will_notice(policy, now, intake))
		return 0;
	policy->reply.asked_at = now;
	/* The program's reply goes first and takes the ACK along. It has until its next poll. */
	policy->reply.awaited = policy->reply.prompt;
	return policy->reply.awaited ? POLICY_HOLD_ACKS : 0;
}

void policy_woke(struct policy *policy, uint64_t now)
{
	if (policy->alarm_at <= now)
		policy->alarm_at = NEVER;
	if (policy->state == PROGRAM_DRIVES && now - policy->last_receive < POLICY_WATCHDOG / 2)
		return;
	policy->spin.watchdog = policy->state == PROGRAM_DRIVES;
	if (policy->spin.watchdog)
		put_thread_in_charge(policy, THREAD_WORKS);
	if (policy->reply.awaited && now - policy->reply.asked_at >= LONGEST_HOLD)
		policy->reply.prompt = policy->reply.awaited = false;
	policy->state = THREAD_WORKS;
	policy->spin.until = policy->spin.busy_turns = 0;
	policy->spin.tried = policy->spin.paid = policy->spin.woke_program = false;
}

unsigned int policy_turn_began(const struct policy *policy)
{
	if (!thread_is_at_work(policy))
		return 0;
	return policy->reply.awaited ? POLICY_RECEIVE : POLICY_RECEIVE | POLICY_SEND;
}

/*
 * A program that polls for a moment and then spins on its memory would wait for the watchdog each
 * time. So the more often it leaves work lying, the longer the thread stays in charge.
 */
static void distrust_program(struct policy *policy, uint64_t now)
{
	uint64_t longer = MIN(4 * policy->takeover.refused_for + POLICY_WATCHDOG, SECOND);
	bool was_steady = now - policy->takeover.driving_since > STEADY_DRIVING;

	/* It has probably just lost its CPU, so its next poll takes over again. */
	if (was_steady)
		policy->takeover.polls = POLLS_TO_TAKE_OVER;
	policy->takeover.refused_for = was_steady ? 0 : longer;
	policy->takeover.refused_until = now + policy->takeover.refused_for;
	policy->takeover.leaves_work = true;
}

/*
 * A spin cannot succeed while the sender waits for this very CPU, or sends seldom. So the more
 * spins in a row find nothing, the more chances to spin are let go.
 */
static void fall_asleep(struct policy *policy)
{
	unsigned int longer = MIN(2 * policy->spin.backoff + 1, MOST_SPINS_SKIPPED);

	if (policy->spin.tried)
		policy->spin.skips = policy->spin.backoff = policy->spin.paid ? 0 : longer;
	else if (policy->spin.skips)
		policy->spin.skips--;
	policy->state = THREAD_SLEEPS;
}

/* A program that is awake, or was just woken, may be waiting for this very CPU. */
static bool may_spin(const struct policy *policy, uint64_t now)
{
	return now < policy->spin.until && !policy->spin.skips && !policy->spin.woke_program &&
	       now - policy->last_call > POLICY_WATCHDOG;
}

bool policy_turn_ended(struct policy *policy, uint64_t now, bool worked, bool completed)
{
	if (!thread_is_at_work(policy))
		return false;
	if (policy->spin.watchdog && worked)
		distrust_program(policy, now);
	policy->spin.watchdog = false;
	policy->spin.woke_program |= completed;
	if (!policy->reply.awaited && worked) {
		policy->spin.busy_turns++;
		policy->spin.paid = policy->spin.tried;
		policy->spin.until = now + SPIN;
		policy->state = THREAD_WORKS;
	} else if (!policy->reply.awaited && may_spin(policy, now)) {
		policy->spin.tried = true;
		policy->state = THREAD_SPINS;
	} else {
		fall_asleep(policy);
	}
	return policy->state != THREAD_SLEEPS;
}

/* Moving the alarm takes a system call, so it may ring early, and is never cancelled. */
void policy_schedule(struct policy *policy, uint64_t deadline)
{
	uint64_t watchdog = policy->last_receive + POLICY_WATCHDOG;

	if (policy->reply.awaited)
		deadline = MAX(deadline, policy->reply.asked_at + LONGEST_HOLD);
	if (policy->state == THREAD_SLEEPS)
		policy->alarm_at = MIN(policy->alarm_at, deadline);
	else if (policy->state == PROGRAM_DRIVES &&
		 (policy->alarm_at > watchdog || policy->alarm_at < watchdog - POLICY_WATCHDOG / 2))
		policy->alarm_at = watchdog;
}
