/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Choosing a NIC's transmit queue by a frame's hash, where XPS would choose it by the CPU. */
#pragma once

#include "host/interface.h"

/* It takes none of the kernel's locks, and so suits polling. */
uint32_t transmit_queues_count(const char *nic);
/* How many of those serve any frame alike. 1 if traffic classes divide them. */
uint32_t transmit_queues_to_pick_from(const struct interface *nic, uint32_t count);

/* The qdisc that holds filters. EEXIST: it is there already. EINVAL: another has its place. */
int transmit_queues_add_qdisc(uint32_t ifindex);
/* Unless someone has given it filters of their own. */
void transmit_queues_remove_qdisc(uint32_t ifindex);

/* For the frames that a BPF classifier matches. It replaces the filter that is there. */
int transmit_queues_set_filter(uint32_t ifindex, int classifier, uint32_t queues);
void transmit_queues_remove_filter(uint32_t ifindex);
