/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/device.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/gid.h"
#include "base/task.h"
#include "cmdline/command.h"
#include "cmdline/text.h"
#include "host/sudo.h"
#include "protocol/network.h"

enum {
	STOPPED_LOOKS = 100,
	/* A dying daemon may close the connection, and then its listener with the next in it. */
	MOST_CONNECTIONS = 3
};

bool devices_hurry;

pid_t daemon_pid(int fd)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer.pid;
}

/* A tracer stops it for moments. */
static bool stays_stopped(pid_t pid)
{
	for (int look = 0; look < STOPPED_LOOKS; look++) {
		if (!task_is_stopped(pid))
			return false;
		usleep(10000);
	}
	return true;
}

static int query(int fd, struct xroce_reply *reply)
{
	const struct timeval brief = { .tv_sec = 3 };
	struct timeval usual;
	socklen_t size = sizeof(usual);

	getsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &usual, &size);
	if (devices_hurry)
		setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief));

	int error = protocol_call(fd, &(struct xroce_request){ .op = XROCE_OP_QUERY }, NULL, reply,
				  NULL);

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &usual, sizeof(usual));
	return error;
}

static const char *name_in(const char *path)
{
	const char *name = strrchr(path, '/') + 1;

	return text_format("%.*s", (int)strcspn(name, "."), name);
}

static const char *try_to_open(struct device *device, const char *path, pid_t *pid, bool *hung_up)
{
	const char *name = name_in(path), *sudo = path[0] == '@' ? "" : "sudo ";
	struct xroce_reply reply;
	/* Anybody can listen at an abstract address, and keep its backlog full. */
	int error = devices_hurry && path[0] == '@' ? protocol_connect_now(path, &device->fd)
						    : protocol_connect_at(path, &device->fd);

	*pid = 0;
	*hung_up = false;
	if (error == ENOENT)
		return "";
	if (error == ECONNREFUSED)
		return text_format(
			"the daemon of %s has died. Run `sudo xroce up IFACE` to carry on,\n"
			"or `sudo xroce down %s` to restore the interface.",
			name, name);
	if (error)
		return text_format("cannot reach the daemon of %s: %s.", name, strerror(error));

	*pid = daemon_pid(device->fd);
	if (stays_stopped(*pid)) {
		close(device->fd);
		return text_format(
			"the daemon of %1$s is stopped.\n"
			"`%3$skill -CONT %2$d` resumes it, and `%3$sxroce down %1$s` ends it.",
			name, *pid, sudo);
	}
	error = query(device->fd, &reply);
	if (!error && !(reply.device.removed && !reply.device.is_unplugged && !*sudo)) {
		device->info = reply.device;
		snprintf(device->path, sizeof(device->path), "%s", path);
		return NULL;
	}
	close(device->fd);
	*hung_up = error == ECONNRESET || error == EPIPE;
	if (!*sudo && (!error || *hung_up))
		return "";
	return text_format("%s: %s.\n`%skill %d` stops that daemon%s.", name,
			   printable(reply.reason), sudo, *pid,
			   *sudo ? " and restores the interface" : "");
}

const char *device_open(struct device *device, const char *path, pid_t *pid)
{
	const char *trouble = NULL;
	bool hung_up = true;

	for (int i = 0; i < MOST_CONNECTIONS && hung_up; i++)
		trouble = try_to_open(device, path, pid, &hung_up);
	return trouble;
}

static bool is_named(const struct xroce_device_info *info, const char *name)
{
	return !strcasecmp(name, info->name) || !strcmp(name, info->ifname) ||
	       if_nametoindex(name) == info->ifindex;
}

/* A daemon that does not answer still shows its interface among its arguments. */
static bool was_started_on(pid_t pid, unsigned int ifindex)
{
	FILE *file = ifindex ? fopen(text_format("/proc/%d/cmdline", pid), "re") : NULL;
	char *argument = NULL;
	size_t size = 0;
	bool found = false;

	if (!file)
		return false;
	for (int i = 0; !found && getdelim(&argument, &size, 0, file) > 0; i++)
		found = i && if_nametoindex(trimmed(argument)) == ifindex;
	free(argument);
	fclose(file);
	return found;
}

static void add_device(struct device_list *list, const char *path, const char *name)
{
	struct device *device = &list->devices[list->count];
	pid_t pid;

	if (list->count == ARRAY_SIZE(list->devices))
		return;

	const char *trouble = device_open(device, path, &pid);

	if (!trouble && (!name || is_named(&device->info, trimmed(name)))) {
		list->count++;
	} else if (!trouble) {
		close(device->fd);
	} else if (*trouble) {
		snprintf(list->trouble, sizeof(list->trouble), "%s", trouble);
		if (path[0] == '@' && name &&
		    (!strcasecmp(trimmed(name), name_in(path)) ||
		     was_started_on(pid, if_nametoindex(trimmed(name)))))
			list->stuck_pid = pid;
	}
}

