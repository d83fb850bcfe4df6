/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Makes ids known to daemons, and known again to a daemon that replaces a dead one. */
#include "rdmacm/private.h"

#include <stdlib.h>
#include <unistd.h>

/* As long as a peer goes on asking. */
#define HANDSHAKE_PATIENCE (28 * SECOND)

enum {
	/* The daemon can miss a socket in the kernel's table while others come and go. */
	PROOF_ATTEMPTS = 4
};

struct cma_claim *cma_claim_add(struct cma_id *id, struct cma_device *device)
{
	struct cma_claim *claim = calloc(1, sizeof(*claim));

	if (!claim)
		return NULL;
	claim->id = id;
	claim->device = device;
	list_append(&id->claims, &claim->of_id);
	list_append(&device->claims, &claim->of_device);
	return claim;
}

static void forget_handle(struct cma_claim *claim)
{
	if (claim->handle.key)
		table_remove(&claim->device->handles, &claim->handle);
	claim->handle.key = 0;
}

static void give_back(struct cma_device *device, uint32_t handle)
{
	cma_tell(device, handle, &(struct xroce_cm_command){ .op = XROCE_CM_DESTROY });
}

int cma_claim_set_handle(struct cma_claim *claim, uint32_t handle)
{
	forget_handle(claim);
	int error = table_insert(&claim->device->handles, &claim->handle, handle);

	if (error)
		give_back(claim->device, handle);
	return error;
}

struct cma_claim *cma_claim_find(struct cma_device *device, uint32_t handle)
{
	struct table_entry *entry = table_find(&device->handles, handle);

	return entry ? container_of(entry, struct cma_claim, handle) : NULL;
}

void cma_claim_remove(struct cma_claim *claim)
{
	enum cma_state state = claim->id->state;
	struct xroce_cm_event reply;

	/* Another process may be waiting for this port, or for the end of this connection. */
	if ((claim->handle.key && (state == CMA_BOUND || state == CMA_LISTENING)) ||
	    state == CMA_CONNECTED || state == CMA_DISCONNECTING)
		cma_call(claim->device, claim, &(struct xroce_cm_command){ .op = XROCE_CM_UNBIND },
			 &reply);
	else if (claim->handle.key)
		give_back(claim->device, claim->handle.key);
	forget_handle(claim);
	list_remove(&claim->of_id);
	list_remove(&claim->of_device);
	free(claim);
}

void cma_release_claims(struct cma_id *id, const struct cma_device *except)
{
	list_for_each(struct cma_claim, claim, &id->claims, of_id)
		if (claim->device != except)
			cma_claim_remove(claim);
	/* Last, since a disconnect may come and be deferred while a claim is removed. */
	list_remove(&id->waiting);
}

int cma_claim_bind(struct cma_claim *claim, struct xroce_cm_event *reply)
{
	struct cma_id *id = claim->id;
	struct xroce_cm_command command = { .op = XROCE_CM_BIND,
					    .source = id->source,
					    .port_space = id->public.ps,
					    .flags = id->bind_flags };
	int error = cma_call(claim->device, NULL, &command, reply);

	for (int attempt = 0; error == EACCES && attempt < PROOF_ATTEMPTS; attempt++) {
		int proof = cma_prove_privilege(&reply->destination, id->source.service_port);

		if (proof < 0)
			break;
		error = cma_call(claim->device, NULL, &command, reply);
		close(proof);
	}
	if (error)
		return error;
	id->source = reply->source;
	return cma_claim_set_handle(claim, reply->handle);
}

int cma_claim_listen(struct cma_claim *claim)
{
	struct xroce_cm_command command = { .op = XROCE_CM_LISTEN,
					    .backlog = claim->id->backlog,
					    .service = cma_service(claim->id),
					    .flags = claim->id->bind_flags };
	struct xroce_cm_event reply;

	return cma_call(claim->device, claim, &command, &reply);
}

int cma_id_call(struct cma_id *id, struct xroce_cm_command *command)
{
	struct xroce_cm_event reply;

	if (list_empty(&id->claims))
		return refuse(EINVAL, "the id's channel has been destroyed");
	return cma_call(id->device, list_first(&id->claims, struct cma_claim, of_id), command,
			&reply);
}

