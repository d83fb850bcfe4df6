/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Gathers packets into GSO buffers, and hands those to the sending socket. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"
#include "link/socket/encap.h"
#include "link/socket/private.h"
#include "link/socket/sockets.h"
#include "wire/icrc.h"

static struct msghdr wrap(const struct socket_link *link, const struct gso_buffer *gso,
			  uint16_t first_id, struct outbox *outbox)
{
	bool to_group = gso->dest_qp == ROCE_MULTICAST_QPN;
	struct udp_room *room = &outbox->room;

	outbox->encap = (struct encap_header){ .mark = ENCAP_MARK,
					       .segment_size = gso->segment_size,
					       .dest_qp = htobe32(gso->dest_qp),
					       .secret = link->layout.secret,
					       .path = gso->path,
					       .first_id = first_id };
	room->to.v4 = (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htobe16(link->layout.udp_port),
		.sin_addr.s_addr = htobe32(to_group ? ENCAP_GROUP : INADDR_LOOPBACK),
	};
	room->parts[0] = (struct iovec){ &outbox->encap, sizeof(outbox->encap) };
	room->parts[1] = (struct iovec){ gso->bodies, gso->size };
	return (struct msghdr){ .msg_name = &room->to,
				.msg_namelen = sizeof(room->to.v4),
				.msg_iov = room->parts,
				.msg_iovlen = ARRAY_SIZE(room->parts) };
}

/* What stays on the host must not depend on its addresses, routes or MTUs. */
static bool is_encapsulated(const struct socket_link *link, const struct path *path)
{
	return path->local || socket_link_is_local_only(link);
}

static struct msghdr address(const struct socket_link *link, const struct gso_buffer *gso,
			     struct outbox *outbox)
{
	const struct path *path = &gso->path;
	const uint8_t *ip = path->header + path->network_offset;
	bool ipv4 = path->network == NETWORK_IPV4;
	uint8_t sgid[GID_SIZE], dgid[GID_SIZE];

	if (is_encapsulated(link, path))
		return wrap(link, gso, 0, outbox);
	path_read_gids(path, sgid, dgid);

	/* The kernel's routes choose the interface for all other addresses. */
	bool scoped = gid_is_link_local(sgid) || gid_is_link_local(dgid) || gid_is_multicast(dgid);
	struct msghdr message =
		udp_message(&outbox->room, gso, htobe16(ROCE_UDP_PORT), scoped ? path->ifindex : 0);
	int hop_limit = ip[ipv4 ? 8 : 7];

	if (hop_limit != SOCKET_HOP_LIMIT)
		udp_message_add(&message, ipv4 ? SOL_IP : SOL_IPV6, ipv4 ? IP_TTL : IPV6_HOPLIMIT,
				&hop_limit, sizeof(hop_limit));
	return message;
}

static int send_one(const struct socket_link *link, const struct msghdr *message)
{
	return syscall(SYS_sendmsg, link->sending, message, MSG_DONTWAIT) < 0 ? errno : 0;
}

static struct gso_buffer nth_packet(const struct gso_buffer *gso, uint32_t nth)
{
	struct gso_buffer one = *gso;

	one.packets = 1;
	one.bodies += nth * gso->segment_size;
	one.size = one.segment_size = gso_body_size(gso, nth);
	return one;
}

static void note_sent(struct socket_link *link, const struct gso_buffer *gso)
{
	link->link.counters->sent_trains += gso->packets > 1;
	if (likely(!capture_ring_is_on(link->capture)))
		return;
	for (uint32_t nth = 0; nth < gso->packets; nth++) {
		struct gso_buffer one = nth_packet(gso, nth);

		capture_ring_add(link->capture, &one.path, one.bodies, one.size, nth, true);
	}
}

/* Turns an ICRC for the one IPv4 ID into that for the other. A spoilt one stays spoilt. */
static void renumber(const struct gso_buffer *one, uint16_t from, uint16_t to)
{
	const struct path *path = &one->path;
	uint8_t header[PATH_MAX_HEADER], *icrc = one->bodies + one->size - ROCE_ICRC_SIZE;
	uint32_t change = 0;

	for (int i = 0; i < 2; i++) {
		path_write_invariants(path, header, one->size, i ? to : from);
		change ^= icrc_error(path->network, header + path->network_offset, one->bodies,
				     one->size);
	}
	store_be32(icrc, load_be32(icrc) ^ __builtin_bswap32(change));
}

/* The ICRC does not cover it. False if there is none. */
static bool clear_flow_label(struct path *path)
{
	uint8_t *ip = path->header + path->network_offset;
	uint32_t first = load_be32(ip);

	if (path->network != NETWORK_IPV6 || !(first & FLOW_LABEL_MASK))
		return false;
	store_be32(ip, first & ~FLOW_LABEL_MASK);
	return true;
}

/*
 * For a loopback interface whose MTU has been lowered. Only the outer IPv4 ID of an encapsulated
 * datagram is free, since no ICRC covers it.
 */
