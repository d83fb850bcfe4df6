/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Each process that has a domain on a file binds one of the file's numbered abstract addresses. The
 * kernel frees that when the process ends, and a lock on the file would meet the program's own.
 */
#include "verbs/xrc_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/descriptors.h"
#include "protocol/socket_paths.h"
#include "runtime/device.h"
#include "runtime/log.h"
#include "wire/crc32.h"

enum {
	MOST_PROCESSES = 1024
};

/* Taken only under a device's lock, and fork() holds all of those. */
static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list files = { &files, &files };

static socklen_t address_of(struct sockaddr_un *address, const struct xrc_file *file,
			    const struct device *device, int number)
{
	char path[PROTOCOL_PATH_SIZE];

	snprintf(path, sizeof(path), XROCE_ABSTRACT_DIR "-xrc/%x/%jx/%jx/%d",
		 crc32_add(0, device->path, strlen(device->path)), (uintmax_t)file->file_system,
		 (uintmax_t)file->inode, number);
	return protocol_address(address, path);
}

/* Returns the number of the address, or -1 with errno. */
static int bind_first_free(const struct xrc_file *file, const struct device *device, int count)
{
	for (int number = 0; number < count; number++) {
		struct sockaddr_un address;

		if (!bind(file->name, (struct sockaddr *)&address,
			  address_of(&address, file, device, number)))
			return number;
		if (errno != EADDRINUSE)
			break;
	}
	return -1;
}

static bool another_has_it(const struct xrc_file *file, const struct device *device, int own)
{
	for (int number = 0; number < MOST_PROCESSES; number++) {
		struct sockaddr_un address;

		/* A socket that has connected to another refuses with EPERM. */
		if (number != own && (!connect(file->name, (struct sockaddr *)&address,
					       address_of(&address, file, device, number)) ||
				      errno == EPERM))
			return true;
	}
	return false;
}

static int refuse_exclusive(void)
{
	return refuse(EEXIST, "another process has a domain on the file, and oflags has O_EXCL");
}

static int announce(const struct xrc_file *file, const struct device *device, int oflags)
{
	if (!(oflags & O_CREAT))
		return another_has_it(file, device, -1)
			       ? refuse(EOPNOTSUPP, "processes cannot share an XRC domain")
			       : refuse(ENOENT, "the file has no domain, and oflags lacks O_CREAT");

	/* Of several that ask for O_EXCL at once, the one that binds the first address wins. */
	int own = bind_first_free(file, device, oflags & O_EXCL ? 1 : MOST_PROCESSES);

	if (own < 0 && errno != EADDRINUSE)
		return errno;
	if (own < 0)
		return oflags & O_EXCL ? refuse_exclusive()
				       : refuse(ENOMEM, "%d processes have a domain on the file",
						MOST_PROCESSES);
	if (!another_has_it(file, device, own))
		return 0;
	if (oflags & O_EXCL)
		return refuse_exclusive();
	/* Programs such as ibv_xsrq_pingpong name one file in every process, and share nothing. */
	fputs("xroce: another process has an XRC domain on this file. This one gets its own, in which\n"
	      "       that process's QP and SRQ numbers are refused.\n",
	      stderr);
	return 0;
}

/* Closing a duplicate would drop the program's record locks on the file. O_PATH does not. */
static int pin_inode(int fd)
{
	char path[sizeof("/proc/thread-self/fd/-2147483648")];

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	return open(path, O_PATH | O_CLOEXEC);
}

static void close_descriptors(struct xrc_file *file)
{
	descriptor_close(file->name);
	descriptor_close(file->pin);
	file->name = file->pin = -1;
}

static int open_descriptors(struct xrc_file *file, int fd)
{
	file->pin = descriptor_hide(pin_inode(fd));
	if (file->pin < 0)
		return errno;
	file->name = descriptor_hide(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	/* Nobody is to queue anything there. */
	return file->name < 0 || shutdown(file->name, SHUT_RD) ? errno : 0;
}

int xrc_file_open(struct xrc_file *file, const struct device *device, int fd, int oflags,
		  const struct stat *status)
{
	int cancel_state;

	*file = (struct xrc_file){ status->st_dev, status->st_ino, .pin = -1, .name = -1 };
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

	int error = open_descriptors(file, fd) ?: announce(file, device, oflags);

	pthread_setcancelstate(cancel_state, NULL);
	if (error) {
		close_descriptors(file);
		return error;
	}
	pthread_mutex_lock(&files_lock);
	list_append(&files, &file->link);
	pthread_mutex_unlock(&files_lock);
	return 0;
}

void xrc_file_close(struct xrc_file *file)
{
	if (file->name < 0)
		return;
	pthread_mutex_lock(&files_lock);
	list_remove(&file->link);
	pthread_mutex_unlock(&files_lock);
	close_descriptors(file);
}

/* A child's copies of the sockets would outlast its parent's domains. */
static void close_inherited(void)
{
	list_for_each(struct xrc_file, file, &files, link)
		xrc_file_close(file);
}

__attribute__((constructor)) static void follow_forks(void)
{
	pthread_atfork(NULL, NULL, close_inherited);
}
