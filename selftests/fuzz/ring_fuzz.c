/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A peer on the memory link that rewrites the ring pair, also while it is being read. Its victim
 * must get nothing but packets that the guard would have let through, and all of a bystander's.
 */
#include "script.h"
#include "unit/support/neighbours.h"

static struct script script;
static struct neighbours *all;
static struct neighbour *liar, *victim, *bystander;

static uint32_t take_word(void)
{
	uint32_t high = take(&script);

	return high << 8 | take(&script);
}

static void rewrite(void)
{
	struct ring_pair_memory *memory = liar->ring_pairs[neighbour_index(victim)];
	uint8_t choice = take(&script), side = choice / 8 % 4 == 0;
	struct ring_ends *ends = &memory->ends[side];
	uint64_t *positions[] = { &ends->head, &ends->start, &ends->tail };
	uint64_t *position = positions[choice / 32 % 3];

	switch (choice % 8) {
	case 0:
		*position += (uint64_t)(int16_t)take_word() * RECORD_ALIGNMENT;
		break;
	case 1:
		*position ^= UINT64_C(1) << take(&script) % 64;
		break;
	case 2:
		ends->is_read = take(&script) % 2;
		ends->wants_wakeup = take(&script) % 2;
		break;
	case 3:
		/* To the last records before the ring's end. */
		ends->start = (ends->tail | (XROCE_RING_SIZE - 1)) + 1 -
			      (uint64_t)take(&script) * RECORD_ALIGNMENT;
		ends->head = ends->start + (uint64_t)take(&script) * RECORD_ALIGNMENT;
		break;
	default: {
		uint64_t at = MAX(ends->tail, ends->start) + take_word() % 1024;

		for (int count = choice % 8 - 3; count; count--)
			memory->bytes[side][at++ % XROCE_RING_SIZE] = take(&script);
	}
	}
}

static bool is_in_liars_ring(const uint8_t *bytes, size_t size)
{
	const uint8_t *ring = victim->ring_pairs[neighbour_index(liar)]->bytes[0];

	return bytes >= ring && bytes + size <= ring + XROCE_RING_SIZE;
}

static void receive(void *context, const struct rx_packet *packet)
{
	const uint8_t *gid = all->device.gids[1].raw;
	struct rx_packet before = *packet;
	uint8_t header[IPV4_HEADER_SIZE];

	if (packet->flags & HAS_DETH && packet->headers.source_qp == bystander->qpn) {
		require(!is_in_liars_ring(packet->payload, 0));
		neighbour_check(context, packet);
		return;
	}
	memcpy(header, packet->network_header, sizeof(header));
	if (take(&script) % 2)
		rewrite();
	require(!memcmp(header, packet->network_header, sizeof(header)));
	require(before.length == packet->length && packet->length <= XROCE_MAX_MTU);
	require(packet->flags == opcode_table[packet->headers.opcode].flags);
	require(!(packet->flags & HAS_DETH) || packet->headers.source_qp == liar->qpn);
	require(!memcmp(packet->sgid, gid, sizeof(packet->sgid)) &&
		!memcmp(packet->dgid, gid, sizeof(packet->dgid)));
	/* Or else it came by the ordinary link, and follows its own headers. */
	require(is_in_liars_ring(packet->payload, packet->length) ||
		(uintptr_t)packet->payload - (uintptr_t)packet->network_header < 128);
}

static void take_step(void)
{
	uint8_t choice = take(&script);
	uint32_t length = choice & 8 ? XROCE_MAX_MTU : choice / 16;

	switch (choice % 8) {
	case 0:
		all->path.header[all->path.header_size - UDP_HEADER_SIZE] = choice / 128;
		neighbour_send(liar, victim, length);
		break;
	case 1:
		neighbour_send(bystander, victim, length);
		break;
	case 2:
		for (int count = 1 + choice / 16 * 4; count; count--)
			neighbour_send(victim, liar, length);
		require(!neighbour_send(victim, bystander, length));
		neighbour_receive(bystander);
		require(bystander->received[1] == victim->sent[2]);
		break;
	case 3:
		link_receive(victim->link, all->now, receive, victim);
		break;
	case 4:
		all->now += choice / 8 * MILLISECOND;
		link_rest(victim->link);
		link_deadline(victim->link);
		break;
	default:
		rewrite();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	all = neighbours_open();
	liar = &all->of[0], victim = &all->of[1], bystander = &all->of[2];
	neighbours_introduce(liar, victim);
	neighbours_introduce(victim, liar);
	neighbours_introduce(bystander, victim);
	neighbours_introduce(victim, bystander);

	script = (struct script){ data, data + MIN(size, 512) };
	while (script.next < script.end)
		take_step();
	for (int i = 0; victim->received[2] != bystander->sent[1]; i++) {
		require(i < 1000);
		link_receive(victim->link, all->now, receive, victim);
	}
	neighbours_close(all);
	return 0;
}
