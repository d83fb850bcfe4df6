/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/xdp/gso_socket.h"

#include <net/ethernet.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"

static union xroce_label label_of(const struct path *path)
{
	union xroce_label label = { .forwarding = path->routed ? XROCE_MAC_ROUTED : 0 };

	memcpy(label.dmac, path->header, sizeof(label.dmac));
	if (path->network_offset != ETH_HLEN)
		label.forwarding = XROCE_LABEL_TAGGED | load_be16(path->header + ETH_HLEN);
	return label;
}

/* The program xroce_label finishes the headers. */
static struct msghdr address_gso_buffer(const struct gso_buffer *gso, struct udp_room *room)
{
	const struct path *path = &gso->path;
	uint64_t time = xroce_label_to_time(label_of(path));
	__be16 source_port;

	memcpy(&source_port, path->header + path->header_size - UDP_HEADER_SIZE,
	       sizeof(source_port));

	struct msghdr message = udp_message(room, gso, source_port, 0);

	udp_message_add(&message, SOL_SOCKET, SCM_TXTIME, &time, sizeof(time));
	return message;
}

int gso_socket_send(int socket, const struct gso_buffer *buffers, unsigned int count,
		    struct udp_messages *out)
{
	for (unsigned int i = 0; i < count; i++)
		out->messages[i].msg_hdr = address_gso_buffer(&buffers[i], &out->rooms[i]);
	return (int)syscall(SYS_sendmmsg, socket, out->messages, count, MSG_DONTWAIT);
}
