/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Standing in front of the C library: EXPORT int close(int fd) { return libc(close)(fd); } */
#pragma once

#include <dlfcn.h>

#define EXPORT __attribute__((visibility("default")))

struct libc_function {
	const char *name;
	void *address;
	void *substitute;
};

void *libc_find(struct libc_function *function);

/* The definition that ours hides. Found at load time, or at first use if that comes earlier. */
#define libc(function) libc_or(function, NULL)

/* For a function that older C libraries lack. */
#define libc_or(function, other)                                                               \
	({                                                                                     \
		static struct libc_function next __attribute__((                               \
			used, aligned(8), section("xroce_libc"))) = { .name = #function,       \
								      .substitute = (other) }; \
		void *address = __atomic_load_n(&next.address, __ATOMIC_RELAXED);              \
                                                                                               \
		(__typeof__(function) *)(address ?: libc_find(&next));                         \
	})
