/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/ethtool.h"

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

uint32_t ethtool_offloads(uint32_t ifindex)
{
	struct ethtool_value flags = { .cmd = ETHTOOL_GFLAGS };

	return ethtool_ask(ifindex, &flags) ? flags.data : 0;
}

void ethtool_switch_offloads(uint32_t ifindex, uint32_t offloads, bool on)
{
	/* One at a time, since one that is fixed fails the whole request. */
	for (uint32_t bit = 1; bit; bit <<= 1) {
		if (!(offloads & bit))
			continue;

		uint32_t now = ethtool_offloads(ifindex);

		ethtool_ask(ifindex,
			    &(struct ethtool_value){ ETHTOOL_SFLAGS, on ? now | bit : now & ~bit });
	}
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
