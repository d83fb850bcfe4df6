/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Moves packets between the link and the engine. The caller has entered the device. */
#pragma once

#include "verbs/device.h"

int datapath_transmit(struct engine *engine, const struct tx_packet *packet);

/* Takes a batch of frames and runs the timers. Returns the number of frames. */
unsigned int datapath_receive(struct device *device);

/* Sends a batch, and returns whether there was anything to send. */
bool datapath_send(struct device *device);
/* The same, but ACKs may wait for the next call. Only while nobody polls the link's sockets. */
void datapath_send_holding_acks(struct device *device);

/* Takes what has come and sends what is held back, before a QP or the process ends. */
void datapath_flush(struct device *device);

/* When there is work though no frame has come, or NEVER. */
uint64_t datapath_deadline(const struct device *device);
