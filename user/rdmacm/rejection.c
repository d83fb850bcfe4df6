/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Logs why a connection was rejected. The client gets only a number, and the server nothing. */
#include "rdmacm/private.h"

#include "base/mtu.h"
#include "wire/cm.h"

static const char *cause_of(uint32_t reason)
{
	switch (reason) {
	case CM_REJECT_TIMEOUT:
		return "the peer has given up waiting";
	case CM_REJECT_UNSUPPORTED:
		return "the request does not have rdma_cm's IP header";
	case CM_REJECT_INVALID_ID:
		return "the peer no longer knows the connection";
	case CM_REJECT_NO_LISTENER:
		return "nobody listens on that port";
	case CM_REJECT_TRANSPORT:
		return "the two ends have different QP types";
	case CM_REJECT_STALE:
		return "an earlier connection has the same QP number or ID";
	case CM_REJECT_INVALID_GID:
		return "the request's addresses are not its packet's";
	case CM_REJECT_INVALID_SL:
		return "the service level is out of range";
	case CM_REJECT_INVALID_MTU:
		return "the client's path MTU does not fit the server's";
	case CM_REJECT_CONSUMER:
		return "the peer's program has rejected it, or has ended";
	case CM_REJECT_VENDOR_OPTION:
		return "the peer's program has called rdma_reject_ece";
	default:
		return "see the InfiniBand CM's reject reasons";
	}
}

void cma_log_rejection(const struct xroce_cm_event *news)
{
	log_debug("the connection was rejected, with status %u: %s", news->status,
		  cause_of(news->status));
}

void cma_log_refusal(const struct xroce_cm_event *news)
{
	struct gid_text client = gid_format(news->destination.gid);

	if (news->status == CM_REJECT_INVALID_MTU)
		log_debug("a request from %s was rejected, with status %u: its path MTU is larger "
			  "than this end's %u. Only an xroce client asks again with less.",
			  client.text, news->status, mtu_bytes(news->path.mtu));
	else
		log_debug("a request from %s was rejected, with status %u: %s", client.text,
			  news->status, cause_of(news->status));
}
