/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A program or plugin that says which device it finds, in each way that a call can be bound. */
#include <dlfcn.h>
#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

static struct ibv_context *(*volatile const open_device)(struct ibv_device *) = ibv_open_device;
static struct ibv_device **devices;

__attribute__((constructor)) static void find_devices(void)
{
	devices = ibv_get_device_list(NULL);
}

int main(void)
{
	struct ibv_context *context = devices && devices[0] ? open_device(devices[0]) : NULL;
	struct ibv_context **shared = rdma_get_devices(NULL);
	Dl_info real;

	if (!context || !shared || !dladdr(ibv_wc_status_str, &real))
		errx(1, "no device");
	printf("%s %s %s %s\n", ibv_get_device_name(devices[0]), shared[0]->device->name,
	       ibv_wc_status_str(IBV_WC_SUCCESS), real.dli_fname);
	rdma_free_devices(shared);
	ibv_free_device_list(devices);
	return ibv_close_device(context);
}
