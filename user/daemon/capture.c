/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/capture.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "daemon/core/connection.h"
#include "daemon/device.h"
#include "daemon/programs.h"
#include "xroce/capture.h"

static const uint32_t only_key;
static int ring;

int capture_start(struct xroce_reply *reply, struct fd_list *fds)
{
	if (device.capturing)
		return refuse(reply, EBUSY, "%s is already being captured; end that capture first",
			      device.name);
	ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "xroce_ring", 0, 0, XROCE_CAPTURE_RING_SIZE,
			      NULL);

	int error = MIN(ring, 0);

	if (!error)
		error = bpf_map_update_elem(programs.missed, &only_key, &(uint64_t){ 0 }, BPF_ANY);
	if (!error)
		error = bpf_map_update_elem(programs.capture, &only_key, &ring, BPF_ANY);
	if (error) {
		if (ring >= 0)
			close(ring);
		return refuse(reply, -error, "the daemon could not make the capture's ring: %s",
			      strerror(-error));
	}
	programs.config->capturing = device.capturing = true;
	device_announce();
	reply->device = device;
	fds->count = XROCE_CAPTURE_FDS;
	fds->fds[XROCE_CAPTURE_FD_RING] = ring;
	fds->fds[XROCE_CAPTURE_FD_MISSED] = programs.missed;
	return 0;
}

void capture_forget(void)
{
	if (programs.config->capturing) {
		programs.config->capturing = false;
		bpf_map_delete_elem(programs.capture, &only_key);
	}
}

void capture_stop(void)
{
	capture_forget();
	close(ring);
	device.capturing = false;
	device_announce();
}
