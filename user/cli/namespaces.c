/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/device.h"
#include "cli/json.h"
#include "cmdline/text.h"

unsigned long long namespace_of_place(const char *place)
{
	static const char *const roots[] = { XROCE_RUN_DIR "/", XROCE_ABSTRACT_DIR "/" };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (!strncmp(place, roots[i], strlen(roots[i])))
			return strtoull(place + strlen(roots[i]), NULL, 10);
	return 0;
}

static int compare_inodes(const void *a, const void *b)
{
	return (a > b) - (a < b);
}

static void keep(__attribute__((unused)) void *inode)
{
}

/* Enters each in turn, the caller's own first, and stays in the one where visit() returns true. */
static bool tour(bool (*visit)(void *context), void *context)
{
	glob_t ways = { 0 };
	void *seen = NULL;
	bool stays = false;

	glob("/proc/self/ns/net", 0, NULL, &ways);
	glob("/run/netns/*", GLOB_APPEND, NULL, &ways);
	glob("/proc/[0-9]*/ns/net", GLOB_APPEND, NULL, &ways);

	int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);

	for (size_t i = 0; i < ways.gl_pathc && !stays; i++) {
		int fd = open(ways.gl_pathv[i], O_RDONLY | O_CLOEXEC);
		struct stat file;

		if (fd < 0)
			continue;

		void *inode = fstat(fd, &file) ? NULL : (void *)(uintptr_t)file.st_ino;

		if (inode && !tfind(inode, &seen, compare_inodes) &&
		    tsearch(inode, &seen, compare_inodes) && (!i || !setns(fd, CLONE_NEWNET)))
			stays = visit(context);
		close(fd);
	}
	if (!stays)
		setns(home, CLONE_NEWNET);
	close(home);
	tdestroy(seen, keep);
	globfree(&ways);
	return stays;
}

static bool has_cookie(void *cookie)
{
	char folder[PROTOCOL_PATH_SIZE];

	return !protocol_directory(folder) &&
	       namespace_of_place(folder) == *(unsigned long long *)cookie;
}

bool namespace_enter(unsigned long long cookie)
{
	return tour(has_cookie, &cookie);
}

void namespace_remove_folder(unsigned long long cookie)
{
	const char *folder = text_format(XROCE_RUN_DIR "/%llu", cookie);
	glob_t files = { 0 };

	glob(text_format("%s/*", folder), 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		unlink(files.gl_pathv[i]);
	globfree(&files);
	if (rmdir(folder))
		die("cannot remove %s: %s", folder, strerror(errno));
}

static bool add_device(const char *path, void *devices)
{
	const char *name = strrchr(path, '/') + 1;
	struct device device;
	pid_t pid;

	/* Its daemon would turn any other user away. */
	if (path[0] == '@' && geteuid() && protocol_user_of(path) != protocol_user(geteuid()))
		return false;

	const char *trouble = device_open(&device, path, &pid);

	if (trouble && !*trouble)
		return false;

	struct json_object *entry = json_object_new_object();

	add_text(entry, "folder", text_format("%.*s", (int)(name - 1 - path), path));
	add_text(entry, "name", valid_utf8(text_format("%.*s", (int)strcspn(name, "."), name)));
	add_text(entry, "link", path[0] == '@' ? "sockets" : "xdp");
	add_number(entry, "daemon_pid", pid);
	if (trouble) {
		add_text(entry, "state", pid ? "NO ANSWER" : "DEAD");
	} else {
		add_text(entry, "state", device.info.has_carrier ? "ACTIVE" : "DOWN");
		add_text(entry, "interface", valid_utf8(device.info.ifname));
		close(device.fd);
	}
	json_object_array_add(devices, entry);
	return false;
}

static bool add_socket_devices(void *devices)
{
	return protocol_find_user_path(add_device, devices);
}

struct json_object *namespaces_list_devices(void)
{
	struct json_object *devices = json_object_new_array();
	glob_t files = { 0 };

	glob(XROCE_RUN_DIR "/*/*.sock", 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		add_device(files.gl_pathv[i], devices);
	globfree(&files);
	tour(add_socket_devices, devices);
	return devices;
}
