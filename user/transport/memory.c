/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/memory.h"

#include "base/user_memory.h"

enum {
	TAG_BITS = 8,
	WRITING_RIGHTS =
		IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
};

int key_add(struct engine *engine, struct key *key)
{
	uint32_t index;

	/* Programs use keys of all zeroes and all ones to mean "none". */
	do {
		key->value = engine->ops->random(engine);
		index = key->value >> TAG_BITS;
	} while (!index || index == UINT32_MAX >> TAG_BITS || table_find(engine->keys, index));
	return table_insert(engine->keys, &key->entry, index);
}

void key_remove(struct engine *engine, struct key *key)
{
	table_remove(engine->keys, &key->entry);
}

static struct key *find_by_index(struct engine *engine, uint32_t value)
{
	struct table_entry *entry = table_find(engine->keys, value >> TAG_BITS);

	return entry ? container_of(entry, struct key, entry) : NULL;
}

struct key *key_find(struct engine *engine, uint32_t value)
{
	struct key *key = find_by_index(engine, value);

	return key && key->valid && key->value == value ? key : NULL;
}

struct region *region_find(struct engine *engine, uint32_t lkey)
{
	struct key *key = key_find(engine, lkey);

	return key && !key->is_window ? container_of(key, struct region, key) : NULL;
}

static bool covers(const struct key *key, uint64_t address, uint64_t length)
{
	return address >= key->iova && length <= key->length &&
	       address - key->iova <= key->length - length;
}

static void *bytes_at(const struct key *key, uint64_t address)
{
	return (void *)(key->start + (uintptr_t)(address - key->iova));
}

bool region_locate(const struct region *region, uint64_t address, uint64_t length, uintptr_t *start)
{
	*start = (uintptr_t)bytes_at(&region->key, address);
	return covers(&region->key, address, length);
}

static __attribute__((cold)) bool check_loss(const struct region *region, const void *bytes,
					     size_t length, uint32_t rights)
{
	enum loss loss =
		watch_check(region->watch, (uintptr_t)bytes, length, rights & WRITING_RIGHTS);

	if (loss)
		region->report_loss(region, (uintptr_t)bytes, loss);
	return loss;
}

static inline bool is_lost(const struct region *region, const void *bytes, size_t length,
			   uint32_t rights)
{
	watch_reach_for((uintptr_t)bytes, length);
	return unlikely(watch_needs_check(region->watch)) && length &&
	       check_loss(region, bytes, length, rights);
}

static const struct region *region_behind(const struct key *key)
{
	return key->is_window ? container_of(key, struct window, key)->region
			      : container_of(key, struct region, key);
}

void window_unbind(struct window *window)
{
	if (window->region)
		window->region->windows--;
	window->region = NULL;
	window->key.valid = false;
}

static enum cause check_backing(const struct region *region, const void *domain,
				const struct window_bind *bind)
{
	if (!region || region->key.domain != domain)
		return CAUSE_BIND_NO_REGION;
	if (!(region->key.access & IBV_ACCESS_MW_BIND))
		return CAUSE_BIND_NOT_ALLOWED;
	if (bind->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
	    !(region->key.access & IBV_ACCESS_LOCAL_WRITE))
		return CAUSE_BIND_NOT_WRITABLE;
	return covers(&region->key, bind->address, bind->length) ? CAUSE_NONE : CAUSE_BIND_OUTSIDE;
}

enum cause window_bind(struct engine *engine, const void *domain, uint32_t qpn,
		       const struct window_bind *bind)
{
	struct key *key = find_by_index(engine, bind->rkey);

	if (!key || !key->is_window || key->domain != domain)
		return CAUSE_BIND_NO_WINDOW;

	struct window *window = container_of(key, struct window, key);
	struct region *region = bind->length ? region_find(engine, bind->lkey) : NULL;
	bool type_2 = window->ibv.type == IBV_MW_TYPE_2;
	enum cause refusal = bind->length ? check_backing(region, domain, bind) : CAUSE_NONE;

	if (type_2 && (key->valid || !bind->length))
		return CAUSE_BIND_NOT_FREE;
	if (!type_2 && bind->access & IBV_ACCESS_ZERO_BASED)
		return CAUSE_BIND_ZERO_BASED;
	if (refusal)
		return refusal;

	window_unbind(window);
	key->value = bind->rkey;
	if (!region)
		return CAUSE_NONE;
	window->region = region;
	region->windows++;
	key->valid = true;
	key->qpn = type_2 ? qpn : 0;
	key->access = bind->access;
	key->iova = bind->access & IBV_ACCESS_ZERO_BASED ? 0 : bind->address;
	key->length = bind->length;
	key->start = (uintptr_t)bytes_at(&region->key, bind->address);
	return CAUSE_NONE;
}

