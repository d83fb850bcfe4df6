/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "protocol/network.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/gid.h"

struct private_network private_network;

/*
 * At the start, since servers clear their environment, or write their title over it. A garbled
 * value names a network that does not exist, and never lets the program out to the shared devices.
 */
__attribute__((constructor(101))) static void read_network(void)
{
	char *text = getenv(NETWORK_VARIABLE);
	const char *host = getenv(HOST_VARIABLE);

	if (!text || !*text)
		return;
	private_network.user = strtoul(text, &text, 10);
	private_network.id = strtoull(text + !!*text, &text, 16);

	unsigned long hosts = strtoul(text + !!*text, &text, 10);
	unsigned long rails = strtoul(text + !!*text, &text, 10);
	unsigned long own = host ? strtoul(host, NULL, 10) : 1;

	private_network.size = (struct xroce_network){ MIN(MAX(hosts, 1), XROCE_MAX_HOSTS),
						       MIN(MAX(rails, 1), XROCE_MAX_RAILS) };
	private_network.host = own && own < UINT8_MAX ? own : UINT8_MAX;
}

void network_hand_down(void)
{
	char text[64];

	snprintf(text, sizeof(text), "%u:%" PRIx64 ":%u:%u", private_network.user,
		 private_network.id, private_network.size.hosts, private_network.size.rails);
	setenv(NETWORK_VARIABLE, text, 1);
	snprintf(text, sizeof(text), "%u", private_network.host);
	setenv(HOST_VARIABLE, text, 1);
}

void network_device_name(char name[XROCE_NAME_SIZE], unsigned int rail)
{
	snprintf(name, XROCE_NAME_SIZE, NETWORK_DEVICE_FORMAT, rail);
}

uint32_t network_address(struct xroce_position position)
{
	return htobe32(127U << 24 | position.rail << 8 | position.host);
}

void network_gid(uint8_t *gid, struct xroce_position position)
{
	gid_from_ipv4(gid, &(uint32_t){ network_address(position) });
}
