/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The input is a script for two engines whose QPs, of each type, are in mid-flight: forged frames,
 * work requests, loss and the passing of time. A forged frame starts from a QP's present PSN and
 * from real keys, and gets its ICRC after its bytes are changed, so that it reaches the engine.
 */
#include "script.h"
#include "transport/datagram.h"
#include "unit/support/fabric.h"
#include "unit/support/whole_gso_buffer.h"
#include "wire/icrc.h"
#include "wire/unpack.h"

enum {
	MTU = 256,
	DEPTH = 8,
	MEMORY_SIZE = 8 * MTU,
	CQ_SIZE = 256,
	SECRET = 0x5e,
	DATAGRAMS = 2, /* in types */
	FIRST_PSN = ROCE_PSN_MASK - 3
};

/* Each is an allocation of its own, so that AddressSanitizer guards both its ends. */
enum memory {
	OPEN,
	READ_ONLY,
	FOREIGN, /* in another protection domain, and full of SECRET */
	MEMORIES
};

static const enum ibv_qp_type types[][2] = {
	{ IBV_QPT_RC, IBV_QPT_RC },
	{ IBV_QPT_UC, IBV_QPT_UC },
	{ IBV_QPT_UD, IBV_QPT_UD },
	{ IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV },
};

struct side {
	struct host *host;
	struct side *peer;
	struct qp *qps[ARRAY_SIZE(types)];
	struct cq *send_cq, *recv_cq;
	struct srq *srq;
	uint8_t *memory[MEMORIES];
	struct region *regions[MEMORIES];
	struct window *window;
	uint32_t uncompleted;
};

struct world {
	struct fabric fabric;
	struct side sides[2];
	struct script script;
	uint8_t losses; /* a bit for each of the next frames */
};

#define TAKE_FROM(script, array) ((array)[take(script) % ARRAY_SIZE(array)])

static bool holds_only(const uint8_t *bytes, size_t size, uint8_t value)
{
	return bytes[0] == value && !memcmp(bytes, bytes + 1, size - 1);
}

static void carry(struct fabric *fabric, struct frame *frame, const struct tx_packet *packet)
{
	struct world *world = container_of(fabric, struct world, fabric);
	struct rx_packet parsed;

	require(packet_parse(&parsed, frame->bytes, frame->size) == PARSE_OK);
	for (uint32_t i = 0; i < packet->payload_count; i++)
		for (int j = 0; j < 2; j++)
			require((uintptr_t)packet->payload[i].iov_base -
					(uintptr_t)world->sides[j].memory[FOREIGN] >=
				MEMORY_SIZE);
	if (!(world->losses & 1))
		fabric_schedule(fabric, frame, MICROSECOND);
	world->losses >>= 1;
}

/* Mostly none. */
static int take_error(struct script *script)
{
	uint8_t choice = take(script);

	return choice % 4 == 3 ? (int8_t)choice >> 5 : 0;
}

static uint32_t take_length(struct script *script)
{
	static const uint32_t lengths[] = {
		8, 8, 0, MTU, MTU, 2 * MTU, 3 * MTU, MEMORY_SIZE, XROCE_MAX_MTU, XROCE_MAX_MESSAGE
	};
	uint32_t length = TAKE_FROM(script, lengths);

	return length + take_error(script);
}

struct place {
	uint64_t address;
	uint32_t key;
};

/* For a range of this length, at or near one end of what a key covers. */
static struct place take_place(struct script *script, const struct side *side, uint32_t length)
{
	uint8_t choice = take(script), which = choice & 8 ? choice % 4 : OPEN;
	const struct key *key = which < MEMORIES ? &side->regions[which]->key : &side->window->key;
	uint64_t address = key->iova + (choice & 4 ? key->length - length : 0);

	return (struct place){ address + take_error(script), key->value ^ (choice >= 0xf8) };
}

