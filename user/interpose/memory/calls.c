/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each system call that changes the memory map takes away. */
#include "interpose/memory/calls.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "base/mappings.h"
#include "base/watch.h"
#include "interpose/libc.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

static long kernel(long number, const long *arguments)
{
	return libc(syscall)(number, arguments[0], arguments[1], arguments[2], arguments[3],
			     arguments[4], arguments[5]);
}

/* The kernel refuses an address within a page, so that takes nothing away even for a moment. */
static struct change *begin(enum loss loss, uintptr_t start, size_t length, int protection)
{
	return start % getpagesize() ? NULL : change_begin(loss, start, length, protection);
}

static long call_within(struct change *change, long number, const long *arguments)
{
	long result = kernel(number, arguments);

	change_end(change, result != -1);
	return result;
}

static long mapped(long result, size_t length)
{
	if (result != -1)
		watch_note_mapped(result, length);
	return result;
}

static size_t whole_pages(size_t length)
{
	return roundup(length, (size_t)getpagesize());
}

static long map(const long *arguments)
{
	bool replaces = (arguments[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == MAP_FIXED;
	struct change *change =
		replaces ? begin(LOSS_MMAP, arguments[0], arguments[1], (int)arguments[2]) : NULL;

	return mapped(call_within(change, SYS_mmap, arguments), arguments[1]);
}

static long move(const long *arguments)
{
	struct change *source = begin(LOSS_MREMAP, arguments[0], arguments[1], PROT_NONE);
	struct change *target = arguments[3] & MREMAP_FIXED
					? begin(LOSS_MREMAP, arguments[4], arguments[2], READ_WRITE)
					: NULL;
	long result = call_within(target, SYS_mremap, arguments);

	change_end(source, result != -1 && result != arguments[0]);
	return result;
}

static long remap(const long *arguments)
{
	uintptr_t start = arguments[0];
	size_t before = whole_pages(arguments[1]), after = whole_pages(arguments[2]);
	int flags = (int)arguments[3];

	if (flags & ~MREMAP_MAYMOVE)
		return move(arguments);
	if (after <= before)
		return call_within(begin(LOSS_MREMAP, start + after, before - after, PROT_NONE),
				   SYS_mremap, arguments);
	if (!flags || !watch_overlaps(start, before))
		return kernel(SYS_mremap, arguments);

	/* Memory that can grow where it is loses nothing, and its requests must go on meanwhile. */
	int saved = errno;
	long result = kernel(SYS_mremap, (long[6]){ arguments[0], arguments[1], arguments[2] });

	if (result != -1)
		return result;
	errno = saved;
	return move(arguments);
}

static long remapped(long result, const long *arguments)
{
	size_t kept = result == arguments[0] ? whole_pages(arguments[1]) : 0, length = arguments[2];

	if (result != -1 && length > kept)
		watch_note_mapped(result + kept, length - kept);
	return result;
}

static struct change *begin_break(uintptr_t before, uintptr_t after)
{
	if (after >= before || !after)
		return NULL;
	return begin(LOSS_BRK, whole_pages(after), whole_pages(before) - whole_pages(after),
		     PROT_NONE);
}

static void end_break(struct change *change, uintptr_t before, uintptr_t after)
{
	change_end(change, after < before);
	if (after > before)
		watch_note_mapped(whole_pages(before), whole_pages(after) - whole_pages(before));
}

static long set_break(const long *arguments)
{
	long before = kernel(SYS_brk, (long[6]){ 0 });
	struct change *change = begin_break(before, arguments[0]);
	long after = kernel(SYS_brk, arguments);

	end_break(change, before, after);
	return after;
}

void *watched_sbrk(intptr_t increment)
{
	if (!increment || !watch_any())
		return sbrk(increment);

	uintptr_t before = kernel(SYS_brk, (long[6]){ 0 });
	struct change *change = begin_break(before, before + increment);
	void *result = sbrk(increment);

	end_break(change, before, kernel(SYS_brk, (long[6]){ 0 }));
	return result;
}

struct extent {
	uintptr_t start, end;
	uint64_t inode;
	bool shared;
};

/* mprotect() and munmap() may have cut a segment into several mappings. */
static bool extend_segment(const struct mapping *mapping, void *context)
{
	struct extent *segment = context;

	if (!mapping->shared || mapping->offset != mapping->start - segment->start ||
	    (segment->end > segment->start && mapping->inode != segment->inode))
		return false;
	segment->inode = mapping->inode;
	segment->end = mapping->end;
	return true;
}

static long detach(const long *arguments)
{
	struct extent segment = { arguments[0], .end = arguments[0] };

	mappings_walk(segment.start, extend_segment, &segment);
	return call_within(begin(LOSS_SHMDT, segment.start, segment.end - segment.start, PROT_NONE),
			   SYS_shmdt, arguments);
}

static long attach(const long *arguments)
{
	struct shmid_ds segment = { 0 };
	uintptr_t start = arguments[1] - (arguments[2] & SHM_RND ? arguments[1] % SHMLBA : 0);
	struct change *change = NULL;

	kernel(SYS_shmctl, (long[6]){ arguments[0], IPC_STAT, (long)&segment });
	if (arguments[2] & SHM_REMAP)
		change = begin(LOSS_SHMAT, start, segment.shm_segsz,
			       arguments[2] & SHM_RDONLY ? PROT_READ : READ_WRITE);
	return mapped(call_within(change, SYS_shmat, arguments), segment.shm_segsz);
}

static bool find_shared(const struct mapping *mapping, void *context)
{
	struct extent *range = context;

	range->shared = mapping->start < range->end && mapping->shared;
	return !range->shared && mapping->end < range->end;
}

/* An adapter would keep the old pages, which the program no longer sees. Shared ones stay. */
static bool discards_pages(uintptr_t start, size_t length, int advice)
{
	struct extent range = { start, .end = start + length };

	if (advice != MADV_DONTNEED && advice != MADV_DONTNEED_LOCKED)
		return advice == MADV_REMOVE;
	if (!watch_overlaps(start, length))
		return false;
	mappings_walk(start, find_shared, &range);
	return !range.shared;
}

static long advise(const long *arguments)
{
	uintptr_t start = arguments[0];
	size_t length = arguments[1];
	int advice = (int)arguments[2];
	struct change *change = NULL;

	if (advice == MADV_FREE)
		change = begin(LOSS_NONE, start, length, READ_WRITE);
	else if (discards_pages(start, length, advice))
		change = begin(LOSS_MADVISE, start, length, READ_WRITE);

	long result = kernel(SYS_madvise, arguments);

	/* ENOMEM reports a hole, after all around it has been done. */
	change_end(change, result != -1 || errno == ENOMEM);
	return result;
}

static long unmap(const long *arguments)
{
	return call_within(begin(LOSS_MUNMAP, arguments[0], arguments[1], PROT_NONE), SYS_munmap,
			   arguments);
}

static long protect(const long *arguments)
{
	int rights = (int)arguments[2];
	struct change *change = NULL;

	if (READ_WRITE & ~rights)
		change = begin(LOSS_MPROTECT, arguments[0], arguments[1], rights);
	return call_within(change, SYS_mprotect, arguments);
}

static long resize_or_move(const long *arguments)
{
	return remapped(remap(arguments), arguments);
}

typedef long call_fn(const long *arguments);

static call_fn *watcher_of(long number)
{
	switch (number) {
	case SYS_mmap:
		return map;
	case SYS_mremap:
		return resize_or_move;
	case SYS_brk:
		return set_break;
	case SYS_shmdt:
		return detach;
	case SYS_shmat:
		return attach;
	case SYS_munmap:
		return unmap;
	case SYS_mprotect:
		return protect;
	case SYS_madvise:
		return advise;
	default:
		return NULL;
	}
}

long watched_call(long number, const long arguments[6])
{
	call_fn *watcher = watcher_of(number);

	if (!watcher)
		return kernel(number, arguments);

	/* Even with no watch left, the kernel may wait for the reader of the userfaultfd. */
	struct gate *interrupted = gate_step_out();
	long result = watch_any() ? watcher(arguments) : kernel(number, arguments);

	gate_step_back(interrupted);
	return result;
}

/* UCX, libfabric and Open MPI overwrite the C library's functions, and then end up here. */
EXPORT long syscall(long number, ...)
{
	long arguments[6];
	va_list list;

	va_start(list, number);
	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	return watched_call(number, arguments);
}
