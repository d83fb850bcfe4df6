/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "interpose/sysfs/lookup.h"

#include <sys/mman.h>

enum {
	/* Enough for nearly every folder. */
	SHORT_PATH_SIZE = 256
};

struct lookup_room {
	struct sysfs_place place;
	char path[PATH_MAX];
};

/* Where a path has led so far, read as text. */
struct trail {
	char reached[SYSFS_PATH_SIZE];
	size_t used, names_left_out;
};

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

/* The first root that the path reaches from there. It moves *path past it. */
static const struct sysfs_node *follow(struct trail *trail, const char **path)
{
	for (size_t length; (length = next_name(path));) {
		const char *name = *path;

		*path += length;
		if (name_is(name, length, "."))
			continue;
		if (name_is(name, length, "..")) {
			if (trail->names_left_out)
				trail->names_left_out--;
			else if (trail->used)
				trail->used = (char *)memrchr(trail->reached, '/', trail->used) -
					      trail->reached;
			continue;
		}
		if (trail->names_left_out || trail->used + 1 + length > sizeof(trail->reached)) {
			trail->names_left_out++;
			continue;
		}
		trail->reached[trail->used++] = '/';
		memcpy(trail->reached + trail->used, name, length);
		trail->used += length;
		for (const struct sysfs_node *root = sysfs_roots; root->name; root++)
			if (name_is(trail->reached, trail->used, root->name))
				return root;
	}
	return NULL;
}

static const struct sysfs_node *find_root(const char **path)
{
	return follow(&(struct trail){ 0 }, path);
}

/* Follows *path from a root. False if it climbs out, and then *path is what remains. */
static bool descend(struct lookup *lookup, const char **path)
{
	while (**path && !require_folder(lookup)) {
		size_t length = next_name(path);
		const char *name = *path;

		*path += length;
		if (name_is(name, length, "..")) {
			if (!sysfs_leave(lookup->place))
				return false;
		} else if (length && !name_is(name, length, ".")) {
			lookup->error = sysfs_enter(lookup->place, name, length);
		}
	}
	return true;
}

/* Of the absolute path in the buffer. */
static bool resolve(struct lookup *lookup)
{
	const char *rest = lookup->room->path;
	const struct sysfs_node *root;

	while ((root = find_root(&rest))) {
		lookup->error = 0;
		sysfs_enter_root(lookup->place, root);
		if (descend(lookup, &rest))
			return true;

		size_t parent = strrchr(root->name, '/') - root->name;

		memmove(lookup->room->path + parent, rest, strlen(rest) + 1);
		memcpy(lookup->room->path, root->name, parent);
		lookup->real = rest = lookup->room->path;
	}
	return false;
}

/* Whether a path passes through the tree, if it starts at this real folder. */
static bool leads_into_tree(const char *start, const char *path)
{
	struct trail trail = { 0 };

	/* Who has got into the kernel's own folders stays in them. */
	return !follow(&trail, &start) && follow(&trail, &path);
}

static bool may_lead_into_tree(int folder, const char *path)
{
	char start[SHORT_PATH_SIZE] = "";
	enum handle_kind kind =
		*path == '/' ? HANDLE_REAL : handle_path(folder, start, sizeof(start));

	return kind == HANDLE_REAL ? leads_into_tree(start, path) : kind != HANDLE_UNKNOWN;
}

/* Not from the heap, since an allocator or a signal handler may open files. */
static bool take_room(struct lookup *lookup)
{
	void *room = mmap(NULL, sizeof(*lookup->room), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED) {
		lookup->error = ENOMEM;
		return false;
	}
	lookup->room = room;
	lookup->place = &lookup->room->place;
	return true;
}

void lookup_end(struct lookup *lookup)
{
	if (lookup->room)
		munmap(lookup->room, sizeof(*lookup->room));
}

/* An empty path stands for the folder. */
static bool make_absolute(char absolute[PATH_MAX], int folder, const char *path)
{
	enum handle_kind kind =
		*path == '/' ? HANDLE_REAL : handle_path(folder, absolute, PATH_MAX);
	size_t used = strnlen(absolute, PATH_MAX);

	if (kind != HANDLE_OURS && !(kind == HANDLE_REAL && leads_into_tree(absolute, path)))
		return false;
	if (!*path)
		return true;
	if (used + 1 + strlen(path) >= PATH_MAX)
		return false;
	absolute[used] = '/';
	memcpy(absolute + used + 1, path, strlen(path) + 1);
	return true;
}

static bool look_up_from(struct lookup *lookup, int folder, const char *path)
{
	int saved_errno = errno;
	bool ours = may_lead_into_tree(folder, path) &&
		    (!take_room(lookup) ||
		     (make_absolute(lookup->room->path, folder, path) && resolve(lookup)));

	errno = saved_errno;
	return ours;
}

bool look_up(struct lookup *lookup, int folder, const char *path)
{
	lookup->real = path;
	return *path && look_up_from(lookup, folder, path);
}

bool look_up_descriptor(struct lookup *lookup, int fd)
{
	lookup->real = "";
	return look_up_from(lookup, fd, "");
}

bool descriptor_may_be_ours(int fd)
{
	return may_lead_into_tree(fd, "");
}

int require_folder(struct lookup *lookup)
{
	if (!lookup->error && !lookup->place->node->children)
		lookup->error = ENOTDIR;
	return lookup->error;
}
