/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Each story runs in a child, where cmocka's own handlers are out of the way. */
#include "base/user_memory.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit/support/fabric.h"
#include "unit/support/unit.h"

enum {
	PAGE = 1 << 16,
	HANDLED = 42
};

static struct sigaction displaced;

static void *map_page(int protection, int fd)
{
	void *page = mmap(NULL, PAGE, protection, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	require(page != MAP_FAILED);
	return page;
}

/* Returns its exit status, or minus the signal that killed it. */
static int fate_of(void (*story)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		signal(SIGSEGV, SIG_DFL);
		signal(SIGBUS, SIG_DFL);
		alarm(60);
		story();
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

static void require_unwritable(void *page)
{
	uint64_t word = 0;

	require(!user_memory_copy(page, &word, sizeof(word)));
	require(!user_memory_publish(page, &word, sizeof(word)));
	require(!user_memory_fetch_add(page, 1, &word));
	require(!user_memory_compare_swap(page, 0, 1, &word));
}

static void touch_what_is_gone(void)
{
	int fd = memfd_create("truncated", 0);
	uint64_t word;

	require(!ftruncate(fd, PAGE));

	void *read_only = map_page(PROT_READ, -1), *unmapped = map_page(PROT_WRITE, -1);
	void *gone[] = { unmapped, map_page(PROT_NONE, -1), map_page(PROT_WRITE, fd) };

	require(!munmap(unmapped, PAGE) && !ftruncate(fd, 0));
	user_memory_protect();
	for (size_t i = 0; i < ARRAY_SIZE(gone); i++) {
		require_unwritable(gone[i]);
		require(!user_memory_copy(&word, gone[i], sizeof(word)));
	}
	require_unwritable(read_only);
	require(user_memory_copy(&word, read_only, sizeof(word)));
}

static void unmapped_protected_and_truncated_memory_fail_the_call(NO_STATE)
{
	assert_int_equal(fate_of(touch_what_is_gone), 0);
}

static void crash(void)
{
	volatile uint8_t *page = map_page(PROT_NONE, -1);

	user_memory_protect();
	require_unwritable((void *)page);
	/* Neither a call that failed nor one that worked may leave a landing place behind. */
	require(user_memory_copy(&(uint8_t){ 0 }, "x", 1));
	*page = 1;
}

static void get_sent_a_signal(void)
{
	user_memory_protect();
	kill(getpid(), SIGBUS);
}

static void programs_own_fault_still_kills_it(NO_STATE)
{
	assert_int_equal(fate_of(crash), -SIGSEGV);
	assert_int_equal(fate_of(get_sent_a_signal), -SIGBUS);
}

static void exit_if_told_the_address(int signal_number, siginfo_t *info, void *context)
{
	_exit(signal_number == SIGSEGV && info->si_addr && context ? HANDLED : 1);
}

static void pass_back(int signal_number, siginfo_t *info, void *context)
{
	displaced.sa_sigaction(signal_number, info, context);
}

static void handle_with(void (*handler)(int, siginfo_t *, void *))
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO },
		  &displaced);
}

static void crash_with_an_earlier_handler(void)
{
	handle_with(exit_if_told_the_address);
	crash();
}

static void crash_with_a_later_handler(void)
{
	user_memory_protect();
	crash_with_an_earlier_handler();
}

static void programs_own_fault_reaches_its_handler(NO_STATE)
{
	assert_int_equal(fate_of(crash_with_an_earlier_handler), HANDLED);
	assert_int_equal(fate_of(crash_with_a_later_handler), HANDLED);
}

static void crash_with_a_handler_that_passes_back(void)
{
	handle_with(exit_if_told_the_address);
	user_memory_protect();
	handle_with(pass_back);
	crash();
}

static void handlers_that_pass_faults_on_make_no_loop(NO_STATE)
{
	assert_int_equal(fate_of(crash_with_a_handler_that_passes_back), HANDLED);
}

static uint8_t *barrier;

/* As a collector's write barrier does. */
static void lift_barrier(__attribute__((unused)) int signal_number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c) */
	mprotect(barrier, PAGE, PROT_READ | PROT_WRITE);
}

static void write_past_barrier(__attribute__((unused)) int signal_number)
{
	*(volatile uint8_t *)barrier = 1;
}

static void get_interrupted(void *piece)
{
	raise(SIGUSR1);
	*(volatile uint8_t *)piece = 1;
}

static void fault_in_a_handler(void)
{
	struct iovec there = { map_page(PROT_WRITE, -1), PAGE },
		     gone = { map_page(PROT_NONE, -1), PAGE };

	barrier = map_page(PROT_READ, -1);
	signal(SIGSEGV, lift_barrier);
	signal(SIGUSR1, write_past_barrier);
	user_memory_protect();
	require(user_memory_try(get_interrupted, there.iov_base, &there, 1) && *barrier);
	require(!mprotect(barrier, PAGE, PROT_READ));
	require(!user_memory_try(get_interrupted, gone.iov_base, &gone, 1));
}

static void fault_of_a_handler_that_interrupts_a_copy_is_the_programs(NO_STATE)
{
	assert_int_equal(fate_of(fault_in_a_handler), 0);
}

static void publishing_copies_exactly_at_any_size_and_alignment(NO_STATE)
{
	static const char text[] = "abcdefghijklmnopqrstuvwx";

	for (size_t offset = 0; offset < 8; offset++) {
		for (size_t size = 0; size < sizeof(text); size++) {
			char published[40] = { 0 }, copied[40] = { 0 };

			memcpy(copied + offset, text, size);
			assert_true(user_memory_publish(published + offset, text, size));
			assert_memory_equal(published, copied, sizeof(copied));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(unmapped_protected_and_truncated_memory_fail_the_call),
		cmocka_unit_test(programs_own_fault_still_kills_it),
		cmocka_unit_test(programs_own_fault_reaches_its_handler),
		cmocka_unit_test(handlers_that_pass_faults_on_make_no_loop),
		cmocka_unit_test(fault_of_a_handler_that_interrupts_a_copy_is_the_programs),
		cmocka_unit_test(publishing_copies_exactly_at_any_size_and_alignment),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
