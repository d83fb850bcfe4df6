/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/userfault.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/descriptors.h"
#include "base/mappings.h"
#include "base/watch.h"
#include "runtime/backlog.h"
#include "runtime/log.h"
#include "runtime/thread.h"

#define EVENTS (UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_EVENT_REMOVE)
/* UFFD_FEATURE_WP_ASYNC, with which Linux 6.7 takes files too. No page is ever protected. */
#define ANY_MEMORY (1 << 15)
/* What older headers lack: CLOSE_RANGE_UNSHARE, UFFD_USER_MODE_ONLY and UFFDIO_CONTINUE. */
#define OWN_DESCRIPTORS (1 << 1)
#define USER_MODE_ONLY 1
#define CONTINUE _IOWR(UFFDIO, 7, struct continuation)
/* For what another's thread must do, which may itself be waiting for us. */
#define PATIENCE SECOND

enum {
	MOST_MAPPINGS = 32768, /* half of the default vm.max_map_count */
	ARMINGS_PER_COUNT = 4096
};

struct continuation {
	struct uffdio_range range;
	uint64_t mode;
	int64_t mapped;
};

/* The program may close a descriptor and open another, so each is known by its inode too. */
struct source {
	int fd;
	ino_t inode;
	dev_t file_system;
};

static pthread_mutex_t lock =
	PTHREAD_MUTEX_INITIALIZER; /* for starting, stopping and the backlog */
static struct source own = { .fd = -1 }, overheard = { .fd = -1 };
static int maps = -1; /* for mappings_walk_with() */
static bool tried;
static pthread_t thread;
static void *last_page; /* discarding it ends the thread; shared, so it merges with nothing */
static bool end_went_astray; /* to the daemon, because of a stop */

static int fd_of(const struct source *source)
{
	return __atomic_load_n(&source->fd, __ATOMIC_ACQUIRE);
}

static void set_source(struct source *source, int fd)
{
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status)) {
		source->inode = status.st_ino;
		source->file_system = status.st_dev;
	}
	__atomic_store_n(&source->fd, fd, __ATOMIC_RELEASE);
}

static bool is_still_open(const struct source *source)
{
	struct stat status;

	return fd_of(source) >= 0 && !fstat(fd_of(source), &status) &&
	       status.st_ino == source->inode && status.st_dev == source->file_system;
}

/* Returns 0 or an errno value. Not ioctl(), which is wrapped for the sake of other callers. */
static int control(int fd, unsigned long request, void *argument)
{
	return syscall(SYS_ioctl, fd, request, argument) ? errno : 0;
}

static int arm(int fd, uintptr_t start, size_t length)
{
	return control(
		fd, UFFDIO_REGISTER,
		&(struct uffdio_register){ { start, length }, .mode = UFFDIO_REGISTER_MODE_WP });
}

static bool copy_mapping(const struct mapping *mapping, void *copy)
{
	*(struct mapping *)copy = *mapping;
	return false;
}

/*
 * Anonymous memory, or what shares its file system with last_page. From Linux 6.7 to 6.16,
 * disarming any other file's mapping is a kernel BUG if it then merges with the next. Closing is
 * safe.
 */
static bool is_safe_to_disarm(const struct mapping *mapping)
{
	struct mapping shared_memory = { 0 };

	if (mapping->inode)
		mappings_walk_with(maps, (uintptr_t)last_page, copy_mapping, &shared_memory);
	return !mapping->inode ||
	       (shared_memory.inode && mapping->file_system == shared_memory.file_system);
}

/* Arming fails on another's range, which some kernels would let us disarm. */
static void disarm(const struct mapping *mapping)
{
	struct uffdio_range range = { mapping->start, mapping->end - mapping->start };

	if (is_safe_to_disarm(mapping) && !arm(fd_of(&own), range.start, range.len))
		control(fd_of(&own), UFFDIO_UNREGISTER, &range);
}

struct reading {
	int fd;
	void *buffer;
	size_t size;
	ssize_t result;
	int error;
};

static bool lose_if_private(const struct mapping *mapping, void *context)
{
	const struct uffd_msg *news = context;
	uintptr_t start = MAX(mapping->start, news->arg.remove.start);
	uintptr_t end = MIN(mapping->end, news->arg.remove.end);

	if (start < end && !mapping->shared)
		watch_lose(LOSS_RAW_DISCARD, start, end - start);
	return mapping->end < news->arg.remove.end;
}

/* It does not name the advice, so that is taken to be the usual one, MADV_DONTNEED. */
static void take_news_of_advice(const struct uffd_msg *news)
{
	uintptr_t start = news->arg.remove.start;

	if (watch_is_unannounced(start, news->arg.remove.end - start))
		mappings_walk(start, lose_if_private, (void *)news);
}

