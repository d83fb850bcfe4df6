/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/qp.h"

enum {
	ACK_REQUEST_INTERVAL = 32
};

static void charge(struct qp *qp, uint32_t packets)
{
	struct requester *requester = &qp->requester;

	qp->engine->in_flight -= requester->charged;
	requester->awaited = packets;
	requester->charged = congestion_charge(&requester->congestion, packets);
	qp->engine->in_flight += requester->charged;
}

void requester_discharge(struct qp *qp, int64_t most)
{
	charge(qp, MIN(qp->requester.awaited, most));
}

void requester_stop(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->cursor = requester->started = qp->sq.ring.head;
	requester->oldest = requester->next = requester->peer_next = requester->unused;
	requester->unassigned = requester->unused;
	requester->paced_until = 0;
	requester_discharge(qp, 0);
	reorder_buffer_clear(&requester->responses);
	list_remove(&qp->sending_link);
	recovery_stop(qp);
}

void requester_rewind(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->cursor = qp->sq.ring.head;
	requester->next = requester->oldest;
	requester->open_reads = 0;
	requester_discharge(qp, 0);
	qp_wake_sending(qp);
}

void requester_start(struct qp *qp, uint32_t psn)
{
	struct requester *requester = &qp->requester;

	requester_stop(qp);
	/* A whole round of PSNs ahead, so that 0 can mean "none". */
	*requester = (struct requester){ .unused = (psn & ROCE_PSN_MASK) + ROCE_PSN_MASK + 1 };
	qp->stats->send_psn = requester->unused;
	list_init(&requester->responses.packets);
	congestion_init(&requester->congestion);
	requester_stop(qp);
}

static int map_payload(struct qp *qp, struct send_wqe *wqe, uint32_t offset, uint32_t length,
		       struct iovec *pieces)
{
	struct sge_list list = { qp->domain, wqe->sges, wqe->sge_count };
	uint32_t rights = wqe_local_rights(wqe);

	if (!(wqe->flags & IBV_SEND_INLINE))
		return memory_map_local(qp->engine, &list, rights, offset, length, pieces);
	pieces[0] = (struct iovec){ (uint8_t *)wqe->sges + offset, length };
	return 1;
}

__attribute__((cold, noinline)) void requester_fail_memory(struct qp *qp, struct send_wqe *wqe)
{
	struct sge_list list = { qp->domain, wqe->sges, wqe->sge_count };
	const struct ibv_sge *faulty;

	wqe_fail(wqe, IBV_WC_LOC_PROT_ERR,
		 memory_find_fault(qp->engine, &list, wqe_local_rights(wqe), wqe->length, &faulty));
}

static void address_flush(const struct send_wqe *wqe, struct headers *headers)
{
	const struct flush_request *flush = &wqe->flush.request;

	headers->srq_number = wqe->flush.srq_number;
	headers->address = flush->address;
	headers->rkey = flush->rkey;
	headers->dma_length = flush->length;
	headers->placement = flush->placement;
	headers->selectivity = flush->selectivity;
}

static void address_packet(const struct qp *qp, const struct send_wqe *wqe,
			   struct tx_packet *packet)
{
	struct headers *headers = &packet->headers;

	if (qp->service == ROCE_UD) {
		packet->path = &wqe->datagram.path;
		headers->dest_qp = wqe->datagram.qpn;
		headers->qkey = wqe->datagram.qkey;
		headers->source_qp = qp_number(qp);
		return;
	}
	if (unlikely(wqe->opcode == IBV_WR_FLUSH)) {
		address_flush(wqe, headers);
		return;
	}
	headers->srq_number = wqe->remote.srq_number;
	headers->address = wqe->remote.address;
	headers->rkey = wqe->remote.rkey;
	headers->dma_length = wqe->length;
	headers->swap_or_add = wqe->remote.swap_or_add;
	headers->compare = wqe->remote.compare;
}

