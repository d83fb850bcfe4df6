/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Wording takes much stack, so the functions that do it are never inlined. */
#include "transport/explain.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "transport/qp.h"

struct wording {
	struct incident incident;
	size_t length;
	char text[XROCE_INCIDENT_SIZE];
};

static void add_list(struct wording *wording, const char *format, va_list arguments)
{
	wording->length += vsnprintf(wording->text + wording->length,
				     sizeof(wording->text) - wording->length, format, arguments);
	wording->length = MIN(wording->length, sizeof(wording->text) - 1);
}

__attribute__((format(printf, 2, 3))) static void add(struct wording *wording, const char *format,
						      ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_list(wording, format, arguments);
	va_end(arguments);
}

static void tell(struct engine *engine, struct wording *wording)
{
	/* What it drops once it has failed is no news. */
	if (wording->incident.is_fatal)
		wording->incident.qp->explained |= 1 << cause_kind(CAUSE_IN_ERROR);
	wording->incident.text = wording->text;
	engine->ops->explain(engine, &wording->incident);
}

static void add_gid(struct wording *wording, const char *before, const uint8_t *gid)
{
	add(wording, "%s%s", before, gid_format(gid).text);
}

/* Programs print their PSNs in hexadecimal, and tshark in decimal. */
static void add_psns(struct wording *wording, uint32_t psn, uint32_t expected)
{
	psn &= ROCE_PSN_MASK;
	expected &= ROCE_PSN_MASK;
	add(wording, "; PSN %u, expected %u (0x%06x, 0x%06x)", psn, expected, psn, expected);
}

static void add_rights(struct wording *wording, uint32_t access)
{
	static const char *const names[] = { "LOCAL_WRITE", "REMOTE_WRITE", "REMOTE_READ",
					     "REMOTE_ATOMIC", "MW_BIND" };
	size_t start = wording->length;

	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++)
		if (access >> bit & 1)
			add(wording, "%s%s", wording->length > start ? "|" : "", names[bit]);
	if (wording->length == start)
		add(wording, "none");
}

static void add_key(struct wording *wording, const char *name, uint32_t key)
{
	wording->incident.key = key;
	add(wording, "; %s %#x", name, key);
}

static void add_range(struct wording *wording, uint64_t address, uint64_t length)
{
	add(wording, ", %" PRIu64 " bytes at %#" PRIx64, length, address);
}

static void add_bounds(struct wording *wording, uint32_t value)
{
	const struct key *key = key_find(wording->incident.qp->engine, value);

	if (!key)
		return;
	add(wording, "; the %s has %" PRIu64 " bytes, from %#" PRIx64 " to %#" PRIx64 ", rights ",
	    key->is_window ? "window" : "region", key->length, key->iova, key->iova + key->length);
	add_rights(wording, key->access);
}

static void add_remote_access(struct wording *wording, const struct remote_access *access)
{
	add_key(wording, "rkey", access->rkey);
	add_range(wording, access->address, access->length);
	add_bounds(wording, access->rkey);
}

static void add_faulty_sge(struct wording *wording, const struct sge_list *list, uint32_t rights,
			   uint32_t length)
{
	const struct ibv_sge *sge;

	memory_find_fault(wording->incident.qp->engine, list, rights, length, &sge);
	if (!sge)
		return;
	add_key(wording, "lkey", sge->lkey);
	add_range(wording, sge->addr, sge->length);
	add(wording, " in sg_list[%td]", sge - list->sges);
	add_bounds(wording, sge->lkey);
}

static bool is_about_lkey(enum cause cause)
{
	return cause_kind(cause) == INCIDENT_BAD_LKEY || cause == CAUSE_LKEY_MEMORY_GONE;
}

static bool is_about_rkey(enum cause cause)
{
	return cause_kind(cause) == INCIDENT_BAD_RKEY || cause == CAUSE_RKEY_MEMORY_GONE ||
	       cause == CAUSE_MISALIGNED;
}

static void add_target(struct wording *wording, const struct send_wqe *wqe)
{
	if (wqe->opcode == IBV_WR_FLUSH) {
		add_key(wording, "rkey", wqe->flush.request.rkey);
		add_range(wording, wqe->flush.request.address, wqe->flush.request.length);
	} else if (wqe->opcode == IBV_WR_BIND_MW) {
		add_key(wording, "rkey", wqe->bind.rkey);
		add_range(wording, wqe->bind.address, wqe->bind.length);
		add_bounds(wording, wqe->bind.lkey);
	} else if (wqe->opcode == IBV_WR_SEND_WITH_INV || wqe->opcode == IBV_WR_LOCAL_INV) {
		add_key(wording, "rkey", wqe->immediate);
	} else if (operations[wqe->opcode].completion != IBV_WC_SEND) {
		add_key(wording, "rkey", wqe->remote.rkey);
		add_range(wording, wqe->remote.address, wqe->length);
	}
}

