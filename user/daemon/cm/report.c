/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/cm/report.h"

#include <arpa/inet.h>
#include <json-c/json.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/names.h"
#include "daemon/cm/id.h"

struct cm_id_summary {
	struct peer owner;
	const char *state;
	struct xroce_cm_address source, destination;
	uint32_t qpn;
	uint16_t port_space;
	bool connected;
};

struct cm_id_list {
	size_t count;
	struct cm_id_summary ids[];
};

static const char *state_name(const struct cm_id *id)
{
	static const char *const names[] = {
		[CM_REQ_SENT] = "REQ_SENT",
		[CM_REQ_RECEIVED] = "REQ_RECEIVED",
		[CM_REP_SENT] = "REP_SENT",
		[CM_REP_RECEIVED] = "REP_RECEIVED",
		[CM_ESTABLISHED] = "ESTABLISHED",
		[CM_DREQ_SENT] = "DREQ_SENT",
		[CM_DREQ_RECEIVED] = "DREQ_RECEIVED",
		[CM_TIMEWAIT] = "TIMEWAIT",
		[CM_SIDR_SENT] = "SIDR_SENT",
		[CM_SIDR_RECEIVED] = "SIDR_RECEIVED",
		[CM_CLOSED] = "CLOSED",
	};

	if (id->connection)
		return names[id->connection->state];
	return id->backlog ? "LISTEN" : "BOUND";
}

static struct json_object *address_text(const struct xroce_cm_address *address)
{
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];

	snprintf(text, sizeof(text), gid_is_ipv4(address->gid) ? "%s:%u" : "[%s]:%u",
		 gid_format(address->gid).text, address->service_port);
	return json_object_new_string(text);
}

struct json_object *cm_id_list_describe(const struct cm_id_list *list, size_t index)
{
	if (index >= list->count)
		return NULL;

	const struct cm_id_summary *id = &list->ids[index];
	struct json_object *object = json_object_new_object();

	json_object_object_add(object, "pid", json_object_new_int(id->owner.pid));
	json_object_object_add(object, "uid", json_object_new_int64(id->owner.uid));
	json_object_object_add(object, "state", json_object_new_string(id->state));
	json_object_object_add(
		object, "port_space",
		json_object_new_string(name_of(port_space_names, id->port_space) ?: "IB"));
	json_object_object_add(object, "source", address_text(&id->source));
	if (id->connected) {
		json_object_object_add(object, "destination", address_text(&id->destination));
		json_object_object_add(object, "qpn", json_object_new_int64(id->qpn));
	}
	return object;
}

static struct cm_id_summary summarize(const struct cm_id *id)
{
	return (struct cm_id_summary){
		.owner = id->client->connection->peer,
		.state = state_name(id),
		.source = id->source,
		.destination = id->destination,
		.qpn = id->connection ? id->connection->identity.local_qpn : 0,
		.port_space = id->port_space,
		.connected = id->connection,
	};
}

static bool may_see(uid_t uid, const struct cm_client *client)
{
	return !uid || uid == client->connection->peer.uid;
}

struct cm_id_list *cm_service_list_ids(unsigned int index, uid_t uid)
{
	size_t count = 0;

	list_for_each(struct cm_client, client, &cm_agents[index].clients, node)
		count += may_see(uid, client) ? client->handles.count : 0;

	struct cm_id_list *list = malloc(sizeof(*list) + count * sizeof(*list->ids));

	if (!list)
		return NULL;
	list->count = 0;
	list_for_each(struct cm_client, client, &cm_agents[index].clients, node)
		if (may_see(uid, client))
			list_for_each(struct cm_id, id, &client->ids, sibling)
				list->ids[list->count++] = summarize(id);
	return list;
}

void cm_service_report(unsigned int index, struct json_object *report,
		       void (*add)(struct json_object *report, const char *name, const char *help,
				   uint64_t value))
{
#define REPORT(name, help) add(report, #name, help, cm_agents[index].manager.counters.name);
	CM_COUNTERS(REPORT)
#undef REPORT
}
