/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/attachment.h"

#include <ctype.h>
#include <errno.h>
#include <net/if.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "daemon/log.h"
#include "daemon/xdp/capture.h"
#include "daemon/xdp/hub.h"
#include "daemon/xdp/members.h"
#include "daemon/xdp/ports.h"
#include "daemon/xdp/privileges.h"
#include "daemon/xdp/programs.h"
#include "daemon/xdp/queue_filters.h"
#include "daemon/xdp/state_file.h"
#include "host/ethtool.h"
#include "host/kernel.h"
#include "host/xdp/veth.h"
#include "host/xdp/program.h"

enum {
	MOST_PORT_RINGS = 64
};

/*
 * A veth's ring holds 256 frames, and one CPU empties it. Where a NIC receives on several CPUs, the
 * others would overrun it, so each gets a ring. A virtual link receives on whichever CPU sends, and
 * several rings would reorder a QP's packets there.
 */
static uint32_t rings_for_ports(const struct interface *interface)
{
	if (saved->generic || interface_suits_generic_xdp(interface) ||
	    (ethtool_receive_queues(saved->ifindex) == 1 && !members_exist()) ||
	    kernel_has(KERNEL_OVERRUNS_VETH_QUEUES))
		return 1;
	return MIN(get_nprocs_conf(), MOST_PORT_RINGS);
}

static int take_program(const struct interface *interface)
{
	struct attachment found;

	xdp_inspect(saved->ifindex, &found);
	if (found.foreign_id)
		return log_error(
			EBUSY,
			"%s already has an XDP program (id %u, \"%s\") that libxdp did not attach.\n"
			"       Remove it with `ip link set dev %s %s off`, or load it with xdp-loader.",
			saved->ifname, found.foreign_id, found.foreign_name, saved->ifname,
			found.generic ? "xdpgeneric" : "xdp");
	members_follow(interface);
	if (!ethtool_make_way_for_xdp(saved->ifindex))
		log_error(0, "%s always strips VLAN tags, so VLANs and priorities will not arrive",
			  saved->ifname);
	if (found.id && found.id == saved->program_id)
		return programs_open(found.id);

	/* Ports of a dead daemon are of no use without its program. */
	ports_delete_saved();
	hub_delete();
	/* A daemon that died while attaching has left the flag, and no id. */
	saved->detach_program = !found.id || (saved->detach_program && !saved->program_id);
	if (!found.id) {
		enum xdp_choice joined = found.generic ? XDP_CHOICE_GENERIC : XDP_CHOICE_NATIVE;
		int error =
			programs_attach(interface, found.dispatcher ? joined : daemon_options.xdp);

		if (error)
			return error;
		xdp_inspect(saved->ifindex, &found);
	}
	saved->generic = found.generic;
	saved->dispatcher = found.dispatcher;
	saved->port_rings = rings_for_ports(interface);
	saved->program_id = found.id;

	int error = programs_open(found.id);

	if (error)
		return error;
	if (programs.config->ifindex && programs.config->ifindex != saved->ifindex) {
		programs.config = NULL;
		return log_error(EBUSY,
				 "%s shares its XDP program with another device.\n"
				 "       Remove it with `ip link set dev %s xdp off`.",
				 saved->ifname, saved->ifname);
	}
	programs_reset();
	return 0;
}

/* Besides those that we turn off, the kernel gives up hardware GRO for generic XDP. */
static int take_interface(const struct interface *before)
{
	/* All of them, until we know which went: this process may die in between. */
	saved->features_to_restore |= ethtool_requested_features(saved->ifindex);

	int error = take_program(before);

	saved->features_to_restore &= ~ethtool_requested_features(saved->ifindex);
	/* Many drivers reset the interface for either change, and a cable takes seconds to come
	 * back. */
	if (!error && before->running)
		interface_wait_until_running(saved->ifindex);
	return error;
}

int attachment_make(const struct interface *interface)
{
	int error = take_interface(interface);

	if (error)
		return error;
	/* Only under generic XDP do all of a port's rings count as the queue that its socket has.
	 */
	programs.config->generic_ports = saved->generic || saved->port_rings > 1;
	error = programs_load_port_programs();
	if (error)
		return error;
	error = programs_attach_egress(interface->ifindex);
	if (error || !saved->generic)
		return error;
	error = hub_make();
	if (error)
		return log_error(error, "cannot make a veth pair: %s", strerror(error));
	return programs_attach_ingress(interface->ifindex);
}

/* Keeps the state while the program is attached, so that there can be another try. */
static int undo(void)
{
	struct attachment found;

	if (programs.config) {
		xdp_capture_forget();
		programs_reset();
	}
	ports_delete_saved();
	hub_delete();
	programs_detach_ingress(saved->ifindex);
	queue_filters_remove();
	xdp_inspect(saved->ifindex, &found);

	int error = saved->detach_program && found.id ? xdp_detach(saved->ifindex, found.id) : 0;

	if (error)
		return log_error(error,
				 "cannot detach the XDP program from %1$s: %2$s.\n"
				 "       Remove it with `ip link set dev %1$s %3$s off`, and run "
				 "`xroce down %1$s`.",
				 saved->ifname, strerror(error),
				 found.generic ? "xdpgeneric" : "xdp");
	if (saved->dispatcher && !found.id)
		xdp_unpin(saved->ifindex, saved->program_id);
	ethtool_request_features(saved->ifindex, saved->features_to_restore);
	members_restore();
	state_remove();
	return 0;
}

void attachment_undo(void)
{
	undo();
}

static void delete_veths_by_name(void)
{
	struct if_nameindex *interfaces = if_nameindex();
	size_t length = strlen(veth_prefix);

	for (const struct if_nameindex *each = interfaces; each && each->if_name; each++)
		if (interface_is_internal(each->if_name) &&
		    veth_exists(each->if_index, veth_prefix) && !isdigit(each->if_name[length]))
			veth_delete(each->if_index);
	if (interfaces)
		if_freenameindex(interfaces);
}

/* Only the start of its state means anything to us. The rest of the device is found by name. */
static int undo_another_versions(void)
{
	size_t common = offsetof(struct saved_state, members);

	log_error(0,
		  "%s was left by version %.*s, so its parts are removed by name.\n"
		  "       If %s is a bond, check its members' offloads with `ethtool -k`.",
		  saved->name, XROCE_VERSION_SIZE, saved->version, saved->ifname);
	memset((char *)saved + common, 0, sizeof(*saved) - common);
	saved->detach_program = true;
	saved->queue_filters[0].ifindex = saved->ifindex;
	delete_veths_by_name();
	return undo();
}

int daemon_clean_up(const char *name)
{
	struct attachment found;

	xdp_quiet_libraries();

	int error = check_privilege();

	if (error)
		return error;
	error = state_claim_abandoned(name);
	if (error)
		return error;
	if (!protocol_version_is_ours(saved->version))
		return undo_another_versions();
	xdp_inspect(saved->ifindex, &found);
	if (found.id && found.id == saved->program_id)
		programs_open(found.id);
	else if (saved->program_id)
		saved->detach_program = false;
	return undo();
}
