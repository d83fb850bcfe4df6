/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* QP numbers. The steering table is the only record of who holds which. */
#pragma once

#include "daemon/port.h"

/* Of XROCE_STEERING_SIZE entries. The backend provides it. */
extern union xroce_steering *steering_table;

int qpn_allocate(struct port *port, struct xroce_reply *reply);
/* For QP 1, which counts against no quota. */
void qpn_assign(struct port *port, uint32_t qpn);

/* The id of the port that holds it, or 0. Any thread may ask. */
uint32_t qpn_holder(uint32_t qpn);

/* Whether a process of this user holds it. */
bool qpn_belongs_to(uint32_t qpn, uid_t uid);

/* These two take the numbers of any port of the asking one's process, and refuse others. */
void qpn_give_back(const struct port *asking, uint32_t qpn, struct xroce_reply *reply);
int qpns_move(const struct port *asking, const struct xroce_move *move, struct xroce_reply *reply);

/* kept is a bit for each index of the steering table, or NULL. */
void qpn_free_except(struct port *port, const uint8_t *kept);

/* The number that the memory link's wake-ups are sent to. Only qpn_free_all() frees it. */
int qpn_allocate_for_wakeups(struct port *port);
void qpn_free_all(struct port *port);

/* Charges adopted ports with their numbers, and frees those of ports that are gone. */
void qpns_adopt(void);