static struct headers take_headers(struct script *script, const struct side *to,
				   const struct qp *qp)
{
	uint8_t opcode = take(script), flags = take(script);
	uint32_t length = take_length(script);
	struct place place = take_place(script, to, length);

	opcode = flags >= 0xf0 ? opcode : qp->service | (opcode & ~ROCE_SERVICE_MASK);

	uint32_t psn = opcode_table[opcode].flags & IS_RESPONSE ? qp->requester.oldest
								: qp->responder.expected;
	struct headers headers = {
		.opcode = opcode,
		.solicited = flags & 2,
		.ack_request = flags & 4,
		.pkey = ROCE_DEFAULT_PKEY,
		.dest_qp = flags == 0x80 ? ROCE_MULTICAST_QPN : qp_number(qp),
		.psn = psn + (flags & 8 ? (int8_t)take(script) >> flags / 16 % 8 : 0),
		.qkey = TEST_QKEY,
		.srq_number = to->srq->entry.key + (flags == 0x40),
		.rkey = place.key,
		.invalidate_rkey = place.key,
		.address = place.address,
		.dma_length = length,
	};

	headers.syndrome = headers.swap_or_add = flags & 1 ? take(script) : 0;
	headers.placement = IBV_FLUSH_GLOBAL ^ headers.syndrome;
	headers.selectivity = headers.syndrome >> 4;
	return headers;
}

/* A reliable request that is not the expected one must have no effect. */
static void deliver(const struct side *to, const struct qp *qp, const struct frame *frame)
{
	struct fabric *fabric = to->host->fabric;
	uint64_t expected = qp->responder.expected, executed = qp->stats->counters.rcvd_msgs;
	uint8_t before[MEMORY_SIZE];
	struct rx_packet packet;
	bool out_of_turn = packet_parse(&packet, frame->bytes, frame->size) == PARSE_OK &&
			   packet.headers.dest_qp == qp_number(qp) && qp_is_reliable(qp) &&
			   !(packet.flags & IS_RESPONSE) &&
			   packet.headers.psn != (expected & ROCE_PSN_MASK);

	memcpy(before, to->memory[OPEN], MEMORY_SIZE);
	fabric_schedule(fabric, frame, 0);
	fabric_advance(fabric, fabric->now);
	if (!out_of_turn)
		return;
	require(qp->responder.expected == expected && qp->stats->counters.rcvd_msgs == executed);
	require(!memcmp(before, to->memory[OPEN], MEMORY_SIZE));
}

static void forge(struct world *world, struct side *to, const struct qp *qp)
{
	static uint8_t payload[XROCE_MAX_MTU];
	struct script *script = &world->script;
	const struct path *path = &to->peer->host->to_peer.path;
	struct iovec piece = { .iov_base = memset(payload, 0xee, sizeof(payload)) };
	struct tx_packet packet = { take_headers(script, to, qp), path, &piece,
				    .payload_count = 1 };
	uint8_t bytes[XROCE_MAX_FRAME + UINT8_MAX] = { 0 },
					damage = take(script) >= 0xc0 ? take(script) : 0;
	uint8_t *body = bytes + path->header_size;
	uint32_t flags = opcode_table[packet.headers.opcode].flags;

	if (!flags)
		packet.headers.opcode = ROCE_CNP;
	if (flags & HAS_PAYLOAD) {
		uint32_t length = take(script) >= 0xc0 ? take_length(script)
						       : MIN(packet.headers.dma_length, MTU);

		packet.length = piece.iov_len = MIN(length, XROCE_MAX_MTU);
	}

	uint32_t size = packet_write_frame(&packet, bytes) - path->header_size;

	if (damage & 0x10) {
		size = take(script) + (damage & 0x20 ? size : 0);
		path_write_header(path, bytes, size, 0);
	}
	memset(bytes, 0, sizeof(struct xroce_stamp));
	for (int changes = damage % 4; changes; changes--) {
		uint8_t at = take(script);

		bytes[at % 128] ^= take(script);
	}
	if (damage & 0x04)
		fabric_mark_congested(&(struct frame){ .bytes = bytes });
	if (size >= sizeof(struct roce_bth) + ROCE_ICRC_SIZE && damage != 0x09) {
		uint32_t icrc = htole32(icrc_compute(path->network, bytes + path->network_offset,
						     body, size - ROCE_ICRC_SIZE));

		memcpy(body + size - ROCE_ICRC_SIZE, &icrc, sizeof(icrc));
	}
	size = damage >= 0xf0 ? take(script) + 1U : path->header_size + size;
	deliver(to, qp, &(struct frame){ to->host, size, .bytes = bytes });
}