static __attribute__((noinline)) void word_send(struct qp *qp, const struct send_wqe *wqe)
{
	enum cause cause = wqe->cause;
	struct wording wording = { .incident = { cause_kind(cause), qp, .is_fatal = true,
						 .is_requester = true, .has_wr_id = true,
						 .wr_id = wqe->wr_id } };

	add(&wording, "work request %#" PRIx64 " (PSN %u, %u bytes)", wqe->wr_id,
	    (uint32_t)qp->requester.oldest & ROCE_PSN_MASK, wqe->length);
	if (qp->service != ROCE_UD && !operations[wqe->opcode].local) {
		add(&wording, " to QP 0x%06x", qp->attr.dest_qp_num);
		add_gid(&wording, " at ", qp->attr.ah_attr.grh.dgid.raw);
	}
	add(&wording, " failed: %s", cause_text(cause));
	if (is_about_lkey(cause))
		add_faulty_sge(&wording,
			       &(struct sge_list){ qp->domain, wqe->sges, wqe->sge_count },
			       wqe_local_rights(wqe), wqe->length);
	else if (is_about_rkey(cause) || operations[wqe->opcode].local)
		add_target(&wording, wqe);
	else if (cause == CAUSE_DATAGRAM_TOO_LONG)
		add(&wording, "; MTU %u", qp->mtu);
	tell(qp->engine, &wording);
}

static void add_packet(struct wording *wording, const struct rx_packet *packet)
{
	add(wording, "%s (PSN %u)",
	    opcode_table[packet->headers.opcode].name ?: "a packet of an unknown kind",
	    packet->headers.psn & ROCE_PSN_MASK);
	add_gid(wording, " from ", packet->sgid);
}

static const char *service_name(unsigned int service)
{
	if (service == ROCE_RC || service == ROCE_UC)
		return service == ROCE_RC ? "RC" : "UC";
	return service == ROCE_UD ? "UD" : "XRC";
}

/* What the QP has in the place where the packet does not fit it. */
static void add_mismatch(struct wording *wording, const struct rx_packet *packet, enum cause cause)
{
	const struct qp *qp = wording->incident.qp;
	const struct headers *headers = &packet->headers;

	switch (cause) {
	case CAUSE_PSN_BEHIND:
	case CAUSE_PSN_AHEAD:
		add_psns(wording, headers->psn, qp->responder.expected);
		break;
	case CAUSE_PEER_EXPECTS_LATER:
	case CAUSE_PEER_EXPECTS_EARLIER:
		add_psns(wording, qp->attr.sq_psn,
			 headers->psn + !(headers->syndrome & SYNDROME_KIND));
		break;
	case CAUSE_WRONG_HOST:
		add_gid(wording, "; GID ", packet->dgid);
		break;
	case CAUSE_WRONG_TYPE:
		add(wording, "; %s, expected %s", service_name(headers->opcode & ROCE_SERVICE_MASK),
		    service_name(qp->service));
		break;
	case CAUSE_WRONG_GID:
		add_gid(wording, "; GID ", packet->sgid);
		add_gid(wording, ", expected ", qp->attr.ah_attr.grh.dgid.raw);
		break;
	case CAUSE_WRONG_QKEY:
		add(wording, "; Q_Key %#x, expected %#x", headers->qkey, qp->attr.qkey);
		break;
	case CAUSE_PACKET_LENGTH:
		add(wording, " It has %u bytes, and the path MTU is %u", packet->length, qp->mtu);
		break;
	case CAUSE_QP_LACKS_RIGHT:
		add(wording, "; rights ");
		add_rights(wording, qp->attr.qp_access_flags);
		break;
	case CAUSE_TOO_MANY_READS:
		add(wording, "; it is %u", qp->attr.max_dest_rd_atomic);
		break;
	case CAUSE_NO_XRC_SRQ:
		add(wording, "; SRQ %#x", headers->srq_number);
		break;
	case CAUSE_INVALIDATE_NO_WINDOW:
	case CAUSE_INVALIDATE_TYPE_1:
	case CAUSE_INVALIDATE_OTHER_QP:
		add_key(wording, "rkey", headers->invalidate_rkey);
		break;
	default:
		break;
	}
}

static void add_receive(struct wording *wording, const struct rx_packet *packet, enum cause cause)
{
	const struct qp *qp = wording->incident.qp;
	const struct recv_wqe *wqe = qp->responder.receive;
	struct sge_list list = receive_list(qp);
	bool datagram = qp->service == ROCE_UD;
	uint32_t length = packet->length + (datagram ? 0 : qp->responder.offset);

	wording->incident.has_wr_id = true;
	wording->incident.wr_id = wqe->wr_id;
	if (cause == CAUSE_RECEIVE_TOO_SHORT || cause == CAUSE_NO_ROOM_FOR_GRH)
		add(wording, "; the message has %s%u bytes",
		    packet->flags & ENDS_MESSAGE ? "" : "more than ", length);
	add(wording, "; receive %#" PRIx64 " has %u bytes", wqe->wr_id, wqe->length);
	if (is_about_lkey(cause))
		add_faulty_sge(wording, &list, IBV_ACCESS_LOCAL_WRITE,
			       length + (datagram ? ROCE_GRH_SIZE : 0));
}

