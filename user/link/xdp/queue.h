/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One AF_XDP socket's rings, as whole frames. */
#pragma once

#include <xdp/xsk.h>

#include "link/xdp/sockets.h"
#include "xroce/limits.h"

struct mapping {
	void *start;
	size_t size;
};

struct queue {
	int socket;
	uint8_t *umem;
	struct xsk_ring_cons rx, completions;
	struct xsk_ring_prod fill, tx;
	struct mapping mappings[5];
	unsigned int mapping_count;
	bool zero_copy;
	uint32_t next_cold;
	uint32_t tx_done; /* chunks given back; tx.cached_prod counts those handed out */
	uint32_t written_off; /* chunks that count as given back, though the kernel keeps their
				 copies */
	uint32_t completed_at_last_look;
	uint8_t joined[XROCE_MAX_GSO_FRAME];
};

/* Owns the descriptors, even when it fails; queue_close() is then still due. */
int queue_open(struct queue *queue, const struct queue_fds *fds, bool zero_copy);
void queue_close(struct queue *queue);

/*
 * Returns the frame's number of packets, which the budget counts. The frame is valid during the
 * call. One that is too large to be RoCE comes with size 0.
 */
typedef unsigned int frame_handler(void *context, const uint8_t *frame, size_t size);
unsigned int queue_receive(struct queue *queue, unsigned int budget, frame_handler *handler,
			   void *context);

/* Room for XROCE_MAX_FRAME bytes, or NULL. Nothing is used up until queue_commit(). */
uint8_t *queue_reserve(struct queue *queue);
/* Where the next frame goes, whether or not there is room. */
uint8_t *queue_next_frame(const struct queue *queue);
void queue_commit(struct queue *queue, uint32_t size);

/* Returns how many frames the kernel dropped. */
unsigned int queue_flush(struct queue *queue);

/*
 * Stops waiting for the frames that the kernel has taken, if it has completed none since the last
 * call. Only for a port's queue, where it has copied them.
 */
void queue_write_off(struct queue *queue);

/* Whether committed frames still wait for the kernel. */
static inline bool queue_has_unsent(const struct queue *queue)
{
	return __atomic_load_n(queue->tx.consumer, __ATOMIC_RELAXED) != queue->tx.cached_prod;
}
