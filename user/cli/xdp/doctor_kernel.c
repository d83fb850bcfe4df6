/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/xdp/doctor_kernel.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/doctor/finding.h"
#include "cmdline/text.h"
#include "host/capabilities.h"
#include "host/kernel.h"
#include "host/xdp/program.h"
#include "host/xdp/veth.h"

static bool check_version(void)
{
	const char *obstacle = kernel_obstacle_to_xdp();

	if (obstacle) {
		finding(FAIL, "kernel", "This is %s", obstacle);
		return false;
	}
	finding(FINE, "kernel", "Linux %s", kernel_release());
	if (kernel_has(KERNEL_TRUSTS_FILL_RINGS))
		finding(NOTE, "kernel",
			"Any user of a device on XDP can crash this kernel, so trust them all. %s",
			kernel_fix(KERNEL_TRUSTS_FILL_RINGS));
	if (kernel_has(KERNEL_MISPLACES_MAC_HEADER))
		finding(NOTE, "kernel",
			"Under generic XDP, this kernel shows other tc programs on the interface a "
			"wrong Ethernet header. If there are any, use `--native`. %s",
			kernel_fix(KERNEL_MISPLACES_MAC_HEADER));
	if (kernel_has(KERNEL_OVERRUNS_VETH_QUEUES))
		finding(NOTE, "kernel",
			"To keep clear of a fault in veth, each process receives on one CPU at a time. %s",
			kernel_fix(KERNEL_OVERRUNS_VETH_QUEUES));
	return true;
}

static int try_xdp_socket(void)
{
	int fd = socket(AF_XDP, SOCK_RAW, 0);

	return fd < 0 ? errno : close(fd);
}

static int try_bpf(void)
{
	errno = 0;
	if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_XDP, NULL) > 0 &&
	    libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_SCHED_CLS, NULL) > 0)
		return 0;
	return errno ?: EOPNOTSUPP;
}

static int try_veth(void)
{
	const struct veth_end end = { .name = "trial%d" };

	return veth_create(&end, &end, -1);
}

static int try_clsact(void)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = LOOPBACK_IFINDEX, .attach_point = BPF_TC_INGRESS);

	return -bpf_tc_hook_create(&hook);
}

static bool expect_feature(const char *name, const char *configuration, int error)
{
	if (error == EPERM || error == EACCES)
		finding(FAIL, "features",
			"Even root may not use %s here. In a container, give it full privileges, or "
			"run `xroce up` from the host in its network namespace.",
			name);
	else if (error)
		finding(FAIL, "features", "Cannot use %s (%s). Boot a kernel that has %s.", name,
			strerror(error), configuration);
	return !error;
}

/* In a namespace of its own, which takes what was made in it away. */
static bool has_port_features(void)
{
	int home = open("/proc/self/ns/net", O_RDONLY);
	bool fine = expect_feature("network namespaces", "CONFIG_NET_NS",
				   home < 0 || unshare(CLONE_NEWNET) ? errno : 0);

	if (fine) {
		fine &= expect_feature("veth", "CONFIG_VETH", try_veth());
		fine &= expect_feature("clsact", "CONFIG_NET_SCH_INGRESS", try_clsact());
		if (setns(home, CLONE_NEWNET))
			die("cannot return to the network namespace: %s", strerror(errno));
	}
	close(home);
	return fine;
}

bool check_kernel_for_xdp(const struct doctor_target *target)
{
	xdp_quiet_libraries();
	if (!check_version())
		return false;
	if (geteuid()) {
		finding(NOTE, "features", "Only root can try them: `sudo xroce doctor %s`.",
			target->shown);
		return true;
	}
	/* A device that is up has shown the rest, and may have been started with more privilege. */
	if (target->device)
		return true;
	if (capabilities_missing()) {
		finding(FAIL, "features",
			"XDP needs capabilities that root lacks here: %s. Grant them to the container, "
			"or run `xroce up` from the host in its network namespace.",
			capabilities_missing());
		return false;
	}
	bool fine = expect_feature("AF_XDP", "CONFIG_XDP_SOCKETS", try_xdp_socket());

	fine &= expect_feature("BPF", "CONFIG_BPF_SYSCALL", try_bpf());
	fine &= has_port_features();
	if (fine)
		finding(FINE, "features", "AF_XDP, BPF, network namespaces, veth and clsact work.");
	return fine;
}