enum cause window_invalidate(struct engine *engine, const void *domain, uint32_t qpn, uint32_t rkey)
{
	struct key *key = find_by_index(engine, rkey);

	if (!key || key->value != rkey || !key->is_window || key->domain != domain)
		return CAUSE_INVALIDATE_NO_WINDOW;

	struct window *window = container_of(key, struct window, key);

	if (window->ibv.type != IBV_MW_TYPE_2)
		return CAUSE_INVALIDATE_TYPE_1;
	if (qpn && key->valid && key->qpn != qpn)
		return CAUSE_INVALIDATE_OTHER_QP;
	window_unbind(window);
	return CAUSE_NONE;
}

static enum cause check_remote_key(const struct key *key, const struct remote_access *access)
{
	if (!key)
		return CAUSE_UNKNOWN_RKEY;
	if (key->domain != access->domain || (key->qpn && key->qpn != access->qpn))
		return CAUSE_FOREIGN_RKEY;
	return access->rights & ~key->access ? CAUSE_RKEY_LACKS_RIGHT : CAUSE_NONE;
}

enum cause memory_check_rkey(struct engine *engine, const struct remote_access *access)
{
	return check_remote_key(key_find(engine, access->rkey), access);
}

enum cause memory_map_remote(struct engine *engine, const struct remote_access *access,
			     void **bytes)
{
	*bytes = NULL;
	if (!access->length)
		return CAUSE_NONE;

	const struct key *key = key_find(engine, access->rkey);
	enum cause refusal = check_remote_key(key, access);

	if (refusal)
		return refusal;
	if (!covers(key, access->address, access->length))
		return CAUSE_OUTSIDE_RKEY;
	*bytes = bytes_at(key, access->address);
	if (is_lost(region_behind(key), (uint8_t *)*bytes + access->done,
		    MIN(access->length - access->done, XROCE_MAX_MTU), access->rights))
		return CAUSE_RKEY_MEMORY_GONE;
	return CAUSE_NONE;
}

static inline enum cause check_local_key(const struct region *region, const struct sge_list *list,
					 uint32_t rights, uint64_t address, uint64_t length)
{
	if (!region)
		return CAUSE_UNKNOWN_LKEY;
	if (region->key.domain != list->domain)
		return CAUSE_FOREIGN_LKEY;
	if (rights & ~region->key.access)
		return CAUSE_LKEY_LACKS_RIGHT;
	return covers(&region->key, address, length) ? CAUSE_NONE : CAUSE_OUTSIDE_LKEY;
}

enum cause memory_find_fault(struct engine *engine, const struct sge_list *list, uint32_t rights,
			     uint32_t length, const struct ibv_sge **faulty)
{
	*faulty = NULL;
	for (const struct ibv_sge *sge = list->sges; sge < list->sges + list->count; sge++) {
		uint32_t part = MIN(length, sge->length);

		if (!part)
			continue;

		const struct region *region = region_find(engine, sge->lkey);
		enum cause cause = check_local_key(region, list, rights, sge->addr, part);

		if (cause || list->count == 1 || watch_needs_check(region->watch))
			*faulty = sge;
		if (cause)
			return cause;
		length -= part;
	}
	return CAUSE_LKEY_MEMORY_GONE;
}

int memory_map_local(struct engine *engine, const struct sge_list *list, uint32_t rights,
		     uint32_t offset, uint32_t length, struct iovec pieces[XROCE_MAX_SGE])
{
	bool is_packet = length <= XROCE_MAX_MTU;
	int count = 0;

	for (const struct ibv_sge *sge = list->sges; length && sge < list->sges + list->count;
	     sge++) {
		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}

		const struct region *region = region_find(engine, sge->lkey);
		uint32_t part = MIN(length, sge->length - offset);

		if (check_local_key(region, list, rights, sge->addr, (uint64_t)offset + part))
			return -1;

		void *bytes = bytes_at(&region->key, sge->addr + offset);

		if (is_packet && is_lost(region, bytes, part, rights))
			return -1;
		if (is_packet)
			user_memory_announce(bytes, part, rights & WRITING_RIGHTS);
		pieces[count++] = (struct iovec){ bytes, part };
		length -= part;
		offset = 0;
	}
	return length ? -1 : count;
}

bool memory_scatter(struct engine *engine, const struct sge_list *list, uint32_t offset,
		    const void *bytes, uint32_t length)
{
	struct iovec pieces[XROCE_MAX_SGE];
	int count = memory_map_local(engine, list, IBV_ACCESS_LOCAL_WRITE, offset, length, pieces);

	for (int i = 0; i < count; i++) {
		if (!engine->store(pieces[i].iov_base, bytes, pieces[i].iov_len, NULL, false))
			return false;
		bytes = (const uint8_t *)bytes + pieces[i].iov_len;
	}
	return count >= 0;
}
