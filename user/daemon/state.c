/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/state.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/log.h"

#define SUFFIX ".state"
#define NODE_DIRECTORY "/dev/infiniband"

struct saved_state *saved;
char veth_prefix[XROCE_NAME_SIZE];

static char saved_path[PROTOCOL_PATH_SIZE];

static int make_directory(const char *path)
{
	/* Every user must reach the socket, whatever the umask. */
	if (mkdir(path, 0755))
		return errno == EEXIST ? 0 : errno;
	return chmod(path, 0755) ? errno : 0;
}

/* Orders the starts and stops of all namespaces. Closing *fd ends it. */
static int lock_host(int *fd)
{
	int error = make_directory(XROCE_RUN_DIR);

	*fd = error ? -1 : open(XROCE_RUN_DIR "/lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (*fd < 0) {
		error = error ?: errno;
		return log_error(error, "cannot write to " XROCE_RUN_DIR ": %s", strerror(error));
	}
	TEMP_FAILURE_RETRY(flock(*fd, LOCK_EX));
	return 0;
}

static bool has_live_daemon(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	bool live = flock(fd, LOCK_SH | LOCK_NB);

	close(fd);
	return live;
}

/* Sets saved_path. False when the device has no state, or an empty one. */
static bool peek(unsigned int number, struct saved_state *state)
{
	char name[XROCE_NAME_SIZE];

	snprintf(name, sizeof(name), "xroce%u", number);

	int fd = protocol_path(saved_path, name, SUFFIX) ? -1
							 : open(saved_path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	memset(state, 0, sizeof(*state));

	bool found = read(fd, state, sizeof(*state)) > 0 && state->ifindex;

	close(fd);
	return found;
}

/* The mapping keeps the file open, and so locked, for as long as the daemon lives. */
static int map_state(int flags)
{
	int fd = open(saved_path, O_RDWR | O_CLOEXEC | flags, 0600);
	int error = fd < 0 || flock(fd, LOCK_EX | LOCK_NB) ? errno
							   : posix_fallocate(fd, 0, sizeof(*saved));
	void *area = error ? MAP_FAILED
			   : mmap(NULL, sizeof(*saved), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (area == MAP_FAILED) {
		error = error ?: errno;
		log_error(error, "cannot use %s: %s", saved_path, strerror(error));
	} else {
		saved = area;
	}
	if (fd >= 0)
		close(fd);
	return error;
}

static int take_over(const struct saved_state *state)
{
	if (has_live_daemon(saved_path))
		return EEXIST;
	if (strcmp(state->version, XROCE_VERSION) != 0)
		return log_error(EPROTO,
				 "%s was left by a daemon of version %s, and this is " XROCE_VERSION
				 ".\n       Run that version's `xroce down %s` first.",
				 state->name, state->version, state->ifname);
	memcpy(veth_prefix, state->name, sizeof(veth_prefix));
	return map_state(0);
}

static int start_afresh(unsigned int number, uint32_t ifindex)
{
	char directory[PROTOCOL_PATH_SIZE], name[XROCE_NAME_SIZE];

	if (number == PROTOCOL_MAX_DEVICES)
		return log_error(ENOSPC,
				 "a network namespace has at most %d devices; take one down",
				 PROTOCOL_MAX_DEVICES);
	snprintf(name, sizeof(name), "xroce%u", number);

	int error = protocol_directory(directory)
			    ?: make_directory(directory) ?: protocol_path(saved_path, name, SUFFIX);

	if (error)
		return log_error(error, "cannot make a folder in " XROCE_RUN_DIR ": %s",
				 strerror(error));
	error = map_state(O_CREAT | O_TRUNC);
	if (error)
		return error;
	strcpy(saved->version, XROCE_VERSION);
	memcpy(saved->name, name, sizeof(name));
	memcpy(veth_prefix, name, sizeof(name));
	saved->ifindex = ifindex;
	return 0;
}

static int claim(uint32_t ifindex, struct saved_state *state, bool *adopted)
{
	unsigned int first_free = PROTOCOL_MAX_DEVICES;
	char ifname[IF_NAMESIZE];

	for (unsigned int number = 0; number < PROTOCOL_MAX_DEVICES; number++) {
		bool found = peek(number, state);

		*adopted = found && state->ifindex == ifindex;
		if (*adopted)
			return take_over(state);
		/* A name is free again once both its daemon and its interface have gone. */
		if (!found ||
		    (!if_indextoname(state->ifindex, ifname) && !has_live_daemon(saved_path)))
			first_free = MIN(first_free, number);
	}
	return start_afresh(first_free, ifindex);
}

/* UCX skips a device that has no character device under its name. */
static void make_node(void)
{
	char path[PROTOCOL_PATH_SIZE];

	snprintf(path, sizeof(path), NODE_DIRECTORY "/%s", saved->name);
	if (make_directory(NODE_DIRECTORY) || (symlink("/dev/null", path) && errno != EEXIST))
		log_error(0, "cannot link %s to /dev/null (%s), so UCX will not see %s", path,
			  strerror(errno), saved->name);
}

/* Namespaces share /dev, and each may have a device of this name. */
static void remove_node_if_unused(void)
{
	char path[PROTOCOL_PATH_SIZE];
	bool used = false;
	glob_t others;

	snprintf(path, sizeof(path), XROCE_RUN_DIR "/*/%s" SUFFIX, saved->name);
	if (!glob(path, 0, NULL, &others)) {
		for (size_t i = 0; i < others.gl_pathc; i++)
			used |= has_live_daemon(others.gl_pathv[i]);
		globfree(&others);
	}
	snprintf(path, sizeof(path), NODE_DIRECTORY "/%s", saved->name);
	if (!used && !unlink(path))
		rmdir(NODE_DIRECTORY);
}

static int claim_abandoned(const char *name, struct saved_state *state)
{
	uint32_t ifindex = if_nametoindex(name);

	for (unsigned int number = 0; number < PROTOCOL_MAX_DEVICES; number++)
		if (peek(number, state) &&
		    (ifindex ? state->ifindex == ifindex
			     : !strcmp(state->name, name) || !strcmp(state->ifname, name)))
			return take_over(state);
	return log_error(ENOENT, "nothing is up on %s. `xroce status` lists the devices.", name);
}

static bool daemon_answers(const char *device)
{
	struct xroce_reply reply = { 0 };
	int fd;

	if (!protocol_connect(device, &fd)) {
		protocol_call(fd, &(struct xroce_request){ .op = XROCE_OP_QUERY }, NULL, &reply,
			      NULL);
		close(fd);
	}
	return reply.version[0];
}

static int complain_of_live_daemon(const struct saved_state *state)
{
	if (strcmp(state->version, XROCE_VERSION) != 0)
		return log_error(EEXIST,
				 "the daemon of %s is version %s, and this is " XROCE_VERSION ".\n"
				 "       Stop it with kill; `xroce status` gives the command.",
				 state->ifname, state->version);
	return log_error(EEXIST,
			 "%s is already up, as %s.\n"
			 "       To change its options, run `xroce down %s` first.",
			 state->ifname, state->name, state->ifname);
}

/* With ifindex 0, it takes only a dead daemon's state. */
static int claim_patiently(uint32_t ifindex, const char *name, bool *adopted)
{
	uint64_t deadline = clock_now() + 10 * SECOND;
	struct saved_state state;
	int lock, error;

	/* A daemon that was just killed or stopped keeps its lock for a moment. */
	while (!(error = lock_host(&lock))) {
		error = ifindex ? claim(ifindex, &state, adopted) : claim_abandoned(name, &state);
		if (!error && ifindex)
			make_node();
		close(lock);
		if (error != EEXIST)
			break;
		if (daemon_answers(state.name) || clock_now() > deadline)
			return complain_of_live_daemon(&state);
		usleep(10000);
	}
	return error;
}

int state_claim(uint32_t ifindex, const char *ifname, bool *adopted)
{
	int error = claim_patiently(ifindex, ifname, adopted);

	if (!error)
		snprintf(saved->ifname, sizeof(saved->ifname), "%s", ifname);
	return error;
}

int state_claim_abandoned(const char *name)
{
	return claim_patiently(0, name, NULL);
}

void state_remove(void)
{
	char path[PROTOCOL_PATH_SIZE];
	int lock;

	if (lock_host(&lock))
		return;
	if (!protocol_path(path, saved->name, ".sock"))
		unlink(path);
	unlink(saved_path);
	remove_node_if_unused();
	if (!protocol_directory(path))
		rmdir(path);
	close(lock);
}