/* Packets that follow each other, and then bytes changed anywhere among them. */
static void forge_gso_buffer(struct world *world, struct side *to, const struct qp *qp)
{
	static uint8_t payload[MTU], bytes[XROCE_MAX_GSO_FRAME];
	static struct gso_batch batch;
	struct script *script = &world->script;
	uint8_t shape = take(script);
	struct borders borders;

	memset(payload, 0xee, sizeof(payload));
	gso_batch_clear(&batch);
	for (uint32_t i = 0; i < 2U + shape % 8; i++) {
		struct iovec piece = { payload, shape & 8 ? MTU : shape >> 4 };
		struct tx_packet packet = { take_headers(script, to, qp),
					    &to->peer->host->to_peer.path, &piece,
					    .payload_count = 1 };

		if (!(opcode_table[packet.headers.opcode].flags & HAS_PAYLOAD))
			piece.iov_len = 0;
		if (!opcode_table[packet.headers.opcode].flags)
			packet.headers.opcode = ROCE_CNP;
		packet.headers.psn += i;
		packet.length = piece.iov_len;
		packet.slot_size = shape & 16 ? MTU + PADDED_OVERHEAD : 0;
		require(!gso_batch_add(&batch, &packet));
	}

	uint32_t size = write_whole_gso_buffer(batch.buffers, bytes);

	for (int changes = take(script) % 4; changes; changes--) {
		uint32_t at = take(script) << 4;

		at += take(script);
		bytes[at % size] ^= take(script);
	}
	frame_find_borders(bytes, size, &borders);
	for (uint32_t i = 0; i < borders.count; i++)
		require(batch.buffers->path.header_size + i * borders.step + borders.sizes[i] <=
			size);
	fabric_schedule(&world->fabric, &(struct frame){ to->host, size, .bytes = bytes }, 0);
	fabric_advance(&world->fabric, world->fabric.now);
}

static void post(struct side *side, size_t type, enum ibv_wr_opcode opcode, struct ibv_sge sge,
		 struct place place, unsigned int flags)
{
	const struct side *peer = side->peer;
	struct ibv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED | flags,
		.invalidate_rkey = place.key,
		.wr.rdma = { place.address, place.key },
		.qp_type.xrc.remote_srqn = peer->srq->entry.key,
	};

	if (opcode == IBV_WR_BIND_MW) {
		wr = bind_request(side->window, side->regions[OPEN], side->memory[OPEN], sge.length,
				  REMOTE_RIGHTS);
	} else if (opcode == IBV_WR_FLUSH) {
		flush_request_store(&wr, (struct flush_request){ place.address, sge.length,
								 place.key, IBV_FLUSH_GLOBAL,
								 .selectivity = sge.length % 2 });
	} else if (types[type][0] == IBV_QPT_UD) {
		wr.wr.ud.ah = &side->host->to_peer.ibv;
		wr.wr.ud.remote_qpn = qp_number(peer->qps[type]);
		wr.wr.ud.remote_qkey = TEST_QKEY;
	} else {
		wr.wr.atomic.rkey = place.key;
	}
	side->uncompleted += !post_request(side->qps[type], &wr);
}

static struct ibv_sge open_memory(const struct side *side, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)side->memory[OPEN], length,
				 side->regions[OPEN]->key.value };
}

static void post_receive(struct side *side, struct qp *qp, struct ibv_sge sge)
{
	side->uncompleted +=
		!post_buffers(qp, qp->service == ROCE_XRC ? side->srq : NULL, 0, &sge, 1);
}

