/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Touching registered memory. It can go in ways that no watch sees, as when its file is cut short.
 * Once user_memory_protect() has run, a fault makes these return false, and the process lives.
 */
#pragma once

#include <sys/uio.h>

#include "base/util.h"

/* Puts our handler for SIGSEGV and SIGBUS in front of the present ones, unless it is there. */
void user_memory_protect(void);

/* Has the kernel try the page, which needs no handler but costs a system call. */
bool user_memory_probe(const void *page, bool writes);

void sanitizer_check_load(const void *bytes, size_t size) __asm__("__asan_loadN")
	__attribute__((weak));
void sanitizer_check_store(const void *bytes, size_t size) __asm__("__asan_storeN")
	__attribute__((weak));

/* Tells the program's AddressSanitizer, if it has one, of a copy that it would not see. */
static inline void user_memory_announce(const void *bytes, size_t size, bool writes)
{
	if (unlikely(sanitizer_check_load) && size)
		(writes ? sanitizer_check_store : sanitizer_check_load)(bytes, size);
}

/* The action is abandoned if it faults in the pieces, so it must hold nothing that needs releasing.
 */
bool user_memory_try(void (*action)(void *argument), void *argument, const struct iovec *pieces,
		     size_t count);

/* The two may overlap, as when a process sends to itself. */
bool user_memory_copy(void *to, const void *from, size_t size);
/* The end is stored last and in one piece, for programs that spin on it. */
bool user_memory_publish(void *to, const void *from, size_t size);

bool user_memory_fetch_add(uint64_t *word, uint64_t add, uint64_t *original);
bool user_memory_compare_swap(uint64_t *word, uint64_t compare, uint64_t swap, uint64_t *original);
