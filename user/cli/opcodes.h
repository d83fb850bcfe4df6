/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The names by which a fault rule picks packets. */
#pragma once

#include "xroce/fault.h"

/* Fills in a rule's opcodes and cm_attribute from names with commas between, or NULL for all. */
void opcodes_parse(struct xroce_fault_rule *rule, const char *names);
/* Names that give the same rule again, or NULL if it takes every packet. */
const char *opcodes_describe(const struct xroce_fault_rule *rule);
