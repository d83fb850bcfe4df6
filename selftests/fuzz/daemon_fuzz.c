/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The daemon's protocol, against a real daemon in this process. It needs root, and makes its own
 * network namespace, /run and /dev. An input is a run of steps on a few connections.
 * The first of them keeps its port from one input to the next, since a port is slow to make.
 */
#include <err.h>
#include <errno.h>
#include <net/if.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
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
#include "daemon_messages.h"
#include "host/xdp/veth.h"
#include "wire/checksum.h"

enum {
	CONNECTIONS = 4,
	MOST_STEPS = 64,
	OPS = 32, /* more than there are */
	NOBODY = 65534,
	PORT_SHARE = 64, /* one input in so many may make more */
};

enum step_flags {
	STEP_CONNECTION = CONNECTIONS - 1,
	STEP_HANG_UP = 1 << 2,
	STEP_RAW = 1 << 3, /* the bytes are the whole message, and not a script for one */
	STEP_WITH_FDS = 1 << 4,
	STEP_OPEN_CM = 1 << 5, /* if the connection is new */
	STEP_SCRIBBLE = 1 << 6, /* the bytes go into the stats as well */
	STEP_PREPARE = 1 << 7, /* it first asks for a session and a port, or connects to itself */
};

struct step {
	uint8_t flags, op, size;
};

static struct fuzzed_client {
	int fd;
	struct fd_list session;
	uint32_t last_qpn;
	bool speaks_cm;
} clients[CONNECTIONS];

static bool may_make_ports = true;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Capabilities are a thread's, and this one drops those that we and LeakSanitizer need. */
static void *start_in_thread(__attribute__((unused)) void *argument)
{
	if (daemon_start())
		errx(1, "cannot start the daemon");
	return NULL;
}

static void add_address(void)
{
	struct ifreq request = { .ifr_name = "nic" };
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(FUZZED_ADDRESS) };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	memcpy(&request.ifr_addr, &address, sizeof(address));
	if (ioctl(fd, SIOCSIFADDR, &request))
		err(1, "cannot give the interface an address");
	close(fd);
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
	if (veth_create(&(struct veth_end){ "nic", 10, 1 }, &(struct veth_end){ "peer", 11, 1 },
			-1) ||
	    veth_start(10, &(struct veth_setup){ 0 }) || veth_start(11, &(struct veth_setup){ 0 }))
		errx(1, "cannot make the daemon's interface");
	add_address();
	if (pthread_create(&thread, NULL, start_in_thread, NULL) || pthread_join(thread, NULL))
		errx(1, "cannot make the daemon's thread");
}

/* The last connection is root's. A socket pair's peer is whoever made it. */
static void connect_client(struct fuzzed_client *client)
{
	int pair[2];

	syscall(SYS_setresuid, -1, client == &clients[CONNECTIONS - 1] ? 0 : NOBODY, -1);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair))
		err(1, "socketpair");
	syscall(SYS_setresuid, -1, 0, -1);
	server_add(0, pair[1]);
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
		bool granted = size == sizeof(reply) && !reply.error;

		if (op == XROCE_OP_ALLOC_QPN && granted)
			client->last_qpn = reply.qpn;
		client->speaks_cm |= op == XROCE_OP_OPEN_CM && granted;
		if (op == XROCE_OP_OPEN_SESSION && !client->session.count)
			client->session = fds;
		else
			fd_list_close(&fds);
	}
}

static void exchange(struct fuzzed_client *client, uint32_t op, const void *message, size_t size,
		     const struct fd_list *fds)
{
	if (!client->fd)
		connect_client(client);
	protocol_send(client->fd, message, size, fds);
	settle();
	/* For what the connection manager has sent to itself. */
	if (client->speaks_cm)
		settle();
	take_replies(client, op);
}

static bool is_affordable(const struct fuzzed_client *client, uint32_t op)
{
	/* Stopping is once only, and a capture's ring takes long to make. */
	if (op == XROCE_OP_STOP || op == XROCE_OP_CAPTURE)
		return client != &clients[CONNECTIONS - 1];
	/* A path's test would outlast the input. */
	return op != XROCE_OP_TEST_PATH && (op != XROCE_OP_OPEN_PORT || may_make_ports);
}

