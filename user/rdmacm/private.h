/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What stands behind librdmacm's objects. One lock guards all of it, and the functions here need it
 * held unless they say otherwise. It is never held while a QP is created or modified. Errors are
 * positive errno values.
 */
#pragma once

#include <rdma/rdma_verbs.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/table.h"
#include "cm/address.h"
#include "runtime/adapter.h"
#include "runtime/entry.h"
#include "xroce/calls.h"
#include "xroce/cm_protocol.h"
#include "xroce/limits.h"

enum {
	CMA_IB_PORT = 1
};

/* Events that are newer than rdma-core 44's headers. */
#define CMA_EVENT_ADDRINFO_RESOLVED ((enum rdma_cm_event_type)16)
#define CMA_EVENT_ADDRINFO_ERROR ((enum rdma_cm_event_type)17)
#define CMA_EVENT_USER ((enum rdma_cm_event_type)18)

/* Never closed once shown, since a program may use the context and the PD after their last id has
 * gone. */
struct cma_device {
	struct cma_device *next;
	char name[XROCE_NAME_SIZE];
	struct ibv_context *verbs;
	struct context *context; /* around verbs; a leak checker wants a pointer to its start */
	struct ibv_pd *pd;
	struct ibv_xrcd *xrcd; /* made on first use */
	int fd; /* -1 while there is no daemon */
	uint64_t lost_at; /* its last daemon */
	bool is_shown; /* to the program */
	bool removed;
	bool may_return; /* a fault rule removed it */
	bool restoring;
	struct list claims;
	struct table handles;
};

/* An id as one daemon knows it. An id bound to a wildcard has one on each device. */
struct cma_claim {
	struct cma_id *id;
	struct cma_device *device;
	struct table_entry handle; /* its key is 0 while the daemon does not know the id */
	struct list of_id;
	struct list of_device;
};

struct cma_channel {
	struct rdma_event_channel public;
	struct event_queue *queue;
	struct list ids;
	struct list spare;
	unsigned int users; /* its readers, and the program until it destroys the channel */
	unsigned int generation;
};

enum cma_state {
	CMA_IDLE,
	CMA_BOUND,
	CMA_LISTENING,
	CMA_RESOLVING,
	CMA_ADDRESS_RESOLVED,
	CMA_ROUTE_RESOLVED,
	/* From here on, the id has or has had a connection. */
	CMA_CONNECTING,
	CMA_RESPONDED,
	CMA_REQUESTED,
	CMA_ACCEPTING,
	CMA_CONNECTED,
	CMA_DISCONNECTING,
	CMA_DISCONNECTED,
	CMA_CLOSED,
};

struct cma_id {
	struct rdma_cm_id public;
	unsigned int generation;
	enum cma_state state;
	bool synchronous;
	struct cma_device *device;
	struct list claims;
	/* NULL in a request that the program has not seen. Its events then wait. */
	struct cma_channel *channel;
	struct list of_channel;
	struct list events; /* until they are acknowledged */
	struct list groups;
	/* Among those that wait for a neighbour or a poll, or that every new device must bind. */
	struct list waiting;
	struct stopwatch resolving;
	uint64_t patience;
	uint64_t deferred_until;

	struct xroce_cm_address source;
	struct xroce_cm_address destination;
	struct xroce_cm_path path;
	struct ibv_sa_path_rec path_record;
	struct xroce_cm_identity identity;
	struct xroce_cm_offer offer; /* our own, which a new daemon may have to send again */
	struct rdma_addrinfo *addrinfo; /* until rdma_query_addrinfo() takes it */
	bool has_port;
	bool peer_untold; /* disconnected while there was no daemon */
	bool disconnect_unseen;

	/* Options. */
	uint16_t backlog;
	uint8_t bind_flags;
	uint8_t traffic_class;
	uint8_t ack_timeout;
	bool has_ack_timeout;
	bool has_family_option;
	struct ibv_ece local_ece;
	struct ibv_ece remote_ece;
	bool has_request_qp;
	struct ibv_qp_init_attr request_qp; /* what rdma_get_request() creates */

	/* For the QP. */
	bool knows_peer;
	uint32_t receive_psn;
	uint32_t send_psn;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	uint8_t peers_rnr_retry; /* as we asked it to use */
};

