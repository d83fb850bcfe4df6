/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A queue's rings and UMEM, on which the daemon and the client must agree. */
#pragma once

#include <linux/if_xdp.h>

/* Debian 12's kernel headers are older than multi-buffer AF_XDP. */
enum {
	XSK_USE_SG = 1 << 4,
	XSK_CONTINUED = 1
};

enum {
	CHUNK_SIZE = 4096,
	/* What the kernel leaves of a receive chunk after its headroom. */
	CHUNK_ROOM = CHUNK_SIZE - 256,

	RX_RING_SIZE = 4096,
	/* Larger than the chunks in circulation, since the kernel's consumer lags. */
	FILL_RING_SIZE = 2 * RX_RING_SIZE,
	/* The receive area has both kinds; see queue.c. */
	HOT_CHUNKS = 128,
	COLD_CHUNKS = RX_RING_SIZE - HOT_CHUNKS,
	TX_CHUNKS = 128,
	/* Also has places for the frames that queue_write_off() gives up on. */
	COMPLETION_RING_SIZE = 2048,
	/* Each area ends in a spare chunk, so that a frame that starts in its last is in one piece.
	 */
	TX_AREA = (RX_RING_SIZE + 1) * CHUNK_SIZE,
	UMEM_SIZE = TX_AREA + (TX_CHUNKS + 1) * CHUNK_SIZE,
};
