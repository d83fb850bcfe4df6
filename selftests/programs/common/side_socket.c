/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "side_socket.h"

#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

static const int on = 1;

static int accept_one(int listener, const struct addrinfo *address)
{
	int fd;

	if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(listener, address->ai_addr, address->ai_addrlen) || listen(listener, 1))
		err(1, "listen");
	fd = accept(listener, NULL, NULL);
	if (fd < 0)
		err(1, "accept");
	close(listener);
	return fd;
}

/* Of a server with several threads, some may not listen yet. */
static void connect_soon(int fd, const struct addrinfo *address, const char *server)
{
	for (int tries = 0; connect(fd, address->ai_addr, address->ai_addrlen); tries++) {
		if (errno != ECONNREFUSED || tries == 1000)
			err(1, "connect to %s", server);
		usleep(10000);
	}
}

int side_socket_open(const char *server, const char *port)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *address;
	int error = getaddrinfo(server ? server : "::", port, &hints, &address);
	int fd;

	if (error)
		errx(1, "%s port %s: %s", server ? server : "::", port, gai_strerror(error));
	fd = socket(address->ai_family, SOCK_STREAM, 0);
	if (fd < 0)
		err(1, "socket");
	if (!server)
		fd = accept_one(fd, address);
	else
		connect_soon(fd, address, server);
	freeaddrinfo(address);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	return fd;
}

void side_socket_send(int fd, const void *message, size_t size)
{
	if (send(fd, message, size, MSG_NOSIGNAL) != (ssize_t)size)
		errx(1, "the other side has gone");
}

void side_socket_receive(int fd, void *message, size_t size)
{
	if (recv(fd, message, size, MSG_WAITALL) != (ssize_t)size)
		errx(1, "the other side has gone");
}

void side_socket_meet(int fd)
{
	char token = 0;

	side_socket_send(fd, &token, 1);
	side_socket_receive(fd, &token, 1);
}
