/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From datagrams to packets. A socket shows no headers, so they are put together again. */
#include <net/ethernet.h>
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"
#include "link/socket/encap.h"
#include "link/socket/private.h"
#include "wire/icrc.h"

enum {
	/* From here on one inbox serves, so that it stays in the cache. */
	BULK_SIZE = 16 << 10,
	MOST_BATCH_BYTES = 120 << 10,
};

#define FRESH (5 * MICROSECOND)

/* A socket does not show the sender's MAC address either. */
static const uint8_t unknown_mac[ETH_ALEN] = { 2 };

struct arrival {
	struct path path;
	uint8_t *bodies;
	uint32_t size, segment_size;
	struct ipv4_peer *peer; /* NULL if the headers hide nothing that the ICRC covers */
	uint16_t next_id;
	bool is_recorded; /* by the link that sent it, if there is a capture */
	struct gso_buffer strays; /* a run of its packets that is to be passed on */
	uint16_t first_stray_id;
	struct rx_packet packet;
	uint8_t *body; /* of that packet */
	uint32_t body_size;
	uint8_t frame[PATH_MAX_HEADER]; /* the headers of the packet at hand */
};

static int int_option(const struct cmsghdr *option)
{
	int value;

	memcpy(&value, CMSG_DATA(option), sizeof(value));
	return value;
}

static void read_option(const struct cmsghdr *option, struct xroce_route *route,
			struct path_options *options, uint32_t *segment_size)
{
	const struct in6_pktinfo *to6 = (const void *)CMSG_DATA(option);
	const struct in_pktinfo *to4 = (const void *)CMSG_DATA(option);

	switch (option->cmsg_level << 8 | option->cmsg_type) {
	case SOL_UDP << 8 | UDP_GRO:
		*segment_size = int_option(option);
		break;
	case SOL_IP << 8 | IP_PKTINFO:
		gid_from_ipv4(route->dgid, &to4->ipi_addr);
		route->ifindex = to4->ipi_ifindex;
		break;
	case SOL_IPV6 << 8 | IPV6_PKTINFO:
		memcpy(route->dgid, &to6->ipi6_addr, GID_SIZE);
		route->ifindex = to6->ipi6_ifindex;
		break;
	case SOL_IP << 8 | IP_TOS:
		options->traffic_class = *CMSG_DATA(option);
		break;
	case SOL_IPV6 << 8 | IPV6_FLOW_INFO:
		options->flow_label = load_be32(CMSG_DATA(option));
		options->traffic_class = options->flow_label >> 20;
		break;
	case SOL_IP << 8 | IP_TTL:
	case SOL_IPV6 << 8 | IPV6_HOPLIMIT:
		options->hop_limit = int_option(option);
		break;
	default:
		break;
	}
}

static void rebuild_headers(struct arrival *arrival, struct msghdr *message)
{
	const struct inbox *inbox = container_of(message->msg_iov, struct inbox, room);
	struct path *path = &arrival->path;
	struct path_options options = { 0 };
	struct xroce_route route = { 0 };

	if (inbox->from.v4.sin_family == AF_INET)
		gid_from_ipv4(route.sgid, &inbox->from.v4.sin_addr);
	else
		memcpy(route.sgid, &inbox->from.v6.sin6_addr, GID_SIZE);
	for (struct cmsghdr *option = CMSG_FIRSTHDR(message); option;
	     option = CMSG_NXTHDR(message, option))
		read_option(option, &route, &options, &arrival->segment_size);
	path_init(path, &route, &options);

	/* Those two as they came, and not as we would send them. */
	uint8_t *ecn = path->header + path->network_offset + 1;
	unsigned int shift = path->network == NETWORK_IPV4 ? 0 : 4;

	*ecn = (*ecn & ~(ECN_MASK << shift)) | (options.traffic_class & ECN_MASK) << shift;
	memcpy(path->header + path->header_size - UDP_HEADER_SIZE, &inbox->from.v4.sin_port,
	       sizeof(__be16));
}

static bool unwrap(const struct socket_link *link, struct arrival *arrival)
{
	struct encap_header encap;

	if (arrival->size <= sizeof(encap) || arrival->bodies[0] != ENCAP_MARK)
		return false;
	memcpy(&encap, arrival->bodies, sizeof(encap));
	if (encap.secret != link->layout.secret || !encap.segment_size ||
	    !path_is_sound(&encap.path))
		return false;
	arrival->path = encap.path;
	arrival->bodies += sizeof(encap);
	arrival->size -= sizeof(encap);
	arrival->segment_size = encap.segment_size;
	arrival->next_id = encap.first_id;
	arrival->is_recorded = true;
	return true;
}

/* VLAN devices may share an address, so the interface's own comes first. */
static const struct xroce_gid *find_gid(const struct socket_link *link, const uint8_t *raw,
					uint32_t ifindex)
{
	const struct xroce_gid *found = NULL;

	for (const struct xroce_gid *gid = link->gids; gid < link->gids + link->gid_count; gid++) {
		if (raw && memcmp(gid->raw, raw, GID_SIZE) != 0)
			continue;
		if (gid->ifindex == ifindex)
			return gid;
		found = found ?: raw ? gid : NULL;
	}
	return found;
}

