/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The daemon's protocol, against a real daemon in this process. It needs root, and makes its own
 * network namespace, /run and /dev. An input is a run of steps on a few connections.
 * The first of them keeps its port from one input to the next, since a port is slow to make.
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "daemon/faults.h"
#include "daemon/lifecycle.h"
#include "daemon/options.h"
#include "daemon/server.h"
#include "daemon/session.h"
#include "host/veth.h"
#include "wire/checksum.h"

enum {
	CONNECTIONS = 4,
	MOST_STEPS = 64,
	NOBODY = 65534,
	PORT_SHARE = 64, /* one input in so many may make more */
};

enum step_flags {
	STEP_CONNECTION = CONNECTIONS - 1,
	STEP_HANG_UP = 1 << 2,
	STEP_RAW = 1 << 3, /* the bytes are the whole message, and not just the request's union */
	STEP_WITH_FDS = 1 << 4,
	STEP_LAST_QPN = 1 << 5,
	STEP_SCRIBBLE = 1 << 6, /* the bytes go into the stats as well */
	STEP_PREPARE = 1 << 7, /* it first asks for a session and a port */
};

struct step {
	uint8_t flags, op, size;
};

static struct fuzzed_client {
	int fd;
	struct fd_list session;
	uint32_t last_qpn;
} clients[CONNECTIONS];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Capabilities are a thread's, and this one drops those that we and LeakSanitizer need. */
static void *start_in_thread(__attribute__((unused)) void *argument)
{
	if (daemon_start())
		errx(1, "cannot start the daemon");
	return NULL;
}

static void start_daemon(void)
{
	pthread_t thread;

	if (unshare(CLONE_NEWNET | CLONE_NEWNS) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("run", "/run", "tmpfs", 0, NULL) || mount("dev", "/dev", "tmpfs", 0, NULL) ||
	    mknod("/dev/null", S_IFCHR | 0666, makedev(1, 3)))
		err(1, "a sandbox needs root");
	daemon_options.interface = "nic";
	if (veth_create(&(struct veth_end){ "nic", 10 }, &(struct veth_end){ "peer", 11 }, -1) ||
	    veth_start(10, -1, -1, -1) || veth_start(11, -1, -1, -1) ||
	    pthread_create(&thread, NULL, start_in_thread, NULL) || pthread_join(thread, NULL))
		errx(1, "cannot make the daemon's interface or thread");
}

/* The last connection is root's. A socket pair's peer is whoever made it. */
static void connect_client(struct fuzzed_client *client)
{
	int pair[2];

	syscall(SYS_setresuid, -1, client == &clients[CONNECTIONS - 1] ? 0 : NOBODY, -1);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair))
		err(1, "socketpair");
	syscall(SYS_setresuid, -1, 0, -1);
	server_add(pair[1]);
	client->fd = pair[0];
}

static void settle(void)
{
	loop_turn(false);
	jobs_finish();
}

static void hang_up(struct fuzzed_client *client)
{
	if (client->fd)
		close(client->fd);
	fd_list_close(&client->session);
	*client = (struct fuzzed_client){ 0 };
}

static void take_replies(struct fuzzed_client *client, uint32_t op)
{
	struct xroce_reply reply;
	struct fd_list fds;

	for (size_t size = sizeof(reply); !protocol_receive(client->fd, &reply, &size, &fds);
	     size = sizeof(reply)) {
		if (op == XROCE_OP_ALLOC_QPN && size == sizeof(reply) && !reply.error)
			client->last_qpn = reply.qpn;
		if (op == XROCE_OP_OPEN_SESSION && !client->session.count)
			client->session = fds;
		else
			fd_list_close(&fds);
	}
}

static void take_step(const struct step *step, const uint8_t *bytes, bool may_make_ports)
{
	struct fuzzed_client *client = &clients[step->flags & STEP_CONNECTION];
	struct xroce_request request = { .version = XROCE_VERSION, .op = step->op % 16 };
	struct fd_list fds = { 0 };

	if (step->flags & STEP_RAW)
		memcpy(&request, bytes, MIN(step->size, sizeof(request)));
	else
		memcpy(&request.fault, bytes, MIN(step->size, sizeof(request.fault)));
	/* Stopping is once only, and a capture's ring takes long to make. */
	if ((request.op == XROCE_OP_STOP || request.op == XROCE_OP_CAPTURE) &&
	    client == &clients[CONNECTIONS - 1])
		return;
	if (request.op == XROCE_OP_OPEN_PORT && !may_make_ports)
		return;
	if (step->flags & STEP_LAST_QPN)
		request.qpn = clients[step->op / 16 % CONNECTIONS].last_qpn;
	if (step->flags & STEP_SCRIBBLE && client->session.count &&
	    pwrite(client->session.fds[XROCE_FD_STATS], bytes, step->size,
		   offsetof(struct xroce_client_stats, slots_used)) < 0)
		err(1, "pwrite");
	for (unsigned int i = 0;
	     step->flags & STEP_WITH_FDS && i < clients[0].session.count && i <= step->op / 64U;
	     i++)
		fds.fds[fds.count++] =
			clients[0].session.fds[(XROCE_FD_STATS + i) % XROCE_SESSION_FDS];

	if (!client->fd)
		connect_client(client);
	if (step->flags & STEP_RAW)
		protocol_send(client->fd, bytes, step->size, &fds);
	else
		protocol_send(client->fd, &request, sizeof(request), &fds);
	settle();
	take_replies(client, request.op);
	if (step->flags & STEP_HANG_UP)
		hang_up(client);
}

static void prepare(uint8_t connection, bool may_make_ports)
{
	static const uint8_t nothing;

	for (int op = XROCE_OP_OPEN_SESSION; op <= XROCE_OP_OPEN_PORT; op++)
		take_step(&(struct step){ connection, op, 0 }, &nothing, may_make_ports);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *end = data + size;
	struct step step;
	uint32_t slot = 0, ports = 0;

	if (!saved) {
		start_daemon();
		prepare(0, true);
	}

	bool may_make_ports = checksum_fold(checksum_add(0, data, size)) % PORT_SHARE == 0;

	for (int steps = 0; steps < MOST_STEPS && end - data >= (ptrdiff_t)sizeof(step); steps++) {
		memcpy(&step, data, sizeof(step));
		data += sizeof(step);
		step.size = MIN(step.size, end - data);
		if (!(step.flags & STEP_CONNECTION))
			step.flags &= ~(STEP_HANG_UP | STEP_WITH_FDS | STEP_RAW);
		if (step.flags & STEP_PREPARE)
			prepare(step.flags & STEP_CONNECTION, may_make_ports);
		take_step(&step, data, may_make_ports);
		data += step.size;
	}
	for (int i = 1; i < CONNECTIONS; i++)
		hang_up(&clients[i]);
	settle();
	fault_clear(0, &(struct xroce_reply){ 0 });

	/* Whatever the clients did, only the first's session and port stay, and the daemon's. */
	while (port_next(&slot))
		ports++;
	if (ports != 2 || sessions.next != sessions.prev || !daemon_should_run())
		__builtin_trap();
	return 0;
}
