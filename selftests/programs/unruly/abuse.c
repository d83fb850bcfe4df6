/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Stalling, flooding and lying, as a user other than root. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "unruly.h"
#include "xroce/stats.h"

enum {
	FLOOD_CONNECTIONS = 32
};

static int send_op(int fd, enum xroce_op op, const struct fd_list *fds)
{
	return protocol_ask(fd, &(struct xroce_request){ .op = op }, fds);
}

/* Whoever closes it last waits an hour for data that its peer never reads. */
static int lingering_socket(void)
{
	static char data[1 << 16];
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *generic = (struct sockaddr *)&address;
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);

	check(!bind(listener, generic, sizeof(address)) && !listen(listener, 1));
	check(!getsockname(listener, generic, &(socklen_t){ sizeof(address) }));
	check(!connect(fd, generic, sizeof(address)));
	while (send(fd, data, sizeof(data), MSG_DONTWAIT) > 0)
		;
	check(!setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 3600 },
			  sizeof(struct linger)));
	return fd;
}

/* The port keeps the daemon from reading on until our own copies have been closed. */
static void plant_lingering_sockets(enum xroce_op op, unsigned int count)
{
	struct fd_list traps = { 0 };
	int fd = connect_to_daemon();

	while (traps.count < count)
		traps.fds[traps.count++] = lingering_socket();
	check(!call_op(fd, XROCE_OP_OPEN_SESSION));
	check(!send_op(fd, XROCE_OP_OPEN_PORT, NULL) && !send_op(fd, op, &traps));
	while (traps.count) {
		/* Should the daemon be quicker after all, the alarm ends our own wait. */
		alarm(1);
		close(traps.fds[--traps.count]);
		alarm(0);
	}
}

static void ignore(__attribute__((unused)) int signal)
{
}

