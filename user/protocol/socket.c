/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "protocol/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "protocol/pass.h"

union fd_control {
	struct cmsghdr header;
	char room[CMSG_SPACE(XROCE_MAX_FDS * sizeof(int))];
};

void fd_list_close(struct fd_list *list)
{
	while (list->count)
		close(list->fds[--list->count]);
}

static int connect_with(const char *path, int flags, int *fd)
{
	const struct timeval patience = { .tv_sec = 30 };
	struct sockaddr_un address;
	socklen_t size = protocol_address(&address, path);
	int sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);

	if (sock < 0)
		return errno;
	setsockopt(sock, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(sock, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));

	int error =
		TEMP_FAILURE_RETRY(connect(sock, (struct sockaddr *)&address, size)) ? errno : 0;

	/* An abstract address goes with its daemon, and anybody may take it. */
	if (path[0] == '@' && error == ECONNREFUSED)
		error = ENOENT;
	else if (path[0] == '@' && !error && !protocol_peer_is(sock, protocol_user_of(path)))
		error = EPERM;
	if (error) {
		close(sock);
		return error;
	}
	*fd = sock;
	return 0;
}

int protocol_connect_at(const char *path, int *fd)
{
	return connect_with(path, 0, fd);
}

int protocol_connect_now(const char *path, int *fd)
{
	int error = connect_with(path, SOCK_NONBLOCK, fd);

	if (!error)
		fcntl(*fd, F_SETFL, 0);
	return error;
}

int protocol_connect(const char *device, int *fd)
{
	char path[PROTOCOL_PATH_SIZE];

	return protocol_locate(path, device) ?: protocol_connect_at(path, fd);
}

int protocol_send(int fd, const void *message, size_t size, const struct fd_list *fds)
{
	struct iovec data = { (void *)message, size };
	struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };
	union fd_control control = { .room = { 0 } };

	if (fds && fds->count) {
		size_t bytes = fds->count * sizeof(int);

		control.header.cmsg_len = CMSG_LEN(bytes);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), fds->fds, bytes);
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(bytes);
	}
	return TEMP_FAILURE_RETRY(sendmsg(fd, &header, MSG_NOSIGNAL)) < 0 ? errno : 0;
}

int protocol_receive(int fd, void *message, size_t *size, struct fd_list *fds)
{
	struct iovec data = { message, *size };
	struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };
	union fd_control control;

	if (fds) {
		fds->count = 0;
		header.msg_control = &control;
		header.msg_controllen = CMSG_LEN(sizeof(fds->fds));
	}
	ssize_t length = TEMP_FAILURE_RETRY(recvmsg(fd, &header, MSG_CMSG_CLOEXEC));

	if (length < 0)
		return errno;
	if (fds && header.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
		fds->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds->fds, CMSG_DATA(&control.header), fds->count * sizeof(int));
	}
	*size = length;
	if (length && !(header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return 0;
	if (fds)
		fd_list_close(fds);
	if (!length)
		return ECONNRESET;
	return header.msg_flags & MSG_TRUNC || !fds ? EMSGSIZE : EMFILE;
}

int protocol_answer(int fd, struct xroce_reply *reply, const struct fd_list *fds)
{
	memcpy(reply->version, protocol_version, sizeof(reply->version));
	return protocol_send(fd, reply, sizeof(*reply), reply->error ? NULL : fds);
}

static uint64_t own_process(void)
{
	struct stat namespace = { 0 };

	stat("/proc/self/ns/pid", &namespace);
	return (uint64_t) namespace.st_ino << 32 | getpid();
}

static bool peer_is_root(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) && !peer.uid;
}

int protocol_ask(int fd, struct xroce_request *request, const struct fd_list *fds)
{
	memcpy(request->version, protocol_version, sizeof(request->version));
	/* `xroce status --all`, for one, also asks other users' daemons. */
	if (pass_is_set(&inherited_pass) && peer_is_root(fd))
		request->pass = inherited_pass;
	if (request->op == XROCE_OP_OPEN_SESSION || request->op == XROCE_OP_RESUME_SESSION ||
	    request->op == XROCE_OP_OPEN_CM)
		request->process = own_process();
	return protocol_send(fd, request, sizeof(*request), fds);
}

int protocol_take_reply(int fd, int ask_error, struct xroce_reply *reply, struct fd_list *reply_fds)
{
	size_t size = sizeof(*reply);
	int error = ask_error;

	memset(reply, 0, sizeof(*reply));
	if (reply_fds)
		reply_fds->count = 0;
	/* A daemon that turns a connection away says why before it hangs up. */
	if (!error || error == EPIPE)
		error = protocol_receive(fd, reply, &size, reply_fds);
	if (reply->fds_are_optional && (error == EMFILE || error == EMSGSIZE))
		error = 0;
	reply->version[sizeof(reply->version) - 1] = 0;
	reply->reason[sizeof(reply->reason) - 1] = 0;

	if (reply->version[0] && !protocol_version_is_ours(reply->version)) {
		char theirs[XROCE_VERSION_SIZE];

		memcpy(theirs, reply->version, sizeof(theirs));
		reply->error = EPROTO;
		snprintf(reply->reason, sizeof(reply->reason),
			 "the daemon is version %s and this is %s; use one version for both, "
			 "and restart the device after an upgrade",
			 theirs, protocol_version);
	} else if (error) {
		/* A late reply would be taken for the next call's. */
		shutdown(fd, SHUT_RDWR);
		reply->error = error == EAGAIN ? ETIMEDOUT : error;
		snprintf(reply->reason, sizeof(reply->reason), "no answer from the daemon: %s",
			 strerror(reply->error));
	}
	if (reply->error && reply_fds)
		fd_list_close(reply_fds);
	return reply->error;
}

int protocol_call(int fd, struct xroce_request *request, const struct fd_list *request_fds,
		  struct xroce_reply *reply, struct fd_list *reply_fds)
{
	return protocol_take_reply(fd, protocol_ask(fd, request, request_fds), reply, reply_fds);
}

int protocol_begin(const char *path, enum xroce_op op, struct xroce_reply *reply, int *fd)
{
	int error = ECONNRESET, sock = -1;

	for (int attempt = 0; error == ECONNRESET && attempt < PROTOCOL_ATTEMPTS; attempt++) {
		error = protocol_connect_at(path, &sock);
		if (error) {
			strcpy(reply->reason, "there is no daemon; start it with `xroce up`");
			break;
		}
		error = protocol_call(sock, &(struct xroce_request){ .op = op }, NULL, reply, NULL);
		if (error)
			close(sock);
	}
	if (!error)
		*fd = sock;
	return error;
}

int protocol_call_once(const char *device, enum xroce_op op, struct xroce_reply *reply)
{
	char path[PROTOCOL_PATH_SIZE];
	int fd = -1, error = protocol_locate(path, device);

	reply->reason[0] = 0;
	error = error ?: protocol_begin(path, op, reply, &fd);
	if (!error)
		close(fd);
	return error;
}
