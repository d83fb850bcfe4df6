/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Frames in and out of one port. A link is for one thread at a time. Sending makes its system calls
 * directly: libc's are cancellation points, and a cancelled thread would keep its caller's lock.
 */
#pragma once

#include "link/xdp/sockets.h"
#include "wire/packet.h"
#include "xroce/stats.h"

struct link;

struct link_config {
	struct queue_fds port;
	int train_socket; /* or -1 */
	const struct queue_fds *direct;
	unsigned int direct_count;
	int direct_train_socket; /* only with a train socket and direct queues */
	bool zero_copy;
	struct xroce_link_counters *counters; /* the link counts its drops here */
};

/* Owns the descriptors from here on, even when it fails. Returns 0 or an errno value. */
int link_open(struct link **link, const struct link_config *config);
void link_close(struct link *link);

/* The AF_XDP sockets, the port's first. One is readable while frames wait in it. */
unsigned int link_socket_count(const struct link *link);
int link_socket(const struct link *link, unsigned int index);

/* Takes up the device's fault rules and capture state. counts must stay mapped. */
void link_configure(struct link *link, const struct xroce_device_info *device,
		    struct xroce_fault_counts *counts);

/* Gets each packet that parses and has a right ICRC. It may call link_transmit(). */
typedef void link_receiver(void *context, const struct rx_packet *packet);

enum {
	LINK_BATCH = 64
};

/* Handles about one batch, and returns the number of frames, 0 once the rings are empty. */
unsigned int link_receive(struct link *link, uint64_t now, link_receiver *receiver, void *context);

/*
 * Copies the packet into the batch, flushing first if it must. Returns 0, EAGAIN while the kernel
 * takes no more, or EFAULT if the payload's memory is gone.
 */
int link_transmit(struct link *link, const struct tx_packet *packet);

/* Hands the batch to the kernel. */
void link_flush(struct link *link, uint64_t now);

/*
 * Leaves small packets for the daemon to send if the process dies before its next link_flush() or
 * link_withdraw(). Polling the port's socket would send them too. False if it cannot be done.
 */
bool link_leave_behind(struct link *link, const struct tx_packet *packets, unsigned int count);
void link_withdraw(struct link *link);

/* When link_receive() and link_flush() must be called though no frame has come, or NEVER. */
uint64_t link_deadline(const struct link *link);
