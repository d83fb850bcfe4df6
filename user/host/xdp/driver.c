/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/xdp/driver.h"

#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <stdio.h>
#include <string.h>

#include "host/ethtool.h"

enum {
	NETDEV_CMD_DEV_GET = 1,
	NETDEV_A_DEV_IFINDEX = 1,
	NETDEV_A_DEV_XDP_FEATURES = 3,
};

/* From ena_xdp_allowed(), gve's verify_xdp_configuration() and netvsc_xdp_set() in Linux 6.12. */
static const struct demands {
	const char *driver;
	uint32_t most_mtu; /* with pages of 4 KiB, unless it takes frames of several buffers */
	bool half_the_channels; /* the rest become XDP's transmit queues */
	bool hides_xdp; /* it advertises none while it has too many channels */
} known_drivers[] = {
	{ "ena", 3498, true, true },
	{ "gve", 2032, true, false },
	{ "hv_netvsc", 3506, false, false },
};

struct wanted {
	uint16_t attribute;
	void *value;
	size_t size;
};

static int take_attribute(const struct nlmsghdr *message, void *context)
{
	const struct wanted *wanted = context;
	const struct nlattr *attribute;

	mnl_attr_for_each(attribute, message, sizeof(struct genlmsghdr))
		if (mnl_attr_get_type(attribute) == wanted->attribute)
			memcpy(wanted->value, mnl_attr_get_payload(attribute), wanted->size);
	return MNL_CB_OK;
}

static struct nlmsghdr *start_generic(union netlink_request *request, uint16_t family,
				      uint8_t command)
{
	const struct genlmsghdr fixed = { .cmd = command, .version = 1 };

	return netlink_start(request, family, 0, &fixed, sizeof(fixed));
}

int driver_xdp_features(uint32_t ifindex, uint64_t *features)
{
	union netlink_request request;
	uint16_t family = 0;

	mnl_attr_put_strz(start_generic(&request, GENL_ID_CTRL, CTRL_CMD_GETFAMILY),
			  CTRL_ATTR_FAMILY_NAME, "netdev");

	int error =
		netlink_call_on(NETLINK_GENERIC, &request.header, take_attribute,
				&(struct wanted){ CTRL_ATTR_FAMILY_ID, &family, sizeof(family) });

	if (error)
		return error;
	mnl_attr_put_u32(start_generic(&request, family, NETDEV_CMD_DEV_GET), NETDEV_A_DEV_IFINDEX,
			 ifindex);
	return netlink_call_on(
		NETLINK_GENERIC, &request.header, take_attribute,
		&(struct wanted){ NETDEV_A_DEV_XDP_FEATURES, features, sizeof(*features) });
}

static const struct demands *demands_of(uint32_t ifindex)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };

	if (!ethtool_ask(ifindex, &info))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(known_drivers); i++)
		if (!strcmp(info.driver, known_drivers[i].driver))
			return &known_drivers[i];
	return NULL;
}

#define add_advice(advice, format, ...)                                               \
	snprintf(strchr(advice, 0), DRIVER_ADVICE_SIZE - strlen(advice), "%s" format, \
		 *(advice) ? " " : "", __VA_ARGS__)

static void advise_on_channels(const struct interface *nic, const char *driver, char *advice)
{
	struct ethtool_channels now = { .cmd = ETHTOOL_GCHANNELS };

	if (!ethtool_ask(nic->ifindex, &now))
		return;

	uint32_t most = (now.max_combined ?: now.max_tx) / 2;
	uint32_t equal = MIN(most, MIN(now.rx_count, now.tx_count));

	if (!most)
		add_advice(advice, "%s needs a second channel for native XDP, and %s has one.",
			   driver, nic->name);
	else if (now.combined_count > most)
		add_advice(advice,
			   "%s needs half of its channels for native XDP: "
			   "`sudo ethtool -L %s combined %u`.",
			   driver, nic->name, most);
	else if (now.rx_count != equal || now.tx_count != equal)
		add_advice(advice,
			   "%s needs half of its channels for native XDP, and as many each way: "
			   "`sudo ethtool -L %s rx %u tx %u`.",
			   driver, nic->name, equal, equal);
}

/* Returns the driver's demands if they limit its MTU. */
static const struct demands *advise_on_nic(const struct interface *nic, char *advice)
{
	const struct demands *demands = demands_of(nic->ifindex);
	uint64_t features = NETDEV_XDP_ACT_REDIRECT;

	if (!demands)
		return NULL;
	driver_xdp_features(nic->ifindex, &features);
	if (!(features & NETDEV_XDP_ACT_REDIRECT) && !demands->hides_xdp)
		return NULL;
	if (demands->half_the_channels)
		advise_on_channels(nic, demands->driver, advice);
	return features & NETDEV_XDP_ACT_RX_SG ? NULL : demands;
}

bool driver_advise(const struct interface *interface, char advice[DRIVER_ADVICE_SIZE])
{
	struct members members;

	*advice = 0;

	const struct demands *narrowest = advise_on_nic(interface, advice);

	interface_list_members(interface, &members);
	for (unsigned int i = 0; i < members.count; i++) {
		const struct demands *limit = advise_on_nic(&members.of[i], advice);

		if (limit && (!narrowest || limit->most_mtu < narrowest->most_mtu))
			narrowest = limit;
	}
	if (narrowest && interface->mtu > narrowest->most_mtu)
		add_advice(advice,
			   "%s needs a smaller MTU for native XDP, which gives RDMA MTU %u: "
			   "`sudo ip link set dev %s mtu %u`.",
			   narrowest->driver, active_mtu(narrowest->most_mtu), interface->name,
			   narrowest->most_mtu);
	return *advice;
}
