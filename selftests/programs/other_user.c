/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Stands at either end of a socket device's address, with none of the library's checks. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/choice.h"
#include "protocol/pass.h"
#include "protocol/socket.h"

static const char *try(const char *path, enum xroce_op op)
{
	struct sockaddr_un address;
	struct xroce_reply reply;
	struct fd_list fds;
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	if (connect(fd, (struct sockaddr *)&address, protocol_address(&address, path)))
		err(1, "connect");
	return protocol_call(fd, &(struct xroce_request){ .op = op }, NULL, &reply, &fds)
		       ? "refused"
		       : "granted";
}

static int bind_to(int type, const char *path)
{
	struct sockaddr_un address;
	int fd = socket(AF_UNIX, type, 0);

	if (bind(fd, (struct sockaddr *)&address, protocol_address(&address, path)))
		err(1, "bind");
	return fd;
}

static void pose(char *path)
{
	int listener = bind_to(SOCK_SEQPACKET, path);
	struct xroce_request request;

	*strrchr(path, '/') = 0;
	bind_to(SOCK_DGRAM, path);
	listen(listener, SOMAXCONN);
	setlinebuf(stdout);
	puts("ready");
	for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd))
		if (recv(fd, &request, sizeof(request), 0) == sizeof(request))
			puts(pass_is_set(&request.pass) ? "a pass came" : "a request came");
}

/* A backlog of 0 has room for one. */
static void fill_backlog(const char *path)
{
	struct sockaddr_un address;

	if (listen(bind_to(SOCK_SEQPACKET, path), 0) ||
	    connect(socket(AF_UNIX, SOCK_SEQPACKET, 0), (struct sockaddr *)&address,
		    protocol_address(&address, path)))
		err(1, "clog");
	fputs("ready\n", stderr);
	pause();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: other_user ask|pose|clog @ADDRESS");
	if (!strcmp(one_of(argv[1], "ask", "pose", "clog"), "pose"))
		pose(argv[2]);
	else if (!strcmp(argv[1], "clog"))
		fill_backlog(argv[2]);
	else
		printf("query: %s, session: %s, cm: %s\n", try(argv[2], XROCE_OP_QUERY),
		       try(argv[2], XROCE_OP_OPEN_SESSION), try(argv[2], XROCE_OP_OPEN_CM));
	return 0;
}