static int send_in_fragments(const struct socket_link *link, const struct msghdr *encap)
{
	setsockopt(link->sending, SOL_IP, IP_MTU_DISCOVER, &(int){ IP_PMTUDISC_DONT }, sizeof(int));

	int error = send_one(link, encap);

	setsockopt(link->sending, SOL_IP, IP_MTU_DISCOVER, &(int){ IP_PMTUDISC_DO }, sizeof(int));
	return error;
}

/* Once any program in the namespace has leased a flow label, Linux takes only leased ones. */
static int send_packet(struct socket_link *link, struct gso_buffer *one)
{
	struct outbox outbox;
	struct msghdr message = address(link, one, &outbox);
	int error = send_one(link, &message);

	if (error == EMSGSIZE && is_encapsulated(link, &one->path))
		return send_in_fragments(link, &message);
	if (error != EINVAL || !clear_flow_label(&one->path))
		return error;
	message = address(link, one, &outbox);
	error = send_one(link, &message);
	link->omits_flow_labels |= !error;
	return error;
}

/* A group's members on this host get even what the interface refuses. */
static int send_packet_or_keep_it_local(struct socket_link *link, struct gso_buffer *one)
{
	int error = send_packet(link, one);

	if (!error || error == EAGAIN || one->dest_qp != ROCE_MULTICAST_QPN ||
	    is_encapsulated(link, &one->path))
		return error;
	link->link.counters->drop_send_failed++;
	one->path.local = true;
	return send_packet(link, one);
}

/* False if there is no room. The GSO buffer then keeps what is left of it. */
static bool send_one_by_one(struct socket_link *link, const struct gso_buffer *gso)
{
	for (; link->split < gso->packets; link->split++) {
		struct gso_buffer one = nth_packet(gso, link->split);

		renumber(&one, link->split, 0);

		int error = send_packet_or_keep_it_local(link, &one);

		if (error == EAGAIN) {
			renumber(&one, 0, link->split);
			return false;
		}
		if (error)
			link->link.counters->drop_send_failed++;
		else
			note_sent(link, &one);
	}
	link->split = 0;
	return true;
}

/*
 * Returns how many of the waiting GSO buffers the socket took, or -1 with errno if not the first.
 */
static int send_gso_buffers(struct socket_link *link)
{
	const struct gso_buffer *buffers = link->gso_batch.buffers + link->gso_batch.sent;
	unsigned int count = link->gso_batch.count - link->gso_batch.sent;

	for (unsigned int i = 0; i < count; i++)
		link->departures[i].msg_hdr = address(link, &buffers[i], &link->outboxes[i]);

	int taken =
		(int)syscall(SYS_sendmmsg, link->sending, link->departures, count, MSG_DONTWAIT);

	for (int i = 0; i < taken; i++)
		note_sent(link, &buffers[i]);
	return taken;
}

/* True if nothing is left. */
static bool push(struct socket_link *link)
{
	struct gso_batch *batch = &link->gso_batch;

	while (batch->sent < batch->count) {
		int taken = link->split ? 0 : send_gso_buffers(link);

		if (taken < 0 && errno == EAGAIN)
			return false;
		/* Before Linux 6.11, a route without checksum offload takes no GSO buffers. */
		if (taken <= 0 && !send_one_by_one(link, &batch->buffers[batch->sent]))
			return false;
		batch->sent += MAX(taken, 1);
	}
	gso_batch_clear(batch);
	return true;
}

int socket_link_transmit(struct link *base, const struct tx_packet *packet)
{
	struct socket_link *link = socket_link_of(base);
	struct tx_packet ours = *packet;
	struct path path = *packet->path;

	/* The ICRC covers the source port, and a socket has only one. */
	memcpy(path.header + path.header_size - UDP_HEADER_SIZE, &link->source_port,
	       sizeof(link->source_port));
	if (unlikely(link->omits_flow_labels))
		clear_flow_label(&path);
	ours.path = &path;
	link->gso_batch.most_bytes =
		link->uses_gso && ours.headers.dest_qp != ROCE_MULTICAST_QPN ? ENCAP_MOST_BYTES : 1;

	int error = gso_batch_add(&link->gso_batch, &ours);

	if (error == EAGAIN && push(link))
		error = gso_batch_add(&link->gso_batch, &ours);
	link->refused |= error == EAGAIN;
	return error;
}

void socket_link_flush(struct link *base, uint64_t now)
{
	struct socket_link *link = socket_link_of(base);

	if (push(link) && !link->refused)
		backoff_end(&link->backoff);
	else
		backoff_extend(&link->backoff, now);
	link->refused = false;
}

/* Inlined, its outbox would be on the stack while every packet is delivered. */
__attribute__((noinline)) void socket_link_pass_on(struct socket_link *link,
						   const struct gso_buffer *gso, uint16_t ip_id)
{
	struct outbox outbox;
	struct msghdr message = wrap(link, gso, ip_id, &outbox);
	int error = send_one(link, &message);

	if (error == EMSGSIZE)
		error = send_in_fragments(link, &message);
	if (error)
		link->link.counters->drop_send_failed++;
	else
		link->link.counters->forwarded_pkts += gso->packets;
}
