/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/lifecycle.h"

#include <string.h>

#include "config.h"
#include "daemon/backend.h"
#include "daemon/cm/service.h"
#include "daemon/core/loop.h"
#include "daemon/device.h"
#include "daemon/faults.h"
#include "daemon/gids.h"
#include "daemon/groups.h"
#include "daemon/lifetime.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "daemon/own_link.h"
#include "daemon/path_test.h"
#include "daemon/qpn.h"
#include "daemon/resolve.h"
#include "daemon/served.h"
#include "daemon/server.h"
#include "daemon/session.h"
#include "daemon/store.h"
#include "host/route.h"

struct daemon_options daemon_options;
const struct backend *backend;
struct saved_state *saved;

static void device_changed(void)
{
	served_update();
	own_link_configure(false);
	sessions_signal();
	if (device.removed)
		return;
	groups_follow_device();
	cm_service_device_changed();
}

static void *map_saved_connections(size_t size)
{
	return store_map(STORED_CM_CONNECTIONS, "xroce-connections", size);
}

static int start_services(bool adopted)
{
	static const struct cm_daemon for_cm = { .resolve_source = resolve_source,
						 .resolve_route = resolve_route,
						 .gid_active_mtu = gid_active_mtu,
						 .gid_priority_to_sl = gid_priority_to_sl,
						 .qpn_belongs_to = qpn_belongs_to,
						 .process_has_port = process_has_port,
						 .map_saved_connections = map_saved_connections,
						 .echo_answered = path_test_take_answer };
	int error = loop_open();

	if (!error)
		error = faults_start() ?: route_keep_socket();
	if (error)
		return log_error(error, "cannot start: %s", strerror(error));
	error = backend->prepare();
	if (error)
		return error;
	error = own_link_open();
	if (error)
		return error;
	error = served_start() ?: device_start(device_changed);
	if (error)
		return log_error(error, "cannot follow %s: %s", saved->ifname, strerror(error));
	served_update();
	own_link_configure(false);
	error = cm_service_start(&for_cm, served, served_count, own_link, adopted);
	if (!error)
		error = backend->open();
	return error ? log_error(error, "cannot serve %s: %s", saved->name, strerror(error)) : 0;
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

int daemon_start(void)
{
	bool adopted = false;

	backend = WITH_XDP && !daemon_options.why_sockets ? &xdp_backend : &socket_backend;

	int error = backend->claim(&adopted);

	if (error)
		return error;
	error = start_services(adopted);
	/* A dead daemon's clients go on as before, and the next try finds them. */
	if (error && !adopted) {
		close_ports();
		backend->restore();
	}
	return error;
}

bool daemon_should_run(void)
{
	return !device.removed && !server_is_asked_to_stop() &&
	       (!daemon_options.is_private || lifetime_is_held());
}

void daemon_stop(void)
{
	device_stop();
	cm_service_stop();
	device.removed = true;
	faults_stop();
	served_update();
	sessions_signal();
	backend->close();
	server_wind_down();
	close_ports();
	backend->restore();
	server_confirm_stop();
}
