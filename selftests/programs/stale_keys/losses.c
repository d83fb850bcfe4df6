/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Each way of taking memory away, and what looks like one and is not. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "stale_keys.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define OVER (MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED)
#define MOVE_TO (MREMAP_MAYMOVE | MREMAP_FIXED)
#define LARGE (40UL << 20)
#define STORY() story = __func__

static struct ibv_mr *enroll(void *start, size_t length, int more_access)
{
	return made(ibv_reg_mr(pd, start, length, FULL_ACCESS | more_access));
}

static struct place page_of(const struct ibv_mr *mr, size_t index)
{
	return (struct place){ (uint8_t *)mr->addr + index * PAGE, mr->rkey };
}

/* Through a volatile, since the compiler objects to any use of a freed address. */
static uint8_t *whole_page_of(const struct ibv_mr *mr)
{
	volatile uintptr_t address = (uintptr_t)mr->addr;

	return (uint8_t *)roundup(address, PAGE);
}

/* For a place where FRESH bytes lie now. */
static void expect_untouched(struct place place)
{
	expect_lost(place);
	require(is_all(place.bytes, FRESH, PAGE));
}

/* Each of these leaves other memory at the page. */
static void unmap(uint8_t *page)
{
	STORY();
	require(!munmap(page, 1));
	fill_hole(page, PAGE);
}

static void unmap_by_the_librarys_handle(uint8_t *page)
{
	int (*function)(void *, size_t) = made(dlsym(dlopen(LIBC_SO, RTLD_NOW), "munmap"));

	STORY();
	require(!function(page, PAGE));
	fill_hole(page, PAGE);
}

static void unmap_by_number(uint8_t *page)
{
	STORY();
	require(!syscall(SYS_munmap, page, PAGE));
	fill_hole(page, PAGE);
}

static void map_over(uint8_t *page)
{
	STORY();
	require(mmap(page, PAGE, READ_WRITE, OVER, -1, 0) == page);
}

/* Not mremap(), to which UCX 1.13 does not pass the target. */
static void move_away(uint8_t *page)
{
	STORY();
	require(syscall(SYS_mremap, page, PAGE, PAGE, MOVE_TO, map_anywhere(PAGE)) != -1);
	fill_hole(page, PAGE);
}

static void move_over(uint8_t *page)
{
	STORY();
	require(syscall(SYS_mremap, map_anywhere(PAGE), PAGE, PAGE, MOVE_TO, page) == (long)page);
}

