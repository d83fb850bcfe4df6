/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "wire/cm.h"

#include <arpa/inet.h>

#include "base/gid.h"

struct annex {
	uint8_t version; /* major and minor, both 0 */
	uint8_t ip_version; /* in the high four bits */
	__be16 source_port;
	uint8_t source[GID_SIZE]; /* an IPv4 address follows twelve zeroes */
	uint8_t destination[GID_SIZE];
};

_Static_assert(sizeof(struct annex) == CM_IP_HEADER_SIZE, "the annex has no padding");

void cm_add_ip_header(struct cm_message *request, const struct cm_ip_header *header)
{
	struct xroce_cm_offer *offer = &request->offer;
	bool ipv4 = gid_is_ipv4(header->destination.gid);
	size_t skip = ipv4 ? GID_IPV4_OFFSET : 0;
	struct annex annex = { .ip_version = (ipv4 ? 4 : 6) << 4,
			       .source_port = htons(header->source.service_port) };

	memcpy(annex.source + skip, header->source.gid + skip, GID_SIZE - skip);
	memcpy(annex.destination + skip, header->destination.gid + skip, GID_SIZE - skip);
	memmove(offer->data + sizeof(annex), offer->data, offer->data_length);
	memcpy(offer->data, &annex, sizeof(annex));
	offer->data_length += sizeof(annex);
	request->service_id = (uint64_t)header->port_space << 16 | header->destination.service_port;
}

bool cm_split_ip_header(const struct cm_message *request, struct cm_ip_header *header,
			struct xroce_cm_offer *offer)
{
	struct annex annex;

	memcpy(&annex, request->offer.data, sizeof(annex));
	if (request->service_id >> 32 || annex.version)
		return false;
	*header = (struct cm_ip_header){ .port_space = request->service_id >> 16,
					 .source.service_port = ntohs(annex.source_port),
					 .destination.service_port = request->service_id };
	if (annex.ip_version >> 4 == 4) {
		gid_from_ipv4(header->source.gid, annex.source + GID_IPV4_OFFSET);
		gid_from_ipv4(header->destination.gid, annex.destination + GID_IPV4_OFFSET);
	} else if (annex.ip_version >> 4 == 6) {
		memcpy(header->source.gid, annex.source, GID_SIZE);
		memcpy(header->destination.gid, annex.destination, GID_SIZE);
	} else {
		return false;
	}
	*offer = request->offer;
	offer->data_length -= sizeof(annex);
	memset(offer->data, 0, sizeof(offer->data));
	memcpy(offer->data, request->offer.data + sizeof(annex), offer->data_length);
	return true;
}
