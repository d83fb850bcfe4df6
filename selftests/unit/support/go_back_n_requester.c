/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "go_back_n.h"

#define RETRY_AFTER (20 * MILLISECOND)
#define RNR_DELAY MILLISECOND

enum {
	MOST_UNACKNOWLEDGED = 128,
	PACKETS_PER_ACK = 64
};

void go_back_n_init(struct go_back_n *peer, struct host *host, const struct ibv_qp_attr *attr)
{
	*peer = (struct go_back_n){ host, ++host->last_qpn, 128 << attr->path_mtu, .attr = *attr };
	peer->requester.psn = peer->requester.completed_psn = attr->sq_psn;
	peer->requester.unassigned_psn = attr->sq_psn;
	peer->requester.deadline = NEVER;
	peer->responder.psn = peer->responder.ack_psn = attr->rq_psn;
}

void go_back_n_send(struct go_back_n *peer, struct headers headers, uint64_t address,
		    uint32_t length)
{
	struct iovec payload = { (void *)(uintptr_t)address, length };

	headers.pkey = ROCE_DEFAULT_PKEY;
	headers.dest_qp = peer->attr.dest_qp_num;
	host_send(peer->host, &(struct tx_packet){ headers, &peer->host->to_peer.path, &payload,
						   length > 0, .length = length });
}

static struct gbn_request *request_at(struct gbn_requester *requester, uint32_t index)
{
	return &requester->requests[index % GO_BACK_N_DEPTH];
}

static bool is_fetch(const struct gbn_request *request)
{
	return request->wr.opcode >= IBV_WR_RDMA_READ;
}

void go_back_n_post(struct go_back_n *peer, const struct ibv_send_wr *wr)
{
	struct gbn_requester *requester = &peer->requester;
	struct gbn_request *request = request_at(requester, requester->tail++);

	*request =
		(struct gbn_request){ *wr, *wr->sg_list, .first_psn = requester->unassigned_psn };
	requester->unassigned_psn += packets_for(request->sge.length, peer->mtu);
	request->last_psn = requester->unassigned_psn - 1;
}

static uint8_t data_opcode(enum ibv_wr_opcode opcode, bool first, bool last)
{
	bool immediate = opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	uint8_t base = opcode >= IBV_WR_SEND ? ROCE_SEND_FIRST : ROCE_WRITE_FIRST;

	if (last)
		return base + (first ? ROCE_SEND_ONLY : ROCE_SEND_LAST) + immediate;
	return base + (first ? ROCE_SEND_FIRST : ROCE_SEND_MIDDLE);
}

static void send_next(struct go_back_n *peer, const struct gbn_request *request)
{
	struct gbn_requester *requester = &peer->requester;
	const struct ibv_send_wr *wr = &request->wr;
	uint32_t offset = (requester->psn - request->first_psn) * peer->mtu;
	uint32_t left = request->sge.length - offset;
	bool last = is_fetch(request) || left <= peer->mtu;
	struct headers headers = {
		.opcode = ROCE_READ_REQUEST,
		.psn = requester->psn,
		.ack_request = last || ++requester->unacknowledged > PACKETS_PER_ACK,
		.address = wr->wr.rdma.remote_addr + offset,
		.rkey = wr->wr.rdma.rkey,
		.dma_length = left,
		.immediate = wr->imm_data,
	};

	if (!is_fetch(request)) {
		headers.opcode = data_opcode(wr->opcode, !offset, last);
	} else if (wr->opcode != IBV_WR_RDMA_READ) {
		bool swaps = wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;

		headers.opcode = swaps ? ROCE_COMPARE_SWAP : ROCE_FETCH_ADD;
		headers.rkey = wr->wr.atomic.rkey;
		headers.swap_or_add = swaps ? wr->wr.atomic.swap : wr->wr.atomic.compare_add;
		headers.compare = wr->wr.atomic.compare_add;
	}
	go_back_n_send(peer, headers, request->sge.addr + offset,
		       is_fetch(request) ? 0 : MIN(left, peer->mtu));
	requester->unacknowledged *= !headers.ack_request;
	requester->psn = last ? request->last_psn + 1 : requester->psn + 1;
	requester->cursor += last;
}

static bool may_send(struct go_back_n *peer, const struct gbn_request *request)
{
	struct gbn_requester *requester = &peer->requester;
	uint32_t fetches = 0;

	for (uint32_t i = requester->head; i != requester->cursor; i++)
		fetches += is_fetch(request_at(requester, i));
	return psn_distance(requester->completed_psn, requester->psn) <= MOST_UNACKNOWLEDGED &&
	       !(request->wr.send_flags & IBV_SEND_FENCE && fetches) &&
	       !(is_fetch(request) && fetches >= peer->attr.max_rd_atomic);
}

