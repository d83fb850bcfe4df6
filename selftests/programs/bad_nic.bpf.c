/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* On a switch port's way in, these stand for a NIC that cannot segment UDP properly. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/pkt_cls.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

static __always_inline bool is_gso_buffer(struct __sk_buff *skb, struct iphdr *ip)
{
	return skb->gso_size && skb->protocol == bpf_htons(ETH_P_IP) &&
	       !bpf_skb_load_bytes(skb, ETH_HLEN, ip, sizeof(*ip)) && ip->protocol == IPPROTO_UDP;
}

SEC("tc/drop")
int drop_gso(struct __sk_buff *skb)
{
	struct iphdr ip;

	return is_gso_buffer(skb, &ip) ? TC_ACT_SHOT : TC_ACT_OK;
}

/* As gve_prep_tso() does. */
SEC("tc/drop_small")
int drop_small_gso(struct __sk_buff *skb)
{
	struct iphdr ip;

	return is_gso_buffer(skb, &ip) && skb->gso_size < 88 ? TC_ACT_SHOT : TC_ACT_OK;
}

SEC("tc/renumber")
int renumber_gso(struct __sk_buff *skb)
{
	__be16 id = bpf_htons(1000);
	struct iphdr ip;

	if (!is_gso_buffer(skb, &ip))
		return TC_ACT_OK;
	bpf_l3_csum_replace(skb, ETH_HLEN + offsetof(struct iphdr, check), ip.id, id, sizeof(id));
	bpf_skb_store_bytes(skb, ETH_HLEN + offsetof(struct iphdr, id), &id, sizeof(id), 0);
	return TC_ACT_OK;
}

char licence[] SEC("license") = "Dual BSD/GPL";