static struct ibv_sge take_sge(struct script *script, const struct side *side)
{
	uint32_t length = take_length(script);
	struct place place = take_place(script, side, length);

	return (struct ibv_sge){ place.address, length, place.key };
}

static void poll_completions(struct side *side)
{
	while (cq_pop(side->send_cq) || cq_pop(side->recv_cq))
		require(side->uncompleted--);
}

static void pass_time(struct world *world, uint64_t duration)
{
	for (int i = 0; i < 2; i++) {
		engine_transmit(&world->sides[i].host->engine);
		poll_completions(&world->sides[i]);
	}
	fabric_advance(&world->fabric, world->fabric.now + duration);
}

enum shortcomings {
	LACKS_WRITE = 1 << 0,
	LACKS_READ = 1 << 1,
	LACKS_RESOURCES = 1 << 2,
	STAYS_IN_RTR = 1 << 3,
};

/* Afresh, since most forged packets end a connection. The second side has the shortcomings. */
static void connect_qps(struct world *world, size_t type, enum shortcomings shortcomings)
{
	struct ibv_qp_attr attr = usual_attributes;

	attr.path_mtu = IBV_MTU_256;
	attr.sq_psn = attr.rq_psn = FIRST_PSN;
	attr.retry_cnt = attr.rnr_retry = attr.max_rd_atomic = 2;
	for (struct side *side = world->sides; side < world->sides + 2; side++) {
		enum shortcomings own = side == world->sides ? 0 : shortcomings;

		attr.qp_access_flags &= ~((own & LACKS_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0) |
					  (own & LACKS_READ ? IBV_ACCESS_REMOTE_READ : 0));
		attr.max_dest_rd_atomic = own & LACKS_RESOURCES ? 1 : attr.max_dest_rd_atomic;
		qp_enter_error(side->qps[type]);
		poll_completions(side);
		qp_reset(side->qps[type]);
		attr.dest_qp_num = qp_number(side->peer->qps[type]);
		raise_qp(side->qps[type], own & STAYS_IN_RTR ? IBV_QPS_RTR : IBV_QPS_RTS, &attr);
	}
}

/* What a program may do at any moment, behind the requests' backs. */
static void meddle(struct world *world, struct side *side, struct qp *qp)
{
	uint8_t choice = take(&world->script);

	switch (choice % 4) {
	case 0:
		side->regions[OPEN]->key.valid = choice & 4;
		break;
	case 1:
		side->srq->limit = choice / 8 % DEPTH;
		side->recv_cq->arming = choice / 64 % (CQ_ARMED + 1);
		break;
	case 2:
		/* Refused while it holds more. */
		cq_resize(choice & 4 ? side->send_cq : side->recv_cq, 1 + choice / 8);
		break;
	default:
		change_qp(qp, IBV_QPS_SQD, &(struct ibv_qp_attr){ .en_sqd_async_notify = true },
			  IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY);
	}
}

static void take_step(struct world *world)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_ERR };
	struct script *script = &world->script;
	uint8_t step = take(script);
	struct side *side = &world->sides[step & 1];
	size_t type = step / 2 % ARRAY_SIZE(types);
	struct qp *qp = side->qps[type];

	switch (step >> 4) {
	case 0:
	case 1:
		pass_time(world, MICROSECOND << take(script) % 22);
		break;
	case 2: {
		enum ibv_wr_opcode opcode = take(script) % ARRAY_SIZE(operations);
		struct ibv_sge sge = take_sge(script, side);

		post(side, type, opcode, sge,
		     take_place(script, opcode == IBV_WR_LOCAL_INV ? side : side->peer, sge.length),
		     step & 8 ? IBV_SEND_FENCE | IBV_SEND_SOLICITED : 0);
		break;
	}
	case 3:
		post_receive(side, qp, take_sge(script, side));
		break;
	case 4:
		world->losses = take(script);
		break;
	case 5:
		side->host->room = take(script);
		break;
	case 6:
		change_qp(qp, TAKE_FROM(script, states), &usual_attributes, IBV_QP_STATE);
		break;
	case 7:
	case 8:
		connect_qps(world, type, step >> 4 == 7 ? take(script) : 0);
		break;
	case 9:
		meddle(world, side, qp);
		break;
	case 10:
		forge_gso_buffer(world, side, qp);
		break;
	default:
		forge(world, side, qp);
	}
}

