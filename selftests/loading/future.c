/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Stands in for a future libibverbs and librdmacm. Like the real ones, it dies on xroce's objects.
 */
#include "loading/future.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define FATAL(declaration) \
	declaration        \
	{                  \
		abort();   \
	}

FATAL(struct ibv_device **ibv_get_device_list(int *num_devices))
FATAL(struct ibv_context *ibv_open_device(struct ibv_device *device))
FATAL(int ibv_fork_init(void))
FATAL(struct ibv_gadget *ibv_create_gadget(struct ibv_context *context))
FATAL(int ibv_query_gadgets(struct ibv_context *context))
FATAL(int ibv_export_gadgets_fd(struct ibv_context *context))
FATAL(int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
			 enum rdma_port_space ps))
FATAL(int rdma_attach_gadget(struct rdma_cm_id *id))

const char *ibv_gadget_type_str(int type)
{
	return "sprocket";
}
/* NOLINTEND(misc-unused-parameters) */
