/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/xdp/kernel_ring.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

/* An error stops libbpf, which would otherwise never return from a ring that stays full. */
static int take_record(void *context, void *data, __attribute__((unused)) size_t size)
{
	const struct kernel_ring *ring = context;

	return ring->handler(ring->context, data) ? 0 : -ECANCELED;
}

int kernel_ring_open(struct kernel_ring *ring, const struct fd_list *fds)
{
	ring->buffer = ring_buffer__new(fds->fds[XROCE_CAPTURE_FD_RING], take_record, ring, NULL);
	ring->missed_map = fds->fds[XROCE_CAPTURE_FD_MISSED];
	return ring->buffer ? ring_buffer__epoll_fd(ring->buffer) : -1;
}

void kernel_ring_read(struct kernel_ring *ring)
{
	ring_buffer__consume(ring->buffer);
}

uint64_t kernel_ring_missed(const struct kernel_ring *ring)
{
	uint64_t missed = 0;

	bpf_map_lookup_elem(ring->missed_map, &(uint32_t){ 0 }, &missed);
	return missed;
}

void kernel_ring_close(struct kernel_ring *ring)
{
	ring_buffer__free(ring->buffer);
}