static void send_request(struct fuzzed_client *client, const struct step *step,
			 struct script *script)
{
	struct xroce_request request = { 0 };
	struct fd_list fds = { 0 };
	size_t size = sizeof(request);

	if (step->flags & STEP_RAW) {
		size = MIN(step->size, size);
		memcpy(&request, script->next, size);
	} else {
		request = take_request(script, step->op % OPS, clients[step->op / 64].last_qpn);
	}
	for (unsigned int i = 0;
	     step->flags & STEP_WITH_FDS && i < clients[0].session.count && i <= step->op / 64U;
	     i++)
		fds.fds[fds.count++] =
			clients[0].session.fds[(XROCE_FD_STATS + i) % XROCE_SESSION_FDS];
	if (is_affordable(client, request.op))
		exchange(client, request.op, &request, size, &fds);
}

static void send_cm_command(struct fuzzed_client *client, uint32_t op, struct script script)
{
	struct xroce_cm_command command = take_cm_command(&script, op, clients[0].last_qpn);

	exchange(client, XROCE_OP_QUERY, &command, sizeof(command), NULL);
}

static void ask(struct fuzzed_client *client, uint32_t op)
{
	send_request(client, &(struct step){ .op = op }, &(struct script){ 0 });
}

static void open_port(struct fuzzed_client *client)
{
	ask(client, XROCE_OP_OPEN_SESSION);
	ask(client, XROCE_OP_OPEN_PORT);
}

/* Handle 1 listens and 2 connects to it, so that 3 is a request. */
static void open_cm(struct fuzzed_client *client, bool connects)
{
	static const uint8_t second_id = 0x11;
	const struct script first = { 0 }, second = { &second_id, &second_id + 1 };

	ask(client, XROCE_OP_OPEN_CM);
	if (!connects || !client->speaks_cm)
		return;
	send_cm_command(client, XROCE_CM_BIND, first);
	send_cm_command(client, XROCE_CM_LISTEN, first);
	send_cm_command(client, XROCE_CM_BIND, second);
	send_cm_command(client, XROCE_CM_CONNECT, second);
}

static void take_step(const struct step *step, const uint8_t *bytes)
{
	struct fuzzed_client *client = &clients[step->flags & STEP_CONNECTION];
	struct script script = { bytes, bytes + step->size };

	if (step->flags & STEP_OPEN_CM && !client->fd)
		open_cm(client, step->flags & STEP_PREPARE);
	else if (step->flags & STEP_PREPARE && !client->speaks_cm)
		open_port(client);
	if (step->flags & STEP_SCRIBBLE && client->session.count &&
	    pwrite(client->session.fds[XROCE_FD_STATS], bytes, step->size,
		   offsetof(struct xroce_client_stats, slots_used)) < 0)
		err(1, "pwrite");

	if (client->speaks_cm && !(step->flags & STEP_RAW))
		send_cm_command(client, step->op % (XROCE_CM_DESTROY + 2), script);
	else
		send_request(client, step, &script);
	if (step->flags & STEP_HANG_UP)
		hang_up(client);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *end = data + size;
	struct step step;
	uint32_t slot = 0, ports = 0;

	if (!saved) {
		start_daemon();
		open_port(&clients[0]);
		ask(&clients[0], XROCE_OP_ALLOC_QPN);
	}
	may_make_ports = checksum_fold(checksum_add(0, data, size)) % PORT_SHARE == 0;

	for (int steps = 0; steps < MOST_STEPS && end - data >= (ptrdiff_t)sizeof(step); steps++) {
		memcpy(&step, data, sizeof(step));
		data += sizeof(step);
		/* Mostly short, so that most messages stay valid. */
		step.size = MIN(step.size < 0xc0 ? step.size % 8 : step.size - 0xb8, end - data);
		if (!(step.flags & STEP_CONNECTION))
			step.flags &= ~(STEP_HANG_UP | STEP_WITH_FDS | STEP_RAW);
		take_step(&step, data);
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
