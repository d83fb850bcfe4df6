/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "link/link_private.h"

/* Takes every descriptor, whatever fails, so that link_close() can give all of them back. */
static int take_sockets(struct link *link, const struct link_config *config)
{
	int error = queue_open(&link->queues[link->queue_count++], &config->port, false);

	for (unsigned int i = 0; i < config->direct_count; i++)
		error = queue_open(&link->queues[link->queue_count++], &config->direct[i],
				   config->zero_copy)
				?: error;
	if (config->train_socket < 0)
		return error;
	link->train_sockets[link->train_socket_count++].fd = config->train_socket;
	if (config->direct_count)
		link->train_sockets[link->train_socket_count++].fd = config->direct_train_socket;
	for (unsigned int i = 0; i < link->train_socket_count; i++)
		error = train_socket_locate(&link->train_sockets[i]) ?: error;
	return error;
}

static void close_config(const struct link_config *config)
{
	for (unsigned int i = 0; i <= config->direct_count; i++) {
		const struct queue_fds *fds = i ? &config->direct[i - 1] : &config->port;

		close(fds->socket);
		close(fds->umem);
	}
	if (config->train_socket >= 0)
		close(config->train_socket);
	if (config->train_socket >= 0 && config->direct_count)
		close(config->direct_train_socket);
}

int link_open(struct link **opened, const struct link_config *config)
{
	struct link *link =
		calloc(1, sizeof(*link) + (1 + config->direct_count) * sizeof(struct queue));

	if (!link) {
		close_config(config);
		return ENOMEM;
	}
	link->counters = config->counters;
	link->zero_copy = config->zero_copy;
	link->sending = link->queues;
	link->stuck_since = link->retry_at = NEVER;

	int error = take_sockets(link, config);

	if (error)
		link_close(link);
	else
		*opened = link;
	return error;
}

void link_close(struct link *link)
{
	for (unsigned int i = 0; i < link->queue_count; i++)
		queue_close(&link->queues[i]);
	for (unsigned int i = 0; i < link->train_socket_count; i++)
		close(link->train_sockets[i].fd);
	free(link);
}

unsigned int link_socket_count(const struct link *link)
{
	return link->queue_count;
}

int link_socket(const struct link *link, unsigned int index)
{
	return link->queues[index].socket;
}

void link_configure(struct link *link, const struct xroce_device_info *device,
		    struct xroce_fault_counts *counts)
{
	link->capturing = device->capturing;
	link->faults.counts = counts;
	link->faults.count = device->fault_count;
	memcpy(link->faults.rules, device->faults, sizeof(link->faults.rules));
}

uint64_t link_deadline(const struct link *link)
{
	uint64_t deadline = link->retry_at;

	if (link->held_tx.size)
		deadline = MIN(deadline, link->held_tx.deadline);
	if (link->held_rx.size)
		deadline = MIN(deadline, link->held_rx.deadline);
	return deadline;
}
