/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/report.h"

#include <arpa/inet.h>
#include <json-c/json_visit.h>
#include <net/if.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/gid.h"
#include "cli/rules.h"
#include "cmdline/text.h"

const char *peer_address(struct json_object *qp)
{
	const char *text = member_text(qp, "dgid");
	uint8_t gid[GID_SIZE];

	return inet_pton(AF_INET6, text, gid) == 1 ? gid_text(gid) : text;
}

static struct json_object *describe_gids(const struct xroce_device_info *info)
{
	struct json_object *gids = json_object_new_array();

	for (unsigned int i = 0; i < xroce_gid_table_length(info); i++) {
		const struct xroce_gid *gid = &info->gids[i];
		char interface[IF_NAMESIZE];

		if (gid->type == XROCE_GID_UNUSED)
			continue;
		struct json_object *entry = json_object_new_object();

		add_number(entry, "index", i);
		add_text(entry, "address", gid_text(gid->raw));
		add_text(entry, "type", gid->type == XROCE_GID_ROCE_V1 ? "RoCE v1" : "RoCE v2");
		add_text(entry, "interface", if_indextoname(gid->ifindex, interface) ?: "");
		add_number(entry, "vlan", gid->vlan);
		json_object_array_add(gids, entry);
	}
	return gids;
}

/* A process or an interface may have any bytes for a name, but JSON and Prometheus may not. */
static int repair_string(struct json_object *value, int flags, struct json_object *parent,
			 const char *key, size_t *index, void *context)
{
	(void)flags, (void)parent, (void)key, (void)index, (void)context;
	if (json_object_is_type(value, json_type_string))
		json_object_set_string(value, valid_utf8(json_object_get_string(value)));
	return JSON_C_VISIT_RETURN_CONTINUE;
}

struct json_object *report_fetch(const struct device *device)
{
	struct xroce_request query = { .op = XROCE_OP_QUERY }, request = { .op = XROCE_OP_REPORT };
	struct xroce_reply state, reply;
	struct fd_list fds;

	if (protocol_call(device->fd, &query, NULL, &state, NULL) ||
	    protocol_call(device->fd, &request, NULL, &reply, &fds))
		return NULL;
	lseek(fds.fds[0], 0, SEEK_SET);

	struct json_object *report = json_object_from_fd(fds.fds[0]);

	fd_list_close(&fds);
	if (!report)
		die("cannot read the report of %s: %s", device->info.name,
		    json_util_get_last_err());
	add_text(report, "state",
		 state.device.is_unplugged  ? "REMOVED"
		 : state.device.has_carrier ? "ACTIVE"
					    : "DOWN");
	if (state.device.position.host)
		add_number(report, "host", state.device.position.host);
	add_number(report, "mtu", state.device.mtu);
	add_number(report, "daemon_pid", daemon_pid(device->fd));
	json_object_object_add(report, "gids", describe_gids(&state.device));
	json_object_object_add(report, "faults",
			       rules_to_json(&state.device, member(report, "faults")));
	json_c_visit(report, 0, repair_string, NULL);
	return report;
}

struct json_object *report_require(const struct device *device)
{
	struct json_object *report = report_fetch(device);

	if (!report)
		die("the daemon of %s gave no report. Try again, or run `xroce doctor %s`.",
		    device->info.name, printable(device->info.ifname));
	return report;
}

struct json_object *reports_require(const char *name)
{
	const struct device_list *list = devices_require(name);
	struct json_object *reports = json_object_new_array();

	if (!name && list->trouble[0])
		notice("%s", list->trouble);
	for (unsigned int i = 0; i < list->count; i++)
		json_object_array_add(reports, report_require(&list->devices[i]));
	return reports;
}

const char *user_name(uid_t uid)
{
	const struct passwd *user = getpwuid(uid);

	return user ? printable(user->pw_name) : text_format("%u", uid);
}

const char *device_title(struct json_object *report)
{
	return text_format("%s on %s", member_text(report, "name"),
			   member(report, "host")
				   ? text_format("host %s", member_text(report, "host"))
				   : member_text(report, "interface"));
}

const char *device_headline(struct json_object *report)
{
	const char *mode = member_text(report, "xdp_mode");
	const char *gso_state = member_flag(report, "splits_trains") ? "split" : "on";
	const char *sockets =
		member_flag(report, "automatic") ? "UDP sockets, automatic" : "UDP sockets";

	if (member(report, "host"))
		sockets = "private";
	return text_format("%s: %s, MTU %s, %s, trains %s%s", device_title(report),
			   member_text(report, "state"), member_text(report, "mtu"),
			   *mode ? text_format("%s XDP", mode) : sockets,
			   member_flag(report, "trains") ? gso_state : "off",
			   member_flag(report, "priority_tag") ? ", priority tags" : "");
}
