/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The input is a script for two connection managers: owners' commands, the passing of time, and
 * messages that are raw bytes or an earlier message with bytes changed, which gets past the IDs.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cm/connection.h"
#include "script.h"
#include "unit/support/cm_pair.h"

static enum cm_attribute take_attribute(struct script *script)
{
	return CM_REQ + take(script) % (CM_ATTRIBUTES - CM_REQ);
}

/* Building what was parsed must lose nothing that parsing sees. */
static void deliver(struct cm_host *host, const uint8_t *mad, size_t size)
{
	uint8_t first[CM_MAD_SIZE], second[CM_MAD_SIZE];
	struct cm_message message;

	if (cm_parse(&message, mad, size)) {
		cm_build(&message, first);
		if (!cm_parse(&message, first, sizeof(first)))
			abort();
		cm_build(&message, second);
		if (memcmp(first, second, sizeof(first)) != 0)
			abort();
	}
	cm_host_receive(host, mad, size);
}

static void deliver_raw(struct script *script, struct cm_host *host)
{
	size_t size = CM_MAD_SIZE - take(script);

	size = MIN(size, (size_t)(script->end - script->next));
	deliver(host, script->next, size);
	script->next += size;
}

static void deliver_changed(struct script *script, struct cm_host *host)
{
	uint8_t mad[CM_MAD_SIZE];

	memcpy(mad, host->pair->last_sent[take_attribute(script)], sizeof(mad));
	for (int changes = take(script) % 8; changes; changes--) {
		uint8_t place = take(script);

		mad[place] = take(script);
	}
	deliver(host, mad, sizeof(mad));
}

static struct xroce_cm_offer take_offer(struct script *script)
{
	struct xroce_cm_offer offer = { .qpn = take(script) };

	offer.data_length = take(script);
	return offer;
}

static void command(struct script *script, struct cm_host *host)
{
	struct cm_end *end = &host->ends[take(script) % MAX(host->end_count, 1)];
	struct xroce_cm_offer offer = take_offer(script);
	uint64_t now = host->pair->now;

	if (!end->connection)
		return;
	switch (take(script) % 5) {
	case 0:
		cm_accept(&host->cm, end->connection, &offer, now);
		break;
	case 1:
		cm_reject(&host->cm, end->connection, CM_REJECT_CONSUMER, &offer, now);
		break;
	case 2:
		cm_establish(&host->cm, end->connection);
		break;
	case 3:
		cm_disconnect(&host->cm, end->connection, now);
		break;
	default:
		cm_end_release(end);
	}
}

static void connect_to_peer(struct script *script, struct cm_host *host)
{
	struct cm_request request = cm_host_request(host, take(script) % (XROCE_CM_UD + 1), 0);

	request.offer = take_offer(script);
	cm_host_connect(host, &request);
}

/* As after a daemon's restart: the owner gives an established connection to a new manager. */
static void restore(struct script *script, struct cm_host *host)
{
	struct cm_end *end = &host->ends[take(script) % MAX(host->end_count, 1)];

	if (!end->connection || end->connection->state != CM_ESTABLISHED)
		return;

	struct xroce_cm_identity identity = end->connection->identity;

	if (cm_restore(&host->cm, &host->peer, &identity, XROCE_CM_RC, XROCE_CM_STAGE_ESTABLISHED,
		       end, NULL) != EEXIST)
		abort();
	cm_conn_free(&host->cm, end->connection);
	if (cm_restore(&host->cm, &host->peer, &identity, XROCE_CM_RC, XROCE_CM_STAGE_ESTABLISHED,
		       end, &end->connection))
		end->connection = NULL;
}

static void step(struct script *script, struct cm_pair *pair)
{
	uint8_t choice = take(script);
	struct cm_host *host = choice & 1 ? &pair->a : &pair->b;

	switch (choice / 2 % 8) {
	case 0:
		deliver_raw(script, host);
		break;
	case 1:
		deliver_changed(script, host);
		break;
	case 2:
		connect_to_peer(script, host);
		break;
	case 3:
		cm_pair_run(pair, MILLISECOND << take(script) % 16);
		break;
	case 4:
		pair->drop_next[take_attribute(script)] = choice / 16;
		break;
	case 5:
		host->admission = CM_EARLY + choice / 16 % 3;
		cm_listener_added(&host->cm, pair->now);
		host->peer.mtu = 1 + take(script) % 5;
		break;
	default:
		(choice >= 0xe0 ? restore : command)(script, host);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct script script = { data, data + size };
	struct cm_pair *pair = cm_pair_create(1);

	while (script.next < script.end)
		step(&script, pair);
	pair->a.admission = pair->b.admission = CM_REJECT_NO_LISTENER;
	cm_pair_release_all(pair);
	cm_pair_run(pair, NEVER);
	if (!cm_pair_is_empty(pair))
		abort();
	cm_pair_destroy(pair);
	return 0;
}
