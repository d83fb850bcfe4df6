/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroce up and xroce down: starting and stopping a device's daemon. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/adapters.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/namespaces.h"
#include "cli/report.h"
#include "cli/udp_port.h"
#include "cmdline/device_options.h"
#include "cmdline/text.h"
#include "config.h"
#include "host/capabilities.h"
#include "host/sudo.h"

enum {
	EXIT_PATIENCE_MS = 30000,
	SIGNAL_PATIENCE_MS = 5000
};

static bool has_exited(int pidfd, int milliseconds)
{
	return poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, milliseconds) > 0;
}

static void stop(const struct device *device)
{
	/* A daemon in another PID namespace cannot be waited for. */
	int process = pidfd_open(daemon_pid(device->fd), 0);

	device_call(device, (struct xroce_request){ .op = XROCE_OP_STOP }, NULL);
	if (process < 0)
		return;
	if (!has_exited(process, EXIT_PATIENCE_MS))
		die("the interface is restored, but its daemon has not exited.");
	close(process);
}

static bool open_users_device(struct device *device, uid_t uid)
{
	char name[XROCE_NAME_SIZE], path[PROTOCOL_PATH_SIZE];
	pid_t pid;

	return protocol_find_user_device(uid, name) && !protocol_user_path(path, uid, name) &&
	       !device_open(device, path, &pid);
}

/* One that is about to end would take the name, the UDP port or the user's one place. */
static void stop_idle_automatic_device(uid_t uid)
{
	struct device device;

	if (!open_users_device(&device, uid))
		return;

	struct json_object *report = device.info.automatic ? report_fetch(&device) : NULL;
	struct xroce_reply reply;

	/* It may end by itself meanwhile. */
	if (report && !member_flag(report, "in_use"))
		protocol_call(device.fd, &(struct xroce_request){ .op = XROCE_OP_STOP }, NULL,
			      &reply, NULL);
	json_object_put(report);
	close(device.fd);
}

/* It could be up twice, once for each link, and only one would get the packets. */
static void refuse_sockets_beside_xdp(const char *interface, bool wants_sockets)
{
	char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE];

	if ((!wants_sockets &&
	     ((!geteuid() && capabilities_reach_the_host()) || !capabilities_missing())) ||
	    !protocol_list_shared_devices(names))
		return;

	const struct device_list *list = devices_find(interface);

	if (list->count && list->devices->info.link == XROCE_LINK_XDP)
		die("%s is already up, as %s, for every user.\n"
		    "To change it, run `sudo xroce down %s` first.",
		    printable(interface), list->devices->info.name, printable(interface));
	if (list->trouble[0])
		die("%s", list->trouble);
}

static void warn_of_adapters(uint32_t ifindex)
{
	struct interface interface;

	if (interface_query(ifindex, &interface))
		return;

	struct port_conflicts conflicts = adapters_find_conflicts(&interface);

	if (conflicts.take_the_port)
		notice("%s", conflicts.advice);
}

/* Only the one that has the UDP port gets packets from the network. */
static void warn_of_socket_device(const struct xroce_device_info *xdp)
{
	struct device device;
	uid_t uid;

	devices_hurry = true;
	if (!udp_port_find_user(&uid) || !open_users_device(&device, uid))
		return;
	if (device.info.automatic || device.info.ifindex == xdp->ifindex)
		notice("user %s has a socket device here, which no longer gets the packets that\n"
		       "arrive on %s. Its programs must start again to use the new device.",
		       user_name(uid), printable(xdp->ifname));
	close(device.fd);
}

static void describe_new_device(const char *name)
{
	const struct device *device = devices_require(name)->devices;
	const struct xroce_device_info *info = &device->info;
	struct json_object *report = report_require(device);

	printf("%s is ready on %s, with MTU %u.\n", info->name, printable(info->ifname), info->mtu);
	if (info->link == XROCE_LINK_XDP)
		puts("It uses XDP, as root's devices on Ethernet do, and serves every user.");
	else
		printf("It uses UDP sockets, since %s, and serves only %s.\n",
		       member_text(report, "why_sockets"),
		       user_name(member_number(report, "owner")));
	if (!info->has_carrier)
		printf("Its port is down until %s is up and has a carrier.\n",
		       printable(info->ifname));
	fflush(stdout);
	if (info->local_only)
		notice("%s", udp_port_trouble(info->name));
	if (info->link == XROCE_LINK_XDP)
		warn_of_socket_device(info);
	warn_of_adapters(info->ifindex);
	json_object_put(report);
}

