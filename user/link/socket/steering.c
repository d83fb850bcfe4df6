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

/* Linux picks a socket by hash where the group has none in the slot. */
int steering_attach(int socket, uint32_t scramble)
{
	struct sock_filter code[] = {
		/* It sees the UDP payload, and gives 0 for one that is too short. */
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct roce_bth, dest_qp)),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ROCE_QPN_MASK),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ROCE_CM_QPN, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, DAEMON_SLOT),
		BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, scramble),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ROCE_QPN_MASK),
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, STEERING_SHIFT),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	const struct sock_fprog program = { ARRAY_SIZE(code), code };

	return setsockopt(socket, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program))
		       ? errno
		       : 0;
}
