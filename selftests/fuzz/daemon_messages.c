/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon_messages.h"

#include <rdma/rdma_cma.h>

#include "base/gid.h"
#include "daemon/device.h"
#include "daemon/port.h"
#include "protocol/version.h"

#define IPV4(...)                              \
	{                                      \
		[10] = 0xff, 0xff, __VA_ARGS__ \
	}

static void take_gid(struct script *script, uint8_t *gid)
{
	static const uint8_t others[][GID_SIZE] = {
		IPV4(0),
		IPV4(127, 0, 0, 1),
		IPV4(192, 0, 2, 2),
		IPV4(198, 51, 100, 1),
		IPV4(239, 0, 0, 1),
		IPV4(239, 0, 0, 2),
		{ 0 },
		{ [15] = 1 },
		{ 0xfe, 0x80, [15] = 2 },
		{ 0xff, 0x0e, [15] = 1 },
	};
	uint8_t choice = take(script) % (2 + ARRAY_SIZE(others));

	memcpy(gid, choice < 2 ? device.gids[choice].raw : others[choice - 2], GID_SIZE);
}

static void damage(struct script *script, void *message, size_t size)
{
	while (script->end - script->next >= 3) {
		size_t at = take(script) << 8;

		at |= take(script);
		((uint8_t *)message)[at % size] = take(script);
	}
}

static uint32_t take_port(struct script *script)
{
	uint32_t slot = take(script) % 4;
	const struct port *port = port_next(&slot);

	return port ? port->record.number : 0;
}

struct xroce_request take_request(struct script *script, uint32_t op, uint32_t qpn)
{
	struct xroce_request request = { .op = op };

	memcpy(request.version, protocol_version, sizeof(request.version));
	if (op == XROCE_OP_RESOLVE || op == XROCE_OP_JOIN || op == XROCE_OP_LEAVE) {
		take_gid(script, request.address.gid);
		request.address.sgid_index = take(script) % 3;
	} else if (op == XROCE_OP_ADD_FAULT) {
		request.fault.directions = 1 + take(script) % 4;
		request.fault.action = take(script) % 8;
		memset(request.fault.opcodes, 0xff, sizeof(request.fault.opcodes));
	} else if (op == XROCE_OP_CLEAR_FAULT) {
		request.fault_id = device.faults[take(script) % 2].id + take(script) / 128;
	} else if (op == XROCE_OP_FREE_QPN) {
		request.qpn = qpn;
	} else if (op == XROCE_OP_MOVE_QPNS) {
		request.move = (struct xroce_move){ take_port(script),
						    { take(script) % 4, { qpn, qpn } } };
	} else if (op == XROCE_OP_FIND_BACKLOGS) {
		request.qpns = (struct xroce_qpns){ take(script), { qpn, qpn } };
	} else if (op == XROCE_OP_OPEN_PORT) {
		request.port_flags = take(script) & XROCE_PORT_EXTRA;
	} else if (op == XROCE_OP_LOOK_UP) {
		request.wanted = (struct xroce_lookup){ qpn, take(script) % 2 * qpn };
	}
	damage(script, &request.fault, sizeof(request.fault));
	return request;
}

struct xroce_cm_command take_cm_command(struct script *script, uint32_t op, uint32_t qpn)
{
	static const uint16_t spaces[] = { RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB, RDMA_PS_IPOIB };
	struct xroce_cm_command command = { .op = op, .backlog = 1 };
	uint8_t ports = take(script), kind = take(script), offer = take(script);

	/* A client's handles count from 1. */
	command.handle = 1 + ports / 16 % 8;
	command.source.service_port = ports & 1 ? 0 : 7000 + ports / 2 % 2;
	command.destination.service_port = 7000 + ports / 4 % 2;
	command.port_space = spaces[kind % 4];
	command.service = kind / 4 % 4;
	command.flags = kind / 16 % 4;
	command.offer.qpn = offer & 1 ? qpn : offer / 2 % 2;
	command.offer.data_length = offer & ~3;
	command.identity = (struct xroce_cm_identity){ .local_id = ports,
						       .remote_id = kind,
						       .local_qpn = command.offer.qpn,
						       .remote_qpn = offer };
	command.stage = offer % 4;
	take_gid(script, command.source.gid);
	take_gid(script, command.destination.gid);

	struct xroce_cm_path *path = &command.path;

	path->gid_index = take(script) % 3;
	path->mtu = IBV_MTU_1024;
	memcpy(path->local_gid, device.gids[path->gid_index].raw, GID_SIZE);
	memcpy(path->remote_gid, kind & 64 ? path->local_gid : command.destination.gid, GID_SIZE);
	damage(script, &command, sizeof(command));
	return command;
}
