/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A way to do a cell's job. Both ends make the same calls, and any failure ends the program. */
#pragma once

#include "cell.h"

struct end {
	/* NULL at the server. */
	const char *server;
	int side_socket;
	/* Each holds LARGEST_MESSAGE bytes. */
	uint8_t *outgoing, *incoming;
};

struct way {
	/* Makes a new connection, so that a cell inherits as little as possible from the last. */
	void (*open)(const struct cell *cell);
	/* At the client, returns when the messages have arrived. May be called again. */
	void (*run)(uint32_t count);
	void (*close)(void);
};

extern const struct way over_verbs, over_tcp, over_tcp_with_nagle;

void verbs_set_up(const struct end *end);
void tcp_set_up(const struct end *end);