static void take_item(const struct uffd_msg *news)
{
	if (news->event == UFFD_EVENT_UNMAP)
		watch_lose(LOSS_RAW_UNMAP, news->arg.remove.start,
			   news->arg.remove.end - news->arg.remove.start);
	else if (news->event == UFFD_EVENT_REMAP)
		watch_lose(LOSS_RAW_MOVE, news->arg.remap.from, news->arg.remap.len);
	else if (news->event == UFFD_EVENT_REMOVE)
		take_news_of_advice(news);
}

static void take_news(void *context)
{
	struct reading *reading = context;
	struct uffd_msg news;

	reading->result = syscall(SYS_read, reading->fd, reading->buffer, reading->size);
	reading->error = errno;
	for (ssize_t at = 0; at < reading->result; at += sizeof(news)) {
		memcpy(&news, (char *)reading->buffer + at, sizeof(news));
		take_item(&news);
	}
}

/*
 * The unmapping call returns as soon as its news is read, so no lane may run from then on. A batch
 * may never end, though: the call may come from a signal handler that has interrupted it.
 */
static ssize_t read_news(int fd, void *buffer, size_t size)
{
	struct reading reading = { fd, buffer, .size = size };

	watch_hold_lanes(PATIENCE, take_news, &reading);
	errno = reading.error;
	return reading.result;
}

static bool is_the_end(const struct uffd_msg *news)
{
	return news->event == UFFD_EVENT_REMOVE && news->arg.remove.start == (uintptr_t)last_page;
}

static void take_late_item(const struct uffd_msg *news)
{
	if (is_the_end(news))
		__atomic_store_n(&end_went_astray, true, __ATOMIC_SEQ_CST);
	take_item(news);
}

/* False after the last. */
static bool await_news(int fd)
{
	struct uffd_msg news;

	syscall(SYS_ppoll, &(struct pollfd){ fd, .events = POLLIN }, 1, NULL, NULL, 0);
	if (read_news(fd, &news, sizeof(news)) < 0)
		return errno == EAGAIN;
	__atomic_fetch_add(&__atomic_load_n(&watch_backlog, __ATOMIC_ACQUIRE)->reads, 1,
			   __ATOMIC_RELAXED);
	return !is_the_end(&news);
}

static void *run(void *argument)
{
	int fd = (int)(intptr_t)argument;
	/* Descriptors of its own: were the program to close this one, munmap() would hang. */
	bool apart = !syscall(SYS_close_range, fd + 1, ~0U, OWN_DESCRIPTORS);

	if (apart && fd)
		syscall(SYS_close_range, 0, fd - 1, 0);
	while (await_news(fd))
		;
	control(fd, UFFDIO_UNREGISTER,
		&(struct uffdio_range){ (uintptr_t)last_page, getpagesize() });
	/* Now, since a thread's end frees memory, and nobody would read of that. */
	if (apart)
		syscall(SYS_close, fd);
	return NULL;
}

/* Returns 0 or an errno value. */
static int start(void)
{
	int fd = descriptor_hide(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY));

	if (fd < 0)
		return errno;

	int error = control(fd, UFFDIO_API,
			    &(struct uffdio_api){ UFFD_API, .features = EVENTS | ANY_MEMORY });

	if (error)
		error = control(fd, UFFDIO_API,
				&(struct uffdio_api){ UFFD_API, .features = EVENTS });
	if (error)
		goto close_fd;
	last_page = mmap(NULL, getpagesize(), PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	error = last_page == MAP_FAILED ? errno : arm(fd, (uintptr_t)last_page, getpagesize());
	if (!error)
		error = thread_start(&thread, XROCE_UNMAP_READER, run, (void *)(intptr_t)fd);
	if (!error) {
		maps = descriptor_hide(mappings_open());
		set_source(&own, fd);
		return 0;
	}
	descriptor_close(fd);
	munmap(last_page, getpagesize());
	return error;

close_fd:
	descriptor_close(fd);
	return error;
}

static void start_once(void)
{
	pthread_mutex_lock(&lock);

	int error = tried ? 0 : start();

	tried = true;
	pthread_mutex_unlock(&lock);
	if (error)
		log_debug(
			"no userfaultfd (%s), so an unmapping by a raw system call goes unnoticed",
			strerror(error));
}

static void close_own(void)
{
	backlog_withdraw(NULL);
	descriptor_close(own.fd);
	descriptor_close(maps);
	maps = -1;
	set_source(&own, -1);
	tried = false;
}

/* Closing would do the same, but for a copy of the descriptor in a child that clone() made. */
static bool disarm_mapping(const struct mapping *mapping, void *unused)
{
	(void)unused;
	if (mapping->start != (uintptr_t)last_page)
		disarm(mapping);
	return true;
}

static void end_thread(void)
{
	munlock(last_page, getpagesize());
	do {
		madvise(last_page, getpagesize(), MADV_DONTNEED);
		watch_catch_up();
	} while (__atomic_exchange_n(&end_went_astray, false, __ATOMIC_SEQ_CST));
}