static void go_back(struct gbn_requester *requester)
{
	const struct gbn_request *oldest = request_at(requester, requester->head);

	requester->cursor = requester->head;
	requester->psn = requester->completed_psn;
	/* Its last packet may have been acknowledged while it was being sent again. */
	if (requester->psn == oldest->last_psn + 1)
		requester->psn--;
	requester->retried_at = requester->psn;
	requester->retrying = true;
	requester->waiting_for_receiver = false;
}

uint64_t go_back_n_run(struct go_back_n *peer)
{
	struct gbn_requester *requester = &peer->requester;
	uint64_t now = peer->host->engine.now;

	if (requester->head == requester->tail)
		return requester->deadline = NEVER;
	if (now >= requester->deadline)
		go_back(requester);
	if (now >= requester->deadline || requester->deadline == NEVER)
		requester->deadline = now + RETRY_AFTER;
	while (!requester->waiting_for_receiver && requester->cursor != requester->tail &&
	       may_send(peer, request_at(requester, requester->cursor)))
		send_next(peer, request_at(requester, requester->cursor));
	return requester->deadline;
}

static void progress_to(struct gbn_requester *requester, uint32_t psn)
{
	if (psn_distance(requester->completed_psn, psn) <= 0)
		return;
	requester->completed_psn += psn_distance(requester->completed_psn, psn);
	requester->retrying = false;
	if (!requester->waiting_for_receiver)
		requester->deadline = NEVER;
}

static void complete_oldest(struct gbn_requester *requester)
{
	const struct gbn_request *request = request_at(requester, requester->head++);
	struct ibv_wc wc = { .wr_id = request->wr.wr_id,
			     .opcode = operations[request->wr.opcode].completion,
			     .byte_len = request->sge.length };

	progress_to(requester, request->last_psn + 1);
	requester->within_read = false;
	if (request->wr.send_flags & IBV_SEND_SIGNALED)
		cq_push(requester->cq, &wc, false, NULL);
}

static void retry(struct gbn_requester *requester)
{
	if (!requester->retrying && !requester->waiting_for_receiver)
		go_back(requester);
}

static void take_data(struct go_back_n *peer, const struct gbn_request *request,
		      const struct rx_packet *packet)
{
	struct gbn_requester *requester = &peer->requester;
	uint32_t psn = requester->completed_psn, offset = (psn - request->first_psn) * peer->mtu;
	uint8_t *to = (uint8_t *)(uintptr_t)request->sge.addr + offset;

	require(is_fetch(request));
	require(!(packet->flags & IS_READ) == (request->wr.opcode != IBV_WR_RDMA_READ));
	require(!(packet->flags & ENDS_MESSAGE) == (psn != request->last_psn));
	require(packet->flags & STARTS_MESSAGE
			? !requester->within_read || psn == requester->retried_at
			: requester->within_read);
	if (packet->flags & IS_ATOMIC) {
		memcpy(to, &packet->headers.original, sizeof(uint64_t));
	} else {
		require(packet->length == MIN(peer->mtu, request->sge.length - offset));
		memcpy(to, packet->payload, packet->length);
	}
	requester->within_read = true;
}

static void take_nak(struct go_back_n *peer, const struct headers *headers)
{
	struct gbn_requester *requester = &peer->requester;

	progress_to(requester, headers->psn);
	if (headers->syndrome == NAK_SEQUENCE) {
		retry(requester);
		return;
	}
	require((headers->syndrome & SYNDROME_KIND) == SYNDROME_RNR);
	requester->waiting_for_receiver = true;
	requester->deadline = peer->host->engine.now + RNR_DELAY;
}

void go_back_n_take_response(struct go_back_n *peer, const struct rx_packet *packet)
{
	struct gbn_requester *requester = &peer->requester;
	const struct gbn_request *request = request_at(requester, requester->head);
	uint32_t psn = packet->headers.psn;

	/* Only a request that has been wholly sent since it last went back can be completed. */
	while (requester->head != requester->cursor && psn_distance(request->last_psn, psn) > 0) {
		if (is_fetch(request)) {
			retry(requester);
			return;
		}
		complete_oldest(requester);
		request = request_at(requester, requester->head);
	}

	bool sent = requester->head != requester->cursor;
	bool ends = !psn_distance(request->last_psn, psn);
	int32_t ahead = psn_distance(requester->completed_psn, psn);

	if (requester->head == requester->tail || psn_distance(request->last_psn, psn) > 0 ||
	    (ahead < 0 && !ends) || (is_fetch(request) && (ahead || !sent)))
		return;
	if (packet->headers.syndrome & SYNDROME_KIND) {
		take_nak(peer, &packet->headers);
		return;
	}
	/* As in rxe, nothing checks that a READ or an atomic is ended by a response of its kind. */
	if (packet->headers.opcode != ROCE_ACK)
		take_data(peer, request, packet);
	if (ends && sent)
		complete_oldest(requester);
	else
		progress_to(requester, psn + 1);
}
