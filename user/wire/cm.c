/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One table of fields for each message drives both building and parsing. */
#include "wire/cm.h"

#include <string.h>

enum {
	MAD_HEADER_SIZE = 24
};

/* Base version 1, class CM, class version 2, method Send. */
static const uint8_t mad_start[] = { 1, 7, 2, 3 };

struct field {
	uint16_t member; /* its offset in struct cm_message */
	uint16_t member_size;
	uint16_t first_bit;
	uint16_t width; /* in bits; above 64 it is a string of bytes */
	uint8_t shift; /* for a value that is scattered over several fields */
};

#define PART(name, byte, bit, bits, low_bit)                                           \
	{                                                                              \
		offsetof(struct cm_message, name), sizeof((struct cm_message){}.name), \
			8 * (byte) + (bit), bits, low_bit                              \
	}
#define FIELD(name, byte, bit, bits) PART(name, byte, bit, bits, 0)
#define BOTH_IDS FIELD(local_id, 0, 0, 32), FIELD(remote_id, 4, 0, 32)

static const struct field header_fields[] = {
	FIELD(transaction, 8, 0, 64),
	FIELD(attribute, 16, 0, 16),
	FIELD(offer.ece_options, 20, 0, 32),
};

static const struct field req_fields[] = {
	FIELD(local_id, 0, 0, 32),
	FIELD(offer.ece_vendor, 5, 0, 24),
	FIELD(service_id, 8, 0, 64),
	FIELD(guid, 16, 0, 64),
	FIELD(offer.qpn, 32, 0, 24),
	FIELD(offer.responder_resources, 35, 0, 8),
	FIELD(offer.initiator_depth, 39, 0, 8),
	FIELD(remote_response_timeout, 43, 0, 5),
	FIELD(transport, 43, 5, 2),
	FIELD(offer.flow_control, 43, 7, 1),
	FIELD(offer.psn, 44, 0, 24),
	FIELD(local_response_timeout, 47, 0, 5),
	FIELD(offer.retry_count, 47, 5, 3),
	FIELD(pkey, 48, 0, 16),
	FIELD(path.mtu, 50, 0, 4),
	FIELD(offer.rnr_retry_count, 50, 5, 3),
	FIELD(max_retries, 51, 0, 4),
	FIELD(offer.srq, 51, 4, 1),
	FIELD(extended_transport, 51, 5, 3),
	FIELD(local_lid, 52, 0, 16),
	FIELD(remote_lid, 54, 0, 16),
	FIELD(path.local_gid, 56, 0, 128),
	FIELD(path.remote_gid, 72, 0, 128),
	FIELD(path.flow_label, 88, 0, 20),
	FIELD(path.traffic_class, 92, 0, 8),
	FIELD(path.hop_limit, 93, 0, 8),
	FIELD(path.sl, 94, 0, 4),
	FIELD(path.ack_timeout, 95, 0, 5),
};

static const struct field mra_fields[] = {
	BOTH_IDS,
	FIELD(subject, 8, 0, 2),
	FIELD(service_timeout, 9, 0, 5),
};

static const struct field rej_fields[] = {
	BOTH_IDS,
	FIELD(subject, 8, 0, 2),
	FIELD(info_length, 9, 0, 7),
	FIELD(reason, 10, 0, 16),
	FIELD(info, 12, 0, 8 * CM_INFO_SIZE),
};

static const struct field rep_fields[] = {
	BOTH_IDS,
	FIELD(offer.qpn, 12, 0, 24),
	PART(offer.ece_vendor, 15, 0, 8, 16),
	FIELD(xrc_qpn, 16, 0, 24),
	PART(offer.ece_vendor, 19, 0, 8, 8),
	FIELD(offer.psn, 20, 0, 24),
	PART(offer.ece_vendor, 23, 0, 8, 0),
	FIELD(offer.responder_resources, 24, 0, 8),
	FIELD(offer.initiator_depth, 25, 0, 8),
	FIELD(ack_delay, 26, 0, 5),
	FIELD(offer.flow_control, 26, 7, 1),
	FIELD(offer.rnr_retry_count, 27, 0, 3),
	FIELD(offer.srq, 27, 3, 1),
	FIELD(guid, 28, 0, 64),
};

static const struct field id_fields[] = { BOTH_IDS };

static const struct field dreq_fields[] = {
	BOTH_IDS,
	FIELD(remote_qpn, 8, 0, 24),
};

static const struct field sidr_req_fields[] = {
	FIELD(local_id, 0, 0, 32),
	FIELD(pkey, 4, 0, 16),
	FIELD(service_id, 8, 0, 64),
};

