/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/embed.h"
#include "daemon/log.h"
#include "host/xdp/driver.h"
#include "host/xdp/program.h"

#define EGRESS_NAME "xroce_egress"
/* The ingress program outlives its daemon, and is the only one of ours at that hook. */
#define OUR_PREFIX "xroce_"

enum {
	MOST_MAPS = 32,
	MOST_TCX_PROGRAMS = 64,
	/* BPF_TCX_*, which Debian 12's kernel headers lack. */
	TCX_INGRESS = 46,
	TCX_EGRESS = 47,
};

struct programs programs;

static const struct shared_map {
	const char *name;
	int *fd;
} shared_maps[] = {
	{ "xroce_config", &programs.config_map },   { "xroce_steering", &programs.steering_map },
	{ "xroce_addresses", &programs.addresses }, { "xroce_groups", &programs.groups },
	{ "xroce_counts", &programs.counts },	    { "xroce_ports", &programs.ports },
	{ "xroce_direct", &programs.direct },	    { "xroce_capture", &programs.capture },
	{ "xroce_missed", &programs.missed },	    { "xroce_scratch", &programs.scratch },
};

EMBED(interface_object, "xroce.bpf.o");
EMBED(port_object, "port.bpf.o");

struct bpf_object *programs_open_object(void)
{
	return bpf_object__open_mem(EMBEDDED(interface_object), NULL);
}

static int attach_in_mode(uint32_t ifindex, bool generic, char reason[XDP_REASON_SIZE])
{
	struct bpf_object *object = programs_open_object();

	if (!object) {
		snprintf(reason, XDP_REASON_SIZE, "%s", strerror(ENOMEM));
		return ENOMEM;
	}

	int error = xdp_attach(ifindex, object, generic, reason);

	bpf_object__close(object);
	return error;
}

/*
 * Drivers refuse for the MTU, the number of queues or an offload, and with
 * any errno value.
 */
int programs_attach(const struct interface *interface, enum xdp_choice choice)
{
	char refusal[XDP_REASON_SIZE], second_refusal[XDP_REASON_SIZE];
	bool generic = choice == XDP_CHOICE_GENERIC ||
		       (choice == XDP_CHOICE_BEST && interface_suits_generic_xdp(interface));
	int error = attach_in_mode(interface->ifindex, generic, refusal);
	const char *ifname = interface->name;

	if (!error)
		return 0;

	char advice[DRIVER_ADVICE_SIZE];
	bool advised = !generic && driver_advise(interface, advice);

	if (choice == XDP_CHOICE_BEST && !generic &&
	    !attach_in_mode(interface->ifindex, true, second_refusal))
		return log_error(
			0,
			"%s runs in generic XDP mode, which is slower. Native mode was refused:\n"
			"       %s.%s%s",
			ifname, refusal, advised ? "\n       " : "", advised ? advice : "");
	return log_error(error, "cannot attach the XDP program to %s: %s.\n       %s", ifname,
			 refusal,
			 advised ? advice : "XROCE_LOG=debug shows what libbpf and libxdp say.");
}

/* Keeps the map if it is a shared one, and laid out as in the object that this daemon carries. */
static bool take_map(uint32_t id, const struct bpf_object *expected)
{
	struct bpf_map_info info = { 0 };
	uint32_t size = sizeof(info);
	int fd = bpf_map_get_fd_by_id(id);

	if (fd < 0)
		return false;
	bpf_obj_get_info_by_fd(fd, &info, &size);

	const struct bpf_map *map = bpf_object__find_map_by_name(expected, info.name);

	for (size_t i = 0; map && i < ARRAY_SIZE(shared_maps); i++) {
		if (!strcmp(info.name, shared_maps[i].name) && info.type == bpf_map__type(map) &&
		    info.key_size == bpf_map__key_size(map) &&
		    (info.type == BPF_MAP_TYPE_ARRAY_OF_MAPS ||
		     info.value_size == bpf_map__value_size(map)) &&
		    info.max_entries == bpf_map__max_entries(map)) {
			*shared_maps[i].fd = fd;
			return true;
		}
	}
	close(fd);
	return false;
}

static int describe_program(uint32_t id, struct bpf_prog_info *info)
{
	uint32_t size = sizeof(*info);
	int program = bpf_prog_get_fd_by_id(id);

	if (program < 0)
		return errno;

	int error = -bpf_obj_get_info_by_fd(program, info, &size);

	close(program);
	return error;
}

