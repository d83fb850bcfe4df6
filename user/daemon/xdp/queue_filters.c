/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/queue_filters.h"

#include <errno.h>
#include <string.h>

#include "daemon/log.h"
#include "daemon/state.h"
#include "daemon/xdp/programs.h"
#include "host/xdp/transmit_queues.h"

/* What this daemon last saw of each NIC. So a predecessor's filters are replaced. */
static struct sighting {
	struct interface nic; /* zero for a virtual link, which keeps packets in order anyway */
	uint32_t count, picked_from;
} sightings[ARRAY_SIZE(saved->queue_filters)];

static void remove_filter(struct saved_queue_filter *filter)
{
	if (filter->ifindex)
		transmit_queues_remove_filter(filter->ifindex);
	if (filter->made_qdisc)
		transmit_queues_remove_qdisc(filter->ifindex);
	*filter = (struct saved_queue_filter){ 0 };
}

static int set_filter(struct saved_queue_filter *filter, uint32_t ifindex, uint32_t queues)
{
	bool made_before = filter->made_qdisc;

	/* First, since this process may die in between. */
	*filter = (struct saved_queue_filter){ ifindex, true };

	int error = transmit_queues_add_qdisc(ifindex);

	filter->made_qdisc = made_before || !error;
	return error && error != EEXIST
		       ? error
		       : transmit_queues_set_filter(ifindex, programs.flow, queues);
}

static const char *explain(int error)
{
	if (error == ENOENT)
		return "the kernel lacks the module act_skbedit";
	return error == EINVAL ? "another qdisc or filter has the place of xroce's"
			       : strerror(error);
}

static int follow(unsigned int slot, uint32_t ifindex)
{
	struct saved_queue_filter *filter = &saved->queue_filters[slot];
	struct sighting now = { .picked_from = 1 }, before = sightings[slot];
	int error = ifindex ? interface_query(ifindex, &now.nic) : ENODEV;

	if (error && error != ENODEV)
		return error;
	if (error || now.nic.kind[0]) {
		now.nic = (struct interface){ 0 };
	} else {
		now.count = transmit_queues_count(now.nic.name);
		now.picked_from = transmit_queues_to_pick_from(&now.nic, now.count);
	}
	sightings[slot] = now;
	if (now.nic.ifindex == before.nic.ifindex && now.picked_from == before.picked_from)
		return 0;
	if (now.picked_from == 1 || filter->ifindex != ifindex)
		remove_filter(filter);
	error = now.picked_from > 1 ? set_filter(filter, ifindex, now.picked_from) : 0;
	if (!error)
		return 0;
	remove_filter(filter);
	return log_error(0,
			 "a QP cannot be kept to one of %s's transmit queues: %s.\n"
			 "       UC and UD may lose messages when a program moves to another CPU.",
			 now.nic.name, explain(error));
}

int queue_filters_follow(void)
{
	int error = follow(MOST_MEMBERS, saved->ifindex);

	for (unsigned int i = 0; !error && i < MOST_MEMBERS; i++)
		error = follow(i, saved->members[i].ifindex);
	return error;
}

void queue_filters_keep_up(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(sightings); i++)
		if (sightings[i].nic.ifindex &&
		    transmit_queues_count(sightings[i].nic.name) != sightings[i].count)
			follow(i, sightings[i].nic.ifindex);
}

void queue_filters_remove(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(saved->queue_filters); i++)
		remove_filter(&saved->queue_filters[i]);
}