/* Were it a pipe, this would hold its lock from the first byte on, and block its writer. */
static void *splice_into_full_socket(void *fd)
{
	int pair[2];

	check(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	while (send(pair[0], &reply, sizeof(reply), MSG_DONTWAIT) > 0)
		;
	splice(*(int *)fd, NULL, pair[0], NULL, 1, 0);
	return NULL;
}

static void offer_what_is_no_userfaultfd(const struct client *client)
{
	struct xroce_request request = { .op = XROCE_OP_READ_UNMAPS };
	struct fd_list fds = {
		2, { client->session.fds[XROCE_FD_STATS], client->session.fds[XROCE_FD_CHANGED] }
	};

	check(protocol_call(connect_to_daemon(), &request, &fds, &reply, NULL) == EINVAL);
	check(protocol_call(connect_to_daemon(), &request, NULL, &reply, NULL) == EINVAL);
}

void stall(__attribute__((unused)) const char *argument)
{
	struct client client;
	int deaf = connect_to_daemon();
	pthread_t thread;

	signal(SIGALRM, ignore);
	signal(SIGPIPE, SIG_IGN);
	connect_to_daemon();
	while (!send_op(deaf, XROCE_OP_QUERY, NULL))
		;
	plant_lingering_sockets(XROCE_OP_QUERY, 1);
	plant_lingering_sockets(XROCE_OP_RESUME_SESSION, 2);
	plant_lingering_sockets(XROCE_OP_RESUME_SESSION, 3);

	/* Whatever the daemon signals changes with, make it blocking and try to fill it. */
	check(!open_client(&client));
	check(!fcntl(client.session.fds[XROCE_FD_CHANGED], F_SETFL, 0));
	offer_what_is_no_userfaultfd(&client);
	check(write(client.session.fds[XROCE_FD_CHANGED], &(uint64_t){ UINT64_MAX - 1 }, 8) < 0);
	check(!pthread_create(&thread, NULL, splice_into_full_socket,
			      &client.session.fds[XROCE_FD_CHANGED]));
	hold();
}

/* One that blocks always seems to have an event, which nobody can read. */
void offer_userfaultfd(__attribute__((unused)) const char *argument)
{
	struct xroce_request request = { .op = XROCE_OP_READ_UNMAPS };
	int userfault = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY),
	    fd = connect_to_daemon();
	struct client client;

	check(!ioctl(userfault, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	check(!open_client(&client));

	struct fd_list fds = { 2, { client.session.fds[XROCE_FD_STATS], userfault } };

	check(!protocol_call(fd, &request, &fds, &reply, NULL));
	/* Each offer can start a thread, so each must pass the quota of connections. */
	check(protocol_call(fd, &request, &fds, &reply, NULL));
	hold();
}

void flood(__attribute__((unused)) const char *argument)
{
	static const enum xroce_op ops[] = { XROCE_OP_QUERY, XROCE_OP_REPORT, XROCE_OP_RESOLVE,
					     XROCE_OP_STOP };
	int fds[FLOOD_CONNECTIONS];

	for (int i = 0; i < FLOOD_CONNECTIONS; i++)
		fds[i] = connect_to_daemon();
	puts("ready");
	for (;;) {
		for (int i = 0; i < FLOOD_CONNECTIONS; i++)
			check(!send_op(fds[i], ops[i % ARRAY_SIZE(ops)], NULL));
		for (int i = 0; i < FLOOD_CONNECTIONS; i++)
			check(recv(fds[i], &reply, sizeof(reply), 0) > 0);
		close(connect_to_daemon());
	}
}

static int move(const struct client *client, struct xroce_move what)
{
	return call(client->fd, (struct xroce_request){ .op = XROCE_OP_MOVE_QPNS, .move = what });
}

static void move_what_is_not_ours(const struct client *client, uint32_t victims_qp)
{
	const struct xroce_directory *directory =
		mmap(NULL, sizeof(*directory), PROT_READ, MAP_SHARED,
		     client->session.fds[XROCE_FD_DIRECTORY], 0);

	check(directory != MAP_FAILED && !call_op(client->fd, XROCE_OP_ALLOC_QPN));

	uint32_t self = directory->self, own_qp = reply.qpn;

	check(!move(client, (struct xroce_move){ self, { 1, { own_qp } } }));
	check(move(client, (struct xroce_move){ self, { 2, { own_qp, victims_qp } } }) == EINVAL);
	check(move(client, (struct xroce_move){ self, { 1, { 1 } } }) == EINVAL);
	check(move(client, (struct xroce_move){ self, { 1, { directory->wakeup_qpn } } }) ==
	      EINVAL);
	check(move(client, (struct xroce_move){
				   self, { XROCE_MAX_LISTED_QPNS + 1, { own_qp } } }) == EINVAL);
	for (uint32_t port = 0; port < 8 * XROCE_MAX_PORTS; port++)
		check(port == self ||
		      move(client, (struct xroce_move){ port, { 1, { own_qp } } }) == EINVAL);
	check(!call(client->fd, (struct xroce_request){ .op = XROCE_OP_FREE_QPN, .qpn = own_qp }));
}

static void ask_for_what_is_not_ours(const struct client *client, uint32_t victims_qp)
{
	struct xroce_request request = { .op = XROCE_OP_FREE_QPN, .qpn = victims_qp };
	int fresh = connect_to_daemon();

	check(call(client->fd, request) == EINVAL);
	request.qpn = 1;
	check(call(client->fd, request) == EINVAL);
	move_what_is_not_ours(client, victims_qp);
	request = (struct xroce_request){ .op = XROCE_OP_LOOK_UP,
					  .wanted = { victims_qp, victims_qp } };
	check(call(client->fd, request) == EINVAL);
	request.wanted.source_qp = 0;
	check(call(client->fd, request) == ENOENT);
	request.wanted = (struct xroce_lookup){ 1, 0 };
	check(call(client->fd, request) == ENOENT);
	for (uint32_t peer = 0; peer < 4 * XROCE_MAX_PORTS; peer += XROCE_MAX_PORTS + 1)
		check(call(client->fd, (struct xroce_request){ .op = XROCE_OP_TAKE_RING_PAIR,
							       .peer = peer }) == ENOENT);
	for (int op = XROCE_OP_ADD_FAULT; op <= XROCE_OP_STOP; op++)
		check(call_op(client->fd, op) == EPERM);
	check(call_op(client->fd, 1000) == EINVAL);
	check(call_op(client->fd, XROCE_OP_OPEN_PORT) == EEXIST);
	check(call_op(fresh, XROCE_OP_ALLOC_QPN) == ENOTCONN);
	check(!call_op(fresh, XROCE_OP_OPEN_SESSION));
	check(call(fresh, (struct xroce_request){ .op = XROCE_OP_OPEN_PORT,
						  .port_flags = XROCE_PORT_DIRECT }) == EPERM);

	request = (struct xroce_request){ .op = XROCE_OP_RESUME_SESSION };

	struct fd_list proof = { 1, { memfd_create("unsealed", 0) } };

	check(!ftruncate(proof.fds[0], sizeof(struct xroce_client_stats)));
	check(protocol_call(connect_to_daemon(), &request, &proof, &reply, NULL) == EINVAL);
	proof = (struct fd_list){ 2, { client->session.fds[XROCE_FD_STATS], client->port.fds[0] } };
	check(protocol_call(connect_to_daemon(), &request, &proof, &reply, NULL) == ENODEV);

	strcpy(request.version, "0.0.0");
	check(!protocol_send(fresh, &request, XROCE_VERSION_SIZE, NULL));
	check(recv(fresh, &reply, sizeof(reply), 0) > 0 && reply.error == EPROTO);
}

/* Its stats then claim the victim's QP, and its own QP many times with nonsense in every field. */
void lie(const char *argument)
{
	uint32_t victims_qp = strtoul(argument, NULL, 0);
	struct client client;

	check(!open_client(&client));
	check(ftruncate(client.session.fds[XROCE_FD_STATS], 0) && errno == EPERM);
	check(fallocate(client.session.fds[XROCE_FD_DIRECTORY],
			FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096) &&
	      errno == EPERM);
	check(ftruncate(client.session.fds[XROCE_FD_FAULT_COUNTS], 0) && errno == EPERM);
	check(ftruncate(client.port.fds[1], 0) && errno == EPERM);
	ask_for_what_is_not_ours(&client, victims_qp);

	struct xroce_client_stats *stats = mmap(NULL, sizeof(*stats), PROT_READ | PROT_WRITE,
						MAP_SHARED, client.session.fds[XROCE_FD_STATS], 0);

	check(stats != MAP_FAILED && !call_op(client.fd, XROCE_OP_ALLOC_QPN));
	memset(stats->qps, 0xff, sizeof(stats->qps));
	stats->slots_used = UINT32_MAX;
	for (int i = 0; i < XROCE_MAX_QP; i++)
		stats->qps[i].qpn = i % 2 ? reply.qpn : victims_qp;
	hold();
}
