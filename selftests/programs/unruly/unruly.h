/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A client of xroce0 that speaks the daemon's protocol itself, and breaks its rules. */
#pragma once

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/socket.h"
#include "wire/packet.h"

#define check(condition)       \
	((condition) ? (void)0 \
		     : errx(1, "%s:%d: %s (%s)", __FILE__, __LINE__, #condition, reply.reason))

/* Of the last call. */
extern struct xroce_reply reply;
extern struct fd_list reply_fds;

int connect_to_daemon(void);
int call(int fd, struct xroce_request request);
int call_op(int fd, enum xroce_op op);

struct client {
	struct xroce_port_layout layout;
	int fd;
	struct fd_list session, port;
};

/* Returns the error of XROCE_OP_OPEN_PORT. */
int open_client(struct client *client);
/* A datagram for 192.0.2.2, with the fault of that name. is() then tells which was chosen. */
struct tx_packet open_client_with_packet(struct client *client, const char *name);
bool is(const char *name);
/* Says "ready", and sleeps until it is killed. */
void hold(void) __attribute__((noreturn));

/* argument is the command line's second word, or "". */
void send_frame(const char *argument);
void send_gso_buffer(const char *argument);
void leave_delayed_ack(const char *argument);
void stall(const char *argument);
void offer_userfaultfd(const char *argument);
void flood(const char *argument);
void lie(const char *argument);
void exhaust_quotas(const char *argument);
void hoard_memory(const char *argument);
