/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who has which service port. rdma_cm's port spaces are apart from those of TCP and UDP. */
#pragma once

#include "daemon/cm/id.h"

/*
 * Takes id->source, and chooses its service port if that is 0.
 * EADDRINUSE, EADDRNOTAVAIL, ENOMEM.
 */
int port_space_bind(struct cm_id *id);
void port_space_unbind(struct cm_id *id);
/* A listener shares its address with nobody. EADDRINUSE. */
int port_space_make_exclusive(struct cm_id *id, uint8_t flags);
bool port_space_covers(const struct cm_id *id, const struct xroce_cm_address *address);
struct cm_id *port_space_find_listener(struct cm_agent *agent, uint16_t port_space,
				       const struct xroce_cm_address *address);
