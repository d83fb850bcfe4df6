/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/kernel.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

/* SO_NETNS_COOKIE, and AF_XDP frames of several buffers. */
#define OLDEST_FOR_SOCKETS "5.14"
#define OLDEST_FOR_XDP "6.6"

/* Its older releases have nothing else in uname() to be known by. */
#define GVISOR_BUILD "#1 SMP Sun Jan 10 15:06:54 PST 2016"

enum {
	MOST_RANGES = 4
};

static const struct {
	const char *fix;
	struct {
		const char *first, *mended;
	} ranges[MOST_RANGES];
} faults[] = {
	[KERNEL_SHARES_SKB_CB] = {
		"Commit 0ebc27a4c67d mends that, in Linux 6.17.11 and 6.18.",
		{ { "6.16.8", "6.17.11" } },
	},
	[KERNEL_OVERRUNS_VETH_QUEUES] = {
		"Commit 08f566e8f83b mends that, in Linux 6.12.108 and 6.18.49.",
		{ { "6.12.105", "6.12.108" }, { "6.18.46", "6.18.49" } },
	},
	[KERNEL_TRUSTS_FILL_RINGS] = {
		"Commit e37b2abca804 mends that, in Linux 6.6.157, 6.12.110, 6.18.52, 7.2.6 and 7.3.",
		{ { "6.6", "6.6.157" }, { "6.7", "6.12.110" }, { "6.13", "6.18.52" }, { "6.19", "7.2.6" } },
	},
	[KERNEL_MISPLACES_MAC_HEADER] = {
		"Commit 71578e43b8a6 mends that, in Linux 6.12.120, 6.18.66, 7.3.7 and 7.4.",
		{ { "6.9", "6.12.120" }, { "6.13", "6.18.66" }, { "6.19", "7.3.7" } },
	},
};

static char obstacle[256];

const char *kernel_release(void)
{
	struct utsname running;
	static char release[sizeof(running.release)];

	if (*release)
		return release;
	uname(&running);
	sscanf(running.release, "%64[0-9.]", release);

	/* Ubuntu's releases all end in .0, and this file has the true number last. */
	FILE *signature = fopen("/proc/version_signature", "re");

	if (signature) {
		char named[sizeof(release)], upstream[sizeof(release)];

		if (fscanf(signature, "%*s %64[0-9.]%*s %64[0-9.]", named, upstream) == 2 &&
		    !strcmp(named, release))
			memcpy(release, upstream, sizeof(release));
		fclose(signature);
	}
	return release;
}

static bool is_before(const char *release)
{
	return strverscmp(kernel_release(), release) < 0;
}

bool kernel_has(enum kernel_fault fault)
{
	for (size_t i = 0; i < MOST_RANGES && faults[fault].ranges[i].first; i++)
		if (!is_before(faults[fault].ranges[i].first) &&
		    is_before(faults[fault].ranges[i].mended))
			return true;
	return false;
}

const char *kernel_fix(enum kernel_fault fault)
{
	return faults[fault].fix;
}

static const char *describe(const char *trouble, const char *advice)
{
	snprintf(obstacle, sizeof(obstacle), "Linux %s, %s %s", kernel_release(), trouble, advice);
	return obstacle;
}

const char *kernel_obstacle(void)
{
	struct utsname running;

	uname(&running);
	if (strstr(running.release, "gvisor") || !strcmp(running.version, GVISOR_BUILD))
		return "gVisor, which is not supported. Use a runtime with a real Linux kernel.";
	if (is_before(OLDEST_FOR_SOCKETS))
		return describe("and xroce needs " OLDEST_FOR_SOCKETS " or later.",
				"Boot a newer kernel.");
	return NULL;
}

const char *kernel_obstacle_to_xdp(void)
{
	if (is_before(OLDEST_FOR_XDP))
		return describe("and XDP needs " OLDEST_FOR_XDP " or later.",
				"Debian 12 has a newer one in linux-image-6.12-amd64.");
	if (kernel_has(KERNEL_SHARES_SKB_CB))
		return describe("which panics when AF_XDP sends through a qdisc.",
				kernel_fix(KERNEL_SHARES_SKB_CB));
	return NULL;
}
