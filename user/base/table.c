/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/table.h"

#include <errno.h>
#include <stdlib.h>

static void link_entry(struct table *table, struct table_entry *entry)
{
	struct table_entry **bucket = table_bucket(table, entry->key);

	entry->next = *bucket;
	*bucket = entry;
}

static int grow(struct table *table)
{
	struct table grown = { .bucket_count = MAX(16, 2 * table->bucket_count),
			       .count = table->count };

	grown.buckets = calloc(grown.bucket_count, sizeof(struct table_entry *));
	if (!grown.buckets)
		return ENOMEM;
	for (uint32_t i = 0; i < table->bucket_count; i++) {
		for (struct table_entry *entry = table->buckets[i], *next; entry; entry = next) {
			next = entry->next;
			link_entry(&grown, entry);
		}
	}
	free(table->buckets);
	*table = grown;
	return 0;
}

int table_reserve(struct table *table, uint32_t count)
{
	while (table->bucket_count < count)
		if (grow(table))
			return ENOMEM;
	return 0;
}

int table_insert(struct table *table, struct table_entry *entry, uint32_t key)
{
	if (table_reserve(table, table->count + 1))
		return ENOMEM;
	entry->key = key;
	link_entry(table, entry);
	table->count++;
	return 0;
}

void table_remove(struct table *table, struct table_entry *entry)
{
	struct table_entry **link = table_bucket(table, entry->key);

	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
	table->count--;
}

void table_free(struct table *table)
{
	free(table->buckets);
	*table = (struct table){ 0 };
}
