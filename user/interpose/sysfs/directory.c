/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Directory streams. The kernel cannot list a handle, so the tree has a DIR of its own. */
#include <stdlib.h>
#include <unistd.h>

#include "interpose/sysfs/lookup.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* readdir_r() */

_Static_assert(sizeof(struct dirent) == sizeof(struct dirent64), "one function serves both");

enum {
	STREAM_MARK = -0x78726f63
};

struct stream {
	int mark; /* where the C library's DIR has its descriptor, which is never negative */
	int fd;
	struct dirent *entries;
	size_t count, next;
};

static struct stream *stream_of(DIR *dir)
{
	struct stream *stream = (struct stream *)dir;

	/* closedir(NULL) is an error and no crash, whatever its prototype says. */
	__asm__("" : "+r"(stream));
	return handle_folders_in_use() && stream && stream->mark == STREAM_MARK ? stream : NULL;
}

/* With an fd of -1, it opens one. */
static DIR *open_stream(struct lookup *lookup, int fd)
{
	if (require_folder(lookup))
		return report_null(lookup->error);

	struct stream *stream = calloc(1, sizeof(*stream));

	if (!stream)
		return NULL;

	int error = sysfs_list(lookup->place, &stream->entries, &stream->count);

	if (!error && fd < 0)
		error = handle_open(lookup->place, O_CLOEXEC, &fd);
	if (error) {
		free(stream->entries);
		free(stream);
		return report_null(error);
	}
	stream->mark = STREAM_MARK;
	stream->fd = fd;
	return (DIR *)stream;
}

SLOW_PATH static DIR *opendir_anywhere(const char *path)
{
	LOOKUP(lookup);

	if (look_up(&lookup, AT_FDCWD, path))
		return open_stream(&lookup, -1);
	return libc(opendir)(lookup.real);
}

SLOW_PATH static DIR *fdopendir_anywhere(int fd)
{
	LOOKUP(lookup);

	return look_up_descriptor(&lookup, fd) ? open_stream(&lookup, fd) : libc(fdopendir)(fd);
}

WRAP_PATH(DIR *, opendir, (const char *path), (path), opendir_anywhere(path))

EXPORT DIR *fdopendir(int fd)
{
	return handle_folders_in_use() ? fdopendir_anywhere(fd) : libc(fdopendir)(fd);
}

static int close_stream(struct stream *stream)
{
	int fd = stream->fd;

	free(stream->entries);
	free(stream);
	return close(fd);
}

static void *read_entry(struct stream *stream)
{
	return stream->next < stream->count ? &stream->entries[stream->next++] : NULL;
}

static int copy_entry(struct stream *stream, void *entry, void **result)
{
	const struct dirent *next = read_entry(stream);

	*result = next ? entry : NULL;
	if (next)
		memcpy(entry, next, offsetof(struct dirent, d_name) + strlen(next->d_name) + 1);
	return 0;
}

SLOW_PATH static void list_again(struct stream *stream)
{
	LOOKUP(lookup);

	free(stream->entries);
	stream->entries = NULL;
	stream->count = stream->next = 0;
	if (look_up_descriptor(&lookup, stream->fd) && !require_folder(&lookup))
		sysfs_list(lookup.place, &stream->entries, &stream->count);
}

#define WRAP_STREAM(type, name, parameters, arguments, ours) \
	EXPORT type name parameters                          \
	{                                                    \
		struct stream *stream = stream_of(dir);      \
                                                             \
		return stream ? ours : libc(name) arguments; \
	}

WRAP_STREAM(int, closedir, (DIR * dir), (dir), close_stream(stream))
WRAP_STREAM(int, dirfd, (DIR * dir), (dir), stream->fd)
WRAP_STREAM(struct dirent *, readdir, (DIR * dir), (dir), read_entry(stream))
WRAP_STREAM(struct dirent64 *, readdir64, (DIR * dir), (dir), read_entry(stream))
WRAP_STREAM(int, readdir_r, (DIR * dir, struct dirent *entry, struct dirent **result),
	    (dir, entry, result), copy_entry(stream, entry, (void **)result))
WRAP_STREAM(int, readdir64_r, (DIR * dir, struct dirent64 *entry, struct dirent64 **result),
	    (dir, entry, result), copy_entry(stream, entry, (void **)result))
WRAP_STREAM(long, telldir, (DIR * dir), (dir), (long)stream->next)
WRAP_STREAM(void, seekdir, (DIR * dir, long position), (dir, position),
	    (void)(stream->next = position))
WRAP_STREAM(void, rewinddir, (DIR * dir), (dir), list_again(stream))
