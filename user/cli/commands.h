/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The subcommands that only main() needs. */
#pragma once

#include "cmdline/command.h"

extern const struct command up_command, down_command, run_command, check_command, status_command,
	stats_command, top_command, capture_command, doctor_command;
