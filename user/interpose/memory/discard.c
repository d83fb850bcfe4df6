/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "interpose/memory/discard.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/mappings.h"

/* Of an entry in /proc/PID/pagemap. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_A_FILE (UINT64_C(1) << 61)
#define PAGE_GUARD (UINT64_C(1) << 58) /* which shows as swapped too */

struct walk {
	struct discard_part part; /* not visited yet */
	uintptr_t end;
	bool (*visit)(const struct discard_part *part, void *context);
	void *context;
	bool goes_on;
};

static void finish_part(struct walk *walk)
{
	if (walk->goes_on && walk->part.start < walk->part.end)
		walk->goes_on = walk->visit(&walk->part, walk->context);
	walk->part.start = walk->part.end;
}

static void extend(struct walk *walk, uintptr_t end, bool loses_bytes)
{
	if (walk->part.loses_bytes != loses_bytes)
		finish_part(walk);
	walk->part.end = end;
	walk->part.loses_bytes = loses_bytes;
}

static bool is_private_copy(uint64_t entry)
{
	return entry & (PAGE_PRESENT | PAGE_SWAPPED) && !(entry & (PAGE_OF_A_FILE | PAGE_GUARD));
}

/* A file's private mapping loses only the pages that a write has copied. */
static void extend_over_file(struct walk *walk, uintptr_t end)
{
	long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
	size_t page = getpagesize();
	uint64_t entries[32];

	while (walk->goes_on && walk->part.end < end) {
		size_t wanted = MIN((end - walk->part.end) / page, ARRAY_SIZE(entries));
		long size = syscall(SYS_pread64, fd, entries, wanted * sizeof(*entries),
				    walk->part.end / page * sizeof(*entries));

		if (size <= 0)
			extend(walk, end, true);
		for (long i = 0; i < size / (long)sizeof(*entries); i++)
			extend(walk, walk->part.end + page, is_private_copy(entries[i]));
	}
	if (fd >= 0)
		syscall(SYS_close, fd);
}

static bool cut_mapping(const struct mapping *mapping, void *context)
{
	struct walk *walk = context;
	uintptr_t end = MIN(mapping->end, walk->end);

	extend(walk, MIN(MAX(mapping->start, walk->part.end), end), true);
	finish_part(walk);
	if (mapping->inode && !mapping->shared)
		extend_over_file(walk, end);
	else
		extend(walk, end, !mapping->shared);
	finish_part(walk);
	return walk->goes_on && end < walk->end;
}

void discard_walk(uintptr_t start, uintptr_t end,
		  bool (*visit)(const struct discard_part *part, void *context), void *context)
{
	struct walk walk = { { start, .end = start }, end, visit, context, .goes_on = true };
	int saved = errno;

	mappings_walk(start, cut_mapping, &walk);
	extend(&walk, end, true);
	finish_part(&walk);
	errno = saved;
}
