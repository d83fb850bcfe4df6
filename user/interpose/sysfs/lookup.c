/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "interpose/sysfs/lookup.h"

#include <stdio.h>

/* Moves *path to its next name, and returns that one's length. */
static size_t next_name(const char **path)
{
	*path += strspn(*path, "/");
	return strcspn(*path, "/");
}

static bool name_is(const char *name, size_t length, const char *text)
{
	return length == strlen(text) && !memcmp(name, text, length);
}

/* The first root that an absolute path reaches, read as text. It moves *path past it. */
static const struct sysfs_node *find_root(const char **path)
{
	char reached[SYSFS_PATH_SIZE] = "";
	size_t used = 0, names_left_out = 0;

	for (size_t length; (length = next_name(path));) {
		const char *name = *path;

		*path += length;
		if (name_is(name, length, "."))
			continue;
		if (name_is(name, length, "..")) {
			if (names_left_out)
				names_left_out--;
			else if (used)
				used = (char *)memrchr(reached, '/', used) - reached;
			continue;
		}
		if (names_left_out || used + 1 + length > sizeof(reached)) {
			names_left_out++;
			continue;
		}
		reached[used++] = '/';
		memcpy(reached + used, name, length);
		used += length;
		for (const struct sysfs_node *root = sysfs_roots; root->name; root++)
			if (name_is(reached, used, root->name))
				return root;
	}
	return NULL;
}

/* Follows *path from a root. False if it climbs out, and then *path is what remains. */
static bool descend(struct lookup *lookup, const char **path)
{
	while (**path && !require_folder(lookup)) {
		size_t length = next_name(path);
		const char *name = *path;

		*path += length;
		if (name_is(name, length, "..")) {
			if (!sysfs_leave(&lookup->place))
				return false;
		} else if (length && !name_is(name, length, ".")) {
			lookup->error = sysfs_enter(&lookup->place, name, length);
		}
	}
	return true;
}

/* Of the absolute path in the buffer. */
static bool resolve(struct lookup *lookup)
{
	const char *rest = lookup->buffer;
	const struct sysfs_node *root;

	while ((root = find_root(&rest))) {
		lookup->error = 0;
		sysfs_enter_root(&lookup->place, root);
		if (descend(lookup, &rest))
			return true;

		size_t parent = strrchr(root->name, '/') - root->name;

		memmove(lookup->buffer + parent, rest, strlen(rest) + 1);
		memcpy(lookup->buffer, root->name, parent);
		lookup->real = rest = lookup->buffer;
	}
	return false;
}

/* Puts where a relative path starts into the buffer. False if it cannot lead into the tree. */
static bool find_start(struct lookup *lookup, int folder)
{
	enum handle_kind kind = handle_path(folder, lookup->buffer);
	const char *start = lookup->buffer;

	/* Who has got into the kernel's own folders stays in them. */
	return kind == HANDLE_OURS || (kind == HANDLE_REAL && !find_root(&start));
}

static bool make_absolute(struct lookup *lookup, int folder, const char *path)
{
	lookup->buffer[0] = 0;
	if (*path != '/' && !find_start(lookup, folder))
		return false;

	size_t used = strlen(lookup->buffer);
	size_t room = sizeof(lookup->buffer) - used;

	return (size_t)snprintf(lookup->buffer + used, room, "/%s", path) < room;
}

bool look_up(struct lookup *lookup, int folder, const char *path)
{
	int saved_errno = errno;

	lookup->real = path;

	bool ours = *path && make_absolute(lookup, folder, path) && resolve(lookup);

	errno = saved_errno;
	return ours;
}

bool look_up_descriptor(struct lookup *lookup, int fd)
{
	int saved_errno = errno;

	lookup->real = "";

	bool ours = handle_path(fd, lookup->buffer) == HANDLE_OURS && resolve(lookup);

	errno = saved_errno;
	return ours;
}

int require_folder(struct lookup *lookup)
{
	if (!lookup->error && !lookup->place.node->children)
		lookup->error = ENOTDIR;
	return lookup->error;
}
