/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A GSO buffer as a virtual link hands it on. */
#pragma once

#include <string.h>

#include "link/gso.h"

/* Needs room for XROCE_MAX_GSO_FRAME bytes, and returns the size. */
static inline uint32_t write_whole_gso_buffer(const struct gso_buffer *gso, uint8_t *frame)
{
	path_write_header(&gso->path, frame, gso->size, 0);
	memcpy(frame, &(struct xroce_stamp){ .may_be_gso = true }, sizeof(struct xroce_stamp));
	memcpy(frame + gso->path.header_size, gso->bodies, gso->size);
	return gso->path.header_size + gso->size;
}