static void side_init(struct side *side, int which)
{
	static const uint32_t rights[] = { ALL_RIGHTS, IBV_ACCESS_REMOTE_READ, ALL_RIGHTS };
	struct host *host = side->host;

	for (int i = 0; i < MEMORIES; i++) {
		side->memory[i] = malloc(MEMORY_SIZE);
		require(side->memory[i]);
		memset(side->memory[i], i == FOREIGN ? SECRET : 0, MEMORY_SIZE);
		side->regions[i] = host_add_region(host, side->memory[i], MEMORY_SIZE, rights[i]);
	}
	side->regions[FOREIGN]->key.domain = side;
	side->window = host_add_window(host, IBV_MW_TYPE_2);
	side->send_cq = host_add_cq(host, CQ_SIZE);
	side->recv_cq = host_add_cq(host, CQ_SIZE);
	side->srq = host_add_srq(host, DEPTH, side->recv_cq);

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		side->qps[i] = host_add_qp(host, types[i][which], DEPTH, side->send_cq,
					   side->recv_cq, NULL);
	/* Under the host's own address, so that a forged datagram needs only the QP number. */
	require(!group_attach(side->qps[DATAGRAMS], (union ibv_gid *)host->route.sgid));
}

static void start_traffic(struct side *side)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_BIND_MW, IBV_WR_SEND, IBV_WR_RDMA_READ,
						      IBV_WR_RDMA_WRITE_WITH_IMM,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	struct ibv_sge remote = open_memory(side->peer, 0);

	for (size_t type = 0; type < ARRAY_SIZE(types); type++) {
		for (int i = 0; i < 3; i++)
			post_receive(side, side->qps[type], open_memory(side, MEMORY_SIZE));
		/* The window is bound once, to the RC QP. */
		for (size_t i = type > 0; i < ARRAY_SIZE(opcodes); i++)
			post(side, type, opcodes[i], open_memory(side, 3 * MTU),
			     (struct place){ remote.addr, remote.lkey }, 0);
	}
}

static void check_side(struct side *side)
{
	require(!group_detach(side->qps[DATAGRAMS], (union ibv_gid *)side->host->route.sgid));
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		qp_enter_error(side->qps[i]);
		poll_completions(side);
	}
	require(side->uncompleted == ring_count(&side->srq->queue.ring) ||
		side->host->events[IBV_EVENT_CQ_ERR]);
	require(holds_only(side->memory[READ_ONLY], MEMORY_SIZE, 0));
	require(holds_only(side->memory[FOREIGN], MEMORY_SIZE, SECRET));
	for (int i = 0; i < MEMORIES; i++)
		free(side->memory[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct world world;
	struct side *sides = world.sides;

	world.script = (struct script){ data, data + size };
	fabric_init(&world.fabric, take(&world.script) % (NETWORK_ROCE_V1 + 1), 1);
	world.fabric.carry = carry;
	world.losses = take(&world.script);
	sides[0] = (struct side){ &world.fabric.a, .peer = &sides[1] };
	sides[1] = (struct side){ &world.fabric.b, .peer = &sides[0] };
	for (int i = 0; i < 2; i++)
		side_init(&sides[i], i);
	for (size_t type = 0; type < ARRAY_SIZE(types); type++)
		connect_qps(&world, type, 0);
	for (int i = 0; i < 2; i++)
		start_traffic(&sides[i]);
	pass_time(&world, 0);

	while (world.script.next < world.script.end)
		take_step(&world);
	for (int i = 0; i < 4; i++)
		pass_time(&world, MILLISECOND);

	for (int i = 0; i < 2; i++)
		check_side(&sides[i]);
	fabric_free(&world.fabric);
	return 0;
}
