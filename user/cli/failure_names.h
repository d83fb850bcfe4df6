/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The names of the calls that a rule can fail, of errno values, and of completion statuses. */
#pragma once

#include <stdbool.h>

/* In any letter case. Any other word is a usage error. */
unsigned int call_parse(const char *word);
unsigned int errno_parse(const char *word);
unsigned int status_parse(const char *word);

/* Or a QP. */
bool call_has_peer(unsigned int call);

const char *call_name(unsigned int call);
const char *errno_name(unsigned int error);
const char *status_name(unsigned int status);
