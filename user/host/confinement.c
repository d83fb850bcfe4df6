/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/confinement.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* The kernel's PROC_PID_INIT_INO. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define CGROUPS "/sys/fs/cgroup"

/* With a wide margin but for the descriptors, what the daemon of a full device takes. */
#define AMPLE_DESCRIPTORS 4096
#define AMPLE_ADDRESS_SPACE (8ULL << 30)
#define AMPLE_MEMORY (2ULL << 30)

enum {
	WHOLE_SHARE = 1024
};

static uint64_t hard_limit(int resource)
{
	struct rlimit limit = { .rlim_max = RLIM_INFINITY };

	getrlimit(resource, &limit);
	return limit.rlim_max;
}

/* The rest of the file's first line that starts so, or "". */
static const char *read_field(const char *path, const char *start, char line[PATH_MAX])
{
	FILE *file = fopen(path, "re");
	bool found = false;

	if (!file)
		return "";
	while (!found && fgets(line, PATH_MAX, file))
		found = !strncmp(line, start, strlen(start));
	fclose(file);
	return found ? strsep(&line, "\n") + strlen(start) : "";
}

static uint64_t seccomp_filters(void)
{
	char line[PATH_MAX];

	return strtoul(read_field("/proc/self/status", "Seccomp_filters:", line), NULL, 10);
}

static uint64_t pid_namespace(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) ? 0 : namespace.st_ino;
}

/* FNV-1a, a word at a time. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
	return (hash ^ word) * 0x100000001b3;
}

uint64_t confinement_key(void)
{
	uint64_t key = 0xcbf29ce484222325;
	FILE *cgroups = fopen("/proc/self/cgroup", "re");

	for (int byte; cgroups && (byte = getc(cgroups)) != EOF;)
		key = mix(key, byte);
	if (cgroups)
		fclose(cgroups);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		key = mix(key, hard_limit(resource));
	return mix(mix(mix(key, getpriority(PRIO_PROCESS, 0)), seccomp_filters()), pid_namespace());
}

/* The least number that the file starts with, in the caller's cgroup and those above it. */
static uint64_t cgroup_limit(const char *file)
{
	char own[PATH_MAX], line[PATH_MAX], path[2 * PATH_MAX];
	const char *cgroup = read_field("/proc/self/cgroup", "0::", own);
	uint64_t least = UINT64_MAX;

	for (int length = (int)strlen(cgroup); length >= 0; length--) {
		if (cgroup[length] && cgroup[length] != '/')
			continue;
		snprintf(path, sizeof(path), CGROUPS "%.*s/%s", length, cgroup, file);
		least = MIN(least, strtoull(read_field(path, "", line), NULL, 10) ?: UINT64_MAX);
	}
	return least;
}

static uint64_t share_of(uint64_t limit, uint64_t ample)
{
	return MIN(limit, ample) * WHOLE_SHARE / ample;
}

uint64_t confinement_rank(void)
{
	uint64_t address_space = MIN(hard_limit(RLIMIT_AS), hard_limit(RLIMIT_DATA));
	uint64_t memory = MIN(share_of(address_space, AMPLE_ADDRESS_SPACE),
			      share_of(cgroup_limit("memory.max"), AMPLE_MEMORY));
	/* What would refuse processes comes first, then what would end it, then what slows it. */
	const uint8_t freedoms[] = {
		hard_limit(RLIMIT_CPU) == RLIM_INFINITY,
		UINT8_MAX - MIN(seccomp_filters(), UINT8_MAX),
		cgroup_limit("cpu.max") == UINT64_MAX,
		PRIO_MAX - getpriority(PRIO_PROCESS, 0),
		pid_namespace() == FIRST_PID_NAMESPACE,
	};
	uint64_t rank = MIN(memory, share_of(hard_limit(RLIMIT_NOFILE), AMPLE_DESCRIPTORS));

	for (size_t i = 0; i < ARRAY_SIZE(freedoms); i++)
		rank = rank << CHAR_BIT | freedoms[i];
	return rank;
}
