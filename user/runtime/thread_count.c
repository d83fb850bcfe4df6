/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/thread_count.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYMBOL "__nptl_nthreads"

static unsigned int *count;

/* Returns 0 if the file has no such symbol. */
static uintptr_t value_in(const char *file)
{
	const ElfW(Ehdr) *header = (const void *)file;
	const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);

	for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
		const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);

		if (table->sh_type != SHT_SYMTAB)
			continue;
		for (size_t i = 0; i < table->sh_size / sizeof(*symbols); i++)
			if (!strcmp(file + sections[table->sh_link].sh_offset + symbols[i].st_name,
				    SYMBOL))
				return symbols[i].st_value;
	}
	return 0;
}

/* Before glibc 2.34 only the file of libpthread has the symbol, where it is kept for debuggers. */
static int look_in_libpthread(struct dl_phdr_info *info, size_t info_size, void *unused)
{
	(void)info_size, (void)unused;
	if (fnmatch("*/libpthread.so.0", info->dlpi_name, 0))
		return 0;

	/* Not open() and close(), which are cancellation points. */
	int fd = (int)syscall(SYS_openat, AT_FDCWD, info->dlpi_name, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 1;

	off_t size = lseek(fd, 0, SEEK_END);
	char *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	syscall(SYS_close, fd);
	if (file == MAP_FAILED)
		return 1;

	/* An upgrade may have replaced the file. Its first bytes hold its build ID. */
	const size_t start = 1024;
	uintptr_t value = memcmp(file, (void *)info->dlpi_addr, start) ? 0 : value_in(file);

	if (value)
		__atomic_store_n(&count, (unsigned int *)(info->dlpi_addr + value),
				 __ATOMIC_RELAXED);
	munmap(file, size);
	return 1;
}

unsigned int *thread_count_find(void)
{
	if (!__atomic_load_n(&count, __ATOMIC_RELAXED))
		dl_iterate_phdr(look_in_libpthread, NULL);
	return __atomic_load_n(&count, __ATOMIC_RELAXED);
}

/* Later, dlsym() would wipe what dlerror() has to say. */
__attribute__((constructor(101))) static void look_in_libc(void)
{
	count = dlsym(RTLD_DEFAULT, SYMBOL);
	if (!count)
		dlerror();
}
