/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/directory.h"

#include <sys/mman.h>
#include <unistd.h>

#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/*
 * By port slot. Each is written through a mapping, since write() takes a lock that the process can
 * keep. It is read through the descriptor, so that a hole costs no memory.
 */
static struct {
	struct xroce_client_stats *stats; /* or NULL */
	int fd;
} files[XROCE_MAX_PORTS];

static bool is_capturing;

static struct xroce_directory *directory_of(const struct port *port)
{
	return files[port->slot].stats ? &files[port->slot].stats->directory : NULL;
}

bool directory_attach(const struct port *port, int stats)
{
	void *start = mmap(NULL, sizeof(struct xroce_client_stats), PROT_READ | PROT_WRITE,
			   MAP_SHARED, stats, 0);

	if (start == MAP_FAILED)
		return false;
	files[port->slot].stats = start;
	files[port->slot].fd = stats;

	struct xroce_directory *directory = directory_of(port);

	store(directory->self, port->record.number);
	store(directory->bell_qpn, port->record.bell_qpn);
	store(directory->capturing, is_capturing);
	return true;
}

void directory_detach(const struct port *port)
{
	if (files[port->slot].stats)
		munmap(files[port->slot].stats, sizeof(struct xroce_client_stats));
	files[port->slot].stats = NULL;
}

void directory_set_peer(const struct port *port, uint32_t slot, uint32_t peer)
{
	store(directory_of(port)->peers[slot], peer);
}

void directory_list_qp(const struct port *port, uint32_t qpn, const struct port *holder)
{
	struct xroce_holder *entry = &directory_of(port)->holders[qpn % XROCE_STEERING_SIZE];

	setbit(saved->listed_qpns, qpn % XROCE_STEERING_SIZE);
	store(entry->peer, holder->record.number);
	store(entry->qpn, qpn | XROCE_HOLDER_IS_NEWS);
}

static bool lists(const struct port *port, uint32_t index)
{
	off_t place = offsetof(struct xroce_client_stats, directory.holders);
	struct xroce_holder entry;

	return pread(files[port->slot].fd, &entry, sizeof(entry),
		     place + (off_t)(index * sizeof(entry))) > 0 &&
	       entry.qpn;
}

bool directories_forget_qp(uint32_t qpn)
{
	uint32_t index = qpn % XROCE_STEERING_SIZE;
	const struct port *port;

	if (isclr(saved->listed_qpns, index))
		return true;
	for (uint32_t slot = 0; (port = port_next(&slot));) {
		if (port_is_orphan(port))
			return false;
		if (directory_of(port) && lists(port, index))
			store(directory_of(port)->holders[index].qpn, 0);
	}
	clrbit(saved->listed_qpns, index);
	return true;
}

void directories_set_capturing(bool capturing)
{
	const struct port *port;

	is_capturing = capturing;
	for (uint32_t slot = 0; (port = port_next(&slot));)
		if (directory_of(port))
			store(directory_of(port)->capturing, capturing);
}
