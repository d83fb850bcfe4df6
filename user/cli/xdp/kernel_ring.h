/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A capture's records on XDP, which come through a BPF ring buffer. */
#pragma once

#include "cli/records.h"

/* On failure, kernel_ring stays NULL and errno says why. */
void kernel_ring_open(struct records *records, const struct fd_list *fds);
void kernel_ring_read(struct records *records);
uint64_t kernel_ring_missed(const struct records *records);
void kernel_ring_close(struct records *records);
