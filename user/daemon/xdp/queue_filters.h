/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Keeps each QP to one transmit queue, with a tc filter on the interface and on its members. */
#pragma once

/* After news of the interface or its members. A filter that the kernel refuses is only logged. */
int queue_filters_follow(void);
/* Nothing announces a change in the number of queues, so this looks for one. */
void queue_filters_keep_up(void);
void queue_filters_remove(void);
