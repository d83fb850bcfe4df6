/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/own_link.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "daemon/backend.h"
#include "daemon/cm/qp1.h"
#include "daemon/device.h"
#include "daemon/faults.h"
#include "daemon/log.h"
#include "daemon/port.h"
#include "daemon/qpn.h"
#include "link/faults.h"
#include "link/delayed_acks.h"

struct link *own_link, *own_bare_link;

static struct port *own_port;

static void port_opened(void *error, struct port *port, struct xroce_reply *reply)
{
	own_port = port;
	*(int *)error = port ? 0 : log_error(reply->error, "%s", reply->reason);
}

static int open_link(void)
{
	struct xroce_port_layout layout = backend->ports->layout(own_port);
	int fds[XROCE_MAX_FDS];
	struct link *link;

	for (unsigned int i = 0; i < own_port->fds.count; i++)
		fds[i] = fcntl(own_port->fds.fds[i], F_DUPFD_CLOEXEC, 0);

	int error = backend->link_kind->open(&link, &layout, fds, &saved->devices->finished.link);

	if (error)
		return error;
	own_link = faults_wrap(link, (struct faults_owner){ fault_counts.shared,
							    .tell_daemon = faults_review_soon });
	own_bare_link = own_link ? link : NULL;
	return own_link ? 0 : ENOMEM;
}

int own_link_open(void)
{
	struct xroce_reply refusal;
	int error = port_open(NULL, 0, &refusal, port_opened, &error);

	if (error)
		return log_error(error, "%s", refusal.reason);
	jobs_finish();
	if (error)
		return error;
	error = open_link();
	if (error)
		return log_error(error, "cannot open the daemon's link: %s", strerror(error));
	qpn_assign(own_port, ROCE_CM_QPN);
	return 0;
}

void own_link_close(void)
{
	if (own_link)
		link_close(own_link);
	own_link = own_bare_link = NULL;
}

void own_link_configure(bool with_gso)
{
	struct xroce_device_info info = device;

	info.splits_gso = !with_gso;
	link_configure(own_link, &info);
}

void own_link_send_delayed_acks(int stats)
{
	struct xroce_delayed_acks delayed_acks;

	if (!own_link ||
	    pread(stats, &delayed_acks, sizeof(delayed_acks),
		  offsetof(struct xroce_client_stats, delayed_acks)) != sizeof(delayed_acks))
		return;
	own_link->counters->inherited_acks += delayed_acks_send(&delayed_acks, own_link);
	cm_qp1_flush();
}
