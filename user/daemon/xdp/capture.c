/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/capture.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "daemon/xdp/programs.h"
#include "xroce/capture.h"

static const uint32_t only_key;
static int ring;

int xdp_capture_start(struct fd_list *fds)
{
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
		return -error;
	}
	programs.config->capturing = true;
	fds->count = XROCE_CAPTURE_FDS;
	fds->fds[XROCE_CAPTURE_FD_RING] = ring;
	fds->fds[XROCE_CAPTURE_FD_MISSED] = programs.missed;
	return 0;
}

void xdp_capture_forget(void)
{
	if (programs.config->capturing) {
		programs.config->capturing = false;
		bpf_map_delete_elem(programs.capture, &only_key);
	}
}

void xdp_capture_stop(void)
{
	xdp_capture_forget();
	close(ring);
}
