/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroce fault: adds, lists and clears the rules that make a device misbehave. */
#pragma once

#include "cmdline/command.h"

extern const struct command fault_command;
