/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/session.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "runtime/log.h"
#include "runtime/summary.h"

#define PATIENCE (30 * SECOND)
#define PATIENCE_ONCE_STALLED SECOND

struct queued_request {
	struct list link;
	struct xroce_request request;
};

static void *map_shared(const void *place, int fd, size_t size, int protection)
{
	void *start =
		mmap((void *)place, size, protection, MAP_SHARED | (place ? MAP_FIXED : 0), fd, 0);

	return start == MAP_FAILED ? NULL : start;
}

/* Giving up on a resumption would have the daemon delete the port, and a shortage may pass. */
static void *map_anew(const struct session *session, const void *place, int fd, size_t size,
		      int protection)
{
	struct stopwatch waiting = stopwatch_start();
	void *start = map_shared(place, fd, size, protection);

	if (!start && place)
		log_failure("too little memory to rejoin the daemon; trying again");
	while (!start && place && stopwatch_read(&waiting) < PATIENCE &&
	       !__atomic_load_n(&session->closing, __ATOMIC_RELAXED)) {
		clock_sleep(10 * MILLISECOND);
		start = map_shared(place, fd, size, protection);
	}
	return start;
}

/* Not poll(), which fails under a very low RLIMIT_NOFILE. A hang-up counts as an answer. */
static bool has_answer(int socket, int flags)
{
	char first;

	return recv(socket, &first, 1, MSG_PEEK | flags) >= 0 ||
	       (errno != EAGAIN && errno != EINTR);
}

static bool await_reply(const struct session *session, int socket, uint64_t patience)
{
	struct stopwatch waiting = stopwatch_start();

	while (!has_answer(socket, 0))
		if (stopwatch_read(&waiting) > patience ||
		    __atomic_load_n(&session->closing, __ATOMIC_RELAXED))
			return false;
	return true;
}

/* The next daemon cannot write this directory, and fills its own from the copy. */
static void copy_holders(struct session *session)
{
	const __u64 *holders = session->directory->holders;

	for (uint32_t i = 0; i < XROCE_STEERING_SIZE; i++)
		if (holders[i] || (session->has_copied_holders && session->stats->holders[i]))
			session->stats->holders[i] = holders[i];
	session->has_copied_holders = true;
}

/* Opens a session or resumes one, and keeps its descriptors. */
static int try_to_attach(struct session *session, const char *path, enum xroce_op op,
			 const struct fd_list *proof, struct xroce_reply *reply)
{
	const struct timeval slice = { .tv_usec = STOPWATCH_TICK / MICROSECOND };
	struct fd_list fds;
	int socket, error = protocol_connect_at(path, &socket);

	if (error)
		return error;
	if (proof && proof->count > 1)
		copy_holders(session);
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &slice, sizeof(slice));
	error = protocol_ask(socket, &(struct xroce_request){ .op = op }, proof);
	/* Giving up on a resumption would have the daemon delete the port. */
	if (!error && !await_reply(session, socket, proof ? NEVER : PATIENCE))
		error = ETIMEDOUT;
	error = protocol_take_reply(socket, error, reply, &fds);
	if (error) {
		close(socket);
		return refuse(error, "%s", reply->reason);
	}

	void *counts = map_anew(session, session->fault_counts, fds.fds[XROCE_FD_FAULT_COUNTS],
				sizeof(*session->fault_counts), PROT_READ | PROT_WRITE);
	void *directory =
		counts ? map_anew(session, session->directory, fds.fds[XROCE_FD_DIRECTORY],
				  sizeof(*session->directory), PROT_READ)
		       : NULL;

	if (!directory) {
		if (counts && !session->fault_counts)
			munmap(counts, sizeof(*session->fault_counts));
		close(socket);
		fd_list_close(&fds);
		return ENOMEM;
	}
	close(fds.fds[XROCE_FD_FAULT_COUNTS]);
	close(fds.fds[XROCE_FD_DIRECTORY]);
	descriptor_close(session->stats_fd);
	session->socket = descriptor_hide(socket);
	session->changed = descriptor_hide(fds.fds[XROCE_FD_CHANGED]);
	session->stats_fd = descriptor_hide(fds.fds[XROCE_FD_STATS]);
	session->fault_counts = counts;
	if (!session->directory)
		session->directory = directory;
	return 0;
}

static int attach(struct session *session, const char *path, enum xroce_op op,
		  const struct fd_list *proof, struct xroce_reply *reply)
{
	int error = ECONNRESET;

	for (int attempt = 0; error == ECONNRESET && attempt < PROTOCOL_ATTEMPTS; attempt++)
		error = try_to_attach(session, path, op, proof, reply);
	return error;
}

static void forget_queued_requests(struct session *session)
{
	list_for_each(struct queued_request, queued, &session->queued_requests, link)
		free(queued);
	list_init(&session->queued_requests);
}

/*
 * The next daemon learns from the stats and from new joins what the queued requests would have
 * said.
 */
void session_hang_up(struct session *session)
{
	if (session->socket < 0)
		return;
	descriptor_close(session->socket);
	descriptor_close(session->changed);
	session->socket = session->changed = -1;
	session->overdue = false;
	forget_queued_requests(session);
}

int session_open(struct session *session, const char *path)
{
	*session = (struct session){ -1, -1, .stats_fd = -1, .summary = -1 };
	list_init(&session->queued_requests);

	int error = attach(session, path, XROCE_OP_OPEN_SESSION, NULL, &session->reply);

	if (error)
		return error;
	session->stats = map_shared(NULL, session->stats_fd, sizeof(*session->stats),
				    PROT_READ | PROT_WRITE);
	if (!session->stats) {
		session_close(session);
		return ENOMEM;
	}
	session->summary = summary_join(session->stats_fd);
	return 0;
}