struct cma_event {
	struct rdma_cm_event public;
	struct cma_id *id; /* which cannot be destroyed until this is acknowledged */
	struct list of_id;
	struct list of_queue;
	bool published;
	uint8_t data[XROCE_CM_MAX_DATA];
};

static inline struct cma_id *cma_id_of(struct rdma_cm_id *id)
{
	return container_of(id, struct cma_id, public);
}

/* librdmacm's way of failing. */
static inline int cma_result(int error)
{
	if (error)
		errno = error;
	return error ? -1 : 0;
}

/* process.c: the lock, the thread and fork(). */
/* Counts forks. An object of another generation belongs to the parent. */
extern unsigned int cma_generation;
/* Cancellation is off in between. */
void cma_lock(void);
void cma_unlock(void);
void cma_await_acknowledgement(void);
void cma_announce_acknowledgement(void);
/* Has the thread read from the device's socket. */
int cma_start_monitoring(struct cma_device *device);
void cma_stop_monitoring(struct cma_device *device);
/* Has the thread look after devices and neighbours soon, and then for as long as they need it. */
void cma_wake(void);
/* Has the thread scan whenever a device may have come up. */
void cma_expect_new_devices(void);

/* device.c: devices and their daemons. */
extern struct cma_device *cma_devices;
#define cma_for_each_device(device)                                                  \
	for (struct cma_device *device = cma_devices; device; device = device->next) \
		if (!device->removed)
/* Opens the devices that are new. Fails if there is then none. */
int cma_scan(void);
/* Scans only if there is no device. */
int cma_require_device(void);
/* If the device has lost its daemon, tries to reach the next and makes the ids known to it. */
void cma_recover(struct cma_device *device);
/* The same for all. True while any has none. */
bool cma_recover_devices(void);
/* Closes the removed ones that it can, and looks for those that may return. True while any is
 * missing. */
bool cma_await_devices(void);
/* Needs no lock. Returns as faults_try_call(). The id may be NULL, and the peer NULL for the id's.
 */
