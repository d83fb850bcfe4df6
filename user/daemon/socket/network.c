/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/network.h"

#include <errno.h>

#include "cm/address.h"
#include "daemon/device.h"
#include "daemon/log.h"
#include "daemon/served.h"
#include "daemon/server.h"
#include "daemon/socket/owner.h"
#include "host/address.h"
#include "protocol/network.h"
#include "protocol/socket_paths.h"

/* The machine's, for tests that connect to its name, or to "localhost" by IPv6. */
static struct xroce_gid aliases[XROCE_MAX_GIDS / 2];
static unsigned int alias_count;

static struct xroce_gid gid_of(const uint8_t *raw)
{
	struct xroce_gid gid = { .ifindex = LOOPBACK_IFINDEX, .type = XROCE_GID_ROCE_V2 };

	memcpy(gid.raw, raw, GID_SIZE);
	return gid;
}

static struct xroce_gid address_of(struct xroce_position position)
{
	uint8_t raw[GID_SIZE];

	network_gid(raw, position);
	return gid_of(raw);
}

static void add_alias(__attribute__((unused)) void *context,
		      __attribute__((unused)) uint32_t ifindex, const uint8_t *raw)
{
	if (alias_count < ARRAY_SIZE(aliases) && !gid_is_link_local(raw) &&
	    !(gid_is_ipv4(raw) && address_is_loopback(raw)))
		aliases[alias_count++] = gid_of(raw);
}

int network_start(void)
{
	struct interface loopback;
	int error = interface_query(LOOPBACK_IFINDEX, &loopback);

	if (error)
		return log_error(error, "cannot look at the loopback interface: %s",
				 strerror(error));
	if (!loopback.running)
		return log_error(ENETDOWN,
				 "a private network needs the loopback interface, which is down.\n"
				 "       Run `ip link set %s up`.",
				 loopback.name);
	device_describe(&loopback);
	device.network = private_network.size;
	device.mtu = XROCE_MAX_MTU;
	memcpy(device.mac, (uint8_t[])XROCE_PRIVATE_MAC(device.position), sizeof(device.mac));
	/* Debian gives the machine's name this address. */
	if (device.network.rails == 1)
		aliases[alias_count++] = address_of((struct xroce_position){ 1, 1 });
	addresses_visit(add_alias, NULL);
	return 0;
}

void network_describe(struct xroce_device_info *info, struct xroce_position position)
{
	uint8_t link_local[GID_SIZE] = { 0xfe, 0x80 };

	info->position = position;
	network_device_name(info->name, position.rail);
	memcpy(info->mac, (uint8_t[])XROCE_PRIVATE_MAC(position), sizeof(info->mac));
	guid_from_mac(link_local + GID_SIZE / 2, info->mac);
	info->gids[0] = gid_of(link_local);
	info->gids[1] = address_of(position);
	if (!xroce_position_index(info->network, position))
		memcpy(info->gids + xroce_gid_table_length(info), aliases, sizeof(aliases));
}

int network_listen(void)
{
	for (unsigned int i = 0; i < served_count; i++) {
		char path[PROTOCOL_PATH_SIZE];
		int fd;

		network_path(path, served[i].position.host, served[i].name);

		int error = owner_listen_at(path, &fd);

		if (error)
			return error;
		server_listen(i, fd);
	}
	return 0;
}

/* NULL if the address is nobody's. */
static const struct xroce_device_info *find_holder(const uint8_t *raw)
{
	const struct xroce_device_info *info = served_at(raw);

	for (const struct xroce_gid *gid = info->gids; gid < info->gids + XROCE_MAX_GIDS; gid++)
		if (gid->type && address_equals(gid->raw, raw))
			return info;
	return NULL;
}

int network_find_source(const struct xroce_device_info *info, const uint8_t *dgid,
			uint32_t *sgid_index)
{
	if (xroce_position_of(info->network, dgid).rail != info->position.rail)
		return ENODEV;
	*sgid_index = gid_is_ipv4(dgid) ? info->moved_gid ?: 1 : 0;
	return 0;
}

int network_find_route(const struct xroce_gid *source, struct xroce_route *route)
{
	route->local = true;
	route->mtu = XROCE_MAX_MTU;
	if (gid_is_multicast(route->dgid))
		return 0;

	const struct xroce_device_info *peer = find_holder(route->dgid);

	if (!peer)
		return ENETUNREACH;
	memcpy(route->dmac, peer->mac, sizeof(route->dmac));
	return peer->has_carrier && served_at(source->raw)->has_carrier ? 0 : EHOSTUNREACH;
}
