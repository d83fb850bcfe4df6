/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Writing the processes' directories; see xroce/directory.h. */
#pragma once

#include "daemon/port.h"

/* stats: the session's memfd, which must stay open. False if it cannot be mapped. */
bool directory_attach(const struct port *port, int stats);
void directory_detach(const struct port *port);

/* These two need it attached. peer may be 0. */
void directory_set_peer(const struct port *port, uint32_t slot, uint32_t peer);
void directory_list_qp(const struct port *port, uint32_t qpn, const struct port *holder);

/* Before a QP number is given out. False if a process that cannot be reached may still list it. */
bool directories_forget_qp(uint32_t qpn);
void directories_set_capturing(bool capturing);
