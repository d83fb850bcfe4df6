/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A stop ends a thread's epoll_wait() with EINTR, whenever it comes. Here each of the library's
 * threads gets that answer at its first wait, and runs on before its creator does.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/queue_pair.h"

static atomic_uint waits_again;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int epoll_wait(int fd, struct epoll_event *events, int room, int timeout)
{
	static __thread unsigned int calls;

	if (!calls++) {
		errno = EINTR;
		return -1;
	}
	waits_again += calls == 2;
	return epoll_pwait(fd, events, room, timeout, NULL);
}

/* The library names a thread just after starting it. */
int pthread_setname_np(pthread_t thread, const char *name)
{
	(void)thread;
	while (!strcmp(name, "xroce") && !waits_again)
		usleep(100);
	return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int main(void)
{
	struct ibv_context *context = open_device(NULL);
	struct ibv_cq *cq = made(ibv_create_cq(context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC };

	made(ibv_create_qp(made(ibv_alloc_pd(context)), &init));
	if (!waits_again)
		errx(1, "no wait was interrupted");
	return 0;
}
