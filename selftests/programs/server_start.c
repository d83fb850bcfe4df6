/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Starts as a server does: it goes to the background, closes its descriptors, clears its
 * environment and gives up root. Only after a pause does it listen through rdma_cm.
 *
 *   server_start UID SECONDS LOG
 */
#include <fcntl.h>
#include <grp.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/queue_pair.h"

int main(int argc, char **argv)
{
	struct sockaddr_in any = { .sin_family = AF_INET };
	struct rdma_cm_id *id;

	if (argc != 4)
		errx(2, "usage: server_start UID SECONDS LOG");

	uid_t uid = strtoul(argv[1], NULL, 10);

	done(daemon(0, 0));
	dup2(open(argv[3], O_WRONLY | O_CREAT | O_APPEND, 0644), STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	done(clearenv());
	done(setgroups(0, NULL));
	done(setgid(uid));
	done(setuid(uid));
	sleep(strtoul(argv[2], NULL, 10));
	done(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	done(rdma_bind_addr(id, (struct sockaddr *)&any));
	done(rdma_listen(id, 1));
	made(fopen("/sys/class/infiniband/xroce0/node_guid", "re"));
	warnx("listens as user %u", geteuid());
	return 0;
}