static void stop(void)
{
	bool runs = own.fd >= 0;

	if (is_still_open(&own))
		mappings_walk(0, disarm_mapping, NULL);
	if (runs)
		end_thread();
	close_own();
	if (!runs)
		return;
	pthread_join(thread, NULL);
	munmap(last_page, getpagesize());
}

static int take_lock(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&lock);
	return cancel_state;
}

static void release_lock(int cancel_state)
{
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(cancel_state, NULL);
}

static void stop_if(bool (*is_due)(void))
{
	int cancel_state = take_lock();

	if (!is_due || is_due())
		stop();
	release_lock(cancel_state);
}

void userfault_stop(void)
{
	stop_if(NULL);
}

void userfault_entrust(struct device *device)
{
	int cancel_state = take_lock();

	if (is_still_open(&own))
		backlog_entrust(device, own.fd, take_late_item);
	release_lock(cancel_state);
}

bool userfault_withdraw(const struct device *device)
{
	int cancel_state = take_lock();

	watch_catch_up();

	bool had_it = backlog_withdraw(device);

	release_lock(cancel_state);
	return had_it;
}

static bool is_lost(void)
{
	return descriptor_is_lost(fd_of(&own));
}

/* A child's memory is under no userfaultfd, and the ones that it inherits act on its parent's. */
static void forget_in_child(void)
{
	bool ran = own.fd >= 0;

	pthread_mutex_init(&lock, NULL);
	close_own();
	if (ran)
		munmap(last_page, getpagesize());
	set_source(&overheard, -1);
}

__attribute__((constructor(101))) static void register_fork_handlers(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

/*
 * Whether one armed mapping holds the range. The request changes nothing, since it fills only pages
 * that are missing, and these have just been faulted in. While there is unread news, which may be
 * of what lay at these addresses before and so must not meet the new watch, the kernel says EAGAIN.
 */
static bool settle(int fd, uintptr_t start, size_t length)
{
	struct continuation request = { .range = { start, length } };
	int error = control(fd, CONTINUE, &request);

	if (error == EAGAIN) {
		struct stopwatch waiting = stopwatch_start();

		while ((error = control(fd, CONTINUE, &request)) == EAGAIN &&
		       stopwatch_read(&waiting) < PATIENCE)
			clock_sleep(10 * MICROSECOND);
	}
	return error != ENOENT && error != EAGAIN;
}

/* Whole, since arming a part splits it: mremap() refuses that, and their number is limited. */
static bool arm_mapping(const struct mapping *mapping, void *context)
{
	uintptr_t end = *(uintptr_t *)context;

	if (mapping->start < end)
		arm(fd_of(&own), mapping->start, mapping->end - mapping->start);
	return mapping->end < end;
}

static bool count_mapping(const struct mapping *mapping, void *count)
{
	(void)mapping;
	return ++*(unsigned int *)count < MOST_MAPPINGS;
}

/* New memory does not merge with an armed mapping, so each arming may cost the process one more. */
static bool has_mappings_to_spare(void)
{
	static unsigned int armings, last_count;
	unsigned int count = 0;

	if (__atomic_add_fetch(&armings, 1, __ATOMIC_RELAXED) % ARMINGS_PER_COUNT)
		return __atomic_load_n(&last_count, __ATOMIC_RELAXED) < MOST_MAPPINGS;
	mappings_walk(0, count_mapping, &count);
	__atomic_store_n(&last_count, count, __ATOMIC_RELAXED);
	if (count == MOST_MAPPINGS)
		log_debug("the process has %u mappings, so userfaultfd covers no more", count);
	return count < MOST_MAPPINGS;
}

void userfault_cover(struct device *device, uintptr_t start, size_t length)
{
	uintptr_t end = roundup(start + length, (uintptr_t)getpagesize());

	start -= start % getpagesize();
	/* The program has closed its descriptors, and opened the device again. */
	if (is_lost())
		stop_if(is_lost);
	if (fd_of(&own) < 0)
		start_once();
	if (fd_of(&own) >= 0 && !backlog_is_entrusted())
		userfault_entrust(device);
	if (fd_of(&overheard) >= 0)
		settle(fd_of(&overheard), 0, 0);
	if (fd_of(&own) >= 0 && !settle(fd_of(&own), start, end - start) && has_mappings_to_spare())
		mappings_walk_with(maps, start, arm_mapping, &end);
}

void userfault_release(const struct mapping *part)
{
	if (fd_of(&own) >= 0)
		disarm(part);
}

void userfault_reclaim(uintptr_t start, size_t length)
{
	if (fd_of(&own) >= 0)
		arm(fd_of(&own), start, length);
}

void userfault_overhear(int fd)
{
	set_source(&overheard, fd);
}

bool userfault_is_overheard(int fd)
{
	return fd == fd_of(&overheard) && is_still_open(&overheard);
}

ssize_t userfault_read(int fd, void *buffer, size_t size)
{
	return read_news(fd, buffer, size);
}
