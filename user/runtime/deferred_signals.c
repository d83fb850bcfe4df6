/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/deferred_signals.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIGNAL_BIT(number) (1ULL << ((number)-1))
/* The kernel kills a thread that has blocked these when it causes one. */
#define FAULT_SIGNALS                                                                         \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* The kernel's sets, since the C library's take much stack. Returns the mask that there was. */
static uint64_t mask_signals(int how, uint64_t signals)
{
	uint64_t before;

	syscall(SYS_rt_sigprocmask, how, &signals, &before, sizeof(signals));
	return before;
}

uint64_t signals_defer(void)
{
	return mask_signals(SIG_BLOCK, ~FAULT_SIGNALS);
}

void signals_release(uint64_t programs_mask)
{
	mask_signals(SIG_SETMASK, programs_mask);
}

/* Its frame must not lie under the work that its caller does. */
__attribute__((noinline)) bool signals_would_interrupt(uint64_t programs_mask)
{
	struct sigaction action;
	uint64_t pending;

	syscall(SYS_rt_sigpending, &pending, sizeof(pending));
	for (pending &= ~programs_mask; pending; pending &= pending - 1)
		if (!sigaction(__builtin_ctzll(pending) + 1, NULL, &action) &&
		    action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
		    !(action.sa_flags & SA_RESTART))
			return true;
	return false;
}
