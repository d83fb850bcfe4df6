/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From what the BPF programs record to the frames that are on the wire. */
#pragma once

#include "base/util.h"
#include "xroce/capture.h"

typedef void frame_handler(void *context, const uint8_t *frame, size_t size);

/* Puts a hidden tag back, and splits a GSO buffer as the kernel or the NIC will. */
void record_to_frames(const struct xroce_capture_record *record, frame_handler *handler,
		      void *context);