int cma_try_call(struct rdma_cm_id *id, enum xroce_call call, const struct sockaddr *peer);
#define CMA_FAIL_BY_RULE(id, name, result)               \
	do {                                             \
		if (cma_try_call(id, CALL_##name, NULL)) \
			return result;                   \
	} while (0)
/* Hands on the events that wait in the socket. */
void cma_read_events(struct cma_device *device);
/*
 * Events may be handed on meanwhile. If the daemon dies, the next is asked. ENETDOWN: there is
 * none. ENODEV: the device is gone.
 */
int cma_call(struct cma_device *device, const struct cma_claim *claim,
	     struct xroce_cm_command *command, struct xroce_cm_event *reply);
/* For a command without a reply. False if there is no daemon to take it. */
bool cma_tell(struct cma_device *device, uint32_t handle, struct xroce_cm_command *command);

/* claim.c: making ids known to daemons. */
/* NULL without memory. */
struct cma_claim *cma_claim_add(struct cma_id *id, struct cma_device *device);
int cma_claim_set_handle(struct cma_claim *claim, uint32_t handle);
void cma_claim_remove(struct cma_claim *claim);
void cma_release_claims(struct cma_id *id, const struct cma_device *except);
struct cma_claim *cma_claim_find(struct cma_device *device, uint32_t handle);
/* Binds id->source, and learns the port if that was 0. */
int cma_claim_bind(struct cma_claim *claim, struct xroce_cm_event *reply);
int cma_claim_listen(struct cma_claim *claim);
/* These two are for an id with a device, on which it has its only claim. */
int cma_id_call(struct cma_id *id, struct xroce_cm_command *command);
bool cma_id_tell(struct cma_id *id, struct xroce_cm_command *command);
/* The device's daemon is gone, and so is the device if it is marked as removed. */
void cma_claims_lost(struct cma_device *device);
/* No other daemon has come so far. Ends what cannot wait for one any longer. */
void cma_claims_give_up(struct cma_device *device);
void cma_claims_restore(struct cma_device *device);

/* event.c: channels and events. */
/* Makes a channel of the id's own if there is none. */
int cma_attach_channel(struct cma_id *id, struct rdma_event_channel *public);
void cma_detach_channel(struct cma_id *id);
/* NULL without memory. The event goes out with cma_event_publish(). */
struct cma_event *cma_event_create(struct cma_id *id, enum rdma_cm_event_type type, int status);
void cma_event_publish(struct cma_event *event);
int cma_post(struct cma_id *id, enum rdma_cm_event_type type, int status);
/* Frees an event that the program has not got, with the id of a request. False if it has. */
bool cma_event_withdraw(struct cma_event *event);
/* Returns as librdmacm does, after a synchronous id's event if there is no error. */
int cma_unlock_and_complete(struct cma_id *id, int error);
void cma_acknowledge_own_event(struct cma_id *id);

/* id.c */
/* NULL without memory. */
struct cma_id *cma_id_create(enum rdma_port_space port_space, enum ibv_qp_type qp_type);
/* Waits until its events have been acknowledged. */
void cma_id_destroy(struct cma_id *id);
void cma_id_set_device(struct cma_id *id, struct cma_device *device);
/* Needs no lock. */
int cma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		  enum rdma_port_space port_space, enum ibv_qp_type qp_type);
/* EINVAL, with the reason logged, unless the id is this process's and in one of the states. */
#define CMA_IN(state) (1U << CMA_##state)
#define CMA_FROM(state) (~0U << CMA_##state)
int cma_check_state(const struct cma_id *id, unsigned int states);
enum xroce_cm_service cma_service(const struct cma_id *id);

/* bind.c */
/* EAFNOSUPPORT or EINVAL. */
int cma_parse_address(const struct sockaddr *text, struct xroce_cm_address *address);
/* Copies the id's addresses and GIDs to where the program sees them. */
void cma_publish_addresses(struct cma_id *id, int family);
int cma_bind(struct cma_id *id, const struct sockaddr *address);
/* Extends the ids that are bound on every device to a new one. */
void cma_bind_on_new_device(struct cma_device *device);
void cma_forget_wildcards(void);

/* privilege.c */
/* Gives a socket that answers a daemon's challenge for as long as it is open, or -1. */
int cma_prove_privilege(const struct xroce_cm_address *challenge, uint16_t highest_port);

/* resolve.c */
void cma_publish_path(struct cma_id *id);
/* Returns the earliest timeout of those that still wait, or NEVER. */
uint64_t cma_poll_neighbours(uint64_t now);
void cma_forget_neighbours(void);

/* dispatch.c: what a daemon's events mean. */
void cma_dispatch(struct cma_device *device, const struct xroce_cm_event *event);
void cma_disconnected(struct cma_id *id, int status);

/* rejection.c */
void cma_log_rejection(const struct xroce_cm_event *news);
void cma_log_refusal(const struct xroce_cm_event *news);

/* deferred_disconnect.c */
/* For the peer's disconnect. False if the program can have the event now. */
bool cma_defer_disconnect(struct cma_id *id);
/* Posts the event, if one is deferred. */
void cma_release_disconnect(struct cma_id *id);
/* Returns when the first of those that are still deferred is due, or NEVER. */
uint64_t cma_poll_deferred_disconnects(uint64_t now);
void cma_forget_deferred_disconnects(void);

/* connect.c */
/* Sends id->offer, with XROCE_CM_CONNECT or XROCE_CM_ACCEPT. */
int cma_send_offer(struct cma_id *id, enum xroce_cm_op op);
/* Needs no lock. Takes the QP, if there is one, to RTS and answers the REP. */
int cma_finish_connecting(struct cma_id *id);

/* qp.c */
struct ibv_ah_attr cma_address_vector(const struct xroce_cm_path *path);
/* These need no lock, and do nothing without a QP. */
int cma_connect_qp(struct cma_id *id, uint8_t responder_resources, uint8_t initiator_depth);
void cma_fail_qp(struct cma_id *id);

/* multicast.c. The first two need no lock. */
int cma_attach_group(struct cma_id *id, const union ibv_gid *gid);
void cma_detach_groups(struct cma_id *id);
void cma_free_groups(struct cma_id *id);