static const struct field sidr_rep_fields[] = {
	FIELD(remote_id, 0, 0, 32),	     FIELD(reason, 4, 0, 8),
	PART(offer.ece_vendor, 6, 0, 16, 8), FIELD(offer.qpn, 8, 0, 24),
	PART(offer.ece_vendor, 11, 0, 8, 0), FIELD(service_id, 12, 0, 64),
	FIELD(offer.qkey, 20, 0, 32),
};

/* Private data fills the end of every message. */
static const struct layout {
	const struct field *fields;
	uint8_t field_count;
	uint8_t data_room;
} layouts[] = {
	[CM_REQ] = { req_fields, ARRAY_SIZE(req_fields), 92 },
	[CM_MRA] = { mra_fields, ARRAY_SIZE(mra_fields), 222 },
	[CM_REJ] = { rej_fields, ARRAY_SIZE(rej_fields), 148 },
	[CM_REP] = { rep_fields, ARRAY_SIZE(rep_fields), 196 },
	[CM_RTU] = { id_fields, ARRAY_SIZE(id_fields), 224 },
	[CM_DREQ] = { dreq_fields, ARRAY_SIZE(dreq_fields), 220 },
	[CM_DREP] = { id_fields, ARRAY_SIZE(id_fields), 224 },
	[CM_SIDR_REQ] = { sidr_req_fields, ARRAY_SIZE(sidr_req_fields), 216 },
	[CM_SIDR_REP] = { sidr_rep_fields, ARRAY_SIZE(sidr_rep_fields), 136 },
};

static uint64_t load_member(const void *member, size_t size)
{
	switch (size) {
	case 1:
		return *(const uint8_t *)member;
	case 2:
		return *(const uint16_t *)member;
	case 4:
		return *(const uint32_t *)member;
	default:
		return *(const uint64_t *)member;
	}
}

static void store_member(void *member, size_t size, uint64_t value)
{
	switch (size) {
	case 1:
		*(uint8_t *)member = value;
		break;
	case 2:
		*(uint16_t *)member = value;
		break;
	case 4:
		*(uint32_t *)member = value;
		break;
	default:
		*(uint64_t *)member = value;
	}
}

static void read_fields(struct cm_message *message, const uint8_t *bytes,
			const struct field *fields, size_t count)
{
	for (const struct field *field = fields; field < fields + count; field++) {
		void *member = (char *)message + field->member;
		unsigned int end = field->first_bit + field->width;
		uint64_t value = 0;

		if (field->width > 64) {
			memcpy(member, bytes + field->first_bit / 8, field->width / 8);
			continue;
		}
		for (unsigned int bit = field->first_bit; bit < end; bit++)
			value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
		store_member(member, field->member_size,
			     load_member(member, field->member_size) | value << field->shift);
	}
}

static void write_fields(const struct cm_message *message, uint8_t *bytes,
			 const struct field *fields, size_t count)
{
	for (const struct field *field = fields; field < fields + count; field++) {
		const void *member = (const char *)message + field->member;

		if (field->width > 64) {
			memcpy(bytes + field->first_bit / 8, member, field->width / 8);
			continue;
		}
		uint64_t value = load_member(member, field->member_size) >> field->shift;

		for (unsigned int bit = field->first_bit + field->width; bit-- > field->first_bit;
		     value >>= 1)
			bytes[bit / 8] |= (value & 1) << (7 - bit % 8);
	}
}

bool cm_parse(struct cm_message *message, const uint8_t *mad, size_t size)
{
	if (size != CM_MAD_SIZE || memcmp(mad, mad_start, sizeof(mad_start)) != 0)
		return false;
	memset(message, 0, sizeof(*message));
	read_fields(message, mad, header_fields, ARRAY_SIZE(header_fields));
	if (message->attribute < CM_REQ || message->attribute > CM_SIDR_REP)
		return false;
	const struct layout *layout = &layouts[message->attribute];

	read_fields(message, mad + MAD_HEADER_SIZE, layout->fields, layout->field_count);
	message->offer.data_length = layout->data_room;
	memcpy(message->offer.data, mad + CM_MAD_SIZE - layout->data_room, layout->data_room);
	return true;
}

void cm_build(const struct cm_message *message, uint8_t mad[CM_MAD_SIZE])
{
	const struct layout *layout = &layouts[message->attribute];

	memset(mad, 0, CM_MAD_SIZE);
	memcpy(mad, mad_start, sizeof(mad_start));
	write_fields(message, mad, header_fields, ARRAY_SIZE(header_fields));
	write_fields(message, mad + MAD_HEADER_SIZE, layout->fields, layout->field_count);
	memcpy(mad + CM_MAD_SIZE - layout->data_room, message->offer.data,
	       MIN(message->offer.data_length, layout->data_room));
}
