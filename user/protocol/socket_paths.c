/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "protocol/socket_paths.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/network.h"
#include "protocol/pass.h"

enum {
	/* What the kernel shows for a user who has no id in our user namespace. */
	OVERFLOW_UID = 65534
};

static int find_cookie(unsigned long long *cookie)
{
	/* Unlike a namespace's inode number, its cookie is never used again. */
	socklen_t size = sizeof(*cookie);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return errno;
	int error = getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, cookie, &size) ? errno : 0;

	close(fd);
	return error;
}

int protocol_directory(char path[PROTOCOL_PATH_SIZE])
{
	unsigned long long cookie = 0;
	int error = find_cookie(&cookie);

	if (!error)
		snprintf(path, PROTOCOL_PATH_SIZE, XROCE_RUN_DIR "/%llu", cookie);
	return error;
}

int protocol_path(char path[PROTOCOL_PATH_SIZE], const char *device, const char *suffix)
{
	int error = protocol_directory(path);

	if (error)
		return error;
	size_t used = strlen(path), room = PROTOCOL_PATH_SIZE - used;

	return (size_t)snprintf(path + used, room, "/%s%s", device, suffix) < room ? 0
										   : ENAMETOOLONG;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(a, b);
}

/* A program's scandir() of sysfs leads here, and the sanitizers' scandir() cannot nest. */
unsigned int protocol_list_shared_devices(char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE])
{
	char path[PROTOCOL_PATH_SIZE];
	DIR *directory = protocol_directory(path) ? NULL : opendir(path);
	unsigned int count = 0;

	if (!directory)
		return 0;
	for (struct dirent *entry; count < PROTOCOL_MAX_DEVICES && (entry = readdir(directory));) {
		const char *name = entry->d_name;
		int length = (int)strcspn(name, ".");

		if (!strcmp(name + length, ".sock") && length < XROCE_NAME_SIZE)
			snprintf(names[count++], XROCE_NAME_SIZE, "%.*s", length, name);
	}
	closedir(directory);
	qsort(names, count, XROCE_NAME_SIZE, compare_names);
	return count;
}

struct outer_user {
	uid_t uid;
	bool is_mapped, all_are;
};

static struct outer_user look_up(uid_t uid)
{
	FILE *map = fopen("/proc/self/uid_map", "re");
	struct outer_user user = { uid, !map, !map };
	char line[64];

	while (map && !user.is_mapped && fgets(line, sizeof(line), map)) {
		char *at = line;
		uid_t inner = strtoul(at, &at, 10), outer = strtoul(at, &at, 10),
		      count = strtoul(at, &at, 10);

		if (uid - inner < count)
			user = (struct outer_user){ outer + (uid - inner), true,
						    count == UINT32_MAX };
	}
	if (map)
		fclose(map);
	return user;
}

uid_t protocol_user(uid_t uid)
{
	return look_up(uid).uid;
}

uid_t protocol_user_of(const char *path)
{
	const char *user = strchr(path + strlen(XROCE_ABSTRACT_DIR "/"), '/');

	return user ? strtoul(user + 1, NULL, 10) : (uid_t)-1;
}

bool protocol_peer_is(int fd, uid_t user)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return false;

	struct outer_user outer = look_up(peer.uid);

	/* Only the real one of them may be sent a signal. */
	return outer.uid == user &&
	       (peer.uid != OVERFLOW_UID || outer.all_are || (peer.pid && !kill(peer.pid, 0)));
}

int protocol_user_path(char path[PROTOCOL_PATH_SIZE], uid_t uid, const char *device)
{
	unsigned long long cookie = 0;
	int error = find_cookie(&cookie);

	if (!error)
		snprintf(path, PROTOCOL_PATH_SIZE, XROCE_ABSTRACT_DIR "/%llu/%u%s%.*s", cookie,
			 protocol_user(uid), device ? "/" : "", XROCE_NAME_SIZE, device ?: "");
	return error;
}

int protocol_hold_path(char path[PROTOCOL_PATH_SIZE], uint64_t confinement)
{
	int error = protocol_user_path(path, geteuid(), NULL);
	size_t used = error ? 0 : strlen(path);

	snprintf(path + used, PROTOCOL_PATH_SIZE - used, "+%016" PRIx64, confinement);
	return error;
}

