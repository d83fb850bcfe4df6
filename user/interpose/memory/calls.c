/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each system call that changes the memory map takes away. */
#include "interpose/memory/calls.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/uio.h>

#include "interpose/memory/discard.h"
#include "base/mappings.h"
#include "base/user_memory.h"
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

struct advising {
	const int *pidfd; /* for process_madvise(), or NULL */
	int advice;
	int error;
};

static bool may_discard(int advice)
{
	return advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED ||
	       advice == ADVICE_GUARD_INSTALL || advice == MADV_REMOVE || advice == MADV_FREE;
}

/* An adapter would keep the old pages. Those that the program can still find there stay. */
static enum loss loss_by(int advice, const struct discard_part *part)
{
	if (advice == MADV_FREE)
		return LOSS_NONE;
	if (advice == MADV_REMOVE || part->loses_bytes)
		return LOSS_MADVISE;
	return advice == ADVICE_GUARD_INSTALL ? LOSS_MPROTECT : LOSS_NONE;
}

static bool advise_part(const struct discard_part *part, void *context)
{
	struct advising *call = context;
	struct iovec range = { (void *)part->start, part->end - part->start };
	struct change *change =
		begin(loss_by(call->advice, part), part->start, range.iov_len,
		      call->advice == ADVICE_GUARD_INSTALL ? PROT_NONE : READ_WRITE);
	long result = !call->pidfd
			      ? kernel(SYS_madvise, (long[6]){ (long)part->start,
							       (long)range.iov_len, call->advice })
			      : kernel(SYS_process_madvise,
				       (long[6]){ *call->pidfd, (long)&range, 1, call->advice });
	/* ENOMEM reports a hole, and all around it is done. */
	bool happened = result != -1 || errno == ENOMEM;

	if (result == -1)
		call->error = errno;
	change_end(change, happened);
	return happened;
}

/* A part at a time, since the kernel too may fail halfway. Returns 0 or an errno value. */
static int advise_range(const int *pidfd, uintptr_t start, size_t length, int advice)
{
	struct advising call = { pidfd, .advice = advice };
	uintptr_t end = start + whole_pages(length);

	if (start < end && start % getpagesize() == 0 && watch_overlaps(start, length))
		discard_walk(start, end, advise_part, &call);
	else
		advise_part(&(struct discard_part){ start, .end = start + length }, &call);
	return call.error;
}

static long fail_with(int error)
{
	errno = error;
	return -1;
}

static long advise(const long *arguments)
{
	if (!may_discard((int)arguments[2]))
		return kernel(SYS_madvise, arguments);

	int error = advise_range(NULL, arguments[0], arguments[1], (int)arguments[2]);

	return error ? fail_with(error) : 0;
}

static bool is_readable(const void *start, size_t length)
{
	for (uintptr_t page = (uintptr_t)start & -(uintptr_t)getpagesize();
	     page < (uintptr_t)start + length; page += getpagesize())
		if (!user_memory_probe((void *)page, false))
			return false;
	return true;
}

/* The kernel takes such advice only for the caller's own process, which a call with no range asks.
 */
static long advise_process(const long *arguments)
{
	const struct iovec *ranges = (void *)arguments[1];
	size_t count = arguments[2], done = 0;
	int pidfd = (int)arguments[0], advice = (int)arguments[3], error = 0;

	if (!may_discard(advice) || count > IOV_MAX ||
	    !is_readable(ranges, count * sizeof(*ranges)))
		return kernel(SYS_process_madvise, arguments);
	if (kernel(SYS_process_madvise, (long[6]){ pidfd, 0, 0, advice, arguments[4] }))
		return -1;
	for (const struct iovec *range = ranges; !error && range < ranges + count; range++) {
		error = advise_range(&pidfd, (uintptr_t)range->iov_base, range->iov_len, advice);
		done += error ? 0 : range->iov_len;
	}
	return error && !done ? fail_with(error) : (long)done;
}

static long rearrange_file(const long *arguments)
{
	return call_within(begin(LOSS_MMAP, arguments[0], arguments[1], READ_WRITE),
			   SYS_remap_file_pages, arguments);
}

/* Pages that a halted batch will yet touch stay, as under an adapter. Their key dies with the rest.
 */
static long unmap(const long *arguments)
{
	uintptr_t start = arguments[0], end = start + arguments[1];
	struct change *change = begin(LOSS_MUNMAP, start, arguments[1], PROT_NONE);
	struct span kept = change_overtakes(change);
	long result = 0;

	if (!kept.end)
		return call_within(change, SYS_munmap, arguments);
	if (kept.end < end || end < start)
		result = kernel(SYS_munmap, (long[6]){ (long)kept.end, (long)(end - kept.end) });
	if (!result && start < kept.start)
		result = kernel(SYS_munmap, (long[6]){ (long)start, (long)(kept.start - start) });
	change_end(change, !result);
	return result;
}

static long protect_by(long number, const long *arguments)
{
	int rights = (int)arguments[2];
	struct change *change = NULL;

	if (READ_WRITE & ~rights)
		change = begin(LOSS_MPROTECT, arguments[0], arguments[1], rights);
	return call_within(change, number, arguments);
}

static long protect(const long *arguments)
{
	return protect_by(SYS_mprotect, arguments);
}

static long protect_with_key(const long *arguments)
{
	return protect_by(SYS_pkey_mprotect, arguments);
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
	case SYS_process_madvise:
		return advise_process;
	case SYS_pkey_mprotect:
		return protect_with_key;
	case SYS_remap_file_pages:
		return rearrange_file;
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

	watch_reenter_gate(interrupted);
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
