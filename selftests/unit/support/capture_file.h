/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The frames of a pcap file, for tests that check against what others sent. */
#pragma once

#include "base/util.h"
#include "xroce/limits.h"

struct captured_frame {
	size_t size;
	uint8_t bytes[XROCE_MAX_FRAME];
};

/* The path is relative to the repository, where tests run. Returns 0 if there is no such file. */
size_t capture_file_read(const char *path, struct captured_frame *frames, size_t room);
