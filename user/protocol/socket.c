/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "protocol/socket.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

union fd_control {
	struct cmsghdr header;
	char room[CMSG_SPACE(XROCE_MAX_FDS * sizeof(int))];
};

void fd_list_close(struct fd_list *list)
{
	while (list->count)
		close(list->fds[--list->count]);
}

int protocol_directory(char path[PROTOCOL_PATH_SIZE])
{
	/* Unlike a namespace's inode number, its cookie is never used again. */
	unsigned long long cookie;
	socklen_t size = sizeof(cookie);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return errno;
	int error = getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size) ? errno : 0;

	close(fd);
	if (!error)
		snprintf(path, PROTOCOL_PATH_SIZE, XROCE_RUN_DIR "/%llu", cookie);
	return error;
}

int protocol_path(char path[PROTOCOL_PATH_SIZE], const char *device, const char *suffix)
{
	int error = protocol_directory(path);

	if (error)
		return error;
	size_t used = strlen(path), room = PROTOCOL_PATH_SIZE - used;

	return (size_t)snprintf(path + used, room, "/%s%s", device, suffix) < room ? 0
										   : ENAMETOOLONG;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(a, b);
}

/* A program's scandir() of sysfs leads here, and the sanitizers' scandir() cannot nest. */
unsigned int protocol_list_devices(char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE])
{
	char path[PROTOCOL_PATH_SIZE];
	DIR *directory = protocol_directory(path) ? NULL : opendir(path);
	unsigned int count = 0;

	if (!directory)
		return 0;
	for (struct dirent *entry; count < PROTOCOL_MAX_DEVICES && (entry = readdir(directory));) {
		const char *name = entry->d_name;
		int length = (int)strcspn(name, ".");

		if (!strcmp(name + length, ".sock") && length < XROCE_NAME_SIZE)
			snprintf(names[count++], XROCE_NAME_SIZE, "%.*s", length, name);
	}
	closedir(directory);
	qsort(names, count, XROCE_NAME_SIZE, compare_names);
	return count;
}

int protocol_connect_at(const char *path, int *fd)
{
	const struct timeval patience = { .tv_sec = 30 };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (sock < 0)
		return errno;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	setsockopt(sock, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(sock, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (TEMP_FAILURE_RETRY(connect(sock, (struct sockaddr *)&address, sizeof(address)))) {
		int error = errno;

		close(sock);
		return error;
	}
	*fd = sock;
	return 0;
}

int protocol_connect(const char *device, int *fd)
{
	char path[PROTOCOL_PATH_SIZE];

	return protocol_path(path, device, ".sock") ?: protocol_connect_at(path, fd);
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

int protocol_ask(int fd, struct xroce_request *request, const struct fd_list *fds)
{
	strncpy(request->version, XROCE_VERSION, sizeof(request->version));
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
	reply->version[sizeof(reply->version) - 1] = 0;
	reply->reason[sizeof(reply->reason) - 1] = 0;

	if (reply->version[0] && strcmp(reply->version, XROCE_VERSION) != 0) {
		char theirs[XROCE_VERSION_SIZE];

		memcpy(theirs, reply->version, sizeof(theirs));
		reply->error = EPROTO;
		snprintf(reply->reason, sizeof(reply->reason),
			 "the daemon is version %s and this is " XROCE_VERSION
			 "; use one version for both, and restart the device after an upgrade",
			 theirs);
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