static void grow_with_no_room(uint8_t *page)
{
	STORY();
	require(mremap(page, PAGE, 2 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
	fill_hole(page, PAGE);
}

static void shrink(uint8_t *page)
{
	STORY();
	require(mremap(page - PAGE, 2 * PAGE, PAGE, 0) == page - PAGE);
	fill_hole(page, PAGE);
}

static uint8_t *attach_segment(size_t length, void *start, int flags)
{
	int id = shmget(IPC_PRIVATE, length, 0600);
	void *bytes = shmat(id, start, flags);

	require(bytes != MAP_FAILED && !shmctl(id, IPC_RMID, NULL));
	return bytes;
}

static void attach_over(uint8_t *page)
{
	STORY();
	attach_segment(PAGE, page, SHM_REMAP);
}

static void discard(uint8_t *page)
{
	STORY();
	require(!madvise(page, PAGE, MADV_DONTNEED));
}

static void raw_discard(uint8_t *page)
{
	STORY();
	require(!raw_call(SYS_madvise, (long)page, (long)PAGE, MADV_DONTNEED, 0, 0));
}

static void raw_unmap_then_map(uint8_t *page)
{
	STORY();
	require(!raw_call(SYS_munmap, (long)page, (long)PAGE, 0, 0, 0));
	fill_hole(page, PAGE);
}

static void raw_unmap(uint8_t *page)
{
	STORY();
	require(!raw_call(SYS_munmap, (long)page, (long)PAGE, 0, 0, 0));
	raw_fill_hole(page);
}

static void raw_map_over(uint8_t *page)
{
	STORY();
	require(raw_call(SYS_mmap, (long)page, (long)PAGE, READ_WRITE, OVER, -1) == (long)page);
}

static void raw_move_away(uint8_t *page)
{
	long size = (long)PAGE, target = (long)map_anywhere(PAGE);

	STORY();
	require(raw_call(SYS_mremap, (long)page, size, size, MOVE_TO, target) == target);
	raw_fill_hole(page);
}

static void lose_the_middle_page(void (*replace)(uint8_t *page))
{
	struct ibv_mr *mr = enroll(map_anywhere(3 * PAGE), 3 * PAGE, IBV_ACCESS_MW_BIND);
	struct ibv_mr *on_demand = enroll(mr->addr, 3 * PAGE, IBV_ACCESS_ON_DEMAND);
	struct place middle = page_of(mr, 1);

	replace(middle.bytes);
	memset(middle.bytes, FRESH, PAGE);
	expect_untouched(middle);

	/* A request that gets under way first. */
	struct connection connection = connection_open();

	post(connection, IBV_WR_RDMA_WRITE, page_of(mr, 0), MIN(3 * PAGE, MESSAGE), false);
	require(3 * PAGE > MESSAGE || next_status(connection) == IBV_WC_REM_ACCESS_ERR);
	require(is_all(middle.bytes, FRESH, PAGE));
	connection_close(connection);

	struct ibv_mr *successor = enroll(middle.bytes, PAGE, 0);

	expect_reachable(page_of(mr, 0));
	expect_reachable(page_of(mr, 2));
	expect_reachable(page_of(on_demand, 1));
	expect_reachable(page_of(successor, 0));
	done(ibv_dereg_mr(successor));
	done(ibv_dereg_mr(on_demand));
	done(ibv_dereg_mr(mr));
}

static void free_a_large_buffer(void)
{
	struct ibv_mr *mr = enroll(made(malloc(LARGE)), LARGE, 0);
	uint8_t *page = whole_page_of(mr);

	STORY();
	free(mr->addr);
	fill_hole(page, PAGE);
	expect_untouched((struct place){ page, mr->rkey });
	done(ibv_dereg_mr(mr));
}

static void reallocate_a_large_buffer(void)
{
	struct ibv_mr *mr = enroll(made(malloc(LARGE)), LARGE, 0);
	uint8_t *page = whole_page_of(mr);

	STORY();
	/* It cannot grow in place, whether or not this finds room. */
	(void)mmap(page + LARGE, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
		   -1, 0);

	void *moved = made(realloc(mr->addr, 2 * LARGE));

	fill_hole(page, PAGE);
	expect_untouched((struct place){ page, mr->rkey });
	done(ibv_dereg_mr(mr));
	free(moved);
}

/* The main thread's heap shrinks by brk(), and another's by madvise() or mmap(). */
static void *free_the_top_of_the_heap(void *unused)
{
	enum {
		PIECE = 100000,
		PIECES = 100,
		MORE_PIECES = PIECES + 3
	};
	uint8_t *pieces[MORE_PIECES];
	struct ibv_mr *mr = enroll(map_anywhere(PAGE), PAGE, 0);
	/* Room for what the library allocates, which would otherwise hold the top. */
	void *volatile room = made(malloc(PIECE));

	STORY();
	for (int i = 0; i < PIECES; i++)
		pieces[i] = made(malloc(PIECE));

	uint8_t *last = pieces[PIECES - 1];

	free(room);
	done(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, last, PIECE, 0));
	for (int i = PIECES - 1; i >= 0; i--)
		free(pieces[i]);
	for (int i = 0; i < MORE_PIECES; i++)
		pieces[i] = memset(made(malloc(PIECE)), FRESH, PIECE);

	struct place place = page_of(mr, 1);
	uint8_t before[64];

	memcpy(before, place.bytes, sizeof(before));
	expect_lost(place);
	require(!memcmp(before, place.bytes, sizeof(before)));
	done(ibv_dereg_mr(mr));
	for (int i = 0; i < MORE_PIECES; i++)
		free(pieces[i]);
	return unused;
}

static void detach_a_segment(void)
{
	struct ibv_mr *mr = enroll(attach_segment(3 * PAGE, NULL, 0), 3 * PAGE, 0);

	STORY();
	require(!mprotect(page_of(mr, 1).bytes, PAGE, PROT_READ));
	require(!shmdt(mr->addr));
	fill_hole(mr->addr, 3 * PAGE);
	expect_untouched(page_of(mr, 0));
	expect_untouched(page_of(mr, 2));
	done(ibv_dereg_mr(mr));
}

/* The call fails, and discards what is mapped all the same. */
static void discard_across_a_hole(void)
{
	struct ibv_mr *mr = enroll(map_anywhere(3 * PAGE), 3 * PAGE, 0);

	STORY();
	require(!munmap(page_of(mr, 1).bytes, PAGE));
	require(madvise(mr->addr, 3 * PAGE, MADV_DONTNEED) && errno == ENOMEM);
	memset(page_of(mr, 2).bytes, FRESH, PAGE);
	expect_untouched(page_of(mr, 2));
	done(ibv_dereg_mr(mr));
}

static void leave_a_hole(int more_access)
{
	struct ibv_mr *mr = enroll(map_anywhere(3 * PAGE), 3 * PAGE, more_access);

	STORY();
	require(!mprotect(mr->addr, PAGE, PROT_NONE));
	expect_lost(page_of(mr, 0));
	require(!mprotect(mr->addr, PAGE, READ_WRITE));
	expect_reachable(page_of(mr, 0));
	require(!munmap(page_of(mr, 1).bytes, PAGE));
	expect_lost(page_of(mr, 1));
	done(ibv_dereg_mr(mr));
}

static void use_a_window_and_reregister(void)
{
	struct ibv_mr *mr = enroll(map_anywhere(PAGE), PAGE, IBV_ACCESS_MW_BIND);
	struct ibv_mw *window = made(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
	struct ibv_mw_bind bind = { .bind_info = { mr, (uintptr_t)mr->addr, PAGE, REMOTE_ACCESS } };
	struct connection connection = connection_open();

	done(ibv_bind_mw(connection.requester, window, &bind));
	require(next_status(connection) == IBV_WC_SUCCESS);
	unmap(mr->addr);
	STORY();
	post(connection, IBV_WR_RDMA_WRITE, (struct place){ mr->addr, window->rkey }, 8, false);
	require(next_status(connection) == IBV_WC_REM_ACCESS_ERR);
	connection_close(connection);
	done(ibv_dealloc_mw(window));
	done(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS));
	expect_untouched(page_of(mr, 0));
	done(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, mr->addr, PAGE, 0));
	expect_reachable(page_of(mr, 0));
	done(ibv_dereg_mr(mr));
}

