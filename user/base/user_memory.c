/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/user_memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct fault_handling {
	const struct iovec *pieces;
	size_t count;
	sigjmp_buf jump;
};

static __thread struct fault_handling *volatile current_handling
	__attribute__((tls_model("initial-exec")));

/* The signal mask is not saved, which would take a system call; SA_NODEFER leaves it as it was. */
#define RETURN_FALSE_ON_FAULT(touched, touched_count, statement) \
	do {                                                     \
		struct fault_handling here;                      \
                                                                 \
		here.pieces = (touched);                         \
		here.count = (touched_count);                    \
		if (sigsetjmp(here.jump, 0))                     \
			return false;                            \
		current_handling = &here;                        \
		__atomic_signal_fence(__ATOMIC_SEQ_CST);         \
		statement;                                       \
		__atomic_signal_fence(__ATOMIC_SEQ_CST);         \
		current_handling = NULL;                         \
	} while (0)

/* Any other fault is the program's, in a signal handler that has interrupted the copy. */
static bool is_expected(const struct fault_handling *target, const void *address)
{
	for (size_t i = 0; target && i < target->count; i++)
		if ((uintptr_t)address - (uintptr_t)target->pieces[i].iov_base <
		    target->pieces[i].iov_len)
			return true;
	return false;
}

/*
 * A handler that displaces ours may pass faults back to it. If ours then passed them on to that
 * handler again, they would go round for ever, so each installation is a function of its own.
 */
enum {
	LAYERS = 4
};
static struct sigaction displaced[2][LAYERS];

static void handle_fault(int layer, int signal_number, siginfo_t *info, void *context)
{
	const struct sigaction *next = &displaced[signal_number == SIGBUS][layer];
	bool is_fault = info->si_code > 0;
	struct fault_handling *target = current_handling;

	if (is_fault && is_expected(target, info->si_addr)) {
		current_handling = NULL;
		siglongjmp(target->jump, 1);
	}
	if (next->sa_handler == SIG_IGN && !is_fault)
		return;
	if (next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN) {
		/* A fault happens again on return, and the core file then shows its real place. */
		signal(signal_number, SIG_DFL);
		if (!is_fault)
			raise(signal_number);
		return;
	}

	sigset_t mask = next->sa_mask;

	if (!(next->sa_flags & SA_NODEFER))
		sigaddset(&mask, signal_number);
	pthread_sigmask(SIG_BLOCK, &mask, NULL);
	if (next->sa_flags & SA_RESETHAND)
		signal(signal_number, SIG_DFL);
	if (next->sa_flags & SA_SIGINFO)
		next->sa_sigaction(signal_number, info, context);
	else
		next->sa_handler(signal_number);
}

#define DEFINE_LAYER(layer)                                                                 \
	static void handle_fault_##layer(int signal_number, siginfo_t *info, void *context) \
	{                                                                                   \
		handle_fault(layer, signal_number, info, context);                          \
	}

DEFINE_LAYER(0)
DEFINE_LAYER(1)
DEFINE_LAYER(2)
DEFINE_LAYER(3)

static void (*const handlers[LAYERS])(int, siginfo_t *, void *) = {
	handle_fault_0,
	handle_fault_1,
	handle_fault_2,
	handle_fault_3,
};

static void install(int signal_number)
{
	static int layers_used[2];
	struct sigaction present, *saved = displaced[signal_number == SIGBUS];
	int *used = &layers_used[signal_number == SIGBUS], layer;

	sigaction(signal_number, NULL, &present);
	for (layer = 0; layer < *used; layer++)
		if (present.sa_sigaction == handlers[layer])
			return;
	for (layer = 0; layer < *used && saved[layer].sa_handler != present.sa_handler; layer++)
		;
	if (layer == LAYERS)
		return;
	*used = MAX(*used, layer + 1);
	saved[layer] = present;
	sigaction(signal_number,
		  &(struct sigaction){ .sa_sigaction = handlers[layer],
				       .sa_flags =
					       SA_SIGINFO | SA_NODEFER | SA_ONSTACK | SA_RESTART },
		  NULL);
}

void user_memory_protect(void)
{
	/* Whoever finds it taken may go: the holder does the same work. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	if (pthread_mutex_trylock(&lock))
		return;
	install(SIGSEGV);
	install(SIGBUS);
	pthread_mutex_unlock(&lock);
}

/*
 * Of the calls that touch one word and leave it as it is, these do not take the memory map's lock
 * for a page that is present. They wake nobody, short of a waiter on a word that holds 0x7ab.
 */
bool user_memory_probe(const void *page, bool writes)
{
	int saved = errno;
	uint32_t unwatched;
	long result =
		writes ? syscall(SYS_futex, &unwatched, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
				 FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0x7ab))
		       : syscall(SYS_futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &unwatched, 0);
	bool present = result >= 0 || errno != EFAULT;

	errno = saved;
	return present;
}

bool user_memory_try(void (*action)(void *argument), void *argument, const struct iovec *pieces,
		     size_t count)
{
	RETURN_FALSE_ON_FAULT(pieces, count, action(argument));
	return true;
}

bool user_memory_copy(void *to, const void *from, size_t size)
{
	struct iovec both[] = { { to, size }, { (void *)from, size } };

	RETURN_FALSE_ON_FAULT(both, 2, memmove(to, from, size));
	return true;
}

#define COPY_ENDING_IN(type)                                                   \
	do {                                                                   \
		type last;                                                     \
                                                                               \
		size -= sizeof(last);                                          \
		memcpy(&last, from + size, sizeof(last));                      \
		memmove(to, from, size);                                       \
		__atomic_store_n((type *)(to + size), last, __ATOMIC_RELEASE); \
	} while (0)

static __attribute__((noinline)) void copy_end_last(uint8_t *to, const uint8_t *from, size_t size)
{
	uintptr_t end = (uintptr_t)to + size;

	if (size >= 8 && end % 8 == 0)
		COPY_ENDING_IN(uint64_t);
	else if (size >= 4 && end % 4 == 0)
		COPY_ENDING_IN(uint32_t);
	else if (size)
		COPY_ENDING_IN(uint8_t);
}

bool user_memory_publish(void *to, const void *from, size_t size)
{
	struct iovec both[] = { { to, size }, { (void *)from, size } };

	RETURN_FALSE_ON_FAULT(both, 2, copy_end_last(to, from, size));
	return true;
}

bool user_memory_fetch_add(uint64_t *word, uint64_t add, uint64_t *original)
{
	struct iovec piece = { word, sizeof(*word) };

	RETURN_FALSE_ON_FAULT(&piece, 1,
			      *original = __atomic_fetch_add(word, add, __ATOMIC_SEQ_CST));
	return true;
}

bool user_memory_compare_swap(uint64_t *word, uint64_t compare, uint64_t swap, uint64_t *original)
{
	struct iovec piece = { word, sizeof(*word) };

	RETURN_FALSE_ON_FAULT(&piece, 1,
			      *original = __sync_val_compare_and_swap(word, compare, swap));
	return true;
}
