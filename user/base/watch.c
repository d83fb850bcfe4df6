/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/watch.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/user_memory.h"

#define load(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

#define for_each_change(change, state)                                        \
	for (uint64_t left = load((state)->changing); left; left &= left - 1) \
		if (((change) = &(state)->changes[__builtin_ctzll(left)]))

struct pages {
	uintptr_t start, end;
};

/* A call that is under way. */
struct change {
	uint64_t serial; /* 0 while the rest is not valid. It concerns only older watches. */
	struct pages pages;
	uint8_t loss, protection;
	bool mapped_again;
	struct span overtaken;
};

/* All zeroes is the empty state, which is what the kernel gives a forked child. */
static struct state {
	uint32_t lock; /* for every write */
	uint64_t serial;
	struct interval *watches;
	struct gate *gates;
	uint64_t changing; /* a bit for each of changes */
	struct change changes[64];
} * state;

static struct xroce_unmap_backlog no_backlog;
struct xroce_unmap_backlog *watch_backlog = &no_backlog;
static void (*take_from_backlog)(const struct uffd_msg *event);

const char *loss_text(enum loss loss)
{
	static const char *const texts[] = {
		[LOSS_NONE] = "is there",
		[LOSS_MUNMAP] = "was unmapped by munmap() or free()",
		[LOSS_MMAP] = "was mapped over by mmap()",
		[LOSS_MREMAP] = "was moved, cut off or mapped over by mremap() or realloc()",
		[LOSS_BRK] = "was unmapped when free() or brk() shrank the heap",
		[LOSS_SHMDT] = "was detached by shmdt()",
		[LOSS_SHMAT] = "was mapped over by shmat()",
		[LOSS_MADVISE] = "was discarded by madvise() or free()",
		[LOSS_RAW_UNMAP] = "was unmapped or mapped over by a raw system call",
		[LOSS_RAW_MOVE] = "was moved by a raw system call",
		[LOSS_RAW_DISCARD] = "was discarded by a raw system call",
		[LOSS_MPROTECT] = "was protected by mprotect()",
		[LOSS_ABSENT] = "is not mapped, or is protected",
	};

	return texts[loss];
}

static struct pages pages_of(uintptr_t start, size_t length)
{
	int shift = __builtin_ctz(getpagesize());
	uintptr_t last = start + MIN(length - 1, UINTPTR_MAX - start);

	return (struct pages){ start >> shift, length ? (last >> shift) + 1 : 0 };
}

static bool overlap(const struct change *change, struct pages pages)
{
	return load(change->pages.start) < pages.end && pages.start < load(change->pages.end);
}

static struct span span_of(struct pages pages)
{
	size_t size = getpagesize();

	return (struct span){ pages.start * size, MIN(pages.end, UINTPTR_MAX / size) * size };
}

/* A daemon that has died or stopped within its read() is waited for only so long. */
static void take_backlog(void)
{
	struct xroce_unmap_backlog *backlog = load(watch_backlog);
	struct stopwatch waiting = stopwatch_start();
	uint32_t written;

	while ((written = load(backlog->written)) & XROCE_BACKLOG_WRITING) {
		if (stopwatch_read(&waiting) > 10 * SECOND)
			__sync_bool_compare_and_swap(&backlog->written, written,
						     written - XROCE_BACKLOG_WRITING);
		clock_sleep(10 * MICROSECOND);
	}
	/* It runs ahead of written if the backlog was mapped over during the last call. */
	for (uint32_t at = backlog->taken; (int32_t)(written - at) > 0; at += XROCE_BACKLOG_STEP)
		take_from_backlog(xroce_backlog_event(backlog, at));
	store(backlog->taken, written);
}

struct holding {
	uint64_t signals;
	struct gate *gate;
	int saved_errno;
};

/*
 * Signal handlers unmap and protect memory too. No pthread mutex, since the C library also does so
 * on threads that a sanitizer has already buried.
 */
static struct holding lock(void)
{
	struct holding holding = { .saved_errno = errno };

	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){ UINT64_MAX }, &holding.signals,
		sizeof(uint64_t));
	holding.gate = gate_step_out();
	if (__sync_val_compare_and_swap(&state->lock, 0, 1))
		while (__atomic_exchange_n(&state->lock, 2, __ATOMIC_ACQUIRE))
			syscall(SYS_futex, &state->lock, FUTEX_WAIT_PRIVATE, 2, NULL);
	if (watch_has_backlog())
		take_backlog();
	return holding;
}

static void unlock(struct holding holding)
{
	if (__atomic_exchange_n(&state->lock, 0, __ATOMIC_RELEASE) == 2)
		syscall(SYS_futex, &state->lock, FUTEX_WAKE_PRIVATE, 1);
	watch_reenter_gate(holding.gate);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &holding.signals, NULL, sizeof(uint64_t));
	errno = holding.saved_errno;
}

void watch_catch_up(void)
{
	if (load(state) && watch_has_backlog())
		unlock(lock());
}

