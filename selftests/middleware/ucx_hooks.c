/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* With the hooks of UCX's registration cache in place, both it and xroce learn of each unmapping.
 */
#include <stdatomic.h>

#include "programs/stale_keys/stale_keys.h"

/* From <ucm/api/ucm.h>, which the library's package lacks. Returns 0 once the hooks have been
 * tried. */
signed char ucm_set_event_handler(int events, int priority,
				  void (*handler)(int type, void *event, void *context),
				  void *context);

enum {
	UCM_EVENT_VM_UNMAPPED = 1 << 17
};

static atomic_uintptr_t last_unmapped;

static void on_unmapped(int type, void *event, void *context)
{
	(void)type, (void)context;
	last_unmapped = *(uintptr_t *)event;
}

int main(void)
{
	requests_start();
	require(!ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 0, on_unmapped, NULL));
	run_losses();
	run_races();

	uint8_t *page = map_anywhere(PAGE);

	made(ibv_reg_mr(pd, page, PAGE, FULL_ACCESS));
	require(!munmap(page, PAGE));
	require(last_unmapped == (uintptr_t)page);
	return 0;
}