int requester_send(struct qp *qp, struct send_wqe *wqe, int64_t psn, int64_t end, bool ack_request)
{
	const struct operation *operation = &operations[wqe->opcode];
	uint32_t offset = (psn - wqe->first_psn) * qp->mtu;
	uint32_t length = MIN((end - psn) * qp->mtu, wqe->length - offset);
	bool first = !offset || operation->answered,
	     last = end == wqe_end(wqe) || operation->answered;
	uint8_t beginning = last ? operation->only : operation->first;
	uint8_t sequel = last ? operation->last : operation->middle;
	struct iovec pieces[XROCE_MAX_SGE];
	struct tx_packet packet = {
		.headers = {
			.opcode = qp->service | (first ? beginning : sequel),
			.ack_request = ack_request,
			.psn = psn,
			.invalidate_rkey = wqe->immediate,
		},
		.payload = pieces,
		.udp_checksum = wqe->flags & IBV_SEND_IP_CSUM,
	};
	int count = operation->fetches ? 0 : map_payload(qp, wqe, offset, length, pieces);

	packet.headers.solicited =
		last && wqe->flags & IBV_SEND_SOLICITED &&
		opcode_table[packet.headers.opcode].flags & (IS_SEND | HAS_IMMEDIATE);
	address_packet(qp, wqe, &packet);
	if (operation->fetches) {
		packet.headers.address += offset;
		packet.headers.dma_length = length;
	} else {
		packet.payload_count = count;
		packet.length = length;
	}

	int error = count < 0 ? EFAULT : qp_transmit(qp, &packet);

	if (error == EFAULT)
		requester_fail_memory(qp, wqe);
	if (!error && psn < qp->requester.unused)
		recovery_resent(qp, wqe, psn, end);
	return error;
}

static void run_local(struct qp *qp, struct send_wqe *wqe)
{
	bool binds = wqe->opcode == IBV_WR_BIND_MW;
	enum cause refusal = binds ? window_bind(qp->engine, qp->domain, qp_number(qp), &wqe->bind)
				   : window_invalidate(qp->engine, qp->domain, 0, wqe->immediate);

	if (refusal)
		wqe_fail(wqe, binds ? IBV_WC_MW_BIND_ERR : IBV_WC_LOC_QP_OP_ERR, refusal);
}

static bool is_checked_as_it_leaves(const struct qp *qp, const struct send_wqe *wqe)
{
	return wqe->length <= qp->mtu && !operations[wqe->opcode].fetches;
}

/* Rules know a request by its first packet. */
static enum ibv_wc_status pick_status(struct qp *qp, const struct send_wqe *wqe)
{
	const struct operation *operation = &operations[wqe->opcode];
	bool is_short = wqe->length <= qp->mtu || operation->answered;

	return qp->engine->ops->pick_status(
		qp, qp->service | (is_short ? operation->only : operation->first),
		qp->service == ROCE_UD ? &wqe->datagram.path : &qp->path);
}

/* Checks the request as a whole, so that none of a bad one is sent, and gives it its PSNs. */
static void start(struct qp *qp, struct send_wqe *wqe)
{
	const struct operation *operation = &operations[wqe->opcode];
	struct iovec pieces[XROCE_MAX_SGE];
	enum ibv_wc_status status;

	wqe->first_psn = qp->requester.unassigned;
	wqe->packets = 0;
	if (operation->local)
		run_local(qp, wqe);
	else if (unlikely(qp->engine->ops->pick_status) && (status = pick_status(qp, wqe)))
		wqe_fail(wqe, status, CAUSE_FAULT_RULE);
	else if (qp->service == ROCE_UD && wqe->length > qp->mtu)
		wqe_fail(wqe, IBV_WC_LOC_LEN_ERR, CAUSE_DATAGRAM_TOO_LONG);
	else if (operation->answered && !qp->attr.max_rd_atomic)
		wqe_fail(wqe, IBV_WC_LOC_QP_OP_ERR, CAUSE_NO_READS);
	else if (!is_checked_as_it_leaves(qp, wqe) &&
		 map_payload(qp, wqe, 0, wqe->length, pieces) < 0)
		requester_fail_memory(qp, wqe);
	else
		wqe->packets = packets_for(wqe->length, qp->mtu);
	qp->requester.unassigned += wqe->packets;
	qp->requester.started++;
}

static bool may_start(const struct qp *qp, const struct send_wqe *wqe)
{
	if (qp->state != IBV_QPS_RTS)
		return false;
	if (!(wqe->flags & IBV_SEND_FENCE))
		return true;
	/* A fence waits for READs and atomics (section 10.8.3.3), a local one for all (10.6.5.1).
	 */
	return operations[wqe->opcode].local ? qp->requester.oldest == qp->requester.next
					     : !qp->requester.open_reads;
}

