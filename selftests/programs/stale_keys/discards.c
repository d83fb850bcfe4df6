/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Advice that empties page tables: a key dies with the bytes, and lives if they come back. */
#include <dlfcn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "stale_keys.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

enum {
	GUARD_INSTALL = 102,
	GUARD_REMOVE = 103,
	IN_FILE = 0x11,
};

enum kind {
	ANONYMOUS,
	SHARED,
	FILE_PAGE,
	WRITTEN_FILE_PAGE,
	ANOTHER_FILE_PAGE,
	KINDS
};

typedef void advise_fn(uint8_t *start, size_t length, int advice);

static int file_of(size_t length)
{
	int fd = memfd_create("pages", 0);
	uint8_t *bytes = map_anywhere(length);

	require(write(fd, memset(bytes, IN_FILE, length), length) == (ssize_t)length);
	return fd;
}

/* A page of each kind. The written one is read-only by then, as relocated data is. */
static struct ibv_mr *register_every_kind(void)
{
	uint8_t *bytes = memset(map_anywhere(KINDS * PAGE), SENT, PAGE);
	uint8_t *file_pages = bytes + FILE_PAGE * PAGE;
	int fd = file_of(KINDS * PAGE);

	require(mmap(bytes + PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED);
	require(mmap(file_pages, 3 * PAGE, READ_WRITE, MAP_PRIVATE | MAP_FIXED, fd, 0) ==
		file_pages);
	memset(bytes + WRITTEN_FILE_PAGE * PAGE, SENT, PAGE);
	require(!mprotect(file_pages, 3 * PAGE, PROT_READ) && !close(fd));
	return made(ibv_reg_mr(pd, bytes, KINDS * PAGE, IBV_ACCESS_REMOTE_READ));
}

static struct place page_of(const struct ibv_mr *mr, size_t index)
{
	return (struct place){ (uint8_t *)mr->addr + index * PAGE, mr->rkey };
}

static void expect_only_files_kept(struct ibv_mr *mr)
{
	expect_unreadable(page_of(mr, ANONYMOUS));
	expect_readable(page_of(mr, SHARED), IN_FILE);
	expect_readable(page_of(mr, FILE_PAGE), IN_FILE);
	expect_unreadable(page_of(mr, WRITTEN_FILE_PAGE));
	expect_readable(page_of(mr, ANOTHER_FILE_PAGE), IN_FILE);
	done(ibv_dereg_mr(mr));
}

/* Twice, since the second time finds no page. */
static void discard_every_kind(advise_fn *advise, int advice)
{
	struct ibv_mr *mr = register_every_kind();

	advise(mr->addr, mr->length, advice);
	advise(mr->addr, mr->length, advice);
	expect_only_files_kept(mr);
}

static void by_the_library(uint8_t *start, size_t length, int advice)
{
	require(!madvise(start, length, advice));
}

static void discard_a_read_only_file(void)
{
	uint8_t *bytes = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file_of(PAGE), 0);
	struct ibv_mr *mr = made(ibv_reg_mr(pd, bytes, PAGE, IBV_ACCESS_REMOTE_READ));

	story = __func__;
	by_the_library(bytes, PAGE, MADV_DONTNEED);
	expect_readable(page_of(mr, 0), IN_FILE);
	done(ibv_dereg_mr(mr));
}

/* The kernel discards up to the locked page, and then fails. */
static void fail_halfway(void)
{
	uint8_t *bytes = memset(map_anywhere(3 * PAGE), SENT, 3 * PAGE);
	struct ibv_mr *mr = made(ibv_reg_mr(pd, bytes, 3 * PAGE, FULL_ACCESS));

	story = __func__;
	require(!syscall(SYS_mlock, bytes + PAGE, PAGE));
	require(madvise(bytes, 3 * PAGE, MADV_DONTNEED) && errno == EINVAL && !bytes[0]);
	expect_unreadable(page_of(mr, 0));
	expect_readable(page_of(mr, 1), SENT);
	expect_readable(page_of(mr, 2), SENT);
	done(ibv_dereg_mr(mr));
}

static void change_a_shared_file(void)
{
	uint8_t *bytes = mmap(NULL, 3 * PAGE, READ_WRITE, MAP_SHARED, file_of(3 * PAGE), 0);
	struct ibv_mr *mr = made(ibv_reg_mr(pd, bytes, 3 * PAGE, FULL_ACCESS));

	story = __func__;
	by_the_library(bytes, PAGE, MADV_REMOVE);
	require(!remap_file_pages(bytes + PAGE, PAGE, 0, 0, 0));
	expect_unreadable(page_of(mr, 0));
	expect_unreadable(page_of(mr, 1));
	expect_readable(page_of(mr, 2), IN_FILE);
	done(ibv_dereg_mr(mr));
}

void run_discards(void)
{
	discard_a_read_only_file();
	story = "MADV_DONTNEED";
	discard_every_kind(by_the_library, MADV_DONTNEED);
	fail_halfway();
	change_a_shared_file();
}

void run_guards(void)
{
	struct ibv_mr *mr = register_every_kind();

	story = "MADV_GUARD_INSTALL";
	if (madvise(mr->addr, mr->length, GUARD_INSTALL))
		err(KERNEL_LACKS_IT, "guard pages in a file's mapping");
	by_the_library(mr->addr, mr->length, GUARD_INSTALL);
	for (int kind = 0; kind < KINDS; kind++)
		expect_unreadable(page_of(mr, kind));
	by_the_library(mr->addr, mr->length, GUARD_REMOVE);
	expect_only_files_kept(mr);
}

/* Older C libraries lack the function. */
static long advise_process(const struct iovec *ranges, size_t count, int advice)
{
	ssize_t (*function)(int, const struct iovec *, size_t, int, unsigned int) =
		dlsym(RTLD_DEFAULT, "process_madvise");
	int self = (int)syscall(SYS_pidfd_open, getpid(), 0);

	return function ? function(self, ranges, count, advice, 0)
			: syscall(SYS_process_madvise, self, ranges, count, advice, 0);
}

static void by_pidfd(uint8_t *start, size_t length, int advice)
{
	struct iovec ranges[] = { { start, PAGE }, { start + PAGE, length - PAGE } };

	require(advise_process(ranges, ARRAY_SIZE(ranges), advice) == (long)length);
}

void run_process_advice(void)
{
	uint8_t *bytes = memset(map_anywhere(2 * PAGE), SENT, 2 * PAGE);
	struct iovec second_is_bad[] = { { bytes, PAGE }, { bytes + PAGE + 1, 1 } };

	story = "process_madvise";
	if (advise_process(&(struct iovec){ map_anywhere(PAGE), PAGE }, 1, MADV_DONTNEED) < 0)
		err(KERNEL_LACKS_IT, "MADV_DONTNEED by process_madvise");
	discard_every_kind(by_pidfd, MADV_DONTNEED);

	struct ibv_mr *mr = made(ibv_reg_mr(pd, bytes, 2 * PAGE, FULL_ACCESS));

	require(advise_process(NULL, 1, MADV_DONTNEED) == -1 && errno == EFAULT);
	require(advise_process(second_is_bad, 2, MADV_DONTNEED) == (long)PAGE);
	expect_unreadable(page_of(mr, 0));
	expect_readable(page_of(mr, 1), SENT);
	done(ibv_dereg_mr(mr));
}
