/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a device, its port, its GIDs and its P_Keys say about themselves. */
#include <stdio.h>

#include "base/gid.h"
#include "exports.h"
#include "verbs/description.h"
#include "verbs/objects.h"

#undef ibv_query_port

enum {
	/* The locally administered bit is set, so no vendor can be given this OUI. */
	VENDOR_ID = 0x027872,
	/* 4.096 µs << 10: an ACK may wait for the progress thread. */
	ACK_DELAY = 10,
};

/* libibverbs exports this to its own tools, and keeps it out of its header. */
enum ibv_gid_type_sysfs {
	IBV_GID_TYPE_SYSFS_IB_ROCE_V1,
	IBV_GID_TYPE_SYSFS_ROCE_V2
};

#define IF_IT_HAS(feature, value) (adapter_has(FEATURE_##feature) ? (value) : 0)

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	VERB(ibv_query_device, context, attr);
	FAIL_BY_RULE(context, ibv_query_device, errno);
	*attr = (struct ibv_device_attr){
		.fw_ver = XROCE_VERSION,
		.node_guid = ibv_get_device_guid(context->device),
		.sys_image_guid = ibv_get_device_guid(context->device),
		.max_mr_size = adapter->max_mr_size,
		.page_size_cap = ~UINT64_C(0xfff),
		.vendor_id = VENDOR_ID,
		.vendor_part_id = 1,
		.max_qp = (int)adapter->max_qp,
		.max_qp_wr = (int)adapter->max_wr,
		.device_cap_flags =
			IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR |
			IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
			IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
			IBV_DEVICE_MEM_MGT_EXTENSIONS |
			IF_IT_HAS(SRQ_RESIZE, IBV_DEVICE_SRQ_RESIZE) |
			IF_IT_HAS(WINDOWS, IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B) |
			IF_IT_HAS(XRC, IBV_DEVICE_XRC),
		.max_sge = (int)adapter->max_sge,
		.max_sge_rd = (int)adapter->max_sge,
		.max_cq = (int)adapter->max_cq,
		.max_cqe = (int)adapter->max_cqe,
		.max_mr = XROCE_MAX_MR,
		.max_pd = XROCE_MAX_PD,
		.max_qp_rd_atom = (int)adapter->max_rd_atomic,
		.max_res_rd_atom = (int)(adapter->max_rd_atomic * adapter->max_qp),
		.max_qp_init_rd_atom = (int)adapter->max_rd_atomic,
		/* They are the CPU's own and so global, but UCX ignores IBV_ATOMIC_GLOB. */
		.atomic_cap = IF_IT_HAS(ATOMICS, IBV_ATOMIC_HCA),
		.max_mw = IF_IT_HAS(WINDOWS, XROCE_MAX_MW),
		.max_mcast_grp = IF_IT_HAS(MULTICAST, XROCE_MAX_MCAST_GROUPS),
		.max_mcast_qp_attach = (int)adapter->max_mcast_qps,
		.max_total_mcast_qp_attach = XROCE_MAX_MCAST_GROUPS * (int)adapter->max_mcast_qps,
		.max_ah = (int)adapter->max_ah,
		.max_srq = (int)adapter->max_srq,
		.max_srq_wr = (int)adapter->max_srq_wr,
		.max_srq_sge = (int)adapter->max_srq_sge,
		.max_pkeys = 1,
		.local_ca_ack_delay = ACK_DELAY,
		.phys_port_cnt = 1,
	};
	return 0;
}

