/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * libfabric's registration cache must keep what stays and drop what goes, while xroce learns the
 * same. With the argument "raw", memory goes by a raw system call.
 */
#include "programs/stale_keys/stale_keys.h"

#include <rdma/fi_domain.h>
#include <string.h>
#include <sys/syscall.h>

static struct fid_domain *open_domain(void)
{
	struct fi_info *hints = made(fi_allocinfo()), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	hints->caps = FI_RMA;
	hints->mode = FI_RX_CQ_DATA;
	hints->ep_attr->type = FI_EP_MSG;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = strdup("verbs");
	done(-fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	done(-fi_fabric(info->fabric_attr, &fabric, NULL));
	done(-fi_domain(fabric, info, &domain, NULL));
	return domain;
}

static uint64_t key_for(struct fid_domain *domain, const uint8_t *page)
{
	struct fid_mr *mr;

	done(-fi_mr_reg(domain, page, PAGE, FI_REMOTE_WRITE, 0, 0, 0, &mr, NULL));

	uint64_t key = fi_mr_key(mr);

	done(-fi_close(&mr->fid));
	return key;
}

int main(int argc, char **argv)
{
	bool raw = argc > 1 && !strcmp(argv[1], "raw");

	requests_start();

	struct fid_domain *domain = open_domain();
	uint8_t *page = map_anywhere(PAGE);
	struct ibv_mr *mr = made(ibv_reg_mr(pd, page, PAGE, FULL_ACCESS));
	uint64_t key = key_for(domain, page);

	story = "beside libfabric";
	require(key_for(domain, page) == key);
	require(raw ? !raw_call(SYS_munmap, (long)page, (long)PAGE, 0, 0, 0) : !munmap(page, PAGE));
	raw_fill_hole(page);
	expect_lost((struct place){ page, mr->rkey });
	require(is_all(page, FRESH, PAGE));
	require(key_for(domain, page) != key);
	run_losses();
	return 0;
}
