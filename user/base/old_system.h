/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Comes first in every file, and declares what glibc 2.28 and the headers of Linux 4.18 lack. The
 * numbers are those of x86-64 and arm64.
 */
#pragma once

#include <features.h>

#ifndef __GLIBC__
#error "xroce needs glibc. Other C libraries, such as musl, are not supported."
#elif !__GLIBC_PREREQ(2, 36)
#include <netinet/udp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Hidden, or a preloaded library would give them to programs that ask whether they exist. */
#pragma GCC visibility push(hidden)
uint32_t arc4random(void);
void arc4random_buf(void *buffer, size_t size);
int pidfd_open(pid_t pid, unsigned int flags);
int pidfd_send_signal(int pidfd, int signal, siginfo_t *info, unsigned int flags);
#if !__GLIBC_PREREQ(2, 34)
void closefrom(int lowest);
#endif
#if !__GLIBC_PREREQ(2, 30)
pid_t gettid(void);
#endif
#pragma GCC visibility pop

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>

#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_process_madvise
#define SYS_process_madvise 440
#endif
#ifndef F_SEAL_FUTURE_WRITE
#define F_SEAL_FUTURE_WRITE 0x10
#endif
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef SO_BINDTOIFINDEX
#define SO_BINDTOIFINDEX 62
#endif
#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif
#ifndef IPV6_MULTICAST_ALL
#define IPV6_MULTICAST_ALL 29
#endif
#ifndef UDP_SEGMENT
#define UDP_SEGMENT 103
#endif
#ifndef UDP_GRO
#define UDP_GRO 104
#endif
#else
#include <sys/pidfd.h>
#endif
