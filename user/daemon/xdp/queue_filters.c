/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/queue_filters.h"

#include <errno.h>
#include <string.h>

#include "daemon/log.h"
#include "daemon/state.h"
#include "daemon/xdp/programs.h"
#include "host/transmit_queues.h"

/* What this daemon last asked of each filter. So a predecessor's filters are replaced. */
static struct wish {
	uint32_t ifindex, queues;
} wishes[ARRAY_SIZE(saved->queue_filters)];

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

static void follow(unsigned int slot, uint32_t ifindex)
{
	struct saved_queue_filter *filter = &saved->queue_filters[slot];
	struct interface nic;
	uint32_t queues =
		ifindex && !interface_query(ifindex, &nic) ? transmit_queues_count(&nic) : 1;

	if (ifindex == wishes[slot].ifindex && queues == wishes[slot].queues)
		return;
	wishes[slot] = (struct wish){ ifindex, queues };
	if (queues == 1 || filter->ifindex != ifindex)
		remove_filter(filter);
	if (queues == 1)
		return;

	int error = set_filter(filter, ifindex, queues);

	if (!error)
		return;
	remove_filter(filter);
	log_error(0,
		  "a QP cannot be kept to one of %s's transmit queues: %s.\n"
		  "       UC and UD may lose messages when a program moves to another CPU.",
		  nic.name, explain(error));
}

void queue_filters_follow(void)
{
	for (unsigned int i = 0; i < MOST_MEMBERS; i++)
		follow(i, saved->members[i].ifindex);
	follow(MOST_MEMBERS, saved->ifindex);
}

void queue_filters_remove(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(saved->queue_filters); i++)
		remove_filter(&saved->queue_filters[i]);
}
