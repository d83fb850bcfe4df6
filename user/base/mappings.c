/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* struct procmap_query of Linux 6.11, which older headers lack. */
struct query {
	uint64_t size, flags, address;
	uint64_t start, end, rights, page_size, offset, inode;
	uint32_t major, minor;
	uint64_t unused[3];
};

#define QUERY_MAPPING _IOWR('f', 17, struct query)

enum {
	RIGHTS_SHARED = 0x08,
	COVERING_OR_NEXT = 0x10
};

struct text {
	int fd;
	long at, size;
	char bytes[512];
};

/* Returns 0 at the end. */
static char next_character(struct text *text)
{
	if (text->at >= text->size) {
		text->size = syscall(SYS_read, text->fd, text->bytes, sizeof(text->bytes));
		text->at = 0;
	}
	return text->size > 0 ? text->bytes[text->at++] : '\0';
}

/* Takes the character after it too. */
static uint64_t next_number(struct text *text, unsigned int base)
{
	for (uint64_t number = 0;;) {
		char digit = next_character(text);

		if (digit >= '0' && digit <= '9')
			number = number * base + (digit - '0');
		else if (digit >= 'a' && digit <= 'f')
			number = number * base + (digit - 'a' + 10);
		else
			return number;
	}
}

/* Returns the character before the separator. */
static char skip_past(struct text *text, char separator)
{
	char last = 0;

	for (char next; (next = next_character(text)) && next != separator;)
		last = next;
	return last;
}

/* A line is "START-END rwxs OFFSET MAJOR:MINOR INODE NAME". */
static bool read_mapping(struct text *text, uintptr_t address, struct mapping *mapping)
{
	do {
		mapping->start = next_number(text, 16);
		mapping->end = next_number(text, 16);
		mapping->shared = skip_past(text, ' ') == 's';
		mapping->offset = next_number(text, 16);

		uint64_t major = next_number(text, 16);

		mapping->file_system = makedev(major, next_number(text, 16));
		mapping->inode = next_number(text, 10);
		skip_past(text, '\n');
	} while (mapping->end && mapping->end <= address);
	return mapping->end;
}

/* Returns 0, ENOENT past the last, or another errno value if the kernel takes no queries. */
static int query_mapping(int fd, uintptr_t address, struct mapping *mapping)
{
	struct query query = { sizeof(query), COVERING_OR_NEXT, .address = address };
	int error = syscall(SYS_ioctl, fd, QUERY_MAPPING, &query) ? errno : 0;

	*mapping = (struct mapping){ query.start,
				     query.end,
				     query.offset,
				     query.inode,
				     query.rights & RIGHTS_SHARED,
				     makedev(query.major, query.minor) };
	return error;
}

int mappings_open(void)
{
	/* /proc/self is empty once the first thread has ended. */
	return syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
}

void mappings_walk_with(int fd, uintptr_t address,
			bool (*visit)(const struct mapping *mapping, void *context), void *context)
{
	struct mapping mapping;
	int error;

	while (!(error = query_mapping(fd, address, &mapping)) && visit(&mapping, context))
		address = mapping.end;
	if (error && error != ENOENT)
		mappings_walk(address, visit, context);
}

void mappings_walk(uintptr_t address, bool (*visit)(const struct mapping *mapping, void *context),
		   void *context)
{
	int saved = errno;
	struct text text = { .fd = mappings_open() };
	struct mapping mapping;

	for (bool more = text.fd >= 0; more; address = mapping.end) {
		int error = query_mapping(text.fd, address, &mapping);

		more = (!error || (error != ENOENT && read_mapping(&text, address, &mapping))) &&
		       visit(&mapping, context);
	}
	if (text.fd >= 0)
		syscall(SYS_close, text.fd);
	errno = saved;
}
