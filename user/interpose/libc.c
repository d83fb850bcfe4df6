/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "interpose/libc.h"

#include <gnu/lib-names.h>

#define HIDDEN __attribute__((visibility("hidden")))

/* The linker's names for the ends of the section. */
extern struct libc_function __start_xroce_libc[] HIDDEN, __stop_xroce_libc[] HIDDEN;

void *libc_find(struct libc_function *function)
{
	void *address = dlsym(RTLD_NEXT, function->name);

	/* The C library comes before this one where it is the program, or is preloaded too. */
	if (!address) {
		address = dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), function->name)
				  ?: function->substitute;
		dlerror();
	}
	__atomic_store_n(&function->address, address, __ATOMIC_RELAXED);
	return address;
}

/* Later, dlsym() would wipe what dlerror() has to say, or wait for the loader in a signal handler.
 */
__attribute__((constructor(101))) static void find_all(void)
{
	for (struct libc_function *function = __start_xroce_libc; function != __stop_xroce_libc;
	     function++)
		libc_find(function);
}