/* Whose socket device this process uses. */
static uid_t device_user(void)
{
	char name[XROCE_NAME_SIZE];
	uid_t uid = geteuid();

	return uid && pass_is_set(&inherited_pass) && protocol_find_user_device(0, name) ? 0 : uid;
}

void network_path(char path[PROTOCOL_PATH_SIZE], unsigned int host, const char *device)
{
	snprintf(path, PROTOCOL_PATH_SIZE, XROCE_ABSTRACT_DIR "/private/%u/%016" PRIx64 "/%u/%.*s",
		 private_network.user, private_network.id, host, XROCE_NAME_SIZE, device);
}

int protocol_locate(char path[PROTOCOL_PATH_SIZE], const char *device)
{
	if (private_network.host) {
		network_path(path, private_network.host, device);
		return 0;
	}

	int error = protocol_path(path, device, ".sock");

	return error || !access(path, F_OK) ? error
					    : protocol_user_path(path, device_user(), device);
}

socklen_t protocol_address(struct sockaddr_un *address, const char *path)
{
	size_t length = strnlen(path, sizeof(address->sun_path));

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(address->sun_path, path, length);
	if (path[0] == '@')
		address->sun_path[0] = 0;
	return offsetof(struct sockaddr_un, sun_path) + length;
}

static bool is_devices_path(const char *path)
{
	int end = 0;

	sscanf(path, XROCE_ABSTRACT_DIR "/%*20[0-9]/%*10[0-9]/%*15[A-Za-z0-9_-]%n", &end);
	return end && !path[end];
}

bool protocol_find_user_path(bool (*visit)(const char *path, void *context), void *context)
{
	FILE *sockets = fopen("/proc/thread-self/net/unix", "re");
	char line[256], path[PROTOCOL_PATH_SIZE];
	bool found = false;

	if (!sockets)
		return false;
	/* Those that listen, and are SOCK_SEQPACKET. */
	while (!found && fgets(line, sizeof(line), sockets))
		found = sscanf(line, "%*s %*s %*s 00010000 0005 %*s %*s %107s", path) == 1 &&
			is_devices_path(path) && visit(path, context);
	fclose(sockets);
	return found;
}

struct search {
	char lock[PROTOCOL_PATH_SIZE];
	char *name;
};

/* Another user may listen at such an address too. */
static bool is_users_device(const char *path, void *context)
{
	const struct search *search = context;
	size_t length = strlen(search->lock);
	struct sockaddr_un address;

	if (strncmp(path, search->lock, length) != 0 || path[length] != '/')
		return false;

	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool genuine =
		fd >= 0 &&
		!connect(fd, (struct sockaddr *)&address, protocol_address(&address, path)) &&
		protocol_peer_is(fd, protocol_user_of(path));

	if (fd >= 0)
		close(fd);
	if (genuine)
		snprintf(search->name, XROCE_NAME_SIZE, "%s", path + length + 1);
	return genuine;
}

bool protocol_find_user_device(uid_t uid, char name[XROCE_NAME_SIZE])
{
	struct search search = { .name = name };
	struct sockaddr_un address;

	if (protocol_user_path(search.lock, uid, NULL))
		return false;

	/* The lock is quick to look for, and the list of all sockets may be long. */
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool locked = fd >= 0 && !connect(fd, (struct sockaddr *)&address,
					  protocol_address(&address, search.lock));

	if (fd >= 0)
		close(fd);
	return locked && protocol_find_user_path(is_users_device, &search);
}

unsigned int protocol_list_devices(char names[PROTOCOL_MAX_DEVICES][XROCE_NAME_SIZE])
{
	for (unsigned int rail = 0; rail < private_network.size.rails; rail++)
		network_device_name(names[rail], rail);
	if (private_network.host)
		return private_network.size.rails;

	unsigned int count = protocol_list_shared_devices(names);

	if (count == PROTOCOL_MAX_DEVICES ||
	    !protocol_find_user_device(device_user(), names[count]))
		return count;
	/* A shared device that has taken its name since hides it. */
	for (unsigned int i = 0; i < count; i++)
		if (!strcmp(names[i], names[count]))
			return count;
	qsort(names, count + 1, XROCE_NAME_SIZE, compare_names);
	return count + 1;
}
