/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which registered pages are still the ones that were registered, for the whole process.
 *
 * Whoever changes the memory map reports it here, often from within malloc() or free(). So only
 * watch_create() and watch_destroy() use the heap, and lanes read a watch without a lock.
 */
#pragma once

#include "base/gate.h"
#include "base/intervals.h"
#include "xroce/unmaps.h"

enum loss {
	LOSS_NONE,
	LOSS_MUNMAP,
	LOSS_MMAP,
	LOSS_MREMAP,
	LOSS_BRK,
	LOSS_SHMDT,
	LOSS_SHMAT,
	LOSS_MADVISE,
	LOSS_RAW_UNMAP,
	LOSS_RAW_MOVE,
	LOSS_RAW_DISCARD,
	/* These two can be undone. */
	LOSS_MPROTECT,
	LOSS_ABSENT,
};

/* Completes "its memory ...". */
const char *loss_text(enum loss loss);

struct watch {
	bool needs_check; /* until this is set, there is nothing to check */
	bool probed; /* the kernel is asked before each access */
	bool on_demand; /* it names addresses, whatever is mapped there */
	uint64_t serial;
	struct interval pages;
	uint8_t losses[]; /* an enum loss for each page, unless on demand */
};

/* The length is not 0. Returns NULL if there is no memory. */
struct watch *watch_create(uintptr_t start, size_t length, bool on_demand);
/* No lane may reach it any more. Takes NULL too. */
void watch_destroy(struct watch *watch);

/* Returns 0 or ENOMEM. */
int watch_add_gate(struct gate *gate);
void watch_remove_gate(struct gate *gate);

/* News that a daemon has read. Nothing goes by the watches until take() has had all of it. */
extern struct xroce_unmap_backlog *watch_backlog __attribute__((visibility("hidden")));
void watch_follow_backlog(struct xroce_unmap_backlog *backlog,
			  void (*take)(const struct uffd_msg *event));
void watch_catch_up(void);

static inline bool watch_has_backlog(void)
{
	const struct xroce_unmap_backlog *backlog =
		__atomic_load_n(&watch_backlog, __ATOMIC_ACQUIRE);

	return __atomic_load_n(&backlog->written, __ATOMIC_SEQ_CST) !=
	       __atomic_load_n(&backlog->taken, __ATOMIC_SEQ_CST);
}

/* Steps in once the gate is open and the news is taken. Takes NULL too, and keeps errno. */
void watch_reenter_gate(struct gate *gate);

static inline void watch_enter_gate(struct gate *gate)
{
	gate_begin_batch(gate);
	if (likely(gate_step_in(gate) && !watch_has_backlog()))
		return;
	gate_leave(gate);
	watch_reenter_gate(gate);
}

/*
 * Before a batch asks whether the memory is still there. Nobody waits for a batch that has been
 * given none, so it must see for itself whether news is being read.
 */
static inline void watch_reach_for(uintptr_t start, size_t length)
{
	struct gate *gate = gate_entered;

	if (likely(gate) && gate_reach_for(gate, start, length) &&
	    unlikely(!gate_is_open(gate) || watch_has_backlog()))
		watch_reenter_gate(gate_step_out());
}

static inline bool watch_needs_check(const struct watch *watch)
{
	return watch && __atomic_load_n(&watch->needs_check, __ATOMIC_SEQ_CST);
}

/*
 * From inside a gate, for a part of a watch that needs checking. LOSS_NONE holds until the gate is
 * left.
 */
enum loss watch_check(const struct watch *watch, uintptr_t start, size_t length, bool writes);

bool watch_any(void);
bool watch_overlaps(uintptr_t start, size_t length);

/*
 * Around a call that changes the map. From the first, no lane touches what the change takes away;
 * the second makes that last, or takes it back. protection is what the addresses allow afterwards.
 * LOSS_NONE is for a call that takes nothing, but whose news looks as if it did. Both keep errno.
 */
struct change *change_begin(enum loss loss, uintptr_t start, size_t length, int protection);
void change_end(struct change *change, bool happened);
/* The whole pages that a halted batch may touch all the same when it goes on, mostly none. */
struct span change_overtakes(const struct change *change);

/*
 * After a call that has mapped new memory. What lay there is lost, even if nobody said so, and
 * another thread's change that has only just made the room does not concern the new memory.
 */
void watch_note_mapped(uintptr_t start, size_t length);

/*
 * For news that comes after the fact. take_news runs while no lane is inside its gate, though it
 * waits for them only as gate_await() does. It waits for no news, and calls watch_lose() for each
 * item.
 */
void watch_hold_lanes(uint64_t patience, void (*take_news)(void *context), void *context);
void watch_lose(enum loss loss, uintptr_t start, size_t length);
/* Also for take_news and take(): whether a watch has some of it that no call explains. */
bool watch_is_unannounced(uintptr_t start, size_t length);
