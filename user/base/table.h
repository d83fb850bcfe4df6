/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A hash table from 32-bit numbers to the objects that hold its entries. All zeroes is empty. */
#pragma once

#include "base/util.h"

struct table_entry {
	struct table_entry *next;
	uint32_t key;
};

struct table {
	struct table_entry **buckets;
	uint32_t bucket_count;
	uint32_t count;
};

static inline struct table_entry **table_bucket(const struct table *table, uint32_t key)
{
	return &table->buckets[(uint64_t)(key * 0x9e3779b1U) * table->bucket_count >> 32];
}

static inline struct table_entry *table_find(const struct table *table, uint32_t key)
{
	struct table_entry *entry = table->count ? *table_bucket(table, key) : NULL;

	while (entry && entry->key != key)
		entry = entry->next;
	return entry;
}

/* The table must not change meanwhile. */
#define table_for_each(entry, table)                                              \
	for (uint32_t bucket = 0; bucket < (table)->bucket_count; bucket++)       \
		for (struct table_entry *entry = (table)->buckets[bucket]; entry; \
		     entry = entry->next)

/* Makes room for so many entries in all. Returns 0 or ENOMEM. */
int table_reserve(struct table *table, uint32_t count);
/* Returns 0 or ENOMEM. Entries with equal keys are reached through next, from the one found. */
int table_insert(struct table *table, struct table_entry *entry, uint32_t key);
void table_remove(struct table *table, struct table_entry *entry);
/* Frees the buckets, not the entries. */
void table_free(struct table *table);
