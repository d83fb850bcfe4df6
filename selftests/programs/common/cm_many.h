/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Many connections on one event channel, each with an RC QP. Any failure ends the program. */
#pragma once

#include "programs/common/cm_ids.h"

/* Does what each event asks for, at either end, until so many of this type have come. */
void handle_events(struct rdma_event_channel *channel, enum rdma_cm_event_type type, size_t count);

/* Makes them all at once. An id is destroyed with its RDMA_CM_EVENT_DISCONNECTED. */
void connect_all(struct rdma_event_channel *channel, struct rdma_cm_id **ids, size_t count,
		 struct sockaddr *server);
