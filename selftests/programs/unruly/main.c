/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "unruly.h"

struct xroce_reply reply;
struct fd_list reply_fds;

int connect_to_daemon(void)
{
	int fd = -1;

	check(!protocol_connect("xroce0", &fd));
	return fd;
}

int call(int fd, struct xroce_request request)
{
	return protocol_call(fd, &request, NULL, &reply, &reply_fds);
}

int call_op(int fd, enum xroce_op op)
{
	return call(fd, (struct xroce_request){ .op = op });
}

int open_client(struct client *client)
{
	client->fd = connect_to_daemon();
	check(!call_op(client->fd, XROCE_OP_OPEN_SESSION));
	client->session = reply_fds;

	int error;

	while ((error = call_op(client->fd, XROCE_OP_OPEN_PORT)) == EAGAIN)
		usleep(1000);
	client->port = reply_fds;
	client->layout = reply.port;
	return error;
}

void hold(void)
{
	puts("ready");
	for (;;)
		pause();
}

/* The child keeps the port's sockets, but not the connection. */
static void leave_child(__attribute__((unused)) const char *argument)
{
	struct client client;

	check(!open_client(&client));
	if (fork())
		return;
	close(client.fd);
	hold();
}

static void print_qpns(const char *count)
{
	struct client client;

	check(!open_client(&client));
	for (long left = strtol(count, NULL, 0); left > 0; left--) {
		check(!call_op(client.fd, XROCE_OP_ALLOC_QPN));
		printf("%u\n", reply.qpn);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(const char *argument);
	} modes[] = {
		{ "frame", send_frame },
		{ "gso", send_gso_buffer },
		{ "stall", stall },
		{ "flood", flood },
		{ "lie", lie },
		{ "quotas", exhaust_quotas },
		{ "hoard", hoard_memory },
		{ "child", leave_child },
		{ "qpns", print_qpns },
		{ "leave", leave_delayed_ack },
		{ "userfaultfd", offer_userfaultfd },
	};

	setlinebuf(stdout);
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(modes); i++) {
		if (!strcmp(argv[1], modes[i].name)) {
			modes[i].run(argc > 2 ? argv[2] : "");
			return 0;
		}
	}
	errx(2,
	     "usage: unruly frame CASE | gso CASE | leave | stall | flood | lie QPN | quotas | hoard | child | qpns N | userfaultfd");
}
