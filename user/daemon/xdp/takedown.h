/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Ending another daemon that cannot be asked to stop. */
#pragma once

/* By its interface or device. It may be dead, stopped or hung. Prints what is wrong. */
int daemon_take_down(const char *name);
