/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Preloaded, it turns transparent huge pages off for the process and its children. */
#include <err.h>
#include <sys/prctl.h>

__attribute__((constructor)) static void refuse_huge_pages(void)
{
	if (prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL))
		err(1, "cannot turn transparent huge pages off");
}