/* The caller's headers may be older or newer than ours. */
static void copy_sized(void *to, size_t room, const void *from, size_t size)
{
	memset(to, 0, room);
	memcpy(to, from, MIN(room, size));
}

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t attr_size)
{
	VERB_AS("ibv_query_device_ex", query_device_ex, context, input, attr, attr_size);
	const uint32_t datagram =
		IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
	const uint32_t reliable = datagram | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
				  IBV_ODP_SUPPORT_ATOMIC | IF_IT_HAS(FLUSH, IBV_ODP_SUPPORT_FLUSH);
	struct ibv_device_attr_ex all = {
		.xrc_odp_caps = IF_IT_HAS(ON_DEMAND, reliable),
		.completion_timestamp_mask = IF_IT_HAS(TIMESTAMPS, UINT64_MAX),
		.hca_core_clock =
			IF_IT_HAS(TIMESTAMPS, SECOND / 1000), /* in kHz: a tick is a nanosecond */
		.max_dm_size = adapter->max_device_memory,
		.phys_port_cnt_ex = 1,
	};

	if (input && input->comp_mask)
		return refuse(EINVAL, "comp_mask has unknown bits");
	if (ibv_query_device(context, &all.orig_attr))
		return errno;
	if (adapter_has(FEATURE_ON_DEMAND))
		all.odp_caps = (struct ibv_odp_caps){ IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
						      { reliable, datagram | IBV_ODP_SUPPORT_WRITE,
							datagram } };
	all.device_cap_flags_ex =
		all.orig_attr.device_cap_flags | IF_IT_HAS(FLUSH, DEVICE_FLUSH_GLOBAL);
	copy_sized(attr, attr_size, &all, sizeof(all));
	return 0;
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	VERB_AS("ibv_query_rt_values_ex", query_rt_values, context, values);
	FAIL_BY_RULE(context, ibv_query_rt_values_ex, errno);
	if (adapter_require(TIMESTAMPS))
		return errno;
	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return refuse(EINVAL, "comp_mask has unknown bits");
	/* Ticks go whole in tv_nsec, where programs written for adapters look for them. */
	values->raw_clock = (struct timespec){ .tv_nsec = (long)clock_now() };
	return 0;
}

static int query_port(struct ibv_context *context, uint8_t port_num, struct ibv_port_attr *attr,
		      size_t attr_size)
{
	VERB_AS("ibv_query_port", query_port, context, port_num, attr, attr_size);
	FAIL_BY_RULE(context, ibv_query_port, errno);
	struct device *device = context_of(context)->device;
	const struct xroce_device_info *info = &device->info;

	if (port_num != 1)
		return refuse(EINVAL, "port %u does not exist; the only one is 1", port_num);
	device_enter(device);

	struct ibv_port_attr all = describe_port(info);

	for_each_lane_session(lane_session, device) {
		all.bad_pkey_cntr += lane_session->session.stats->total.drop_bad_pkey;
		all.qkey_viol_cntr += lane_session->session.stats->total.drop_bad_qkey;
	}
	device_leave(device);
	copy_sized(attr, attr_size, &all, sizeof(all));
	return 0;
}

/* This symbol's structure ends before port_cap_flags2. */
int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *attr)
{
	VERB(ibv_query_port, context, port_num, attr);
	return query_port(context, port_num, (struct ibv_port_attr *)attr,
			  offsetof(struct ibv_port_attr, port_cap_flags2));
}

int ibv_query_port_speed(struct ibv_context *context, uint32_t port_num, uint64_t *port_speed)
{
	VERB(ibv_query_port_speed, context, port_num, port_speed);
	FAIL_BY_RULE(context, ibv_query_port_speed, errno);
	struct device *device = context_of(context)->device;

	if (port_num != 1)
		return refuse(EINVAL, "port %u does not exist; the only one is 1", port_num);
	device_enter(device);
	*port_speed =
		MAX((device->info.speed_mbps ?: describe_rate(&device->info)->mbps) / 100, 1U);
	device_leave(device);
	return 0;
}

static uint32_t table_length(struct device *device)
{
	lock_take(&device->lock);

	uint32_t length = adapter_gid_table_length(&device->info);

	lock_release(&device->lock);
	return length;
}

/* Returns 0, EINVAL, or ENODATA with an entry of zeroes. */
static int read_gid(struct ibv_context *context, uint32_t port_num, uint32_t index,
		    struct ibv_gid_entry *entry)
{
	struct device *device = context_of(context)->device;

	lock_take(&device->lock);

	struct xroce_gid gid = adapter_gid(&device->info, index);

