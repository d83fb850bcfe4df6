/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The connection manager's datagrams (InfiniBand volume 1, chapter 12) and their IP annex (A11). */
#pragma once

#include "base/util.h"
#include "xroce/cm_protocol.h"

enum {
	CM_MAD_SIZE = 256,
	CM_INFO_SIZE = 72,
	CM_IP_HEADER_SIZE = 36,
};

enum cm_attribute {
	CM_REQ = 0x10,
	CM_MRA = 0x11,
	CM_REJ = 0x12,
	CM_REP = 0x13,
	CM_RTU = 0x14,
	CM_DREQ = 0x15,
	CM_DREP = 0x16,
	CM_SIDR_REQ = 0x17,
	CM_SIDR_REP = 0x18,
};

/* The message that an MRA or a REJ answers. */
enum cm_subject {
	CM_ABOUT_REQ,
	CM_ABOUT_REP,
	CM_ABOUT_OTHER,
};

enum cm_reject_reason {
	CM_REJECT_TIMEOUT = 4,
	CM_REJECT_UNSUPPORTED = 5,
	CM_REJECT_INVALID_ID = 6,
	CM_REJECT_NO_LISTENER = 8,
	CM_REJECT_TRANSPORT = 9,
	CM_REJECT_STALE = 10,
	CM_REJECT_INVALID_GID = 12,
	CM_REJECT_INVALID_SL = 14,
	CM_REJECT_INVALID_MTU = 26,
	CM_REJECT_CONSUMER = 28,
	CM_REJECT_VENDOR_OPTION = 35,
};

enum cm_sidr_status {
	CM_SIDR_SUCCESS,
	CM_SIDR_NO_LISTENER,
	CM_SIDR_REJECTED,
};

enum cm_transport {
	CM_TRANSPORT_RC,
	CM_TRANSPORT_UC,
	CM_TRANSPORT_RD,
	CM_TRANSPORT_EXTENDED,
};

enum {
	CM_EXTENDED_XRC = 1
};

/*
 * Any message, in host order, with "local" meaning its sender. Fields that its attribute lacks are
 * zero after parsing, and ignored in building. A timeout t stands for 4.096 us * 2^t.
 */
struct cm_message {
	uint64_t transaction;
	uint64_t service_id;
	uint64_t guid;
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t remote_qpn; /* DREQ */
	uint32_t xrc_qpn; /* REP: an XRC target's number, in place of offer.qpn */
	uint16_t attribute;
	uint16_t pkey;
	uint16_t local_lid;
	uint16_t remote_lid;
	uint16_t reason; /* REJ, and the status of a SIDR_REP */
	uint8_t transport;
	uint8_t extended_transport;
	uint8_t remote_response_timeout;
	uint8_t local_response_timeout;
	uint8_t max_retries;
	uint8_t ack_delay;
	uint8_t subject;
	uint8_t service_timeout;
	uint8_t info_length;
	uint8_t info[CM_INFO_SIZE];
	struct xroce_cm_path path;
	struct xroce_cm_offer offer;
};

/* False for anything but a whole CM message of an attribute above. */
bool cm_parse(struct cm_message *message, const uint8_t *mad, size_t size);
/* Cuts each value to its field's width, and the private data to its room. */
void cm_build(const struct cm_message *message, uint8_t mad[CM_MAD_SIZE]);

/* The annex puts the destination port in the service ID, and the rest before the private data. */
struct cm_ip_header {
	uint16_t port_space;
	struct xroce_cm_address source;
	struct xroce_cm_address destination;
};

/* The private data must leave CM_IP_HEADER_SIZE bytes of room. */
void cm_add_ip_header(struct cm_message *request, const struct cm_ip_header *header);
/* Gives the header, and the offer without it. False if the request is not for an IP service. */
bool cm_split_ip_header(const struct cm_message *request, struct cm_ip_header *header,
			struct xroce_cm_offer *offer);