/* A daemon deletes the port of a client that cannot take the session's descriptors. */
static bool has_room_for_descriptors(const struct session *session)
{
	struct fd_list trial = { 0 };
	int fd = 0;

	while (trial.count < 1 + XROCE_SESSION_FDS &&
	       (fd = fcntl(session->stats_fd, F_DUPFD_CLOEXEC, 0)) >= 0)
		trial.fds[trial.count++] = fd;
	fd_list_close(&trial);
	return fd >= 0;
}

int session_resume(struct session *session, const char *path, const int *sockets,
		   unsigned int count, struct xroce_reply *reply)
{
	struct fd_list fds = { 1, { session->stats_fd } };

	for (unsigned int i = 0; i < count; i++)
		fds.fds[fds.count++] = sockets[i];
	if (!has_room_for_descriptors(session))
		return refuse(EMFILE, "too few descriptors are free to rejoin the daemon");
	return attach(session, path, XROCE_OP_RESUME_SESSION, &fds, reply);
}

void session_close(struct session *session)
{
	session_hang_up(session);
	descriptor_close(session->summary);
	descriptor_close(session->stats_fd);
	if (session->stats)
		munmap(session->stats, sizeof(*session->stats));
	munmap(session->fault_counts, sizeof(*session->fault_counts));
	munmap((void *)session->directory, sizeof(*session->directory));
}

void session_disown(struct session *session)
{
	/* Another thread may have been changing the list. */
	list_init(&session->queued_requests);
	session_hang_up(session);
	(void)mmap(session->stats, sizeof(*session->stats), PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_FIXED |
			   (descriptor_is_lost(session->stats_fd) ? MAP_ANONYMOUS : 0),
		   session->stats_fd, 0);
	descriptor_close(session->summary);
	descriptor_close(session->stats_fd);
	session->stats_fd = session->summary = -1;
}

static int take_reply(struct session *session, int ask_error, struct xroce_reply *reply,
		      struct fd_list *fds)
{
	int error = protocol_take_reply(session->socket, ask_error, reply, fds);

	session->overdue = false;
	if (error && !reply->version[0])
		session_hang_up(session);
	return error;
}

static int exchange(struct session *session, struct xroce_request *request,
		    struct xroce_reply *reply, struct fd_list *fds, uint64_t patience)
{
	int error = protocol_ask(session->socket, request, NULL);

	if (error || await_reply(session, session->socket, patience))
		return take_reply(session, error, reply, fds);
	session->overdue = true;
	session->overdue_op = request->op;
	session->gave_up_early = false;
	return ETIMEDOUT;
}

static void add_queued_request(struct session *session, const struct xroce_request *request)
{
	struct queued_request *queued = malloc(sizeof(*queued));

	if (!queued)
		return;
	queued->request = *request;
	list_append(&session->queued_requests, &queued->link);
}

/*
 * Takes the overdue reply and runs the queued requests. Returns as session_call(), refusals aside.
 */
static int catch_up(struct session *session, uint64_t patience)
{
	struct xroce_reply *reply = &session->reply;

	if (session->overdue) {
		if (!await_reply(session, session->socket, patience))
			return ETIMEDOUT;
		if (!take_reply(session, 0, reply, NULL) &&
		    session->overdue_op == XROCE_OP_ALLOC_QPN)
			add_queued_request(session,
					   &(struct xroce_request){ .op = XROCE_OP_FREE_QPN,
								    .qpn = reply->qpn });
	}
	while (!session->overdue && !list_empty(&session->queued_requests)) {
		struct queued_request *queued =
			list_first(&session->queued_requests, struct queued_request, link);
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed one has left the list. */
		struct xroce_request request = queued->request;

		list_remove(&queued->link);
		free(queued);
		exchange(session, &request, reply, NULL, PATIENCE_ONCE_STALLED);
	}
	if (session->socket < 0)
		return ECONNRESET;
	return session->overdue ? ETIMEDOUT : 0;
}

int session_call(struct session *session, struct xroce_request *request, struct xroce_reply *reply,
		 struct fd_list *fds)
{
	int error = catch_up(session, session->gave_up_early ? PATIENCE : PATIENCE_ONCE_STALLED);

	reply->version[0] = 0;
	return error ?: exchange(session, request, reply, fds, PATIENCE);
}

int session_call_briefly(struct session *session, struct xroce_request *request,
			 struct xroce_reply *reply, struct fd_list *fds)
{
	if (session->socket < 0 || session_is_stalled(session))
		return ETIMEDOUT;

	int error = catch_up(session, PATIENCE_ONCE_STALLED);

	if (error)
		return error;
	error = exchange(session, request, reply, fds, PATIENCE_ONCE_STALLED);
	session->gave_up_early = session->overdue;
	return error;
}

void session_tell(struct session *session, const struct xroce_request *request)
{
	if (session->socket < 0)
		return;
	add_queued_request(session, request);
	if (!session_is_stalled(session))
		catch_up(session, PATIENCE_ONCE_STALLED);
}

bool session_is_lost(const struct session *session)
{
	return descriptor_is_lost(session->socket) || descriptor_is_lost(session->changed) ||
	       descriptor_is_lost(session->stats_fd);
}

bool session_is_stalled(const struct session *session)
{
	return session->overdue && !has_answer(session->socket, MSG_DONTWAIT);
}
