/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/xdp/kernel_ring.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

/* An error stops libbpf, which would otherwise never return from a ring that stays full. */
static int take_record(void *context, void *data, __attribute__((unused)) size_t size)
{
	const struct records *records = context;

	return records->handler(records->context, data) ? 0 : -ECANCELED;
}

void kernel_ring_open(struct records *records, const struct fd_list *fds)
{
	records->kernel_ring =
		ring_buffer__new(fds->fds[XROCE_CAPTURE_FD_RING], take_record, records, NULL);
	if (!records->kernel_ring)
		return;
	records->fd = ring_buffer__epoll_fd(records->kernel_ring);
	records->poll_ms = 100;
	records->missed_map = fds->fds[XROCE_CAPTURE_FD_MISSED];
}

void kernel_ring_read(struct records *records)
{
	ring_buffer__consume(records->kernel_ring);
}

uint64_t kernel_ring_missed(const struct records *records)
{
	uint64_t missed = 0;

	bpf_map_lookup_elem(records->missed_map, &(uint32_t){ 0 }, &missed);
	return missed;
}

void kernel_ring_close(struct records *records)
{
	ring_buffer__free(records->kernel_ring);
}