static int find_maps(uint32_t program_id)
{
	uint32_t ids[MOST_MAPS] = { 0 }, found = 0;
	struct bpf_prog_info info = { .nr_map_ids = MOST_MAPS, .map_ids = (uintptr_t)ids };
	int error = describe_program(program_id, &info);

	if (error)
		return error;

	struct bpf_object *expected = programs_open_object();

	if (!expected)
		return errno;
	for (uint32_t i = 0; i < MIN(info.nr_map_ids, MOST_MAPS); i++)
		found += take_map(ids[i], expected);
	bpf_object__close(expected);
	return found == ARRAY_SIZE(shared_maps) ? 0 : EPROTO;
}

static void *map_array(int fd, size_t size)
{
	void *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return area == MAP_FAILED ? NULL : area;
}

int programs_open(uint32_t program_id)
{
	int error = find_maps(program_id);

	if (error == EPROTO)
		return log_error(
			error,
			"the interface has the XDP program of another version of xroce (id %u).\n"
			"       Remove it with `ip link set dev IFACE xdp off`.",
			program_id);
	if (!error) {
		programs.steering = map_array(programs.steering_map,
					      XROCE_STEERING_SIZE * sizeof(*programs.steering));
		if (programs.steering)
			programs.config = map_array(programs.config_map, sizeof(*programs.config));
		error = programs.config ? 0 : errno;
	}
	return error ? log_error(error, "cannot reach the XDP program's maps: %s", strerror(error))
		     : 0;
}

static int program_fd(const struct bpf_object *object, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}

int programs_load_port_programs(void)
{
	static struct bpf_object *object;

	object = bpf_object__open_mem(EMBEDDED(port_object), NULL);

	int error = object ? 0 : ENOMEM;

	for (size_t i = 0; !error && i < ARRAY_SIZE(shared_maps); i++) {
		struct bpf_map *map = bpf_object__find_map_by_name(object, shared_maps[i].name);

		if (map)
			error = -bpf_map__reuse_fd(map, *shared_maps[i].fd);
	}
	if (!error)
		error = -bpf_object__load(object);
	if (error)
		return log_error(error,
				 "the kernel refused the ports' BPF programs: %s.\n"
				 "       XROCE_LOG=debug shows the verifier's reason.",
				 strerror(error));
	programs.sockets = bpf_object__find_map_fd_by_name(object, "xroce_sockets");
	programs.port_program = program_fd(object, "xroce_port");
	programs.label = program_fd(object, "xroce_label");
	programs.ingress = program_fd(object, "xroce_ingress");
	programs.relay = program_fd(object, "xroce_relay");
	programs.guard = program_fd(object, "xroce_guard");
	programs.drop_host = program_fd(object, "xroce_drop_host");
	programs.egress = program_fd(object, EGRESS_NAME);
	programs.flow = program_fd(object, "xroce_flow");
	programs.hub_in = program_fd(object, "xroce_hub_in");
	programs.hub_out = program_fd(object, "xroce_hub_out");
	return 0;
}

int programs_attach_egress(uint32_t ifindex)
{
	/* Never closed: tcx leaves the interface's qdiscs alone, and needs no undoing. */
	int fd = bpf_link_create(programs.egress, (int)ifindex, (enum bpf_attach_type)TCX_EGRESS,
				 NULL);

	if (fd < 0)
		return log_error(-fd, "cannot attach a tcx program to the interface: %s",
				 strerror(-fd));
	return 0;
}

/* The id of the first program at that hook whose name has the prefix, or 0. */
static uint32_t find_tcx_program(uint32_t ifindex, int hook, const char *prefix)
{
	uint32_t ids[MOST_TCX_PROGRAMS], count = ARRAY_SIZE(ids), flags;

	if (bpf_prog_query((int)ifindex, (enum bpf_attach_type)hook, 0, &flags, ids, &count))
		return 0;
	for (uint32_t i = 0; i < count; i++) {
		struct bpf_prog_info info = { 0 };

		if (!describe_program(ids[i], &info) && !strncmp(info.name, prefix, strlen(prefix)))
			return ids[i];
	}
	return 0;
}

bool programs_egress_is_attached(uint32_t ifindex)
{
	return find_tcx_program(ifindex, TCX_EGRESS, EGRESS_NAME);
}

