/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Standing in front of the C library: EXPORT int close(int fd) { return libc(close)(fd); } */
#pragma once

#include <dlfcn.h>

#define EXPORT __attribute__((visibility("default")))

/* The definition that ours hides. Found at first use, which may come before any constructor. */
#define libc(name)                                                                   \
	({                                                                           \
		static __typeof__(name) *cached;                                     \
		__typeof__(name) *next = __atomic_load_n(&cached, __ATOMIC_RELAXED); \
                                                                                     \
		if (!next) {                                                         \
			next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);          \
			__atomic_store_n(&cached, next, __ATOMIC_RELAXED);           \
		}                                                                    \
		next;                                                                \
	})