void run_losses(void)
{
	void (*const ways[])(uint8_t *) = {
		unmap,
		unmap_by_the_librarys_handle,
		unmap_by_number,
		map_over,
		move_away,
		move_over,
		grow_with_no_room,
		shrink,
		attach_over,
		discard,
		raw_unmap_then_map,
	};
	pthread_t thread;

	/* Also keeps malloc() from raising its thresholds. */
	require(mallopt(M_TRIM_THRESHOLD, 128 << 10));
	free_the_top_of_the_heap(NULL);
	done(pthread_create(&thread, NULL, free_the_top_of_the_heap, NULL));
	done(pthread_join(thread, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		lose_the_middle_page(ways[i]);
	free_a_large_buffer();
	reallocate_a_large_buffer();
	detach_a_segment();
	discard_across_a_hole();
	leave_a_hole(0);
	leave_a_hole(IBV_ACCESS_ON_DEMAND);
	use_a_window_and_reregister();
}

void run_raw_losses(void)
{
	lose_the_middle_page(raw_unmap);
	lose_the_middle_page(raw_map_over);
	lose_the_middle_page(raw_move_away);
	lose_the_middle_page(raw_discard);
}

static void free_within_the_heap(void)
{
	struct ibv_mr *mr = enroll(made(malloc(3 * PAGE)), 3 * PAGE, 0);
	void *spacer = made(malloc(3 * PAGE));
	struct connection connection = connection_open();
	struct place place = { whole_page_of(mr), mr->rkey };

	STORY();
	free(mr->addr);
	post(connection, IBV_WR_RDMA_READ, place, 8, false);
	require(next_status(connection) == IBV_WC_SUCCESS);
	connection_close(connection);
	done(ibv_dereg_mr(mr));
	free(spacer);
}

static void make_calls_that_take_nothing(void)
{
	uint8_t *bytes = map_anywhere(4 * PAGE);
	struct ibv_mr *mr = enroll(bytes + PAGE, PAGE, 0);

	STORY();
	require(munmap(bytes + 1, 2 * PAGE) && errno == EINVAL);
	require(mmap(bytes, 2 * PAGE, READ_WRITE, MAP_PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED &&
		errno == EBADF);
	require(mremap(bytes, 2 * PAGE, 3 * PAGE, 0) == MAP_FAILED && errno == ENOMEM);
	require(shmdt(mr->addr) && errno == EINVAL);
	require(!munmap(bytes + 3 * PAGE, PAGE));
	/* The kernel refuses this if registering has split the mapping. */
	require(mremap(bytes, 3 * PAGE, 4 * PAGE, MREMAP_MAYMOVE) == bytes);
	require(!munmap(bytes, PAGE) && !munmap(bytes + 2 * PAGE, 2 * PAGE));

	pid_t child = fork();
	int status;

	if (!child)
		_exit(munmap(mr->addr, PAGE) || ibv_dereg_mr(mr));
	require(waitpid(child, &status, 0) == child && !status);
	expect_reachable(page_of(mr, 0));
	done(ibv_dereg_mr(mr));
}

static void discard_shared_pages(void)
{
	struct ibv_mr *mr = enroll(attach_segment(PAGE, NULL, 0), PAGE, 0);

	STORY();
	require(!madvise(mr->addr, PAGE, MADV_DONTNEED));
	require(!raw_call(SYS_madvise, (long)mr->addr, (long)PAGE, MADV_DONTNEED, 0, 0));
	expect_reachable(page_of(mr, 0));
	done(ibv_dereg_mr(mr));
}

/* The kernel leaves pinned pages where they are. */
static void free_pages_lazily(void)
{
	struct ibv_mr *mr = enroll(map_anywhere(PAGE), PAGE, 0);

	STORY();
	require(!madvise(mr->addr, PAGE, MADV_FREE));
	expect_reachable(page_of(mr, 0));
	done(ibv_dereg_mr(mr));
}

void run_survivals(void)
{
	free_within_the_heap();
	make_calls_that_take_nothing();
	discard_shared_pages();
	free_pages_lazily();
}
