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

static void *write_a_byte(void *page)
{
	*(volatile uint8_t *)page = FRESH;
	return NULL;
}

static void set_protection(const uint8_t *page, uint64_t mode)
{
	require(!ioctl(fd, UFFDIO_WRITEPROTECT,
		       &(struct uffdio_writeprotect){ { (uintptr_t)page, PAGE }, .mode = mode }));
}

/* As a program does that takes snapshots, or tracks dirty pages. */
static void register_protected_page(int sharing)
{
	uint8_t *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
	struct uffd_msg event;
	pthread_t writer;

	memset(page, SENT, PAGE);
	if (ioctl(fd, UFFDIO_REGISTER,
		  &(struct uffdio_register){ { (uintptr_t)page, PAGE },
					     .mode = UFFDIO_REGISTER_MODE_WP }))
		err(KERNEL_LACKS_IT, "userfaultfd's write protection");
	set_protection(page, UFFDIO_WRITEPROTECT_MODE_WP);

	struct ibv_mr *mr = made(ibv_reg_mr(pd, page, PAGE, IBV_ACCESS_REMOTE_READ));

	expect_readable((struct place){ page, mr->rkey }, SENT);
	done(pthread_create(&writer, NULL, write_a_byte, page));
	while (!poll(&(struct pollfd){ fd, .events = POLLIN }, 1, 10))
		require(*(volatile uint8_t *)page == SENT);
	read_one_event(&event);
	require(event.event == UFFD_EVENT_PAGEFAULT &&
		event.arg.pagefault.flags & UFFD_PAGEFAULT_FLAG_WP);
	set_protection(page, 0);
	done(pthread_join(writer, NULL));
	done(ibv_dereg_mr(mr));
}

void run_beside_write_protection(void)
{
	story = "write protection";
	fd = (int)syscall(SYS_userfaultfd, O_NONBLOCK | UFFD_USER_MODE_ONLY);
	require(!ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	register_protected_page(MAP_PRIVATE);
	register_protected_page(MAP_SHARED);
}
