/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/automatic.h"

#include <net/if.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "cli/launch.h"
#include "cli/report.h"
#include "cli/udp_port.h"
#include "cmdline/text.h"
#include "host/veth.h"

enum {
	/* A daemon may end by itself between our finding it and our holding it. */
	ATTEMPTS = 5
};

static bool hold(const struct device *device)
{
	struct fd_list self = { 1, { pidfd_open(getpid(), 0) } };
	struct xroce_reply reply;

	/* The daemon also looks for its programs by itself. */
	if (self.fds[0] < 0)
		return true;

	int error = protocol_call(device->fd, &(struct xroce_request){ .op = XROCE_OP_HOLD }, &self,
				  &reply, NULL);

	fd_list_close(&self);
	return !error;
}

/* Root may look at the device of the user who called sudo, but not use it. */
static const struct device *take_device(const struct device_list *list)
{
	const struct device *taken = NULL;

	for (const struct device *each = list->devices; each < list->devices + list->count; each++)
		if (each->info.link == XROCE_LINK_XDP ||
		    (protocol_user_of(each->path) == protocol_user(geteuid()) &&
		     (!each->info.automatic || hold(each))))
			taken = taken ?: each;
	return taken;
}

/* Its program would take the packets that a socket device waits for. Its ports give it away. */
static void refuse_hidden_xdp_device(void)
{
	struct if_nameindex *interfaces = if_nameindex();
	char folder[PROTOCOL_PATH_SIZE] = XROCE_RUN_DIR;

	protocol_directory(folder);
	for (const struct if_nameindex *each = interfaces; each && each->if_name; each++)
		if (veth_is_internal(each->if_name))
			die("this network namespace has a device on XDP (%s is a part of it), but its\n"
			    "daemon is out of reach: %s has no socket that this process can see.\n"
			    "In a container, mount that folder from the host.",
			    each->if_name, folder);
	if (interfaces)
		if_freenameindex(interfaces);
}

static void announce(const struct xroce_device_info *info, bool is_new)
{
	const char *trouble = "";

	if (info->link == XROCE_LINK_SOCKET && !info->has_carrier)
		trouble = text_format("%s is down until %s is up.", info->name,
				      printable(info->ifname));
	else if (info->local_only)
		trouble = udp_port_trouble(info->name);
	if (is_new)
		notice("no device was up, so started %s on UDP sockets%s.%s%s", info->name,
		       info->gids[1].type
			       ? text_format("; GID 1 is %s", gid_text(info->gids[1].raw))
			       : "",
		       *trouble ? " " : "", trouble);
	else if (*trouble)
		notice("%s", trouble);
}

void automatic_provide_device(void)
{
	char name[XROCE_NAME_SIZE + 1];
	bool is_new = false, has_failed = false;

	for (int attempt = 0;; attempt++) {
		const struct device_list *list = devices_find(NULL);
		const struct device *device = take_device(list);

		if (device) {
			announce(&device->info, is_new);
			return;
		}
		if (list->trouble[0])
			die("%s", list->trouble);
		if (has_failed || attempt == ATTEMPTS)
			die("no device is up, and none could be started.");
		refuse_hidden_xdp_device();

		enum launch_outcome outcome = launch_automatic_daemon(name);

		is_new = outcome == LAUNCH_STARTED;
		has_failed = outcome == LAUNCH_FAILED;
	}
}
