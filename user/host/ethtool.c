/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/ethtool.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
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

static uint32_t offloads(uint32_t ifindex)
{
	struct ethtool_value flags = { .cmd = ETHTOOL_GFLAGS };

	return ethtool_ask(ifindex, &flags) ? flags.data : 0;
}

static void turn_off(uint32_t ifindex, uint32_t flag)
{
	ethtool_ask(ifindex, &(struct ethtool_value){ ETHTOOL_SFLAGS, offloads(ifindex) & ~flag });
}

/* One at a time, since one that is fixed fails the request. On a veth, the sender's matters. */
bool ethtool_show_vlan_tags(uint32_t ifindex)
{
	turn_off(ifindex, ETH_FLAG_RXVLAN);
	turn_off(ifindex, ETH_FLAG_TXVLAN);
	return !(offloads(ifindex) & ETH_FLAG_RXVLAN);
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
	union {
		struct ethtool_gfeatures get;
		char room[sizeof(struct ethtool_gfeatures) +
			  2 * sizeof(struct ethtool_get_features_block)];
	} command = { .get = { ETHTOOL_GFEATURES, 2 } };

	if (!ethtool_ask(ifindex, &command))
		return 0;
	return command.get.features[0].requested | (uint64_t)command.get.features[1].requested
							   << 32;
}

void ethtool_request_features(uint32_t ifindex, uint64_t features)
{
	union {
		struct ethtool_sfeatures set;
		char room[sizeof(struct ethtool_sfeatures) +
			  2 * sizeof(struct ethtool_set_features_block)];
	} command = { .set = { ETHTOOL_SFEATURES, 2 } };

	for (int i = 0; i < 2; i++)
		command.set.features[i].valid = command.set.features[i].requested =
			features >> 32 * i;
	if (features)
		ethtool_ask(ifindex, &command);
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