static void add_users_device(struct device_list *list, uid_t uid, const char *name)
{
	char own[XROCE_NAME_SIZE], path[PROTOCOL_PATH_SIZE];

	if (protocol_find_user_device(uid, own) && !protocol_user_path(path, uid, own))
		add_device(list, path, name);
}

static struct device_list latest;
static unsigned int first_host, last_host;

unsigned int devices_choose_host(const char *host)
{
	if (host && !private_network.host)
		usage_error("--host needs a private network. Run it within `xroce run --hosts N`.");
	first_host = host ? parse_number("--host", host, 1, private_network.size.hosts) : 1;
	last_host = host ? first_host : private_network.size.hosts;
	return first_host;
}

void refuse_private_network(const char *command)
{
	if (private_network.host)
		die("`xroce %s` is for the machine's interfaces, and this is a private network.\n"
		    "Here `xroce status` shows the devices, and `xroce fault` takes them down.",
		    command);
}

static void add_private_devices(struct device_list *list, const char *name)
{
	char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE], path[PROTOCOL_PATH_SIZE];
	unsigned int count = protocol_list_devices(names), own = private_network.host;

	for (unsigned int host = first_host ?: own; host <= (last_host ?: own); host++) {
		for (unsigned int i = 0; i < count && !list->trouble[0]; i++) {
			network_path(path, host, names[i]);
			add_device(list, path, name);
		}
	}
}

void devices_forget(void)
{
	while (latest.count)
		close(latest.devices[--latest.count].fd);
	latest.trouble[0] = 0;
	latest.stuck_pid = 0;
}

struct device_list *devices_find(const char *name)
{
	char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE], path[PROTOCOL_PATH_SIZE];
	uid_t caller;
	gid_t group;

	devices_forget();
	if (private_network.host) {
		add_private_devices(&latest, name);
		return &latest;
	}
	for (unsigned int i = 0, count = protocol_list_shared_devices(names); i < count; i++)
		if (!protocol_path(path, names[i], ".sock"))
			add_device(&latest, path, name);
	add_users_device(&latest, geteuid(), name);
	if (sudo_caller(&caller, &group))
		add_users_device(&latest, caller, name);
	return &latest;
}

void require_owner(const char *what)
{
	char name[XROCE_NAME_SIZE];

	if (!private_network.host && !protocol_find_user_device(geteuid(), name))
		require_root(what);
}

static const char *list_names(const struct device_list *list)
{
	const char *names = "";

	for (unsigned int i = 0; i < list->count; i++)
		names = text_format("%s%s%s (%s)", names, i ? ", " : "", list->devices[i].info.name,
				    printable(list->devices[i].info.ifname));
	return names;
}

struct device_list *devices_require(const char *name)
{
	struct device_list *list = devices_find(name);

	if (list->count)
		return list;
	if (list->trouble[0])
		die("%s", list->trouble);
	if (name && devices_find(NULL)->count)
		die("no device is named \"%s\" or is on an interface of that name.\nThere is %s.",
		    printable(name), list_names(list));
	if (private_network.host)
		die("the private network in " NETWORK_VARIABLE
		    " has ended, has no such " HOST_VARIABLE ",\n"
		    "or is in another network namespace. Unset " NETWORK_VARIABLE " to leave it.");
	die("no daemon is running in this network namespace for this user, so there is no device.\n"
	    "`xroce run` makes one for its program. To keep one, use `xroce up %1$s`,\n"
	    "or for XDP `sudo xroce up %1$s`. `sudo xroce status --all` lists everyone's.",
	    name && if_nametoindex(name) ? printable(name) : "IFACE");
}

struct device *device_require(const char *name)
{
	struct device_list *list = devices_require(name);

	if (list->count > 1)
		usage_error("there are several devices: %s. Name one.", list_names(list));
	return list->devices;
}

struct xroce_reply device_call(const struct device *device, struct xroce_request request,
			       struct fd_list *fds)
{
	struct xroce_reply reply;

	if (protocol_call(device->fd, &request, NULL, &reply, fds))
		die("%s: %s", device->info.name, printable(reply.reason));
	return reply;
}

const char *own_file(const char *name)
{
	char program[PATH_MAX];

	if (!realpath("/proc/self/exe", program))
		die("cannot tell where xroce is installed: /proc/self/exe: %s", strerror(errno));
	char *folder = dirname(program);
	const char *beside = text_format("%s/%s", folder, name);
	const char *installed = text_format("%s/lib/xroce/%s", dirname(folder), name);

	if (!access(beside, R_OK))
		return beside;
	if (!access(installed, R_OK))
		return installed;
	die("cannot read %s or %s.\nKeep the files of build/ together, or run `make install` again.",
	    printable(beside), printable(installed));
}

const char *gid_text(const uint8_t *gid)
{
	return text_format("%s", gid_format(gid).text);
}
