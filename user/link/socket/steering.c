/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/socket/steering.h"

#include <errno.h>
#include <linux/filter.h>
#include <sys/socket.h>

/* Modulo 2^32. An odd number is its own in three bits, and each step doubles them. */
static uint32_t inverse_of(uint32_t odd)
{
	uint32_t inverse = odd;

	while (inverse * odd != 1)
		inverse *= 2 - odd * inverse;
	return inverse;
}

uint32_t steering_qpn(uint32_t scramble, uint32_t slot, uint32_t random)
{
	uint32_t scrambled = slot << STEERING_SHIFT | random % (1 << STEERING_SHIFT);

	return scrambled * inverse_of(scramble) & ROCE_QPN_MASK;
}

#define STATEMENT(code, value) ((struct sock_filter)BPF_STMT(code, value))

static struct sock_filter *to_daemon_if(struct sock_filter *at, uint16_t test, uint32_t value)
{
	*at++ = (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1);
	*at++ = STATEMENT(BPF_RET | BPF_K, DAEMON_SLOT);
	return at;
}

int steering_attach(int socket, uint32_t scramble, const bool open[STEERING_SLOTS])
{
	struct sock_filter code[16 + 2 * STEERING_SLOTS], *at = code;
	uint32_t last = STEERING_SLOTS - 1;

	while (last && !open[last])
		last--;
	/* It sees the UDP payload, and gives 0 for one that is too short. */
	*at++ = STATEMENT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct roce_bth, dest_qp));
	*at++ = STATEMENT(BPF_ALU | BPF_AND | BPF_K, ROCE_QPN_MASK);
	at = to_daemon_if(at, BPF_JEQ, ROCE_CM_QPN);
	*at++ = STATEMENT(BPF_ALU | BPF_MUL | BPF_K, scramble);
	*at++ = STATEMENT(BPF_ALU | BPF_AND | BPF_K, ROCE_QPN_MASK);
	*at++ = STATEMENT(BPF_ALU | BPF_RSH | BPF_K, STEERING_SHIFT);
	at = to_daemon_if(at, BPF_JGT, last);
	for (uint32_t slot = DAEMON_SLOT + 1; slot < last; slot++)
		if (!open[slot])
			at = to_daemon_if(at, BPF_JEQ, slot);
	*at++ = STATEMENT(BPF_RET | BPF_A, 0);

	const struct sock_fprog program = { at - code, code };

	return setsockopt(socket, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program))
		       ? errno
		       : 0;
}
