/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A train as a virtual link hands it on. */
#pragma once

#include <string.h>

#include "link/train.h"

/* Needs room for XROCE_MAX_TRAIN_FRAME bytes, and returns the size. */
static inline uint32_t write_whole_train(const struct train *train, uint8_t *frame)
{
	path_write_header(&train->path, frame, train->size, 0);
	memcpy(frame, &(struct xroce_stamp){ .may_be_train = true }, sizeof(struct xroce_stamp));
	memcpy(frame + train->path.header_size, train->bodies, train->size);
	return train->path.header_size + train->size;
}