static int up(const struct arguments *arguments)
{
	refuse_private_network("up");

	const char *argv[COMMAND_MAX_OPTIONS + 5] = { NULL };
	const char *interface = trimmed(arguments->operands[0]);
	char name[XROCE_NAME_SIZE + 1];
	int count = 2;
	uid_t caller;
	gid_t group;

	for (int i = 0; up_command.options[i].name; i++)
		if (arguments->options[i])
			argv[count++] = text_format("--%s%s%s", up_command.options[i].name,
						    up_command.options[i].value ? "=" : "",
						    arguments->options[i]);
	argv[count++] = "--";
	argv[count] = interface;
	refuse_sockets_beside_xdp(interface, arguments->options[DEVICE_OPTION_SOCKETS]);
	stop_idle_automatic_device(geteuid());
	if (sudo_caller(&caller, &group))
		stop_idle_automatic_device(caller);

	int status = launch_daemon(argv, name);

	if (!status)
		describe_new_device(name);
	return status;
}

/* A socket device leaves nothing to restore. */
static int end_by_signal(pid_t pid)
{
	int process = pidfd_open(pid, 0);

	notice("the device's daemon (pid %d) is stopped or does not answer; ending it by signal",
	       pid);
	if (process < 0 || pidfd_send_signal(process, SIGTERM, NULL, 0))
		die("cannot end it: %s", strerror(errno));
	pidfd_send_signal(process, SIGCONT, NULL, 0);
	if (!has_exited(process, SIGNAL_PATIENCE_MS))
		pidfd_send_signal(process, SIGKILL, NULL, 0);
	return has_exited(process, SIGNAL_PATIENCE_MS) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int down_here(const char *name)
{
	char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE];
	const struct device_list *list = devices_find(name);
	bool any_shared = protocol_list_shared_devices(names);
	bool can_clean_up = WITH_XDP && !capabilities_missing();

	if (list->count) {
		if (list->devices->info.link == XROCE_LINK_XDP)
			require_root("Stopping a device on XDP");
		stop(list->devices);
		return EXIT_SUCCESS;
	}
	if (list->stuck_pid && !any_shared)
		return end_by_signal(list->stuck_pid);
	if (!any_shared && !can_clean_up && list->trouble[0])
		die("nothing that answers is up on %s, and %s", printable(name), list->trouble);
	if (!any_shared && !can_clean_up)
		die("nothing is up on %s. `xroce status` lists the devices.", printable(name));
	require_root("Stopping a device on XDP");
	/* If its daemon cannot be asked, a new one ends it and undoes what it left. */
	become_daemon((const char *[]){ own_file("xroced"), "--stop", "--", name, NULL });
}

/* FOLDER/DEVICE, as `xroce status --all` gives them. */
static int down_anywhere(const char *place)
{
	const char *name = strrchr(place, '/') + 1;
	bool is_file = place[0] != '@';
	unsigned long long cookie = namespace_of_place(place);
	struct device device;
	pid_t pid;

	if (!cookie || !*name)
		usage_error("\"%s\" is not a FOLDER/DEVICE of `xroce status --all`.",
			    printable(place));
	if (is_file)
		require_root("Stopping a device on XDP");

	bool entered = namespace_enter(cookie);

	if (entered && is_file)
		return down_here(name);

	const char *trouble =
		device_open(&device, is_file ? text_format("%s.sock", place) : place, &pid);

	if (!trouble)
		stop(&device);
	else if (!*trouble)
		die("there is no device %s. `xroce status --all` lists them.", printable(place));
	else if (pid)
		return end_by_signal(pid);
	else if (is_file)
		namespace_remove_folder(cookie);
	else
		die("%s", trouble);
	return EXIT_SUCCESS;
}

static int down(const struct arguments *arguments)
{
	const char *name = trimmed(arguments->operands[0]);

	refuse_private_network("down");
	devices_hurry = true;
	return strchr(name, '/') ? down_anywhere(name) : down_here(name);
}

const struct command up_command = {
	.name = "up",
	.operands = "IFACE",
	.summary = "make a RoCE device on an interface",
	.details = "Starts the daemon for an interface, and returns when its device is ready.\n"
		   "The first device in a network namespace is xroce0, unless it is given a name.\n"
		   "As root on Ethernet it uses XDP, and serves every user. Otherwise it uses UDP\n"
		   "sockets, and serves you, or under sudo the caller.",
	.options = { DEVICE_OPTIONS },
	.min_operands = 1,
	.max_operands = 1,
	.run = up,
};

const struct command down_command = {
	.name = "down",
	.operands = "IFACE|DEVICE|FOLDER/DEVICE",
	.summary = "remove the device, and leave the interface as it was found",
	.details =
		"Stops the daemon and leaves the interface as it was found, also after the\n"
		"daemon has crashed, or if it is stopped or hangs. Programs that use the device\n"
		"get errors. A device on XDP needs root. With a folder from `xroce status --all`\n"
		"it reaches any network namespace.",
	.min_operands = 1,
	.max_operands = 1,
	.run = down,
};