/* Fills in what its packets share. False if it has come from outside for no GID of ours. */
static bool describe(const struct socket_link *link, struct arrival *arrival)
{
	struct rx_packet *packet = &arrival->packet;
	struct path *path = &arrival->path;
	const uint8_t *ip = path->header + path->network_offset;

	path_read_gids(path, packet->sgid, packet->dgid);

	const struct xroce_gid *own =
		find_gid(link, gid_is_multicast(packet->dgid) ? NULL : packet->dgid, path->ifindex);
	bool from_here = path->local || find_gid(link, packet->sgid, 0);

	/*
	 * Only an encapsulated datagram can be local. Its address may have gone since its QP was
	 * connected.
	 */
	if (!own && (!path->local || link->shares_qp_numbers))
		return false;
	memcpy(path->header, link->mac, ETH_ALEN);
	packet->source_mac =
		memcpy(path->header + ETH_ALEN, from_here ? link->mac : unknown_mac, ETH_ALEN);
	packet->network = path->network;
	/* On any other way GRO may have joined what crossed a wire as packets. */
	packet->in_whole_gso =
		arrival->size > arrival->segment_size &&
		(from_here || (own->keeps_gso_whole && own->ifindex == path->ifindex));
	packet->traffic_class = path->network == NETWORK_IPV4 ? ip[1] : load_be16(ip) >> 4;
	packet->stamp = (struct xroce_stamp){ .vlan = own ? own->vlan : 0 };
	arrival->is_recorded |= from_here;
	return true;
}

/* Leaves the packet's IPv4 ID and flags in the arrival. */
static enum parse_result parse_as(struct socket_link *link, struct arrival *arrival,
				  const uint8_t *body, uint32_t size)
{
	struct path *path = &arrival->path;
	uint8_t *frame = arrival->frame, *ip = frame + path->network_offset;

	if (!packet_parse_unchecked(&arrival->packet, body, size))
		return PARSE_MALFORMED;
	path_write_invariants(path, frame, size, arrival->next_id);
	if (arrival->peer) {
		if (!ipv4_id_recover(&link->ids, arrival->peer, ip, body, size))
			return PARSE_BAD_ICRC;
		arrival->next_id = load_be16(ip + IPV4_ID_OFFSET);
		memcpy(path->header + path->network_offset + IPV4_ID_OFFSET + 2,
		       ip + IPV4_ID_OFFSET + 2, 2);
	} else if (icrc_error(path->network, ip, body, size)) {
		return PARSE_BAD_ICRC;
	}
	/* Only a datagram's receiver gets to see the header's checksum. */
	if (arrival->packet.flags & HAS_DETH)
		path_write_header(path, frame, size, arrival->next_id);
	arrival->packet.network_header = ip;
	return PARSE_OK;
}

/* Shortens *size to the body's. */
static enum parse_result parse(struct socket_link *link, struct arrival *arrival,
			       const uint8_t *slot, uint32_t *size)
{
	uint32_t shorter = padding_strip(slot, *size);

	arrival->packet.split_from_gso = false;
	if (shorter == *size || parse_as(link, arrival, slot, shorter) != PARSE_OK)
		return parse_as(link, arrival, slot, *size);
	arrival->packet.split_from_gso = !arrival->packet.in_whole_gso;
	*size = shorter;
	return PARSE_OK;
}

static void pass_on_strays(struct socket_link *link, struct arrival *arrival)
{
	if (unlikely(arrival->strays.packets))
		socket_link_pass_on(link, &arrival->strays, arrival->first_stray_id);
	arrival->strays.packets = 0;
}

static void add_stray(struct socket_link *link, struct arrival *arrival, uint32_t detour,
		      uint8_t *body, uint32_t size)
{
	struct gso_buffer *strays = &arrival->strays;

	if (strays->packets &&
	    (strays->dest_qp != detour ||
	     body != strays->bodies + strays->packets * strays->segment_size ||
	     body + size > strays->bodies + ENCAP_MOST_BYTES ||
	     arrival->next_id != (uint16_t)(arrival->first_stray_id + strays->packets)))
		pass_on_strays(link, arrival);
	if (!strays->packets) {
		*strays = (struct gso_buffer){ .path = arrival->path,
					       .dest_qp = detour,
					       .segment_size = arrival->segment_size,
					       .bodies = body };
		arrival->first_stray_id = arrival->next_id;
	}
	strays->packets++;
	strays->size = body + size - strays->bodies;
}

bool socket_link_add_stray(struct link *link, const struct rx_packet *packet, uint32_t qpn)
{
	struct arrival *arrival = container_of(packet, struct arrival, packet);
	/* GRO joins by addresses and ports, and the first packet has steered them all. */
	uint32_t first =
		load_be32(arrival->bodies + offsetof(struct roce_bth, dest_qp)) & ROCE_QPN_MASK;

	if (qpn == first || gid_is_multicast(packet->dgid))
		return false;
	add_stray(socket_link_of(link), arrival, qpn, arrival->body, arrival->body_size);
	return true;
}

