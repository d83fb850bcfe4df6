/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Answers for a process that lives but does not take its packets; see transport/stand_in.h. It
 * needs only sockets that are readable while packets wait, and the process's stats.
 */
#pragma once

#include "daemon/port.h"

struct session;

struct stand_in {
	struct loop_source source;
	int alarm; /* while the process is idle, an epoll set of its sockets; otherwise -1 */
	struct totals totals; /* at the last look */
	unsigned int idle_looks, stalled_looks;
	uint32_t next_slot;
};

/* For a session that has a port. It must stop before the port is closed. */
void stand_in_start(struct session *session);
void stand_in_stop(struct session *session);

/* Whether packets wait for a lane of the port's process, which has not emptied its link of late. */
bool stand_in_sees_backlog(const struct port *port);
