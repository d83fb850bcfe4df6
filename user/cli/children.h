/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* This process's children, adopted ones too. */
#pragma once

#include <stdbool.h>

/*
 * Sends it to each but xroce's daemons, which may serve other runs and end by themselves. Says
 * whether there was one that it reached, or with 0, any.
 */
bool children_signal(int signal);
