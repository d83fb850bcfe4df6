/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/lifecycle.h"

#include <errno.h>
#include <net/if.h>
#include <string.h>

#include "daemon/capture.h"
#include "daemon/cm/service.h"
#include "daemon/core/loop.h"
#include "daemon/device.h"
#include "daemon/faults.h"
#include "daemon/gids.h"
#include "daemon/groups.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "daemon/privileges.h"
#include "daemon/programs.h"
#include "daemon/qpn.h"
#include "daemon/resolve.h"
#include "daemon/server.h"
#include "daemon/session.h"
#include "host/ethtool.h"
#include "host/interface.h"
#include "host/veth.h"
#include "host/xdp.h"
#include "daemon/own_link.h"

struct daemon_options daemon_options;

static void device_changed(void)
{
	link_configure(own_link, &device);
	sessions_signal();
	if (device.removed)
		return;
	groups_follow_device();
	cm_service_device_changed();
}

/* An orphan's client has no connection to lose. Its death takes the veth pair away instead. */
static void interface_gone(uint32_t ifindex)
{
	struct port *port;

	for (uint32_t slot = 0; (port = port_next(&slot));)
		if (port_is_orphan(port) &&
		    (ifindex ? port->record.ifindex == ifindex
			     : !veth_exists(port->record.ifindex, veth_prefix)))
			port_close(port);
}

static int find_interface(struct interface *interface)
{
	const char *name = daemon_options.interface;
	uint32_t ifindex = if_nametoindex(name);

	if (!ifindex || interface_query(ifindex, interface))
		return log_error(ENODEV, "there is no interface %s.\n       `ip link` lists them.",
				 name);
	if (!interface->ethernet)
		return log_error(
			EINVAL,
			"%s is not an Ethernet interface.\n"
			"       Choose one that is; it carries traffic within this host too.",
			name);
	if (veth_is_internal(interface->name))
		return log_error(EINVAL,
				 "%s is a part of an xroce device.\n"
				 "       Choose the interface that leads to the peer.",
				 name);

	uint32_t queues = MIN(ethtool_receive_queues(ifindex), XROCE_MAX_DIRECT_QUEUES);

	if (daemon_options.first_zero_copy_queue + daemon_options.zero_copy_queues > queues)
		return log_error(EINVAL,
				 "only queues 0 to %u of %s can be set aside.\n"
				 "       Name those, or add queues with `ethtool -L`.",
				 queues - 1, name);
	return 0;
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
	if (!ethtool_show_vlan_tags(saved->ifindex))
		log_error(0, "%s always strips VLAN tags, so VLANs and priorities will not arrive",
			  saved->ifname);
	if (found.id && found.id == saved->program_id)
		return programs_open(found.id);

	/* Ports of a dead daemon are of no use without its program. */
	ports_delete_saved();
	groups_delete_hub();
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
	saved->program_id = found.id;
	saved->generic = found.generic;
	saved->dispatcher = found.dispatcher;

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

/* Besides those that we turn off, the kernel gives up LRO and hardware GRO for generic XDP. */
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

static int start_services(bool adopted)
{
	static const struct device_listener listener = { device_changed, interface_gone };
	static const struct cm_device for_cm = { .info = &device,
						 .resolve_source = resolve_source,
						 .resolve_route = resolve_route,
						 .gid_priority_to_sl = gid_priority_to_sl,
						 .qpn_belongs_to = qpn_belongs_to };
	int error = loop_open();

	if (!error)
		error = ports_start();
	if (!error)
		error = faults_start();
	if (error)
		return log_error(error, "cannot start: %s", strerror(error));
	capture_forget();
	ports_adopt();
	qpns_adopt();
	error = own_link_open();
	if (error)
		return error;
	error = device_start(&listener);
	if (error)
		return log_error(error, "cannot follow %s: %s", saved->ifname, strerror(error));
	groups_adopt();
	interface_gone(0);
	link_configure(own_link, &device);
	error = cm_service_start(&for_cm, own_link, adopted);
	if (!error)
		error = server_start();
	return error ? log_error(error, "cannot serve %s: %s", saved->name, strerror(error)) : 0;
}

static void restore_interface(void)
{
	struct attachment found;

	if (programs.config) {
		capture_forget();
		programs_reset();
	}
	ports_delete_saved();
	groups_delete_hub();
	programs_detach_twin(saved->ifindex);
	xdp_inspect(saved->ifindex, &found);

	int error = saved->detach_program && found.id ? xdp_detach(saved->ifindex, found.id) : 0;

	if (error)
		log_error(error, "cannot detach the XDP program from %s: %s", saved->ifname,
			  strerror(error));
	if (saved->dispatcher && !found.id)
		xdp_unpin(saved->ifindex, saved->program_id);
	ethtool_request_features(saved->ifindex, saved->features_to_restore);
	state_remove();
}

static void close_ports(void)
{
	struct port *port;

	device_stop();
	own_link_close();
	for (uint32_t slot = 0; (port = port_next(&slot));)
		port_close(port);
	ports_finish();
}

static int bring_up(const struct interface *interface, bool adopted)
{
	int error = take_interface(interface);

	if (error)
		return error;
	error = programs_load_port_programs();
	if (error)
		return error;
	error = programs_raise_fence(interface->ifindex);
	if (error)
		return error;
	error = saved->generic ? programs_attach_twin(interface->ifindex) : 0;
	if (error)
		return error;
	error = drop_privileges();
	if (error)
		return error;
	return start_services(adopted);
}

int daemon_start(void)
{
	struct interface interface = { 0 };
	bool adopted = false;

	xdp_quiet_libraries();

	int error = check_kernel_and_privilege();

	if (error)
		return error;
	error = find_interface(&interface);
	if (error)
		return error;
	error = state_claim(interface.ifindex, interface.name, &adopted);
	if (error)
		return error;
	error = bring_up(&interface, adopted);
	/* A dead daemon's clients go on as before, and the next try finds them. */
	if (error && !adopted) {
		close_ports();
		restore_interface();
	}
	return error;
}

bool daemon_should_run(void)
{
	return !device.removed && !server_is_asked_to_stop();
}

void daemon_stop(void)
{
	device_stop();
	cm_service_stop();
	device.removed = true;
	sessions_signal();
	server_wind_down();
	close_ports();
	restore_interface();
	server_confirm_stop();
}

int daemon_clean_up(const char *name)
{
	struct attachment found;

	xdp_quiet_libraries();

	int error = check_kernel_and_privilege();

	if (error)
		return error;
	error = state_claim_abandoned(name);
	if (error)
		return error;
	xdp_inspect(saved->ifindex, &found);
	if (found.id && found.id == saved->program_id)
		programs_open(found.id);
	else if (saved->program_id)
		saved->detach_program = false;
	restore_interface();
	return 0;
}
