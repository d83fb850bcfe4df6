/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "wire/echo.h"

#include <string.h>

#include "base/bytes.h"

enum {
	VERSION = 1,
	VENDOR_CLASS = 0x0e,
	ATTRIBUTE = 0x7872,
	GET = 0x01,
	GET_RESPONSE = 0x81,

	METHOD_OFFSET = 3,
	STATUS_OFFSET = 4,
	ID_OFFSET = 8,
	ATTRIBUTE_OFFSET = 16,
};

static const uint8_t start[METHOD_OFFSET] = { VERSION, VENDOR_CLASS, VERSION };

void echo_build(const struct echo *echo, uint8_t header[ECHO_HEADER_SIZE])
{
	memset(header, 0, ECHO_HEADER_SIZE);
	memcpy(header, start, sizeof(start));
	header[METHOD_OFFSET] = echo->is_answer ? GET_RESPONSE : GET;
	store_be64(header + ID_OFFSET, echo->id);
	store_be16(header + ATTRIBUTE_OFFSET, ATTRIBUTE);
}

bool echo_parse(struct echo *echo, const uint8_t *payload, size_t size)
{
	if (size < ECHO_HEADER_SIZE || memcmp(payload, start, sizeof(start)) != 0 ||
	    load_be16(payload + ATTRIBUTE_OFFSET) != ATTRIBUTE)
		return false;
	*echo = (struct echo){ .id = load_be64(payload + ID_OFFSET),
			       .is_answer = payload[METHOD_OFFSET] == GET_RESPONSE,
			       .refused = load_be16(payload + STATUS_OFFSET) };
	return echo->is_answer || payload[METHOD_OFFSET] == GET;
}
