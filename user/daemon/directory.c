/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/directory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/qpn.h"
#include "daemon/shared_memory.h"

#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

enum {
	HOLDERS_PER_BLOCK = 512
};

struct directory {
	struct xroce_directory *shared;
	/* The blocks of holders that have been written. To read another would cost a page. */
	uint8_t used[XROCE_STEERING_SIZE / HOLDERS_PER_BLOCK / NBBY];
};

static struct directory *by_slot[XROCE_MAX_PORTS];
static bool is_capturing;

static struct xroce_directory *directory_of(const struct port *port)
{
	return by_slot[port->slot] ? by_slot[port->slot]->shared : NULL;
}

struct directory *directory_create(int *fd)
{
	struct directory *directory = calloc(1, sizeof(*directory));
	void *shared;

	if (!directory)
		return NULL;

	int error =
		shared_memory_publish("xroce-directory", sizeof(*directory->shared), fd, &shared);

	if (error) {
		free(directory);
		errno = error;
		return NULL;
	}
	directory->shared = shared;
	return directory;
}

void directory_destroy(struct directory *directory)
{
	munmap(directory->shared, sizeof(*directory->shared));
	free(directory);
}

static void set_holder(struct directory *directory, uint32_t index, uint64_t holder)
{
	setbit(directory->used, index / HOLDERS_PER_BLOCK);
	store(directory->shared->holders[index], holder);
}

/* To another lane, while the directory's process had no daemon. */
static bool has_moved(uint64_t entry)
{
	const struct port *holder = port_by_id(qpn_holder((uint32_t)entry));

	return holder && holder->record.number != entry >> 32;
}

void directory_restore(struct directory *directory, int stats)
{
	uint64_t block[HOLDERS_PER_BLOCK];

	for (uint32_t first = 0; first < XROCE_STEERING_SIZE; first += HOLDERS_PER_BLOCK) {
		size_t place =
			offsetof(struct xroce_client_stats, holders) + first * sizeof(*block);

		if (pread(stats, block, sizeof(block), (off_t)place) != sizeof(block))
			return;
		for (uint32_t i = 0; i < HOLDERS_PER_BLOCK; i++)
			if (block[i] && !has_moved(block[i]))
				set_holder(directory, first + i, block[i]);
	}
}

void directory_attach(const struct port *port, struct directory *directory)
{
	by_slot[port->slot] = directory;
	store(directory->shared->self, port->record.number);
	store(directory->shared->wakeup_qpn, port->record.wakeup_qpn);
	store(directory->shared->capturing, is_capturing);
}

void directory_detach(const struct port *port)
{
	by_slot[port->slot] = NULL;
}

void directory_set_peer(const struct port *port, uint32_t slot, uint32_t peer)
{
	store(directory_of(port)->peers[slot], peer);
}

void directory_count_stop(const struct port *port)
{
	store(directory_of(port)->stops, directory_of(port)->stops + 1);
}

void directory_list_vacant(const struct port *port, const struct xroce_qpns *asked)
{
	struct xroce_directory *directory = directory_of(port);

	_Static_assert(sizeof(directory->vacant) >= sizeof(asked->qpns), "each must have a place");
	for (uint32_t i = 0; i < ARRAY_SIZE(asked->qpns); i++) {
		uint32_t qpn = i < asked->count ? asked->qpns[i] : 0;

		store(directory->vacant[i], qpn_belongs_to(qpn, port->record.peer.uid) ? 0 : qpn);
	}
}

void directory_list_qp(const struct port *port, uint32_t qpn, const struct port *holder)
{
	uint32_t index = qpn % XROCE_STEERING_SIZE;

	setbit(saved->listed_qpns, index);
	set_holder(by_slot[port->slot], index, xroce_holder(holder->record.number, qpn));
}

bool directories_forget_qp(uint32_t qpn)
{
	uint32_t index = qpn % XROCE_STEERING_SIZE;
	bool has_orphans = false;
	const struct port *port;

	if (isclr(saved->listed_qpns, index))
		return true;
	for (uint32_t slot = 0; (port = port_next(&slot));) {
		has_orphans |= port_is_orphan(port);
		if (directory_of(port) &&
		    isset(by_slot[port->slot]->used, index / HOLDERS_PER_BLOCK))
			store(directory_of(port)->holders[index], 0);
	}
	if (!has_orphans)
		clrbit(saved->listed_qpns, index);
	return !has_orphans;
}

void directories_set_capturing(bool capturing)
{
	const struct port *port;

	is_capturing = capturing;
	for (uint32_t slot = 0; (port = port_next(&slot));)
		if (directory_of(port))
			store(directory_of(port)->capturing, capturing);
}