void watch_reenter_gate(struct gate *gate)
{
	int saved = errno;

	while (gate && (!gate_step_in(gate) || watch_has_backlog())) {
		gate_leave(gate);
		watch_catch_up();
		clock_sleep(10 * MICROSECOND);
	}
	errno = saved;
}

void watch_follow_backlog(struct xroce_unmap_backlog *backlog,
			  void (*take)(const struct uffd_msg *event))
{
	store(take_from_backlog, take);
	store(watch_backlog, backlog);
}

/* No fork handler may take the lock: fork() then takes malloc()'s, whose holder may want it. */
static bool make_state(void)
{
	if (load(state))
		return true;

	struct state *made = mmap(NULL, sizeof(*made), PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (made == MAP_FAILED)
		return false;
	if (madvise(made, sizeof(*made), MADV_WIPEONFORK) ||
	    !__sync_bool_compare_and_swap(&state, NULL, made))
		munmap(made, sizeof(*made));
	return load(state);
}

struct watch *watch_create(uintptr_t start, size_t length, bool on_demand)
{
	struct pages pages = pages_of(start, length);
	size_t size = sizeof(struct watch) + (on_demand ? 0 : pages.end - pages.start);
	struct watch *watch = make_state() ? calloc(1, size) : NULL;

	if (!watch)
		return NULL;
	watch->needs_check = watch->probed = watch->on_demand = on_demand;
	watch->pages = (struct interval){ pages.start, .end = pages.end };

	struct holding holding = lock();

	watch->serial = ++state->serial;
	intervals_insert(&state->watches, &watch->pages);
	unlock(holding);
	return watch;
}

void watch_destroy(struct watch *watch)
{
	if (!watch)
		return;

	struct holding holding = lock();

	intervals_remove(&state->watches, &watch->pages);
	unlock(holding);
	free(watch);
}

int watch_add_gate(struct gate *gate)
{
	if (!make_state())
		return ENOMEM;

	struct holding holding = lock();

	gate->next = state->gates;
	state->gates = gate;
	unlock(holding);
	return 0;
}

void watch_remove_gate(struct gate *gate)
{
	if (!load(state))
		return;

	struct holding holding = lock();
	struct gate **link = &state->gates;

	while (*link && *link != gate)
		link = &(*link)->next;
	if (*link)
		*link = gate->next;
	unlock(holding);
}

/* One that ends meanwhile has left its marks, and one that begins waits for the caller's gate. */
static enum loss check_change(const struct change *change, const struct watch *watch,
			      struct pages pages, int needed)
{
	uint64_t serial = load(change->serial);
	enum loss loss = load(change->loss);
	bool allowed = !(needed & ~load(change->protection));
	bool spared = watch->on_demand
			      ? allowed || load(change->mapped_again)
			      : serial < watch->serial || (allowed && loss == LOSS_MPROTECT);

	return serial && !spared && overlap(change, pages) && load(change->serial) == serial
		       ? loss
		       : LOSS_NONE;
}

/* A batch's packets mostly follow each other in memory, so each page is tried once. */
static bool probe(struct gate *gate, struct pages pages, bool writes)
{
	struct probed_run *run = &gate->probed;
	size_t size = getpagesize();

	if (run->pass != gate->passes || run->writable != writes || pages.start < run->start ||
	    pages.start > run->end)
		*run = (struct probed_run){ pages.start, pages.start, gate->passes, writes };
	for (; run->end < pages.end; run->end++)
		if (!user_memory_probe((void *)(run->end * size), writes))
			return false;
	return true;
}

enum loss watch_check(const struct watch *watch, uintptr_t start, size_t length, bool writes)
{
	struct pages pages = pages_of(start, length);
	const struct change *change;
	enum loss loss = LOSS_NONE;

	for_each_change(change, state)
		loss = loss ?: check_change(change, watch, pages, writes ? PROT_WRITE : PROT_READ);
	for (uintptr_t page = pages.start; !watch->on_demand && page < pages.end; page++)
		loss = load(watch->losses[page - watch->pages.start]) ?: loss;
	if (!loss && load(watch->probed) && !probe(gate_entered, pages, writes))
		return watch->on_demand ? LOSS_ABSENT : LOSS_MPROTECT;
	return loss;
}

bool watch_any(void)
{
	return load(state) && load(state->watches);
}

bool watch_overlaps(uintptr_t start, size_t length)
{
	if (!watch_any())
		return false;

	struct pages pages = pages_of(start, length);
	struct holding holding = lock();
	bool found = intervals_visit(state->watches, pages.start, pages.end, NULL, NULL);

	unlock(holding);
	return found;
}

static void require_check(struct interval *pages, void *context)
{
	struct watch *watch = container_of(pages, struct watch, pages);
	const struct change *change = context;

	if (change->loss == LOSS_MPROTECT)
		store(watch->probed, true);
	store(watch->needs_check, true);
}

static void mark_lost(struct interval *pages, void *context)
{
	struct watch *watch = container_of(pages, struct watch, pages);
	const struct change *change = context;
	uintptr_t end = MIN(pages->end, change->pages.end);

	if (watch->on_demand || watch->serial > change->serial)
		return;
	for (uintptr_t page = MAX(pages->start, change->pages.start); page < end; page++)
		if (!watch->losses[page - pages->start])
			__atomic_store_n(&watch->losses[page - pages->start], change->loss,
					 __ATOMIC_RELAXED);
	store(watch->needs_check, true);
}

static struct span await_gates(struct span span, uint64_t patience)
{
	struct span overtaken = { .start = UINTPTR_MAX };

	for (struct gate *gate = state->gates; gate; gate = gate->next) {
		struct span left = gate_await(gate, span, patience);

		if (left.start < left.end)
			overtaken = (struct span){ MIN(overtaken.start, left.start),
						   MAX(overtaken.end, left.end) };
	}
	return overtaken.end ? span_of(pages_of(overtaken.start, overtaken.end - overtaken.start))
			     : (struct span){ 0 };
}

static struct change *publish(enum loss loss, struct pages pages, int protection)
{
	int index = __builtin_ctzll(~state->changing);
	struct change *change = &state->changes[index];

	store(change->pages.start, pages.start);
	store(change->pages.end, pages.end);
	store(change->loss, loss);
	/* Whatever can be written can be read. */
	store(change->protection, protection & PROT_WRITE ? protection | PROT_READ : protection);
	store(change->mapped_again, false);
	store(change->serial, ++state->serial);
	store(state->changing, state->changing | UINT64_C(1) << index);
	if (loss)
		intervals_visit(state->watches, pages.start, pages.end, require_check, change);
	return change;
}

struct change *change_begin(enum loss loss, uintptr_t start, size_t length, int protection)
{
	if (!length || !watch_any())
		return NULL;

	struct pages pages = pages_of(start, length);
	struct holding holding = lock();
	struct change *change = NULL;

	while (!change && intervals_visit(state->watches, pages.start, pages.end, NULL, NULL)) {
		if (~state->changing) {
			change = publish(loss, pages, protection);
			continue;
		}
		unlock(holding);
		clock_sleep(100 * MICROSECOND);
		holding = lock();
	}
	if (change)
		change->overtaken = loss ? await_gates(span_of(pages), NEVER) : (struct span){ 0 };
	unlock(holding);
	return change;
}

struct span change_overtakes(const struct change *change)
{
	return change ? change->overtaken : (struct span){ 0 };
}

static bool takes_for_good(const struct change *change)
{
	return change->loss != LOSS_NONE && change->loss != LOSS_MPROTECT;
}

void change_end(struct change *change, bool happened)
{
	if (!change)
		return;

	struct holding holding = lock();

	if (happened && takes_for_good(change))
		intervals_visit(state->watches, change->pages.start, change->pages.end, mark_lost,
				change);
	store(change->serial, 0);
	store(state->changing, state->changing & ~(UINT64_C(1) << (change - state->changes)));
	unlock(holding);
}

void watch_hold_lanes(uint64_t patience, void (*take_news)(void *context), void *context)
{
	if (!make_state()) {
		take_news(context);
		return;
	}

	struct holding holding = lock();

	for (struct gate *gate = state->gates; gate; gate = gate->next)
		store(gate->closed, true);
	await_gates((struct span){ 0, UINTPTR_MAX }, patience);
	take_news(context);
	for (struct gate *gate = state->gates; gate; gate = gate->next)
		store(gate->closed, false);
	unlock(holding);
}

void watch_lose(enum loss loss, uintptr_t start, size_t length)
{
	struct change news = { UINT64_MAX, pages_of(start, length), .loss = loss };
	const struct change *change;

	if (!watch_any())
		return;
	/* A call through the C library makes news too, and knows its own name. */
	for_each_change(change, state)
		if (overlap(change, news.pages) && takes_for_good(change))
			news.loss = change->loss;
	intervals_visit(state->watches, news.pages.start, news.pages.end, mark_lost, &news);
}

bool watch_is_unannounced(uintptr_t start, size_t length)
{
	struct pages pages = pages_of(start, length);
	const struct change *change;

	if (!watch_any())
		return false;
	for_each_change(change, state)
		if (overlap(change, pages) && change->loss != LOSS_MPROTECT)
			return false;
	return intervals_visit(state->watches, pages.start, pages.end, NULL, NULL);
}

void watch_note_mapped(uintptr_t start, size_t length)
{
	if (!length || !watch_any())
		return;

	struct pages pages = pages_of(start, length);
	struct holding holding = lock();
	struct change *change;

	for_each_change(change, state)
		if (overlap(change, pages))
			store(change->mapped_again, true);
	if (intervals_visit(state->watches, pages.start, pages.end, NULL, NULL)) {
		watch_lose(LOSS_RAW_UNMAP, start, length);
		await_gates(span_of(pages), NEVER);
	}
	unlock(holding);
}
