/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/state_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "daemon/xdp/device_list.h"

char veth_prefix[XROCE_NAME_SIZE];

static char saved_path[PROTOCOL_PATH_SIZE];
static struct stat saved_file;

static int make_directory(const char *path)
{
	/* Every user must reach the socket, whatever the umask. */
	if (mkdir(path, 0755))
		return errno == EEXIST ? 0 : errno;
	return chmod(path, 0755) ? errno : 0;
}

/* Orders the starts and stops of all namespaces. Closing *fd ends it. */
static int try_lock_host(int *fd, int flags)
{
	int error = make_directory(XROCE_RUN_DIR);

	if (error)
		return error;
	*fd = open(XROCE_RUN_DIR "/lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (*fd < 0)
		return errno;
	if (TEMP_FAILURE_RETRY(flock(*fd, LOCK_EX | flags))) {
		error = errno;
		close(*fd);
	}
	return error;
}

static int lock_host(int *fd)
{
	int error = try_lock_host(fd, 0);

	if (error)
		log_error(error, "cannot write to " XROCE_RUN_DIR ": %s", strerror(error));
	return error;
}

static int make_namespace_directory(void)
{
	char directory[PROTOCOL_PATH_SIZE];
	int error = protocol_directory(directory);

	return error ?: make_directory(directory);
}

/* The mapping keeps the file open, and so locked, for as long as the daemon lives. */
static int map_file(int fd)
{
	struct stat file;

	if (flock(fd, LOCK_EX | LOCK_NB) || fstat(fd, &file))
		return errno;

	int error = posix_fallocate(fd, 0, sizeof(*saved));

	if (error)
		return error;

	/* A new file takes the old one's place, since there are pointers into it. */
	void *area = mmap(saved, sizeof(*saved), PROT_READ | PROT_WRITE,
			  MAP_SHARED | (saved ? MAP_FIXED : 0), fd, 0);

	if (area == MAP_FAILED)
		return errno;
	saved = area;
	saved_file = file;
	return 0;
}

static int map_state(const struct listing *slot, int flags)
{
	int fd = open(slot->path, O_RDWR | O_CLOEXEC | flags, 0600);
	int error = fd < 0 ? errno : map_file(fd);

	if (fd >= 0)
		close(fd);
	if (error)
		return log_error(error, "cannot use %s: %s", slot->path, strerror(error));
	memcpy(saved_path, slot->path, sizeof(saved_path));
	memcpy(veth_prefix, slot->default_name, sizeof(veth_prefix));
	return 0;
}

static int take_over(const struct listing *found, bool to_serve)
{
	if (found->live)
		return EEXIST;
	if (to_serve && !protocol_version_is_ours(found->version))
		return log_error(EPROTO,
				 "%s was left by a daemon of version %s, and this is %s.\n"
				 "       Run `xroce down %s` first.",
				 found->name, found->version, protocol_version, found->ifname);
	/* Its processes look for their daemon under the old name. */
	if (daemon_options.name && strcmp(daemon_options.name, found->name) != 0)
		return log_error(EINVAL,
				 "the daemon of %s has died, and its device is named %s.\n"
				 "       Keep that name, or run `xroce down %s` first.",
				 found->ifname, found->name, found->ifname);
	return map_state(found, 0);
}

static void remove_files(const char *state_path, const char *name)
{
	char path[PROTOCOL_PATH_SIZE];

	if (!protocol_path(path, name, ".sock"))
		unlink(path);
	unlink(state_path);
}

static int start_afresh(struct device_list *list, uint32_t ifindex)
{
	const char *name = daemon_options.name;
	const struct listing *holder = name ? device_list_name_holder(list, name) : NULL;
	const struct listing *slot = device_list_free_slot(list, name);

	if (holder)
		return log_error(ENOTUNIQ,
				 "the device on %s is named %s already.\n"
				 "       Choose another name, or run `xroce down %s` first.",
				 holder->ifname, holder->name, holder->name);
	if (name && device_list_name_is_callers(name))
		return log_error(ENOTUNIQ,
				 "your socket device is named %s already.\n"
				 "       Choose another name, or run `xroce down %s` first.",
				 name, name);
	if (!slot)
		return log_error(ENOSPC,
				 "a network namespace has at most %d devices; take one down",
				 PROTOCOL_MAX_DEVICES);
	name = name ?: slot->default_name;

	int error = make_namespace_directory();

	if (error)
		return log_error(error, "cannot make a folder in " XROCE_RUN_DIR ": %s",
				 strerror(error));
	for (size_t i = 0; i < ARRAY_SIZE(list->slots); i++) {
		const struct listing *old = &list->slots[i];

		if (old->ifindex && (old == slot || !strcasecmp(old->name, name)))
			remove_files(old->path, old->name);
	}
	error = map_state(slot, O_CREAT | O_TRUNC);
	if (error)
		return error;
	memcpy(saved->version, protocol_version, sizeof(saved->version));
	snprintf(saved->name, sizeof(saved->name), "%s", name);
	saved->ifindex = ifindex;
	return 0;
}

/* With ifindex 0, it takes only a dead daemon's state. With EEXIST, *found is a live one's. */
static int claim(uint32_t ifindex, const char *name, struct listing *found)
{
	struct device_list list;

	device_list_read(&list);

	const struct listing *listing = device_list_find(&list, name);

	*found = listing ? *listing : (struct listing){ 0 };
	if (listing)
		return take_over(listing, ifindex);
	if (ifindex)
		return start_afresh(&list, ifindex);
	return log_error(ENOENT, "nothing is up on %s. `xroce status` lists the devices.", name);
}

/* It answers, or keeps the caller waiting. One that is ending does neither. */
static bool daemon_listens(const char *device)
{
	const struct timeval patience = { .tv_sec = 2 };
	struct xroce_reply reply = { 0 };
	int fd;

	if (protocol_connect(device, &fd))
		return false;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	protocol_call(fd, &(struct xroce_request){ .op = XROCE_OP_QUERY }, NULL, &reply, NULL);
	close(fd);
	return reply.version[0] || reply.error == ETIMEDOUT;
}

static int complain_of_live_daemon(const struct listing *found)
{
	if (!protocol_version_is_ours(found->version))
		return log_error(EEXIST,
				 "the daemon of %s is version %s, and this is %s.\n"
				 "       Stop it with kill; `xroce status` gives the command.",
				 found->ifname, found->version, protocol_version);
	return log_error(EEXIST,
			 "%s is already up, as %s.\n"
			 "       To change its options, run `xroce down %s` first.",
			 found->ifname, found->name, found->ifname);
}

static int claim_patiently(uint32_t ifindex, const char *name, bool *adopted)
{
	uint64_t deadline = clock_now() + 10 * SECOND;
	struct listing found;
	int lock;

	/* A daemon that was just killed or stopped keeps its lock for a moment. */
	for (;;) {
		int error = lock_host(&lock);

		if (error)
			return error;
		error = claim(ifindex, name, &found);
		close(lock);
		*adopted = found.ifindex;
		if (error != EEXIST)
			return error;
		if (daemon_listens(found.name) || clock_now() > deadline)
			return complain_of_live_daemon(&found);
		usleep(10000);
	}
}

int state_claim(uint32_t ifindex, const char *ifname, bool *adopted)
{
	int error = device_list_await_unlisted(ifname);

	if (error)
		return error;
	error = claim_patiently(ifindex, ifname, adopted);
	if (!error)
		snprintf(saved->ifname, sizeof(saved->ifname), "%s", ifname);
	return error;
}

int state_claim_abandoned(const char *name)
{
	bool adopted;
	int error = device_list_await_unlisted(name);

	return error ?: claim_patiently(0, name, &adopted);
}

bool state_is_in_place(void)
{
	struct stat file;

	return !stat(saved_path, &file) && file.st_dev == saved_file.st_dev &&
	       file.st_ino == saved_file.st_ino;
}

static int write_anew(void)
{
	int error = make_namespace_directory();

	if (error)
		return error;

	int fd = open(saved_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return errno;
	error = write(fd, saved, sizeof(*saved)) == sizeof(*saved) ? map_file(fd) : ENOSPC;
	if (error)
		unlink(saved_path);
	close(fd);
	return error;
}

int state_put_back(void)
{
	int lock, error = try_lock_host(&lock, LOCK_NB);

	if (error)
		return error;
	error = write_anew();
	close(lock);
	return error;
}

void state_remove(void)
{
	char directory[PROTOCOL_PATH_SIZE];
	int lock;

	if (lock_host(&lock))
		return;
	/* If ours was deleted, the names may be another daemon's by now. */
	if (state_is_in_place())
		remove_files(saved_path, saved->name);
	if (!protocol_directory(directory))
		rmdir(directory);
	close(lock);
}
