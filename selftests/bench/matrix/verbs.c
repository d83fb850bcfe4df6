/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The cells' jobs, written as an ordinary verbs program would. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "programs/common/queue_pair.h"
#include "programs/common/side_socket.h"
#include "way.h"

enum {
	GID_INDEX = 1,
	RECEIVES = 512,
	POLL_BATCH = 16,
	MOST_UNSIGNALLED = 32,
	/* UD has no flow control, so its stream stays within what Linux's default buffers hold. */
	DATAGRAM_WINDOW_BYTES = 192 << 10
};

struct address {
	union ibv_gid gid;
	uint64_t outgoing, incoming;
	uint32_t outgoing_key, incoming_key, qpn;
};

static const struct end *end;
static struct ibv_pd *pd;
static struct ibv_mr *outgoing, *incoming;

static struct connection {
	const struct cell *cell;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct address peer;
	int epoll;
	uint32_t depth;
	/* Counts of messages. The last is of those that earlier runs have used. */
	uint64_t posted, completed, received, consumed;
} c;

void verbs_set_up(const struct end *own)
{
	end = own;
	pd = made(ibv_alloc_pd(open_device(NULL)));
	outgoing = made(ibv_reg_mr(pd, end->outgoing, LARGEST_MESSAGE, FULL_ACCESS));
	incoming = made(ibv_reg_mr(pd, end->incoming, LARGEST_MESSAGE, FULL_ACCESS));
}

static enum ibv_wr_opcode opcode(void)
{
	if (c.cell->operation == OP_READ)
		return IBV_WR_RDMA_READ;
	if (c.cell->operation != OP_WRITE)
		return IBV_WR_SEND;
	if (c.cell->shape == SHAPE_TRIP && !cell_polls_memory(c.cell))
		return IBV_WR_RDMA_WRITE_WITH_IMM;
	return IBV_WR_RDMA_WRITE;
}