static unsigned int deliver(struct socket_link *link, struct arrival *arrival,
			    link_receiver *receiver, void *context)
{
	struct xroce_link_counters *counters = link->link.counters;
	bool records = !arrival->is_recorded && capture_ring_is_on(link->capture);
	unsigned int packets = 0;
	uint32_t at = 0;

	do {
		uint32_t size = MIN(arrival->segment_size, arrival->size - at);
		uint8_t *body = arrival->bodies + at;
		enum parse_result result = parse(link, arrival, body, &size);

		arrival->body = body;
		arrival->body_size = size;
		if (unlikely(records))
			capture_ring_add(link->capture, &arrival->path, body, size,
					 arrival->next_id, false);
		if (unlikely(result == PARSE_MALFORMED))
			counters->drop_malformed++;
		else if (unlikely(result == PARSE_BAD_ICRC))
			counters->drop_bad_icrc++;
		else
			receiver(context, &arrival->packet);
		arrival->next_id++;
		packets++;
		at += arrival->segment_size;
	} while (at < arrival->size);
	pass_on_strays(link, arrival);
	counters->rcvd_trains += packets > 1;
	return packets;
}

static void prepare_inbox(struct socket_link *link, unsigned int index)
{
	struct inbox *inbox = &link->inboxes[index];

	inbox->room = (struct iovec){ link->datagrams[index], INBOX_SIZE };
	link->messages[index].msg_hdr = (struct msghdr){ .msg_name = &inbox->from,
							 .msg_namelen = sizeof(inbox->from),
							 .msg_iov = &inbox->room,
							 .msg_iovlen = 1,
							 .msg_control = inbox->options,
							 .msg_controllen = sizeof(inbox->options) };
}

void socket_link_prepare_inboxes(struct socket_link *link)
{
	for (unsigned int i = 0; i < INBOXES; i++)
		prepare_inbox(link, i);
}

static unsigned int take_datagram(struct socket_link *link, unsigned int inbox,
				  link_receiver *receiver, void *context)
{
	struct mmsghdr *message = &link->messages[inbox];
	struct arrival arrival;

	arrival.bodies = message->msg_hdr.msg_iov->iov_base;
	arrival.size = arrival.segment_size = message->msg_len;
	arrival.next_id = 0;
	arrival.strays.packets = 0;
	arrival.is_recorded = false;

	bool wrapped = unwrap(link, &arrival);

	if (!wrapped)
		rebuild_headers(&arrival, &message->msg_hdr);
	arrival.peer = !wrapped && arrival.path.network == NETWORK_IPV4
			       ? ipv4_peer_of(&link->ids,
					      arrival.path.header + arrival.path.network_offset)
			       : NULL;
	link->in_bulk = message->msg_len >= BULK_SIZE;
	prepare_inbox(link, inbox);
	if ((wrapped || !socket_link_is_local_only(link)) && describe(link, &arrival))
		return deliver(link, &arrival, receiver, context);
	link->link.counters->drop_foreign_address++;
	return 1;
}

/* For a caller that spins: a second datagram has hardly had the time to come. */
static unsigned int take_first(struct socket_link *link, uint64_t now, link_receiver *receiver,
			       void *context)
{
	long size = syscall(SYS_recvmsg, link->receiving, &link->messages[0].msg_hdr, MSG_DONTWAIT);

	link->empty_at = size < 0 ? now : 0;
	if (size < 0)
		return 0;
	link->messages[0].msg_len = size;
	return take_datagram(link, 0, receiver, context);
}

unsigned int socket_link_receive(struct link *base, uint64_t now, link_receiver *receiver,
				 void *context)
{
	struct socket_link *link = socket_link_of(base);
	/* The ACKs wait for the batch's end, and the peer's window must not. */
	uint32_t bytes = 0, most_bytes = MIN(MOST_BATCH_BYTES, link->buffer_size / 4);
	unsigned int packets = 0;

	if (now < link->empty_at + FRESH)
		return take_first(link, now, receiver, context);
	while (packets < LINK_BATCH && bytes < most_bytes) {
		int wanted = link->in_bulk ? 1 : INBOXES;
		int count = (int)syscall(SYS_recvmmsg, link->receiving, link->messages, wanted,
					 MSG_DONTWAIT, NULL);

		for (int i = 0; i < count; i++) {
			bytes += link->messages[i].msg_len;
			packets += take_datagram(link, i, receiver, context);
		}
		if (count < wanted) {
			link->empty_at = packets ? 0 : now;
			return packets;
		}
	}
	return MAX(packets, LINK_BATCH);
}

static void count_unknown(void *link, const struct rx_packet *packet)
{
	if (!link_pass_on(link, packet, packet->headers.dest_qp))
		((struct link *)link)->counters->drop_unknown_qp++;
}

void socket_link_drain(struct link *base, int socket, uint64_t now)
{
	struct socket_link *link = socket_link_of(base);
	int own = link->receiving;

	link->receiving = socket;
	socket_link_receive(base, now, count_unknown, base);
	link->receiving = own;
}
