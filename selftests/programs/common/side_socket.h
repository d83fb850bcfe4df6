/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The TCP connection over which two test programs meet. Any failure ends the program. */
#pragma once

#include <stddef.h>

/* Connects to the server, or with NULL, waits for one client. */
int side_socket_open(const char *server, const char *port);

void side_socket_send(int fd, const void *message, size_t size);
void side_socket_receive(int fd, void *message, size_t size);

/* Returns when the other side has called it too. */
void side_socket_meet(int fd);
