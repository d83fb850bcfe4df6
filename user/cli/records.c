/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/records.h"

#include <errno.h>
#include <string.h>

#include "cmdline/text.h"
#include "config.h"

void records_open(struct records *records, const struct device *device, record_handler *handler,
		  void *context)
{
	struct fd_list fds;

	*records = (struct records){ handler, context, .fd = -1, .poll_ms = 2 };
	device_call(device, (struct xroce_request){ .op = XROCE_OP_CAPTURE }, &fds);
	if (WITH_XDP && device->info.link == XROCE_LINK_XDP) {
		records->kernel_ring =
			(struct kernel_ring){ .handler = handler, .context = context };
		records->fd = kernel_ring_open(&records->kernel_ring, &fds);
		records->poll_ms = 100;
	} else {
		records->shared_ring = capture_ring_map(fds.fds[XROCE_CAPTURE_FD_SHARED_RING]);
	}
	if (!records->shared_ring && !records->kernel_ring.buffer)
		die("cannot map the capture's ring: %s", strerror(errno));
}

void records_read(struct records *records)
{
	const struct xroce_capture_record *record;

	if (WITH_XDP && records->kernel_ring.buffer)
		kernel_ring_read(&records->kernel_ring);
	else
		while ((record = capture_ring_next(records->shared_ring, &records->reader)) &&
		       records->handler(records->context, record))
			;
}

uint64_t records_missed(const struct records *records)
{
	if (WITH_XDP && records->kernel_ring.buffer)
		return kernel_ring_missed(&records->kernel_ring);
	return __atomic_load_n(&records->shared_ring->missed, __ATOMIC_RELAXED);
}

void records_close(struct records *records)
{
	if (WITH_XDP && records->kernel_ring.buffer)
		kernel_ring_close(&records->kernel_ring);
	else
		capture_ring_unmap(records->shared_ring);
}
