/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sharing the memory with a userfaultfd of the program's, such as that of libfabric's cache. */
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/mappings.h"
#include "base/user_memory.h"
#include "interpose/libc.h"
#include "runtime/userfault.h"

/* One by one, since the kernel refuses all of a range if a part is not ours. */
static bool release_mapping(const struct mapping *mapping, void *context)
{
	const struct uffdio_range *range = context;
	uintptr_t end = range->start + range->len;
	struct mapping part = *mapping;

	part.start = MAX(mapping->start, range->start);
	part.end = MIN(mapping->end, end);
	if (part.start < part.end)
		userfault_release(&part);
	return mapping->end < end;
}

static int register_range(int fd, struct uffdio_register *request)
{
	int result = libc(ioctl)(fd, UFFDIO_REGISTER, request);

	if (!result || errno != EBUSY)
		return result;
	mappings_walk(request->range.start, release_mapping, &request->range);
	return libc(ioctl)(fd, UFFDIO_REGISTER, request);
}

EXPORT int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);

	void *argument = va_arg(arguments, void *);

	va_end(arguments);
	/* The kernel takes 32 bits, and some callers extend the sign. */
	if ((unsigned int)request == UFFDIO_REGISTER)
		return register_range(fd, argument);

	uint64_t features = 0;

	if ((unsigned int)request == UFFDIO_API && argument &&
	    user_memory_probe(&((struct uffdio_api *)argument)->features, false))
		features = ((struct uffdio_api *)argument)->features;

	int result = libc(ioctl)(fd, request, argument);
	const struct uffdio_range *range = argument;

	if (!result && features & UFFD_FEATURE_EVENT_UNMAP && fcntl(fd, F_GETFL) & O_NONBLOCK)
		userfault_overhear(fd);
	if (!result && (unsigned int)request == UFFDIO_UNREGISTER && range)
		userfault_reclaim(range->start, range->len);
	return result;
}

EXPORT ssize_t read(int fd, void *buffer, size_t size)
{
	if (unlikely(userfault_is_overheard(fd)))
		return userfault_read(fd, buffer, size);
	return libc(read)(fd, buffer, size);
}