static __attribute__((noinline)) void word_packet(struct qp *qp, const struct rx_packet *packet,
						  enum cause cause, bool is_fatal)
{
	struct wording wording = { .incident = { cause_kind(cause), qp, is_fatal,
						 .is_requester = packet->flags & IS_RESPONSE } };
	/* Only a WRITE's first packet names its range. */
	struct remote_access access =
		packet->flags & IS_WRITE ? qp->responder.target : request_access(qp, packet, 0);

	add_packet(&wording, packet);
	add(&wording, " %s: %s", is_fatal ? "failed" : "was not taken", cause_text(cause));
	add_mismatch(&wording, packet, cause);
	if (is_about_rkey(cause))
		add_remote_access(&wording, &access);
	if (qp->responder.has_receive && packet->flags & (IS_SEND | HAS_IMMEDIATE))
		add_receive(&wording, packet, cause);
	tell(qp->engine, &wording);
}

static __attribute__((noinline)) void word_reply(struct qp *qp, const struct reply *reply,
						 enum cause cause)
{
	struct wording wording = { .incident = { cause_kind(cause), qp, .is_fatal = true } };

	add(&wording, "the response to a READ (PSN %u) failed: %s", reply->psn & ROCE_PSN_MASK,
	    cause_text(cause));
	add_remote_access(&wording, &reply->source);
	tell(qp->engine, &wording);
}

static __attribute__((noinline)) void word_no_qp(struct engine *engine,
						 const struct rx_packet *packet)
{
	struct wording wording = { .incident.kind = INCIDENT_NO_QP };

	add_packet(&wording, packet);
	add(&wording, " for QP 0x%06x was not taken: %s", packet->headers.dest_qp,
	    cause_text(CAUSE_NO_QP));
	tell(engine, &wording);
}

static __attribute__((noinline)) void word_lost_completion(struct qp *qp)
{
	struct wording wording = { .incident = { INCIDENT_OTHER, qp, .is_fatal = true } };

	add(&wording, "%s", cause_text(CAUSE_CQ_FULL));
	tell(qp->engine, &wording);
}

static __attribute__((noinline)) void word_freely(struct qp *qp, const char *format,
						  va_list arguments)
{
	struct wording wording = { .incident = { INCIDENT_OTHER, qp, .is_fatal = true } };

	add_list(&wording, format, arguments);
	tell(qp->engine, &wording);
}

/* Returns whether anybody would read more. What brought a QP to ERR stays its last error. */
static bool publish(struct qp *qp, enum cause cause, uint32_t psn)
{
	if (qp->state != IBV_QPS_ERR) {
		qp->stats->last_error = cause;
		qp->stats->last_error_psn = psn;
	}
	return qp->engine->ops->explain;
}

void explain_send(struct qp *qp, const struct send_wqe *wqe)
{
	if (publish(qp, wqe->cause, qp->requester.oldest & ROCE_PSN_MASK))
		word_send(qp, wqe);
}

void explain_failure(struct qp *qp, const struct rx_packet *packet, enum cause cause)
{
	if (publish(qp, cause, packet->headers.psn))
		word_packet(qp, packet, cause, true);
}

void explain_drop(struct qp *qp, const struct rx_packet *packet, enum cause cause)
{
	unsigned int bit = 1 << cause_kind(cause);

	if (publish(qp, cause, packet->headers.psn) && !(qp->explained & bit))
		word_packet(qp, packet, cause, false);
	qp->explained |= bit;
}

void explain_reply(struct qp *qp, const struct reply *reply, enum cause cause)
{
	if (publish(qp, cause, reply->psn & ROCE_PSN_MASK))
		word_reply(qp, reply, cause);
}

void explain_lost_completion(struct qp *qp)
{
	if (publish(qp, CAUSE_CQ_FULL, XROCE_NO_PSN))
		word_lost_completion(qp);
}

void explain_no_qp(struct engine *engine, const struct rx_packet *packet)
{
	if (!engine->ops->explain || engine->now < engine->no_qp_quiet_until)
		return;
	engine->no_qp_quiet_until = engine->now + SECOND;
	word_no_qp(engine, packet);
}

void qp_explain(struct qp *qp, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (publish(qp, CAUSE_IMPOSED, XROCE_NO_PSN))
		word_freely(qp, format, arguments);
	va_end(arguments);
}
