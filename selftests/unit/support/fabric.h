/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Two engines joined in memory by real frames, under a clock that the test moves. */
#pragma once

#include "link/link.h"
#include "transport/qp.h"

#define ALL_RIGHTS \
	(IBV_ACCESS_LOCAL_WRITE | REMOTE_RIGHTS | IBV_ACCESS_MW_BIND | IBV_ACCESS_FLUSH_GLOBAL)

enum {
	TEST_QKEY = 0x11223344,
	TEST_WINDOW = 1024,
	TEST_SGES = 4,
	TEST_INLINE = 256,
	UNLIMITED = INT32_MAX
};

struct frame {
	struct host *to;
	uint32_t size;
	uint8_t *bytes;
	uint64_t arrival, order;
};

/* It also serves as the protection domain and the XRC domain of all its objects. */
struct host {
	struct engine engine;
	struct table keys;
	/* If these are set, a pump moves the engine: they are its way out, and take its frames. */
	struct link *through;
	void (*arrive)(struct host *host, struct frame frame);
	struct fabric *fabric;
	struct host *peer;
	struct xroce_route route;
	struct address_handle to_peer;
	uint32_t room; /* frames that the link takes before it says EAGAIN */
	uint32_t full_qp; /* a destination for which it says ENOSPC, or 0 */
	uint32_t last_qpn;
	struct list objects;

	struct xroce_link_counters link;
	struct xroce_qp_counters counters;
	uint32_t events[IBV_EVENT_WQ_FATAL];
	uint32_t notifications;
	char failure[XROCE_INCIDENT_SIZE]; /* the text of the last fatal incident */
	char said[XROCE_INCIDENT_SIZE]; /* and of the last of all */
	struct incident incident;
	uint32_t incidents;
};

struct fabric {
	struct host a, b;
	uint64_t now;
	uint64_t random;
	uint64_t sent, scheduled;
	/* Decides a frame's fate: it arrives once for each call of fabric_schedule(). */
	void (*carry)(struct fabric *fabric, struct frame *frame, const struct tx_packet *packet);
	/* May take a packet in the place of an engine. Optional. */
	bool (*intercept)(struct fabric *fabric, const struct rx_packet *packet);
	struct frame *heap;
	size_t in_transit, capacity;
};

/* For what must hold in a fixture, also where cmocka does not run. */
#define require(condition) \
	((condition) ? (void)0 : requirement_failed(#condition, __FILE__, __LINE__))
_Noreturn void requirement_failed(const char *condition, const char *file, int line);

/* From host 1 to host 2, or back. */
struct xroce_route test_route(enum network network, bool back);

/* The caller sets carry. */
void fabric_init(struct fabric *fabric, enum network network, uint64_t seed);
void fabric_free(struct fabric *fabric);
void fabric_schedule(struct fabric *fabric, const struct frame *frame, uint64_t delay);
void fabric_mark_congested(struct frame *frame);
/* Moves the clock, hands over the frames that have arrived, and runs the timers. */
void fabric_advance(struct fabric *fabric, uint64_t now);
/* When something next happens, or NEVER. */
uint64_t fabric_deadline(const struct fabric *fabric);

/* Puts a packet on the wire, whatever the room. False if its payload is gone. */
bool host_send(struct host *host, const struct tx_packet *packet);
/* Takes the frame as the XDP program passed it on. */
void host_receive(struct host *host, const uint8_t *bytes, size_t size);

void host_free(struct host *host);

/* What these make lasts until fabric_free(). */
void *host_allocate(struct host *host, size_t size);
struct region *host_add_region(struct host *host, void *start, size_t length, uint32_t access);
struct window *host_add_window(struct host *host, enum ibv_mw_type type);
struct cq *host_add_cq(struct host *host, int capacity);
/* With a CQ, it is an XRC SRQ. */
struct srq *host_add_srq(struct host *host, uint32_t depth, struct cq *cq);
struct qp *host_add_qp(struct host *host, enum ibv_qp_type type, uint32_t depth, struct cq *send_cq,
		       struct cq *recv_cq, struct srq *srq);

/* What perftest would choose, at an MTU of 1,024. */
extern const struct ibv_qp_attr usual_attributes;

/* The attributes that the specification requires for INIT, RTR or RTS, with IBV_QP_STATE. */
int required_mask(enum ibv_qp_type type, enum ibv_qp_state state);
/* Returns as qp_modify(). The address vector leads to the other host. */
int change_qp(struct qp *qp, enum ibv_qp_state state, const struct ibv_qp_attr *attr, int mask);
/* Takes the QP from its present state through each one up to this. */
void raise_qp(struct qp *qp, enum ibv_qp_state state, const struct ibv_qp_attr *attr);

/* Both return as the engine's calls. */
int post_request(struct qp *qp, struct ibv_send_wr *wr);
/* To the SRQ, if there is one. */
int post_buffers(struct qp *qp, struct srq *srq, uint64_t wr_id, struct ibv_sge *sges, int count);
struct ibv_send_wr bind_request(struct window *window, struct region *region, void *start,
				size_t length, uint32_t access);
