/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/ring_pairs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/backend.h"
#include "daemon/core/quota.h"
#include "daemon/core/refusal.h"
#include "daemon/directory.h"
#include "daemon/qpn.h"
#include "daemon/session.h"
#include "daemon/shared_memory.h"

/* A ring pair that one of its two processes has yet to take. */
struct offer {
	struct table_entry entry;
	int fd;
	uint32_t secret;
	bool taken[2]; /* by side */
};

static struct table offers;
static const struct session *session_in[XROCE_MAX_PORTS];

static bool has_asked(uint32_t asker, uint32_t other)
{
	return isset(saved->ring_pairs[asker], other);
}

static bool have_ring_pair(uint32_t one, uint32_t other)
{
	return has_asked(one, other) || has_asked(other, one);
}

static uint32_t offer_key(uint32_t one, uint32_t other)
{
	return MIN(one, other) * XROCE_MAX_PORTS + MAX(one, other);
}

static struct offer *find_offer(uint32_t one, uint32_t other)
{
	return (struct offer *)table_find(&offers, offer_key(one, other));
}

static void end_offer(struct offer *offer)
{
	if (!offer)
		return;
	table_remove(&offers, &offer->entry);
	close(offer->fd);
	free(offer);
}

/* Processes that take nothing must not use up the daemon's descriptors. */
static int make_offer(uint32_t one, uint32_t other)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) || offers.count >= files.rlim_cur / 8)
		return EMFILE;

	struct offer *offer = calloc(1, sizeof(*offer));

	if (!offer || table_insert(&offers, &offer->entry, offer_key(one, other))) {
		free(offer);
		return ENOMEM;
	}
	offer->fd = -1;
	offer->secret = arc4random();

	int error = shared_memory_create("xroce-channel", XROCE_RING_PAIR_SIZE, &offer->fd);

	if (error)
		end_offer(offer);
	return error;
}

static void tell(uint32_t slot, uint32_t peer_slot, uint32_t peer)
{
	if (!session_in[slot])
		return;
	directory_set_peer(session_in[slot]->port, peer_slot, peer);
	session_signal(session_in[slot]);
}

static int open_ring_pair(const struct port *asker, const struct port *other,
			  struct xroce_reply *reply)
{
	uid_t uid = asker->record.peer.uid;

	if (!quota_take(uid, QUOTA_RING_PAIRS, 1))
		return quota_refuse(reply, QUOTA_RING_PAIRS);

	int error = make_offer(asker->slot, other->slot);

	if (error) {
		quota_give(uid, QUOTA_RING_PAIRS, 1);
		return refuse(reply, error, "the daemon could not share memory: %s",
			      strerror(error));
	}
	setbit(saved->ring_pairs[asker->slot], other->slot);
	/* The asker looks by itself once it has the reply. */
	directory_set_peer(asker, other->slot, other->record.number);
	tell(other->slot, asker->slot, asker->record.number);
	return 0;
}

int ring_pair_look_up(const struct port *port, const struct xroce_lookup *wanted,
		      struct xroce_reply *reply)
{
	const struct port *other = port_by_id(qpn_holder(wanted->dest_qp));

	if (wanted->source_qp && qpn_holder(wanted->source_qp) != port->record.id)
		return refuse(reply, EINVAL, "the process does not hold QP number 0x%06x",
			      wanted->source_qp);
	/* Another user's looks like nobody's: its numbers are secret, and a peer can stall a ring.
	 */
	if (!other || other == port ||
	    (backend->serves_everyone && other->record.peer.uid != port->record.peer.uid) ||
	    !session_in[other->slot] || !session_in[port->slot])
		return refuse(reply, ENOENT, "no other process of this user holds QP number 0x%06x",
			      wanted->dest_qp);

	int error =
		have_ring_pair(port->slot, other->slot) ? 0 : open_ring_pair(port, other, reply);

	if (error)
		return error;
	directory_list_qp(port, wanted->dest_qp, other);
	if (wanted->source_qp)
		directory_list_qp(other, wanted->source_qp, port);
	reply->ring_pair.peer = other->record.number;
	return 0;
}

int ring_pair_take(const struct port *port, uint32_t peer, struct xroce_reply *reply, int *fd)
{
	uint32_t slot = xroce_peer_slot(peer), side = port->slot > slot;
	struct offer *offer = find_offer(port->slot, slot);

	if (!offer || offer->taken[side] || saved->ports[slot].number != peer)
		return refuse(reply, ENOENT, "no channel to that peer is on offer");
	*fd = dup(offer->fd);
	if (*fd < 0)
		return refuse(reply, errno, "the daemon is out of descriptors");
	reply->ring_pair = (struct xroce_ring_pair){ peer, saved->ports[slot].wakeup_qpn,
						     offer->secret, side };
	reply->fds_are_optional = true;
	offer->taken[side] = true;
	if (offer->taken[!side])
		end_offer(offer);
	return 0;
}

/* A process that has outlived a daemon may have missed the end of some peers. */
void ring_pairs_attach(const struct session *session)
{
	const struct port *port = session->port;

	directory_attach(port, session->directory);
	session_in[port->slot] = session;
	for (uint32_t slot = 0; slot < XROCE_MAX_PORTS; slot++)
		directory_set_peer(port, slot,
				   have_ring_pair(port->slot, slot) ? saved->ports[slot].number
								    : 0);
}

void ring_pairs_close_all(const struct port *port)
{
	session_in[port->slot] = NULL;
	directory_detach(port);
	for (uint32_t slot = 0; slot < XROCE_MAX_PORTS; slot++) {
		if (!have_ring_pair(port->slot, slot))
			continue;

		uint32_t asker = has_asked(port->slot, slot) ? port->slot : slot;

		quota_give(saved->ports[asker].peer.uid, QUOTA_RING_PAIRS, 1);
		clrbit(saved->ring_pairs[port->slot], slot);
		clrbit(saved->ring_pairs[slot], port->slot);
		end_offer(find_offer(port->slot, slot));
		tell(slot, port->slot, 0);
	}
}

void ring_pairs_adopt(void)
{
	for (uint32_t asker = 0; asker < XROCE_MAX_PORTS; asker++) {
		for (uint32_t other = 0; other < XROCE_MAX_PORTS; other++) {
			if (!has_asked(asker, other))
				continue;
			if (saved->ports[asker].id && saved->ports[other].id)
				quota_adopt(saved->ports[asker].peer.uid, QUOTA_RING_PAIRS, 1);
			else
				clrbit(saved->ring_pairs[asker], other);
		}
	}
}
