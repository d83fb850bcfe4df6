/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A link carries packets for one lane, or for the daemon, and is for one thread at a time. It
 * allocates nothing while it moves packets, and never waits. It makes its system calls directly:
 * libc's are cancellation points, and a cancelled thread would keep its caller's lock.
 */
#pragma once

#include "wire/packet.h"
#include "xroce/protocol.h"
#include "xroce/stats.h"

struct link;

/* Gets each packet that parses and has a right ICRC. It may transmit, or pass it on. */
typedef void link_receiver(void *context, const struct rx_packet *packet);

/* The functions below say what each does. */
struct link_ops {
	void (*close)(struct link *link);
	void (*configure)(struct link *link, const struct xroce_device_info *device);
	unsigned int (*receive)(struct link *link, uint64_t now, link_receiver *receiver,
				void *context);
	int (*transmit)(struct link *link, const struct tx_packet *packet);
	void (*flush)(struct link *link, uint64_t now);
	uint64_t (*deadline)(const struct link *link);
	/* NULL in a link that cannot. */
	void (*delay_acks)(struct link *link, bool delays);
	/* NULL in a link that delays nothing. */
	bool (*hurry)(struct link *link);
	/* NULL in a link whose sockets are always readable while packets wait. */
	uint64_t (*rest)(struct link *link);
	/* NULL in a link that gets only what is steered to it, or that passes on by itself. */
	bool (*pass_on)(struct link *link, const struct rx_packet *packet, uint32_t qpn);
};

/* What a link is like. A wrapper has those of the link inside it. */
struct link_traits {
	const struct link_kind *kind;
	uint32_t window; /* packets that all QPs together may have in flight */
	/* Gathering more than this for one flush gains nothing. */
	uint32_t batch_packets, batch_bytes;
	/* One is readable while packets wait. The first proves to a new daemon whose link it is. */
	const int *sockets;
	unsigned int socket_count;
};

struct link {
	const struct link_ops *ops;
	struct link_traits traits;
	struct xroce_link_counters *counters;
};

struct link_kind {
	/* Needs no open link, and the path serves every link of the kind. */
	void (*make_path)(struct path *path, const struct xroce_route *route,
			  const struct path_options *options);
	/* Owns the descriptors from here on, even when it fails. Returns 0 or an errno value. */
	int (*open)(struct link **link, const struct xroce_port_layout *layout, const int *fds,
		    struct xroce_link_counters *counters);
};

/* A wrapper closes the link inside it too. */
static inline void link_close(struct link *link)
{
	link->ops->close(link);
}

/* Takes up a new description of the device: its fault rules, its capture, its MTU. */
static inline void link_configure(struct link *link, const struct xroce_device_info *device)
{
	link->ops->configure(link, device);
}

enum {
	LINK_BATCH = 64
};

/* Returns the number of packets that it took, but at least LINK_BATCH if more may wait. */
static inline unsigned int link_receive(struct link *link, uint64_t now, link_receiver *receiver,
					void *context)
{
	return link->ops->receive(link, now, receiver, context);
}

/*
 * For a receiver that has been given another's packet: sends it on to the port that qpn is steered
 * to. False if the link cannot, or if that number is what brought it here.
 */
static inline bool link_pass_on(struct link *link, const struct rx_packet *packet, uint32_t qpn)
{
	return link->ops->pass_on && link->ops->pass_on(link, packet, qpn);
}

/*
 * Copies the packet into the batch, flushing first if it must. A QP's packets keep their order.
 * Returns 0, EAGAIN while there is no room, ENOSPC while there is none for this destination, or
 * EFAULT if the payload's memory is gone.
 */
static inline int link_transmit(struct link *link, const struct tx_packet *packet)
{
	return link->ops->transmit(link, packet);
}

/* Sends the batch. */
static inline void link_flush(struct link *link, uint64_t now)
{
	link->ops->flush(link, now);
}

/* When link_receive() and link_flush() must be called though no packet has come, or NEVER. */
static inline uint64_t link_deadline(const struct link *link)
{
	return link->ops->deadline(link);
}

/*
 * Must come before any wait on its sockets. Returns when link_receive() must be called though they
 * stay silent, or NEVER.
 */
static inline uint64_t link_rest(struct link *link)
{
	return link->ops->rest ? link->ops->rest(link) : NEVER;
}

/* For a link that is about to go: no packet waits out its delay. False if none was waiting. */
static inline bool link_hurry(struct link *link)
{
	return link->ops->hurry && link->ops->hurry(link);
}

/*
 * While the link delays ACKs, each waits until its QP has sent a message, and leaves behind that.
 * It leaves even if the process dies first.
 */
static inline void link_delay_acks(struct link *link, bool delays)
{
	if (link->ops->delay_acks)
		link->ops->delay_acks(link, delays);
}
