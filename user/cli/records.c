/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/records.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

#include "cmdline/text.h"

/* An error stops libbpf, which would otherwise never return from a ring that stays full. */
static int take_record(void *context, void *data, __attribute__((unused)) size_t size)
{
	const struct records *records = context;

	return records->handler(records->context, data) ? 0 : -ECANCELED;
}

void records_open(struct records *records, const struct device *device, record_handler *handler,
		  void *context)
{
	struct fd_list fds;

	*records = (struct records){ handler, context, .fd = -1, .poll_ms = 2 };
	device_call(device, (struct xroce_request){ .op = XROCE_OP_CAPTURE }, &fds);
	if (device->info.link == XROCE_LINK_SOCKET)
		records->shared_ring = capture_ring_map(fds.fds[XROCE_CAPTURE_FD_SHARED_RING]);
	else
		records->kernel_ring = ring_buffer__new(fds.fds[XROCE_CAPTURE_FD_RING], take_record,
							records, NULL);
	if (!records->shared_ring && !records->kernel_ring)
		die("cannot map the capture's ring: %s", strerror(errno));
	if (records->kernel_ring) {
		records->fd = ring_buffer__epoll_fd(records->kernel_ring);
		records->poll_ms = 100;
		records->missed_map = fds.fds[XROCE_CAPTURE_FD_MISSED];
	}
}

void records_read(struct records *records)
{
	const struct xroce_capture_record *record;

	if (records->kernel_ring)
		ring_buffer__consume(records->kernel_ring);
	else
		while ((record = capture_ring_next(records->shared_ring, &records->reader)) &&
		       records->handler(records->context, record))
			;
}

uint64_t records_missed(const struct records *records)
{
	uint64_t missed = 0;

	if (records->shared_ring)
		return __atomic_load_n(&records->shared_ring->missed, __ATOMIC_RELAXED);
	bpf_map_lookup_elem(records->missed_map, &(uint32_t){ 0 }, &missed);
	return missed;
}

void records_close(struct records *records)
{
	if (records->shared_ring)
		capture_ring_unmap(records->shared_ring);
	ring_buffer__free(records->kernel_ring);
}
