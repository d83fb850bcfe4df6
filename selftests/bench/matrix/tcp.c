/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The cells' jobs over TCP. Each message is handed over in a call of its own, as to verbs, and is
 * not held back for one that may never come. A receiver takes as many at once as have arrived.
 */
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "programs/common/cm_ids.h"
#include "programs/common/side_socket.h"
#include "way.h"

enum {
	PORT = 18516,
	/* An address, a key and a length, as in a READ. */
	REQUEST_SIZE = 16,
	/* One call moves no more than this of small messages, so that they stay in the cache. */
	CACHED_BYTES = 256 << 10
};

static const struct end *end;
static int listener;

static struct connection {
	const struct cell *cell;
	int fd, epoll;
	uint32_t monitored;
	bool nagle;
} c;

static void enable(int fd, int level, int option, int on)
{
	done(setsockopt(fd, level, option, &on, sizeof(on)));
}

void tcp_set_up(const struct end *own)
{
	end = own;
	if (end->server)
		return;
	listener = socket(AF_INET, SOCK_STREAM, 0);
	enable(listener, SOL_SOCKET, SO_REUSEADDR, true);
	done(bind(listener, address_of("0.0.0.0", PORT), sizeof(struct sockaddr_in)));
	done(listen(listener, 1));
}

/* In a stream a poller asks epoll, since a spin on the socket keeps its lock from the sender. */
static void await_socket(uint32_t events)
{
	struct epoll_event event = { .events = events };

	if (c.cell->wait == WAIT_BLOCK ||
	    (c.cell->wait == WAIT_POLL && c.cell->shape == SHAPE_TRIP))
		return;
	if (c.monitored != events)
		done(epoll_ctl(c.epoll, EPOLL_CTL_MOD, c.fd, &event));
	c.monitored = events;
	while (epoll_wait(c.epoll, &event, 1, c.cell->wait == WAIT_POLL ? 0 : -1) < 1)
		;
}

static int flags(void)
{
	return c.cell->wait == WAIT_BLOCK ? 0 : MSG_DONTWAIT;
}

static size_t bytes_moved(ssize_t result)
{
	if (!result || (result < 0 && errno != EAGAIN))
		errx(1, "%s: the other side has gone", c.cell->name);
	return MAX(result, 0);
}

static void put(size_t size, bool last)
{
	size_t sent = 0;

	while ((sent += bytes_moved(send(c.fd, end->outgoing + sent, size - sent, flags()))) < size)
		await_socket(EPOLLOUT);
	/* Otherwise the end of a stream could wait for a delayed ACK. */
	if (last && c.nagle)
		enable(c.fd, IPPROTO_TCP, TCP_NODELAY, true);
}

/* Receives some more of count messages, of which *bytes have come. */
static void take(uint64_t *bytes, uint32_t size, uint32_t count)
{
	size_t buffer = MAX(size, CACHED_BYTES / size * size), offset = *bytes % size;
	size_t room = MIN(buffer - offset, (uint64_t)size * count - *bytes);

	await_socket(EPOLLIN);
	*bytes += bytes_moved(recv(c.fd, end->incoming + offset, room, flags()));
}

static void take_all(uint32_t size, uint32_t count)
{
	for (uint64_t bytes = 0; bytes < (uint64_t)size * count;)
		take(&bytes, size, count);
}

static void run_stream(uint32_t count)
{
	if (end->server) {
		for (; count; count--)
			put(c.cell->size, count == 1);
		take_all(1, 1);
	} else {
		take_all(c.cell->size, count);
		put(1, true);
	}
}

/*
 * The client keeps up to depth requests unanswered. The server answers those that have come in one
 * call, as a responder does.
 */
static void run_requests(uint32_t count, uint32_t request_size, uint32_t depth)
{
	uint32_t own_size = end->server ? request_size : c.cell->size;
	uint32_t other_size = end->server ? c.cell->size : request_size;
	uint32_t lead = end->server ? depth : 0, sent = 0;
	uint32_t most_at_once = end->server ? 1 : MAX(1, CACHED_BYTES / own_size);

	for (uint64_t bytes = 0; sent < count || bytes < (uint64_t)other_size * count;) {
		uint32_t due = MIN(MIN(count, bytes / other_size + lead) - sent, most_at_once);

		sent += due;
		if (due)
			put((size_t)due * own_size, sent == count);
		else
			take(&bytes, other_size, count);
	}
}

static void tcp_run(uint32_t count)
{
	bool trip = c.cell->shape == SHAPE_TRIP;

	enable(c.fd, IPPROTO_TCP, TCP_NODELAY, !c.nagle);
	if (c.cell->operation == OP_READ)
		run_requests(count, REQUEST_SIZE, trip ? 1 : cell_depth(c.cell));
	else if (trip)
		run_requests(count, c.cell->size, 1);
	else
		run_stream(count);
}

static void tcp_open(const struct cell *cell)
{
	struct epoll_event event = { .events = EPOLLIN };

	c = (struct connection){ .cell = cell, .epoll = epoll_create1(0), .monitored = EPOLLIN };
	side_socket_meet(end->side_socket);
	if (end->server) {
		c.fd = socket(AF_INET, SOCK_STREAM, 0);
		done(connect(c.fd, address_of(end->server, PORT), sizeof(struct sockaddr_in)));
	} else {
		c.fd = accept(listener, NULL, NULL);
	}
	if (cell->wait != WAIT_BLOCK)
		done(epoll_ctl(c.epoll, EPOLL_CTL_ADD, c.fd, &event));
}

static void tcp_open_with_nagle(const struct cell *cell)
{
	tcp_open(cell);
	c.nagle = true;
}

static void tcp_close(void)
{
	close(c.epoll);
	close(c.fd);
}

const struct way over_tcp = { tcp_open, tcp_run, tcp_close };
const struct way over_tcp_with_nagle = { tcp_open_with_nagle, tcp_run, tcp_close };
