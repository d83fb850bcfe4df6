/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A thread that unmaps memory under a userfaultfd cannot be stopped until its event is read. If the
 * thread that reads them has stopped first, the daemon reads the event, and leaves it here.
 */
#pragma once

#include <linux/userfaultfd.h>

#define XROCE_UNMAP_READER "xroce-unmaps" /* that thread's name */

enum {
	XROCE_BACKLOG_SIZE = 1024,
	/* Added to written from before an event is read, which lets its thread go on. */
	XROCE_BACKLOG_WRITING = 1,
	XROCE_BACKLOG_STEP = 2,
};

struct xroce_unmap_backlog {
	__u32 written, taken; /* by the daemon and by the process, a step for each event */
	__u32 unused[16]; /* since every batch reads the cache line above */
	__u32 reads; /* that the process made itself */
	struct uffd_msg events[XROCE_BACKLOG_SIZE];
};

static inline struct uffd_msg *xroce_backlog_event(struct xroce_unmap_backlog *backlog, __u32 at)
{
	return &backlog->events[at / XROCE_BACKLOG_STEP % XROCE_BACKLOG_SIZE];
}