static void post_receive(void)
{
	struct ibv_sge sge = { (uintptr_t)end->incoming, c.cell->size + (c.ah ? GRH_SIZE : 0),
			       incoming->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	done(ibv_post_recv(c.qp, &wr, &bad));
}

static void await_event(void)
{
	struct epoll_event event;
	struct ibv_cq *cq;
	void *unused;

	if (c.cell->wait == WAIT_EPOLL && epoll_wait(c.epoll, &event, 1, -1) < 0 && errno != EINTR)
		err(1, "epoll_wait");
	if (ibv_get_cq_event(c.channel, &cq, &unused)) {
		if (errno != EAGAIN)
			err(1, "ibv_get_cq_event");
		return;
	}
	ibv_ack_cq_events(cq, 1);
	done(ibv_req_notify_cq(cq, 0));
}

/* Waits for some completions, and counts them. */
static void reap(void)
{
	struct ibv_wc wc[POLL_BATCH];
	int count;

	while (!(count = ibv_poll_cq(c.cq, POLL_BATCH, wc))) {
		if (c.channel)
			await_event();
	}
	if (count < 0)
		errx(1, "%s: ibv_poll_cq failed", c.cell->name);
	for (int i = 0; i < count; i++) {
		if (wc[i].status)
			errx(1, "%s: %s", c.cell->name, ibv_wc_status_str(wc[i].status));
		if (wc[i].opcode & IBV_WC_RECV) {
			c.received++;
			post_receive();
		} else {
			c.completed = wc[i].wr_id;
		}
	}
}

static void await_sends(void)
{
	while (c.completed < c.posted)
		reap();
}

static void await_receive(void)
{
	while (c.received == c.consumed)
		reap();
	c.consumed++;
}

static void post(uint32_t size, bool last)
{
	const struct ibv_mr *mr = c.cell->operation == OP_READ ? incoming : outgoing;
	struct ibv_sge sge = { (uintptr_t)mr->addr, size, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge, .num_sge = 1, .opcode = opcode() };

	while (c.posted - c.completed == c.depth)
		reap();
	wr.wr_id = ++c.posted;
	if (last || c.cell->signal_all || c.posted % MIN(MOST_UNSIGNALLED, c.depth / 2) == 0)
		wr.send_flags = IBV_SEND_SIGNALED;
	if (c.ah)
		wr.wr.ud = (typeof(wr.wr.ud)){ c.ah, c.peer.qpn, TEST_QKEY };
	else if (c.cell->operation == OP_READ)
		wr.wr.rdma = (typeof(wr.wr.rdma)){ c.peer.outgoing, c.peer.outgoing_key };
	else
		wr.wr.rdma = (typeof(wr.wr.rdma)){ c.peer.incoming, c.peer.incoming_key };
	done(ibv_post_send(c.qp, &wr, &bad));
}

/* Each end of a round trip takes turns at these two. */
static void speak(bool last)
{
	if (cell_polls_memory(c.cell))
		end->outgoing[c.cell->size - 1] = c.posted + 1;
	post(c.cell->size, last);
	if (c.cell->signal_all || last)
		await_sends();
}

static void listen_to_peer(void)
{
	const volatile uint8_t *last_byte = &end->incoming[c.cell->size - 1];

	if (!cell_polls_memory(c.cell)) {
		await_receive();
		return;
	}
	c.consumed++;
	while (*last_byte != (uint8_t)c.consumed)
		;
}

static void run_trips(uint32_t count)
{
	for (; count; count--) {
		if (!end->server)
			listen_to_peer();
		speak(count == 1);
		if (end->server && c.cell->operation != OP_READ)
			listen_to_peer();
	}
}

/* The receiver returns an empty datagram for each half of a window, and for the last. */
static void run_datagrams(uint32_t count)
{
	uint32_t half = MIN(MOST_IN_FLIGHT, DATAGRAM_WINDOW_BYTES / c.cell->size) / 2;

	for (uint32_t halves = 0; count; halves++) {
		uint32_t part = MIN(count, half);

		count -= part;
		if (!end->server) {
			while (part--)
				await_receive();
			post(0, !count);
			continue;
		}
		while (part--)
			post(c.cell->size, !count && !part);
		if (halves)
			await_receive();
		if (!count)
			await_receive();
	}
}

static void run_stream(uint32_t count)
{
	for (; count; count--) {
		if (end->server)
			post(c.cell->size, count == 1);
		else
			await_receive();
	}
}

static void verbs_run(uint32_t count)
{
	bool trip = c.cell->shape == SHAPE_TRIP;

	/* The target of one-sided operations makes no call. */
	if (!end->server &&
	    (c.cell->operation == OP_READ || (c.cell->operation == OP_WRITE && !trip)))
		return;
	if (trip)
		run_trips(count);
	else if (c.cell->operation == OP_UD)
		run_datagrams(count);
	else
		run_stream(count);
	await_sends();
}

static void open_cq(void)
{
	struct epoll_event event = { .events = EPOLLIN };

	if (c.cell->wait != WAIT_POLL)
		c.channel = made(ibv_create_comp_channel(pd->context));
	c.cq = made(ibv_create_cq(pd->context, RECEIVES + MOST_IN_FLIGHT, NULL, c.channel, 0));
	if (c.channel)
		done(ibv_req_notify_cq(c.cq, 0));
	if (c.cell->wait == WAIT_EPOLL) {
		c.epoll = epoll_create1(0);
		done(fcntl(c.channel->fd, F_SETFL, O_NONBLOCK));
		done(epoll_ctl(c.epoll, EPOLL_CTL_ADD, c.channel->fd, &event));
	}
}

static void connect_to_peer(void)
{
	struct address own = { .outgoing = (uintptr_t)end->outgoing,
			       .incoming = (uintptr_t)end->incoming,
			       .outgoing_key = outgoing->rkey,
			       .incoming_key = incoming->rkey,
			       .qpn = c.qp->qp_num };

	done(ibv_query_gid(pd->context, 1, GID_INDEX, &own.gid));
	side_socket_send(end->side_socket, &own, sizeof(own));
	side_socket_receive(end->side_socket, &c.peer, sizeof(c.peer));

	struct ibv_qp_attr attr = connection_to(&c.peer.gid, c.peer.qpn, GID_INDEX);

	attr.path_mtu = IBV_MTU_4096;
	attr.max_rd_atomic = attr.max_dest_rd_atomic = MOST_IN_FLIGHT;
	done(connect_qp(c.qp, attr));
	if (c.cell->operation == OP_UD)
		c.ah = made(ibv_create_ah(pd, &attr.ah_attr));
}

static void verbs_open(const struct cell *cell)
{
	c = (struct connection){ .cell = cell, .depth = cell_depth(cell) };
	end->incoming[cell->size - 1] = 0;
	open_cq();

	struct ibv_qp_init_attr init = {
		.send_cq = c.cq,
		.recv_cq = c.cq,
		.cap = { c.depth, RECEIVES, 1, 1, 0 },
		.qp_type = cell->operation == OP_UD ? IBV_QPT_UD : IBV_QPT_RC,
	};

	c.qp = made(ibv_create_qp(pd, &init));
	connect_to_peer();
	for (int i = 0; i < RECEIVES; i++)
		post_receive();
}

static void verbs_close(void)
{
	done(ibv_destroy_qp(c.qp));
	done(ibv_destroy_cq(c.cq));
	if (c.ah)
		done(ibv_destroy_ah(c.ah));
	if (c.cell->wait == WAIT_EPOLL)
		close(c.epoll);
	if (c.channel)
		done(ibv_destroy_comp_channel(c.channel));
}

const struct way over_verbs = { verbs_open, verbs_run, verbs_close };
