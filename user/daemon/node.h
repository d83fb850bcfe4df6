/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* UCX skips a device that has no character device under its name in /dev/infiniband. */
#pragma once

void node_make(const char *name);
/* Namespaces share /dev, and each may have a device of this name. */
void node_remove_if_unused(const char *name);
