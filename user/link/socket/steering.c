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

bool steering_divert(struct steering *steering, uint32_t qpn, uint32_t slot)
{
	struct diversion *list = steering->diversions;

	for (uint32_t i = 0; i < steering->diversion_count; i++)
		if (list[i].qpn == qpn)
			list[i] = list[--steering->diversion_count];
	if (slot == steering_slot(steering->scramble, qpn))
		return true;
	if (steering->diversion_count == MOST_DIVERSIONS)
		return false;
	list[steering->diversion_count++] = (struct diversion){ qpn, slot };
	return true;
}

#define STATEMENT(code, value) ((struct sock_filter)BPF_STMT(code, value))

static struct sock_filter *steer_if(struct sock_filter *at, uint16_t test, uint32_t value,
				    uint32_t slot)
{
	*at++ = (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1);
	*at++ = STATEMENT(BPF_RET | BPF_K, slot);
	return at;
}

int steering_attach(int socket, const struct steering *steering)
{
	struct sock_filter code[16 + 2 * (STEERING_SLOTS + MOST_DIVERSIONS)], *at = code;
	const bool *open = steering->open;
	uint32_t last = STEERING_SLOTS - 1;

	while (last && !open[last])
		last--;
	/* It sees the UDP payload, and gives 0 for one that is too short. */
	*at++ = STATEMENT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct roce_bth, dest_qp));
	*at++ = STATEMENT(BPF_ALU | BPF_AND | BPF_K, ROCE_QPN_MASK);
	at = steer_if(at, BPF_JEQ, ROCE_CM_QPN, DAEMON_SLOT);
	for (uint32_t i = 0; i < steering->diversion_count; i++)
		at = steer_if(at, BPF_JEQ, steering->diversions[i].qpn,
			      steering->diversions[i].slot);
	*at++ = STATEMENT(BPF_ALU | BPF_MUL | BPF_K, steering->scramble);
	*at++ = STATEMENT(BPF_ALU | BPF_AND | BPF_K, ROCE_QPN_MASK);
	*at++ = STATEMENT(BPF_ALU | BPF_RSH | BPF_K, STEERING_SHIFT);
	at = steer_if(at, BPF_JGT, last, DAEMON_SLOT);
	for (uint32_t slot = DAEMON_SLOT + 1; slot < last; slot++)
		if (!open[slot])
			at = steer_if(at, BPF_JEQ, slot, DAEMON_SLOT);
	*at++ = STATEMENT(BPF_RET | BPF_A, 0);

	const struct sock_fprog program = { at - code, code };

	return setsockopt(socket, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program))
		       ? errno
		       : 0;
}