bool cma_id_tell(struct cma_id *id, struct xroce_cm_command *command)
{
	if (list_empty(&id->claims))
		return false;
	uint32_t handle = list_first(&id->claims, struct cma_claim, of_id)->handle.key;

	return handle && cma_tell(id->device, handle, command);
}

void cma_claims_lost(struct cma_device *device)
{
	list_for_each(struct cma_claim, claim, &device->claims, of_device) {
		struct cma_id *id = claim->id;

		forget_handle(claim);
		if (id->device != device || !device->removed)
			continue;
		id->state = CMA_CLOSED;
		cma_post(id, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
	}
}

static bool is_half_made(const struct cma_id *id)
{
	return id->state >= CMA_CONNECTING && id->state < CMA_CONNECTED;
}

/* An established connection goes on without a daemon. */
static void give_up(struct cma_id *id, int error)
{
	if (is_half_made(id)) {
		id->state = CMA_CLOSED;
		cma_post(id, RDMA_CM_EVENT_CONNECT_ERROR, -error);
	} else if (id->state == CMA_DISCONNECTING) {
		id->peer_untold = true;
		cma_disconnected(id, 0);
	}
}

void cma_claims_give_up(struct cma_device *device)
{
	bool is_late = clock_now() > device->lost_at + HANDSHAKE_PATIENCE;

	list_for_each(struct cma_claim, claim, &device->claims, of_device)
		if (is_late || !is_half_made(claim->id))
			give_up(claim->id, ENETDOWN);
}

static enum xroce_cm_stage stage_of(const struct cma_id *id)
{
	if (id->state == CMA_REQUESTED || id->state == CMA_ACCEPTING)
		return XROCE_CM_STAGE_REQUESTED;
	return id->state == CMA_RESPONDED ? XROCE_CM_STAGE_ACCEPTED : XROCE_CM_STAGE_ESTABLISHED;
}

/* The last message is sent again, and the peer answers that as any other repetition. */
static int restore_connection(struct cma_claim *claim)
{
	struct cma_id *id = claim->id;
	struct xroce_cm_command command = { .op = XROCE_CM_RESTORE,
					    .port_space = id->public.ps,
					    .stage = stage_of(id),
					    .service = cma_service(id),
					    .source = id->source,
					    .destination = id->destination,
					    .identity = id->identity,
					    .path = id->path };
	struct xroce_cm_event reply;

	if (id->state == CMA_CONNECTING)
		return cma_send_offer(id, XROCE_CM_CONNECT);
	int error = cma_call(claim->device, claim, &command, &reply)
			    ?: cma_claim_set_handle(claim, reply.handle);

	if (error)
		return refuse(error, "the new daemon does not take the connection of QP 0x%06x: %s",
			      id->identity.local_qpn, strerror(error));
	if (id->state == CMA_ACCEPTING)
		return cma_send_offer(id, XROCE_CM_ACCEPT);
	if (id->peer_untold || id->state == CMA_DISCONNECTING)
		id->peer_untold =
			!cma_id_tell(id, &(struct xroce_cm_command){ .op = XROCE_CM_DISCONNECT });
	return 0;
}

static void restore(struct cma_claim *claim)
{
	struct cma_id *id = claim->id;
	struct xroce_cm_event reply;
	int error = id->has_port ? cma_claim_bind(claim, &reply) : 0;

	if (!error && id->state == CMA_LISTENING)
		error = cma_claim_listen(claim);
	if ((id->state >= CMA_CONNECTING && id->state < CMA_DISCONNECTED) || id->peer_untold)
		error = restore_connection(claim);
	if (!error || claim->device->fd < 0)
		return;
	if (id->state == CMA_LISTENING)
		cma_post(id, RDMA_CM_EVENT_ADDR_ERROR, -error);
	else
		give_up(id, error);
}

static void restore_all(struct cma_device *device, bool listeners)
{
	/* New requests join the list meanwhile, and have their handles already. */
	list_for_each(struct cma_claim, claim, &device->claims, of_device)
		if (device->fd >= 0 && !claim->handle.key &&
		    (claim->id->state == CMA_LISTENING) == listeners)
			restore(claim);
}

void cma_claims_restore(struct cma_device *device)
{
	device->restoring = true;
	/* Listeners last, or they would take a repeated request for a new one. */
	restore_all(device, false);
	restore_all(device, true);
	device->restoring = false;
}
