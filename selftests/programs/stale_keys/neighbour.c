/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A program with a userfaultfd of its own, which it uses as a registration cache does. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "stale_keys.h"

static int fd;

static void *read_one_event(void *event)
{
	require(poll(&(struct pollfd){ fd, .events = POLLIN }, 1, -1) == 1);
	require(read(fd, event, sizeof(struct uffd_msg)) == sizeof(struct uffd_msg));
	return NULL;
}

static void subscribe(const uint8_t *page)
{
	require(!ioctl(fd, UFFDIO_REGISTER,
		       &(struct uffdio_register){ { (uintptr_t)page, PAGE },
						  .mode = UFFDIO_REGISTER_MODE_MISSING }));
}

static void expect_raw_unmapping_noticed(uint8_t *page, const struct ibv_mr *mr)
{
	require(!raw_call(SYS_munmap, (long)page, (long)PAGE, 0, 0, 0));
	raw_fill_hole(page);
	expect_lost((struct place){ page, mr->rkey });
	require(is_all(page, FRESH, PAGE));
}

void run_beside_userfaultfd(void)
{
	uint8_t *bytes = map_anywhere(3 * PAGE);
	struct ibv_mr *mr = made(ibv_reg_mr(pd, bytes, 3 * PAGE, FULL_ACCESS));
	struct uffd_msg event;
	pthread_t thread;

	story = "another userfaultfd";
	fd = (int)syscall(SYS_userfaultfd, O_NONBLOCK | UFFD_USER_MODE_ONLY);
	require(!ioctl(fd, UFFDIO_API,
		       &(struct uffdio_api){ UFFD_API, .features = UFFD_FEATURE_EVENT_UNMAP }));
	subscribe(bytes);
	subscribe(bytes + PAGE);
	require(!ioctl(fd, UFFDIO_UNREGISTER, &(struct uffdio_range){ (uintptr_t)bytes, PAGE }));

	done(pthread_create(&thread, NULL, read_one_event, &event));
	expect_raw_unmapping_noticed(bytes + PAGE, mr);
	done(pthread_join(thread, NULL));
	require(event.event == UFFD_EVENT_UNMAP &&
		event.arg.remove.start == (uintptr_t)bytes + PAGE);
	expect_raw_unmapping_noticed(bytes, mr);
	expect_raw_unmapping_noticed(bytes + 2 * PAGE, mr);
	done(ibv_dereg_mr(mr));
}
