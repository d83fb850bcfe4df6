/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Takes all that a user may have. */
#include <sys/resource.h>

#include "unruly.h"

static void allow_many_files(void)
{
	struct rlimit files;

	check(!getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	check(!setrlimit(RLIMIT_NOFILE, &files));
}

static void print_limit(const char *what, unsigned int count)
{
	printf("%u %s: %s\n", count, what, reply.reason);
}

void exhaust_quotas(__attribute__((unused)) const char *argument)
{
	unsigned int qpns = 0, connections = 0;
	struct client client;
	int error = 0;

	allow_many_files();
	while (error != EDQUOT) {
		check(!open_client(&client));
		connections++;
		while (!(error = call_op(client.fd, XROCE_OP_ALLOC_QPN)))
			qpns++;
		check(error == ENOMEM || error == EDQUOT);
	}
	print_limit("QP numbers", qpns);

	while (!(error = open_client(&client)))
		connections++;
	check(error == EDQUOT);
	print_limit("ports", connections++);

	while (!(error = call_op(connect_to_daemon(), XROCE_OP_QUERY)))
		connections++;
	check(error == EDQUOT);
	print_limit("connections", connections);
	hold();
}

/* The sockets of a deleted port still pin its frames, so they must still count. */
void hoard_memory(__attribute__((unused)) const char *argument)
{
	struct client client, first;
	unsigned int ports = 1;
	int error;

	allow_many_files();
	check(!open_client(&first));
	close(first.fd);
	while (!(error = open_client(&client)) || !strstr(reply.reason, "locked")) {
		check(!error || error == EDQUOT);
		close(client.fd);
		fd_list_close(&client.session);
		ports += !error;
		check(ports < 100);
	}
	print_limit("deleted ports", ports);
	fd_list_close(&first.port);
	check(!call_op(client.fd, XROCE_OP_OPEN_PORT));
}
