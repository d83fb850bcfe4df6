/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/groups.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/gid.h"
#include "daemon/backend.h"
#include "daemon/core/connection.h"
#include "daemon/core/quota.h"
#include "daemon/core/refusal.h"
#include "daemon/device.h"

struct joined_group {
	struct list node;
	uint8_t gid[GID_SIZE];
	int socket; /* through it the kernel sends IGMP or MLD, and opens the NIC's filter */
	struct xroce_group members;
};

static struct list groups = { &groups, &groups };

static int subscribe_on(const struct joined_group *group, uint32_t ifindex)
{
	struct ip_mreqn v4 = { .imr_ifindex = (int)ifindex };
	struct ipv6_mreq v6 = { .ipv6mr_interface = ifindex };

	memcpy(&v4.imr_multiaddr, group->gid + GID_IPV4_OFFSET, sizeof(v4.imr_multiaddr));
	memcpy(&v6.ipv6mr_multiaddr, group->gid, GID_SIZE);
	if (gid_is_ipv4(group->gid)
		    ? setsockopt(group->socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, &v4, sizeof(v4))
		    : setsockopt(group->socket, IPPROTO_IPV6, IPV6_JOIN_GROUP, &v6, sizeof(v6)))
		return errno;
	return 0;
}

/* Verbs names no interface when it joins. Asking again where it has joined changes nothing. */
static void subscribe_everywhere(const struct joined_group *group)
{
	for (int i = 0; i < XROCE_MAX_GIDS; i++)
		if (device.gids[i].type)
			subscribe_on(group, device.gids[i].ifindex);
}

void groups_follow_device(void)
{
	list_for_each(struct joined_group, group, &groups, node)
		subscribe_everywhere(group);
}

static struct joined_group *find_group(const uint8_t *gid)
{
	list_for_each(struct joined_group, group, &groups, node)
		if (!memcmp(group->gid, gid, GID_SIZE))
			return group;
	return NULL;
}

static void free_group(struct joined_group *group)
{
	if (group->socket >= 0)
		close(group->socket);
	list_remove(&group->node);
	free(group);
}

/* Tells the backend, and frees a group that has no members. */
static void publish(struct joined_group *group, const struct port *port)
{
	backend->set_group(group->gid, &group->members, port);
	if (!group->members.count)
		free_group(group);
}

/* NULL with errno set. */
static struct joined_group *new_group(const uint8_t *gid)
{
	struct joined_group *group = calloc(1, sizeof(*group));

	if (!group)
		return NULL;
	memcpy(group->gid, gid, GID_SIZE);
	list_append(&groups, &group->node);
	group->socket = socket(gid_is_ipv4(gid) ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	int error = group->socket < 0 ? errno : subscribe_on(group, device.ifindex);

	if (error) {
		free_group(group);
		errno = error;
		return NULL;
	}
	subscribe_everywhere(group);
	return group;
}

static uint32_t *find_member(struct joined_group *group, const struct port *port)
{
	for (uint32_t i = 0; group && i < group->members.count; i++)
		if (group->members.ifindexes[i] == port->record.id)
			return &group->members.ifindexes[i];
	return NULL;
}

static void add_member(struct joined_group *group, struct port *port)
{
	group->members.ifindexes[group->members.count++] = port->record.id;
	port->group_count++;
}

static bool remove_member(struct joined_group *group, struct port *port)
{
	uint32_t *member = find_member(group, port);

	if (!member)
		return false;
	*member = group->members.ifindexes[--group->members.count];
	port->group_count--;
	quota_give(port->record.peer.uid, QUOTA_GROUPS, 1);
	publish(group, port);
	return true;
}

int group_join(struct port *port, const uint8_t *gid, struct xroce_reply *reply)
{
	struct joined_group *group = find_group(gid);

	if (!gid_is_multicast(gid))
		return refuse(reply, EINVAL, "the GID is not a multicast address");
	if (find_member(group, port))
		return 0;
	if (port->group_count >= XROCE_MAX_MCAST_GROUPS)
		return refuse(reply, ENOMEM, "a process joins at most %d groups on a device",
			      XROCE_MAX_MCAST_GROUPS);
	if (group && group->members.count == XROCE_MAX_GROUP_PORTS)
		return refuse(reply, ENOMEM, "a group has at most %d processes on a device",
			      XROCE_MAX_GROUP_PORTS);
	if (!quota_take(port->record.peer.uid, QUOTA_GROUPS, 1))
		return quota_refuse(reply, QUOTA_GROUPS);

	int error;

	if (!group && !(group = new_group(gid))) {
		error = errno;
		quota_give(port->record.peer.uid, QUOTA_GROUPS, 1);
	} else {
		add_member(group, port);
		error = backend->set_group(gid, &group->members, port);
		if (error)
			remove_member(group, port);
	}
	return error ? refuse(reply, error, "the daemon could not join the group: %s",
			      strerror(error))
		     : 0;
}

int group_leave(struct port *port, const uint8_t *gid, struct xroce_reply *reply)
{
	if (!remove_member(find_group(gid), port))
		return refuse(reply, EINVAL, "the process has not joined that group");
	return 0;
}

void groups_leave_all(struct port *port)
{
	list_for_each(struct joined_group, group, &groups, node)
		remove_member(group, port);
}

void group_adopt(const uint8_t *gid, const struct xroce_group *members)
{
	struct joined_group *group = new_group(gid);

	if (!group)
		return;
	for (uint32_t i = 0; i < members->count; i++) {
		struct port *port = port_by_id(members->ifindexes[i]);

		if (port) {
			add_member(group, port);
			quota_adopt(port->record.peer.uid, QUOTA_GROUPS, 1);
		}
	}
}

void groups_publish(void)
{
	list_for_each(struct joined_group, group, &groups, node)
		publish(group, NULL);
}
