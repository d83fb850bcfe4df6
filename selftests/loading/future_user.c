/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A program or plugin of the future. */
#include <err.h>

#include "loading/future.h"

#define expect_refusal(call, result)                               \
	do {                                                       \
		errno = 0;                                         \
		if ((call) != (result) || errno != EOPNOTSUPP)     \
			errx(1, "%s did not fail cleanly", #call); \
	} while (0)

int main(void)
{
	struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
	struct rdma_cm_id *id;

	if (!context || rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP))
		err(1, "no device");
	expect_refusal(ibv_create_gadget(context), NULL);
	expect_refusal(ibv_query_gadgets(context), EOPNOTSUPP);
	expect_refusal(ibv_export_gadgets_fd(context), -1);
	expect_refusal(rdma_attach_gadget(id), -1);
	/* A new version of a function that we know may take other arguments. */
	expect_refusal(ibv_fork_init(), EOPNOTSUPP);
	return strcmp(ibv_gadget_type_str(0), "sprocket") != 0;
}
