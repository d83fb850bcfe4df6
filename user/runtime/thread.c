/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/thread.h"

#include <signal.h>

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	sigset_t blocked, saved;

	/* But for those from memory that went away. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &saved);

	int error = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (!error)
		pthread_setname_np(*thread, name);
	return error;
}
