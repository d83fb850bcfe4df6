/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* All that the service knows of its daemon. */
#pragma once

#include <sys/types.h>

#include "wire/echo.h"
#include "xroce/protocol.h"

struct cm_daemon {
	/* As in daemon/resolve.h, daemon/gids.h and daemon/qpn.h. */
	int (*resolve_source)(const struct xroce_device_info *info, const uint8_t *dgid,
			      uint32_t scope, uint32_t *sgid_index);
	int (*resolve_route)(const struct xroce_device_info *info, uint32_t sgid_index,
			     const uint8_t *dgid, struct xroce_route *route);
	uint32_t (*gid_active_mtu)(const struct xroce_device_info *info, uint32_t gid_index);
	uint8_t (*gid_priority_to_sl)(const struct xroce_device_info *info, uint32_t gid_index,
				      uint8_t priority);
	bool (*qpn_belongs_to)(uint32_t qpn, uid_t uid);
	bool (*process_has_port)(uint64_t process);
	/* Memory that the automatic device's next daemon gets too. NULL with errno set. */
	void *(*map_saved_connections)(size_t size);
	/* It shares QP 1 with the tests of paths. */
	void (*echo_answered)(const struct echo *echo);
};
