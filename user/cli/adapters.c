/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/adapters.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cmdline/text.h"

/* Under `xroce run` the plain path shows our own. */
#define KERNEL_DEVICES "/proc/self/root/sys/class/infiniband"

static const char *first_line(const char *path)
{
	FILE *file = fopen(path, "re");
	char line[64] = "";

	if (!file)
		return "";
	if (!fgets(line, sizeof(line), file))
		*line = 0;
	fclose(file);
	return trimmed(line);
}

/* The last part of the link's target, or "". */
static const char *linked_name(const char *device, const char *link)
{
	char target[PATH_MAX] = "";

	if (readlink(text_format(KERNEL_DEVICES "/%s/%s", device, link), target,
		     sizeof(target) - 1) < 0)
		return "";
	return printable(text_format("%s", basename(target)));
}

/* NULL for an adapter that we do not know. */
static const char *way_to_free_the_port(const char *device)
{
	const char *driver = linked_name(device, "device/driver");
	const char *address = linked_name(device, "device");
	const char *turn_off = text_format(
		"sudo devlink dev param set pci/%s name enable_roce value false cmode", address);

	if (!strcmp(driver, "mlx5_core"))
		return text_format(
			"`%s driverinit` and `sudo devlink dev reload pci/%s`, which makes "
			"the interface anew",
			turn_off, address);
	if (!strcmp(driver, "ice"))
		return text_format("`%s runtime`", turn_off);
	return strcmp(driver, "bnxt_en") ? NULL : "`sudo modprobe -r bnxt_re`";
}

static void add_rival(struct port_conflicts *conflicts, const char *device, const char *interface)
{
	const char *shown = printable(device), *way = way_to_free_the_port(device), *advice;
	/* Only Soft-RoCE has this file. */
	bool is_adapter = *linked_name(device, "device/driver") &&
			  !*first_line(text_format(KERNEL_DEVICES "/%s/parent", device));

	if (!is_adapter)
		advice = text_format(
			"The kernel's device %1$s is on %2$s too, and only one of the two "
			"can get its RoCE packets. If it is Soft-RoCE, remove it with "
			"`sudo rdma link delete %1$s`.",
			shown, interface);
	else if (way)
		advice = text_format(
			"The RoCE adapter %s takes UDP port 4791 on %s, so nothing from "
			"other hosts reaches xroce. Use it instead, or turn its RoCE off with %s.",
			shown, interface, way);
	else
		advice = text_format(
			"The RoCE adapter %s may take UDP port 4791 on %s. If nothing from "
			"other hosts reaches xroce, unload its RDMA driver.",
			shown, interface);
	conflicts->advice =
		conflicts->advice ? text_format("%s %s", conflicts->advice, advice) : advice;
	conflicts->take_the_port |= is_adapter && way;
}

static bool is_part(const char *name, const struct interface *interface,
		    const struct members *members)
{
	for (unsigned int i = 0; i < members->count; i++)
		if (!strcmp(name, members->of[i].name))
			return true;
	return *name && !strcmp(name, interface->name);
}

/* An adapter whose RoCE is off has no GID, and one that speaks iWARP is an RNIC. */
struct port_conflicts adapters_find_conflicts(const struct interface *interface)
{
	struct port_conflicts conflicts = { 0 };
	struct members members;
	glob_t found = { 0 };

	interface_list_members(interface, &members);
	glob(KERNEL_DEVICES "/*/ports/*/gid_attrs/ndevs/0", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = first_line(found.gl_pathv[i]);
		char device[64];

		if (is_part(name, interface, &members) &&
		    sscanf(found.gl_pathv[i], KERNEL_DEVICES "/%63[^/]", device) == 1 &&
		    !strstr(first_line(text_format(KERNEL_DEVICES "/%s/node_type", device)),
			    "RNIC"))
			add_rival(&conflicts, device, printable(name));
	}
	globfree(&found);
	return conflicts;
}
