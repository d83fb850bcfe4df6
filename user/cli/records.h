/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a capture's records come from: a BPF ring buffer on XDP, and shared memory on sockets. */
#pragma once

#include "cli/device.h"
#include "cli/xdp/kernel_ring.h"
#include "link/capture_ring.h"

/* False stops the reading. */
typedef bool record_handler(void *context, const struct xroce_capture_record *record);

struct records {
	record_handler *handler;
	void *context;
	int fd; /* readable while records wait, or -1 */
	int poll_ms; /* how often to look, whatever it says */

	struct kernel_ring kernel_ring;
	struct capture_ring *shared_ring;
	struct capture_reader reader;
};

/* Starts the capture, or explains and exits. */
void records_open(struct records *records, const struct device *device, record_handler *handler,
		  void *context);
/* Hands over those that wait. */
void records_read(struct records *records);
uint64_t records_missed(const struct records *records);
void records_close(struct records *records);
