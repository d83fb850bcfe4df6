/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "link/fault.h"
#include "link/link.h"
#include "link/xdp/queue.h"
#include "link/train.h"

#define REORDER_PATIENCE (10 * MILLISECOND)

/* A frame that a reorder rule holds back. */
struct held_frame {
	uint32_t size; /* 0 when there is none */
	uint64_t deadline;
	uint8_t bytes[XROCE_MAX_FRAME];
};

struct link {
	struct xroce_link_counters *counters;
	struct train_socket train_sockets[2]; /* the port's, then the NIC's */
	unsigned int train_socket_count;
	bool zero_copy;
	struct queue *sending; /* the queue that was given frames last */
	bool capturing;
	bool refused; /* link_transmit() has said EAGAIN since the last flush */
	uint64_t stuck_since, retry_at;
	struct fault_rules faults;
	struct held_frame held_tx, held_rx;
	struct train_batch trains;
	unsigned int queue_count;
	struct queue queues[]; /* the port's, then the NIC's in direct mode */
};
