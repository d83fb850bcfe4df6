/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/description.h"

#include "base/mtu.h"
#include "base/util.h"
#include "runtime/adapter.h"

const struct port_rate *describe_rate(const struct xroce_device_info *info)
{
	static const struct port_rate rates[] = {
		{ 2500, 1, 1, "1X SDR" },    { 5000, 1, 2, "1X DDR" },
		{ 10000, 1, 4, "1X QDR" },   { 25000, 1, 32, "1X EDR" },
		{ 40000, 2, 4, "4X QDR" },   { 50000, 1, 64, "1X HDR" },
		{ 100000, 2, 32, "4X EDR" }, { 200000, 2, 64, "4X HDR" },
	};
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(rates) && rates[i].mbps < info->speed_mbps)
		i++;
	return &rates[i];
}

struct ibv_port_attr describe_port(const struct xroce_device_info *info)
{
	const struct port_rate *rate = describe_rate(info);

	return (struct ibv_port_attr){
		.state = info->has_carrier ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.phys_state = info->has_carrier ? PHYSICAL_LINK_UP : PHYSICAL_DISABLED,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = mtu_code(MAX(adapter_active_mtu(info), XROCE_MIN_MTU)),
		.gid_tbl_len = (int)adapter_gid_table_length(info),
		.port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
		.max_msg_sz = adapter->max_message,
		.pkey_tbl_len = 1,
		.max_vl_num = 1,
		.active_width = rate->width,
		.active_speed = rate->speed,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
		.flags = IBV_QPF_GRH_REQUIRED,
	};
}
