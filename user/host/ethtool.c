/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/ethtool.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

bool ethtool_ask(uint32_t ifindex, void *command)
{
	struct ifreq request = { .ifr_data = command };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;

	bool done = if_indextoname(ifindex, request.ifr_name) && !ioctl(fd, SIOCETHTOOL, &request);

	close(fd);
	return done;
}

enum {
	MOST_FEATURES = 256
};

/* The bits of those that have one of these names. */
static uint64_t features_named(uint32_t ifindex, const char *const *wanted)
{
	union {
		struct ethtool_gstrings set;
		char room[sizeof(struct ethtool_gstrings) + MOST_FEATURES * ETH_GSTRING_LEN];
	} names = { .set = { .cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_FEATURES } };
	uint64_t features = 0;

	if (!ethtool_ask(ifindex, &names))
		return 0;
	for (; *wanted; wanted++)
		for (size_t i = 0; i < MIN(names.set.len, 64); i++)
			if (!strcmp((char *)names.set.data + i * ETH_GSTRING_LEN, *wanted))
				features |= UINT64_C(1) << i;
	return features;
}

#define FEATURES_NAMED(ifindex, ...) \
	features_named(ifindex, (const char *const[]){ __VA_ARGS__, NULL })

struct features {
	uint64_t changeable, requested, active;
};

static struct features get_features(uint32_t ifindex)
{
	union {
		struct ethtool_gfeatures get;
		char room[sizeof(struct ethtool_gfeatures) +
			  2 * sizeof(struct ethtool_get_features_block)];
	} command = { .get = { ETHTOOL_GFEATURES, 2 } };
	const struct ethtool_get_features_block *halves = command.get.features;

	if (!ethtool_ask(ifindex, &command))
		return (struct features){ 0 };
	return (struct features){ halves[0].available | (uint64_t)halves[1].available << 32,
				  halves[0].requested | (uint64_t)halves[1].requested << 32,
				  halves[0].active | (uint64_t)halves[1].active << 32 };
}

/* The kernel passes over those that are fixed. */
static void set_features(uint32_t ifindex, uint64_t features, bool on)
{
	union {
		struct ethtool_sfeatures set;
		char room[sizeof(struct ethtool_sfeatures) +
			  2 * sizeof(struct ethtool_set_features_block)];
	} command = { .set = { ETHTOOL_SFEATURES, 2 } };

	for (int i = 0; i < 2; i++) {
		command.set.features[i].valid = features >> 32 * i;
		command.set.features[i].requested = on ? features >> 32 * i : 0;
	}
	if (features)
		ethtool_ask(ifindex, &command);
}

/*
 * In one request, since bnxt toggles stripping at every change while only one kind of tag is asked
 * for. On a veth, the sender's offload matters.
 */
bool ethtool_make_way_for_xdp(uint32_t ifindex)
{
	uint64_t in_the_way = FEATURES_NAMED(ifindex, "rx-vlan-hw-parse", "rx-vlan-stag-hw-parse",
					     "tx-vlan-hw-insert", "rx-lro");

	set_features(ifindex, in_the_way & get_features(ifindex).changeable, false);
	return !(get_features(ifindex).active & FEATURES_NAMED(ifindex, "rx-vlan-hw-parse"));
}

bool ethtool_always_strips_tags(uint32_t ifindex)
{
	struct features features = get_features(ifindex);

	return features.active & ~features.changeable & FEATURES_NAMED(ifindex, "rx-vlan-hw-parse");
}

bool ethtool_stop_scatter_gather(uint32_t ifindex)
{
	return ethtool_ask(ifindex, &(struct ethtool_value){ ETHTOOL_SSG, 0 });
}

bool ethtool_start_gro(uint32_t ifindex)
{
	return ethtool_ask(ifindex, &(struct ethtool_value){ ETHTOOL_SGRO, 1 });
}

uint64_t ethtool_requested_features(uint32_t ifindex)
{
	return get_features(ifindex).requested;
}

void ethtool_request_features(uint32_t ifindex, uint64_t features)
{
	set_features(ifindex, features, true);
}

uint32_t ethtool_speed_mbps(uint32_t ifindex)
{
	struct ethtool_cmd settings = { .cmd = ETHTOOL_GSET };
	uint32_t speed = ethtool_ask(ifindex, &settings) ? ethtool_cmd_speed(&settings) : 0;

	return speed == (uint32_t)SPEED_UNKNOWN ? 0 : speed;
}

uint32_t ethtool_receive_queues(uint32_t ifindex)
{
	struct ethtool_channels channels = { .cmd = ETHTOOL_GCHANNELS };

	return ethtool_ask(ifindex, &channels) ? MAX(1, channels.rx_count + channels.combined_count)
					       : 1;
}
