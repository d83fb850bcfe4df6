/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Echoes, with which a daemon tests a path. A question is a Get of a vendor's management class, to
 * QP 1. Linux refuses it with an answer, which serves as well, but takes only a whole MAD.
 */
#pragma once

#include "base/util.h"

enum {
	ECHO_HEADER_SIZE = 24,
	ECHO_MAD_SIZE = 256
};

struct echo {
	uint64_t id;
	bool is_answer;
	bool refused; /* the peer is not xroce */
};

/* Zeros follow it, to any length. */
void echo_build(const struct echo *echo, uint8_t header[ECHO_HEADER_SIZE]);
bool echo_parse(struct echo *echo, const uint8_t *payload, size_t size);