/* The request that holds the next PSN, or NULL. */
static struct send_wqe *current_request(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	for (; requester->cursor != qp->sq.ring.tail; requester->cursor++) {
		struct send_wqe *wqe = ring_at(&qp->sq.ring, requester->cursor);

		if (requester->cursor == requester->started) {
			if (!may_start(qp, wqe))
				return NULL;
			start(qp, wqe);
		}
		if (wqe->status)
			return NULL;
		if (requester->next < wqe_end(wqe))
			return wqe;
	}
	return NULL;
}

static void note_in_flight(struct qp *qp, int64_t end, bool answered, bool ack_request)
{
	struct requester *requester = &qp->requester;
	uint32_t packets = end - requester->next;

	requester->open_reads += answered;
	requester->since_ack_request = ack_request ? 0 : requester->since_ack_request + 1;
	charge(qp, requester->awaited + packets);
	if (ack_request && requester->next == requester->unused)
		recovery_time_packet(qp, end - 1);
}

/* Returns as ops->transmit, EBUSY while the QP's window is shut, or ENOBUFS for the engine's. */
static int send_next(struct qp *qp, struct send_wqe *wqe, bool ends_turn)
{
	struct requester *requester = &qp->requester;
	bool answered = operations[wqe->opcode].answered, reliable = qp_is_reliable(qp);
	int64_t end = answered ? read_part_end(wqe, requester->next) : requester->next + 1;
	bool one_at_a_time = requester->recovery.after_rnr || requester->congestion.probe_rtt;
	uint32_t window = one_at_a_time ? 1 : congestion_window(&requester->congestion);
	int64_t spare = requester->oldest + window - end;

	if (reliable && requester->next > requester->oldest &&
	    (spare < 0 || (answered && requester->open_reads >= qp->attr.max_rd_atomic)))
		return EBUSY;

	uint32_t cost = congestion_charge(&requester->congestion, end - requester->next);

	if (reliable && !engine_has_room(qp->engine, cost))
		return ENOBUFS;

	/* Whatever makes the sender wait must be preceded by a request for the ACK that it waits
	 * for. */
	bool ack_request = reliable &&
			   (answered || end == wqe_end(wqe) || spare <= 0 || ends_turn ||
			    qp->engine->in_flight + cost >= qp->engine->window ||
			    requester->since_ack_request + 1 >=
				    MIN(ACK_REQUEST_INTERVAL, MIN(window, qp->engine->window) / 2));
	int error = requester_send(qp, wqe, requester->next, end, ack_request);

	if (error)
		return error;
	if (reliable)
		note_in_flight(qp, end, answered, ack_request);
	else
		requester->peer_next = end;
	requester->next = end;
	requester->unused = MAX(requester->unused, end);
	return 0;
}

static void pace(struct qp *qp, uint32_t packets)
{
	struct requester *requester = &qp->requester;

	requester->paced_until = congestion_sent(&requester->congestion, qp->engine->now, packets,
						 requester->next - requester->oldest);
	if (requester->paced_until)
		qp_update_timer(qp);
}

enum turn requester_take_turn(struct qp *qp, uint32_t *sent)
{
	struct requester *requester = &qp->requester;
	uint32_t packets = 0, bytes = 0, turn_bytes = qp_turn_bytes(qp);
	int64_t first = requester->next;
	bool over = false;
	struct send_wqe *wqe;
	int error = 0;

	if (requester->recovery.rnr_until || requester->paced_until || qp->paused_until)
		return TURN_DONE;
	while (!over && !error && (wqe = current_request(qp))) {
		bytes += operations[wqe->opcode].fetches ? 0 : MIN(wqe->length, qp->mtu);
		over = ++packets == TURN_PACKETS || bytes >= turn_bytes;
		error = send_next(qp, wqe, over);
	}
	*sent += over ? TURN_PACKETS : packets;
	qp->stats->send_psn = requester->unused;

	if (requester->next > first && qp_is_reliable(qp))
		pace(qp, requester->next - first);
	if (qp_is_reliable(qp))
		recovery_start_timers(qp);
	completer_retire(qp);
	if (!qp_can_send(qp))
		return TURN_DONE;
	if (error == EAGAIN)
		return TURN_NO_ROOM;
	if (error == ENOBUFS && requester->next == first) {
		qp->engine->wanted = READ_PART_PACKETS;
		return TURN_STARVED;
	}
	return error == ENOBUFS || (over && !error) ? TURN_MORE : TURN_DONE;
}
