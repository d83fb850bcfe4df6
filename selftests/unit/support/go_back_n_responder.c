/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "go_back_n.h"

enum {
	RNR_TIMER_CODE = 10
};

static void answer(struct go_back_n *peer, uint8_t syndrome, uint32_t psn)
{
	go_back_n_send(peer, (struct headers){ ROCE_ACK, .syndrome = syndrome, .psn = psn }, 0, 0);
}

static void answer_read(struct go_back_n *peer, const struct headers *request, bool first)
{
	struct headers headers = { .psn = request->psn, .syndrome = SYNDROME_ACK };
	uint32_t left = request->dma_length;

	for (; left > peer->mtu; left -= peer->mtu, headers.psn++, first = false) {
		headers.opcode = first ? ROCE_READ_RESPONSE_FIRST : ROCE_READ_RESPONSE_MIDDLE;
		go_back_n_send(peer, headers, request->address + request->dma_length - left,
			       peer->mtu);
	}
	headers.opcode = first ? ROCE_READ_RESPONSE_ONLY : ROCE_READ_RESPONSE_LAST;
	go_back_n_send(peer, headers, request->address + request->dma_length - left, left);
}

static void answer_fetch(struct go_back_n *peer, const struct rx_packet *packet,
			 const struct gbn_resource *resource)
{
	const struct headers *request = &packet->headers;

	if (packet->flags & IS_READ)
		answer_read(peer, request,
			    peer->responder.restarts_with_first ||
				    request->psn == resource->first_psn);
	else
		go_back_n_send(peer,
			       (struct headers){ ROCE_ATOMIC_ACK, .syndrome = SYNDROME_ACK,
						 .psn = request->psn,
						 .original = resource->original },
			       0, 0);
}

static void execute_fetch(struct go_back_n *peer, const struct rx_packet *packet)
{
	struct gbn_responder *responder = &peer->responder;
	const struct headers *request = &packet->headers;
	struct gbn_resource *resource =
		&responder->resources[responder->resources_made++ % peer->attr.max_dest_rd_atomic];
	uint64_t *word = (uint64_t *)(uintptr_t)request->address;

	require(!responder->at);
	*resource =
		(struct gbn_resource){ request->psn, packets_for(request->dma_length, peer->mtu),
				       request->address, request->address + request->dma_length,
				       packet->flags & IS_ATOMIC ? *word : 0 };
	responder->psn += resource->packets;
	if (packet->flags & IS_ATOMIC) {
		if (request->opcode == ROCE_FETCH_ADD)
			*word += request->swap_or_add;
		else if (*word == request->compare)
			*word = request->swap_or_add;
		responder->ack_psn = responder->psn;
	}
	answer_fetch(peer, packet, resource);
}

/* Only as many are remembered as max_dest_rd_atomic says, and a READ's range can only shrink. */
static void repeat_fetch(struct go_back_n *peer, const struct rx_packet *packet)
{
	const struct headers *request = &packet->headers;

	for (uint32_t i = 0; i < peer->attr.max_dest_rd_atomic; i++) {
		struct gbn_resource *resource = &peer->responder.resources[i];

		if ((uint32_t)psn_distance(resource->first_psn, request->psn) >=
			    resource->packets ||
		    request->address < resource->start)
			continue;
		require(request->address + request->dma_length <= resource->end);
		resource->start = request->address;
		answer_fetch(peer, packet, resource);
	}
}

static void execute_data(struct go_back_n *peer, const struct rx_packet *packet)
{
	struct gbn_responder *responder = &peer->responder;
	const struct headers *request = &packet->headers;
	bool first = packet->flags & STARTS_MESSAGE, last = packet->flags & ENDS_MESSAGE;
	bool send = packet->flags & IS_SEND, immediate = packet->flags & HAS_IMMEDIATE;
	uint64_t address = request->address;

	require(first == !responder->at);
	require(last ? packet->length <= peer->mtu : packet->length == peer->mtu);
	if (send ? first : immediate) {
		const struct recv_wqe *receive = recv_queue_take(responder->receives);

		if (!receive) {
			answer(peer, SYNDROME_RNR | RNR_TIMER_CODE, request->psn);
			return;
		}
		responder->wr_id = receive->wr_id;
		address = send ? receive->sges[0].addr : address;
	}
	if (first)
		responder->at = responder->start = (uint8_t *)(uintptr_t)address;
	responder->at = mempcpy(responder->at, packet->payload, packet->length);
	responder->ack_psn = ++responder->psn;
	if (last && (send || immediate))
		cq_push(responder->cq,
			&(struct ibv_wc){ .wr_id = responder->wr_id,
					  .opcode = send ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
					  .byte_len = responder->at - responder->start,
					  .imm_data = request->immediate,
					  .wc_flags = immediate ? IBV_WC_WITH_IMM : 0 },
			false, NULL);
	if (last)
		responder->at = NULL;
	if (request->ack_request)
		answer(peer, SYNDROME_ACK, request->psn);
}

void go_back_n_take_request(struct go_back_n *peer, const struct rx_packet *packet)
{
	struct gbn_responder *responder = &peer->responder;
	int32_t ahead = psn_distance(responder->psn, packet->headers.psn);
	bool fetch = packet->flags & (IS_READ | IS_ATOMIC);

	if (ahead > 0) {
		if (!responder->nak_sent)
			answer(peer, NAK_SEQUENCE, responder->psn);
		responder->nak_sent = true;
	} else if (!ahead) {
		responder->nak_sent = false;
		(fetch ? execute_fetch : execute_data)(peer, packet);
	} else if (fetch) {
		repeat_fetch(peer, packet);
	} else {
		answer(peer, SYNDROME_ACK, responder->ack_psn - 1);
	}
}
