/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The path of a connected QP. */
#pragma once

#include "transport/qp.h"

/* Makes it anew, from the QP's address vector and a route to its peer. */
void qp_set_path(struct qp *qp, const struct xroce_route *route);
