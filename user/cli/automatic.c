/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/automatic.h"

#include <errno.h>
#include <net/if.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/device.h"
#include "cli/launch.h"
#include "cli/udp_port.h"
#include "cmdline/text.h"
#include "host/confinement.h"
#include "host/interface.h"
#include "protocol/network.h"
#include "protocol/outage.h"
#include "protocol/pass.h"

enum {
	/* A daemon may end by itself, or lose a race, between our starting it and our holding it.
	 */
	ATTEMPTS = 8
};

/*
 * Has the daemon of our own confinement last as long as this process. It answers once it serves
 * the device or stands by. False if there is none.
 */
static bool hold(void)
{
	const struct timeval patience = { .tv_sec = 10 };
	char path[PROTOCOL_PATH_SIZE], byte;
	size_t size = sizeof(byte);
	int fd;

	if (protocol_hold_path(path, confinement_key()) || protocol_connect_at(path, &fd))
		return false;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));

	int error = protocol_receive(fd, &byte, &size, NULL);

	close(fd);
	/* A stopped one will hold us when it wakes. */
	return !error || error == EAGAIN;
}

static bool is_own(const struct device *device)
{
	return device->info.link == XROCE_LINK_SOCKET &&
	       protocol_user_of(device->path) == protocol_user(geteuid());
}

/* Root may look at the device of the user who called sudo, but not use it. */
static const struct device *first_usable(const struct device_list *list)
{
	for (const struct device *each = list->devices; each < list->devices + list->count; each++)
		if (each->info.link == XROCE_LINK_XDP || is_own(each))
			return each;
	return NULL;
}

static const struct device *own_device(const struct device_list *list)
{
	for (const struct device *each = list->devices; each < list->devices + list->count; each++)
		if (is_own(each))
			return each;
	return NULL;
}

bool hand_down_pass(const struct device *own)
{
	struct xroce_reply reply;

	unsetenv(PASS_VARIABLE);
	if (!own || geteuid())
		return true;
	if (protocol_call(own->fd, &(struct xroce_request){ .op = XROCE_OP_GET_PASS }, NULL, &reply,
			  NULL))
		return false;
	if (pass_is_set(&reply.pass))
		pass_hand_down(&reply.pass);
	return true;
}

/* Its program would take the packets that a socket device waits for. Its ports give it away. */
static void refuse_hidden_xdp_device(void)
{
	struct if_nameindex *interfaces = if_nameindex();
	char folder[PROTOCOL_PATH_SIZE] = XROCE_RUN_DIR;

	protocol_directory(folder);
	for (const struct if_nameindex *each = interfaces; each && each->if_name; each++)
		if (interface_is_internal(each->if_name))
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

	if (info->is_forced_down || info->is_unplugged)
		trouble = text_format("a fault rule has %s %s; `xroce fault clear` ends that.",
				      info->is_unplugged ? "removed" : "taken down", info->name);
	else if (outage_is_hidden(info))
		trouble = text_format("%s is down, so %s reaches only this host.",
				      printable(info->ifname), info->name);
	else if (info->link == XROCE_LINK_SOCKET && !info->has_carrier)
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
	bool is_new = false, has_failed = false, is_held = false;

	if (private_network.host) {
		devices_require(NULL);
		return;
	}
	for (int attempt = 0;; attempt++) {
		const struct device_list *list = devices_find(NULL);
		const struct device *device = first_usable(list), *own = own_device(list);
		bool gives_up = has_failed || attempt >= ATTEMPTS;

		/* A run whose limits allow no daemon of its own can still use another's. */
		if (device && (!own || !own->info.automatic || is_held || gives_up) &&
		    hand_down_pass(own)) {
			announce(&device->info, is_new);
			return;
		}
		if (!device && list->trouble[0])
			die("%s", list->trouble);
		if ((!device && gives_up) || attempt > ATTEMPTS)
			die("no device is up, and none could be started.");
		if (!device)
			refuse_hidden_xdp_device();
		devices_forget();
		is_held = hold();
		if (is_held)
			continue;

		enum launch_outcome outcome = launch_automatic_daemon(name, device);

		is_new |= outcome == LAUNCH_STARTED;
		has_failed = outcome == LAUNCH_FAILED;
		is_held = !has_failed && hold();
	}
}