	lock_release(&device->lock);
	if (port_num != 1 || (!gid.type && index >= table_length(device)))
		return refuse(EINVAL, "port %u has no GID index %d", port_num, (int)index);
	*entry = (struct ibv_gid_entry){ 0 };
	if (gid.type == XROCE_GID_UNUSED)
		return ENODATA;
	memcpy(&entry->gid, gid.raw, GID_SIZE);
	entry->gid_index = index;
	entry->port_num = port_num;
	entry->gid_type =
		gid.type == XROCE_GID_ROCE_V1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
	entry->ndev_ifindex = gid.ifindex;
	return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
	VERB(ibv_query_gid, context, port_num, index, gid);
	FAIL_BY_RULE(context, ibv_query_gid, -1);
	static __thread int next_in_scan;
	struct ibv_gid_entry entry;
	int error = read_gid(context, port_num, index, &entry);

	if (error == EINVAL)
		return -1;
	/* A program that walks the whole table expects empty entries. */
	if (error && index != next_in_scan)
		log_debug("GID index %d is empty; `xroce status` lists the GIDs", index);
	next_in_scan = index + 1;
	*gid = entry.gid;
	return 0;
}

int ibv_query_gid_type(struct ibv_context *context, uint8_t port_num, unsigned int index,
		       enum ibv_gid_type_sysfs *type)
{
	VERB(ibv_query_gid_type, context, port_num, index, type);
	FAIL_BY_RULE(context, ibv_query_gid_type, -1);
	struct ibv_gid_entry entry;

	if (read_gid(context, port_num, index, &entry) == EINVAL)
		return -1;
	*type = entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? IBV_GID_TYPE_SYSFS_ROCE_V2
						       : IBV_GID_TYPE_SYSFS_IB_ROCE_V1;
	return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	VERB_AS("ibv_query_gid_ex", _ibv_query_gid_ex, context, port_num, gid_index, entry, flags,
		entry_size);
	FAIL_BY_RULE(context, ibv_query_gid, errno);
	if (flags || entry_size < sizeof(*entry))
		return refuse(EINVAL, "flags must be 0, and the entry whole");
	memset(entry, 0, entry_size);
	return read_gid(context, port_num, gid_index, entry);
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			     size_t max_entries, uint32_t flags, size_t entry_size)
{
	VERB_AS("ibv_query_gid_table", _ibv_query_gid_table, context, entries, max_entries, flags,
		entry_size);
	FAIL_BY_RULE(context, ibv_query_gid_table, -errno);
	struct ibv_gid_entry entry;
	uint32_t length = table_length(context_of(context)->device);
	size_t count = 0;

	if (flags || entry_size < sizeof(entry))
		return -refuse(EINVAL, "flags must be 0, and the entries whole");
	for (uint32_t index = 0; index < length; index++) {
		if (read_gid(context, 1, index, &entry))
			continue;
		if (count == max_entries)
			return -refuse(EINVAL, "the device has more than %zu GIDs", max_entries);
		copy_sized((char *)entries + count++ * entry_size, entry_size, &entry,
			   sizeof(entry));
	}
	return (ssize_t)count;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
	VERB(ibv_query_pkey, context, port_num, index, pkey);
	FAIL_BY_RULE(context, ibv_query_pkey, -1);
	(void)context;
	if (port_num != 1 || index)
		return refuse_minus_one(EINVAL, "the only P_Key is at index 0 of port 1");
	*pkey = htobe16(ROCE_DEFAULT_PKEY);
	return 0;
}

int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
	VERB(ibv_get_pkey_index, context, port_num, pkey);
	FAIL_BY_RULE(context, ibv_get_pkey_index, -1);
	(void)context;
	if (port_num != 1 || pkey != htobe16(ROCE_DEFAULT_PKEY))
		return refuse_minus_one(ENOENT, "the only P_Key is 0xffff, on port 1");
	return 0;
}

void query_set_ops(struct verbs_context *verbs)
{
	verbs->query_port = query_port;
	verbs->query_device_ex = query_device_ex;
	verbs->query_rt_values = query_rt_values;
	verbs->context.ops._compat_query_device = ibv_query_device;
	verbs->context.ops._compat_query_port = ibv_query_port;
}
