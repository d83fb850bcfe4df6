/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Preloaded, it caps socket buffers as older kernels do. The real limit is the whole machine's. */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
	static const int limit = 208 << 10;

	if (level == SOL_SOCKET && (optname == SO_RCVBUF || optname == SO_SNDBUF) &&
	    *(const int *)optval > limit)
		optval = &limit;
	return (int)syscall(SYS_setsockopt, fd, level, optname, optval, optlen);
}
