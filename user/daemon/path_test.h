/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds out what reaches a peer's QP 1; see xroce/path_test.h. One test runs at a time. */
#pragma once

#include "wire/echo.h"
#include "xroce/device.h"
#include "xroce/path_test.h"

enum path_test_extent {
	EVERY_SIZE,
	UNTIL_GSO_FAILS
};

/* The result is NULL if the device went first. */
typedef void path_test_done(void *context, const struct xroce_path_test *result);

/* Returns as resolve_route(), and EAGAIN too while another runs. Otherwise done() will follow. */
int path_test_start(const struct xroce_device_info *info, uint32_t sgid_index, const uint8_t *dgid,
		    enum path_test_extent extent, path_test_done *done, void *context);
void path_test_take_answer(const struct echo *echo);
