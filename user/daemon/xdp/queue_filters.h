/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Keeps each QP to one transmit queue, with a tc filter on the interface and on its members. */
#pragma once

/* After the members or their queues may have changed. Prints what is wrong, once. */
void queue_filters_follow(void);
void queue_filters_remove(void);