void programs_detach_ingress(uint32_t ifindex)
{
	int fd = bpf_prog_get_fd_by_id(find_tcx_program(ifindex, TCX_INGRESS, OUR_PREFIX));

	if (fd < 0)
		return;
	bpf_prog_detach2(fd, (int)ifindex, (enum bpf_attach_type)TCX_INGRESS);
	close(fd);
}

/* Not as a BPF link: like the XDP program, it serves established traffic after the daemon's death.
 */
int programs_attach_ingress(uint32_t ifindex)
{
	bool replaces = find_tcx_program(ifindex, TCX_INGRESS, OUR_PREFIX);
	int error = -bpf_prog_attach(programs.ingress, (int)ifindex,
				     (enum bpf_attach_type)TCX_INGRESS, 0);

	if (error)
		return log_error(error, "cannot attach a tcx program to the interface: %s",
				 strerror(error));
	if (replaces)
		programs_detach_ingress(ifindex);
	return 0;
}

static void empty_hash(int map)
{
	struct xroce_address key; /* the largest */

	while (!bpf_map_get_next_key(map, NULL, &key) && !bpf_map_delete_elem(map, &key))
		;
}

static struct xroce_verdict_counts *counts_for_each_cpu(void)
{
	return calloc(MAX(1, libbpf_num_possible_cpus()), sizeof(struct xroce_verdict_counts));
}

void programs_reset(void)
{
	struct xroce_verdict_counts *zeroes = counts_for_each_cpu();

	memset(programs.config, 0, sizeof(*programs.config));
	memset(programs.steering, 0, XROCE_STEERING_SIZE * sizeof(*programs.steering));
	empty_hash(programs.addresses);
	empty_hash(programs.groups);
	if (zeroes)
		bpf_map_update_elem(programs.counts, &(uint32_t){ 0 }, zeroes, BPF_ANY);
	free(zeroes);
}

static uint32_t types_among(const struct xroce_address *address, const struct xroce_gid *gids,
			    unsigned int count)
{
	uint32_t types = 0;

	for (const struct xroce_gid *gid = gids; gid < gids + count; gid++)
		if (gid->type && gid->vlan == address->vlan &&
		    !memcmp(gid->raw, address->gid, sizeof(gid->raw)))
			types |= 1U << gid->type;
	return types;
}

static uint32_t types_of(const struct xroce_address *address, const struct xroce_device_info *info)
{
	return XROCE_ADDRESS_PRESENT * types_among(address, info->gids, XROCE_MAX_GIDS) |
	       XROCE_ADDRESS_FORMER *
		       types_among(address, info->former_gids, XROCE_MAX_FORMER_GIDS);
}

static void put_address(const struct xroce_gid *gid, const struct xroce_device_info *info)
{
	struct xroce_address address = { .vlan = gid->vlan };

	memcpy(address.gid, gid->raw, sizeof(address.gid));
	bpf_map_update_elem(programs.addresses, &address, &(uint32_t){ types_of(&address, info) },
			    BPF_ANY);
}

void programs_set_addresses(const struct xroce_device_info *info)
{
	uint8_t vlans[sizeof(programs.config->vlans)] = { 0 };
	struct xroce_address address, next;

	for (const struct xroce_gid *gid = info->gids; gid < info->gids + XROCE_MAX_GIDS; gid++) {
		if (!gid->type)
			continue;
		put_address(gid, info);
		setbit(vlans, gid->vlan);
	}
	for (unsigned int i = 0; i < XROCE_MAX_FORMER_GIDS && info->former_gids[i].type; i++)
		put_address(&info->former_gids[i], info);
	memcpy(programs.config->vlans, vlans, sizeof(vlans));

	for (bool more = !bpf_map_get_next_key(programs.addresses, NULL, &next); more;) {
		address = next;
		more = !bpf_map_get_next_key(programs.addresses, &address, &next);
		if (!types_of(&address, info))
			bpf_map_delete_elem(programs.addresses, &address);
	}
}

int programs_read_counts(struct xroce_verdict_counts *sum)
{
	struct xroce_verdict_counts *each = counts_for_each_cpu();
	int error = each ? -bpf_map_lookup_elem(programs.counts, &(uint32_t){ 0 }, each) : ENOMEM;

	memset(sum, 0, sizeof(*sum));
	for (int cpu = 0; !error && cpu < libbpf_num_possible_cpus(); cpu++)
		for (int verdict = 0; verdict < XROCE_VERDICT_COUNT; verdict++)
			sum->of[verdict] += each[cpu].of[verdict];
	free(each);
	return error;
}
