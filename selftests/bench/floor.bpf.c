/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Programs for measuring the AF_XDP floor: straight to a socket, or through a veth "port". */
#include <linux/bpf.h>
#include <linux/pkt_cls.h>
#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_XSKMAP);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} xsks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_DEVMAP);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} ports SEC(".maps");

const volatile __u32 nic_ifindex;

SEC("xdp.frags")
int to_socket(__attribute__((unused)) struct xdp_md *ctx)
{
	return bpf_redirect_map(&xsks, 0, XDP_PASS);
}

SEC("xdp.frags")
int to_port(__attribute__((unused)) struct xdp_md *ctx)
{
	return bpf_redirect_map(&ports, 0, XDP_PASS);
}

SEC("tc")
int to_nic(__attribute__((unused)) struct __sk_buff *skb)
{
	return bpf_redirect(nic_ifindex, 0);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
