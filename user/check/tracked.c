/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "check/tracked.h"

#include <stdio.h>

#include "check/checker.h"
#include "rdmacm/private.h"

enum {
	MOST_DESTROYED = 1024
};

#define TYPE_WORDS(identifier, type, name) { name, name " made at" },

static const struct {
	const char *name, *made_at;
} words[] = { HANDLE_TYPES(TYPE_WORDS) };

static struct table handles;
static struct list living = { &living, &living }, destroyed = { &destroyed, &destroyed };
static unsigned int destroyed_count;

struct name tracked_name(const struct tracked *tracked)
{
	struct name name;

	if (tracked->number)
		snprintf(name.text, sizeof(name.text), "%s 0x%0*x", words[tracked->type].name,
			 tracked->type == TYPE_QP ? 6 : 1, tracked->number);
	else
		snprintf(name.text, sizeof(name.text), "the %s", words[tracked->type].name);
	return name;
}

struct place made_at(const struct tracked *tracked)
{
	return tracked ? (struct place){ words[tracked->type].made_at, tracked->made }
		       : (struct place){ 0 };
}

struct place destroyed_at(const struct tracked *tracked)
{
	return (struct place){ "destroyed at", tracked ? tracked->destroyed : NULL };
}

static uint32_t key_of(const void *handle)
{
	return (uintptr_t)handle >> 3;
}

struct tracked *tracked_find_any(const void *handle)
{
	HOLD_CHECKER_LOCK();
	for (struct table_entry *entry = table_find(&handles, key_of(handle)); entry;
	     entry = entry->next)
		if (container_of(entry, struct tracked, entry)->handle == handle)
			return container_of(entry, struct tracked, entry);
	return NULL;
}

static void forget(struct tracked *tracked)
{
	destroyed_count -= tracked->is_destroyed;
	table_remove(&handles, &tracked->entry);
	list_remove(&tracked->link);
	free(tracked->memory);
	free(tracked);
}

struct tracked *tracked_find(enum value_type type, const void *handle)
{
	HOLD_CHECKER_LOCK();
	struct tracked *tracked = tracked_find_any(handle);

	return tracked && tracked->type == type ? tracked : NULL;
}

struct tracked *tracked_search(enum value_type type, uint32_t number)
{
	table_for_each(entry, &handles) {
		struct tracked *tracked = container_of(entry, struct tracked, entry);

		if (tracked->type == type && tracked->number == number)
			return tracked;
	}
	return NULL;
}

/* Each of libibverbs's structures begins with its context. */
static const struct ibv_context *context_behind(enum value_type type, const void *handle)
{
	return type == TYPE_CONTEXT || type >= TYPE_CM_CHANNEL
		       ? NULL
		       : *(struct ibv_context *const *)handle;
}

struct tracked *track(enum value_type type, const void *handle, size_t size, bool is_librarys)
{
	struct stack *made = stack_now();

	HOLD_CHECKER_LOCK();
	struct tracked *tracked = tracked_find_any(handle);

	if (tracked && !tracked->is_destroyed)
		return NULL;
	if (tracked)
		forget(tracked);
	tracked = checker_allocate(size);
	*tracked = (struct tracked){ .handle = handle,
				     .context = context_behind(type, handle),
				     .type = type,
				     .is_librarys = is_librarys,
				     .made = made };
	if (table_insert(&handles, &tracked->entry, key_of(handle)))
		checker_lacks_memory();
	list_append(&living, &tracked->link);
	return tracked;
}

void untrack(const void *handle, void *memory)
{
	struct stack *stack = stack_now();

	HOLD_CHECKER_LOCK();
	struct tracked *tracked = tracked_find_any(handle);

	if (!tracked || tracked->is_destroyed) {
		free(memory);
		return;
	}
	/* The program's own allocator may give the address to anything. */
	if (!memory && tracked->type != TYPE_CM_CHANNEL) {
		forget(tracked);
		return;
	}
	tracked->destroyed = stack;
	tracked->memory = memory;
	__atomic_store_n(&tracked->is_destroyed, true, __ATOMIC_RELAXED);
	list_remove(&tracked->link);
	list_append(&destroyed, &tracked->link);
	if (++destroyed_count > MOST_DESTROYED)
		forget(list_first(&destroyed, struct tracked, link));
}

void tracked_forget(void)
{
	handles = (struct table){ 0 };
	list_init(&living);
	list_init(&destroyed);
	destroyed_count = 0;
}

bool is_destroying_verb(const char *verb)
{
	static const char *const marks[] = { "_destroy_", "_dealloc_", "_dereg_",
					     "_close_",	  "_free_",    "_ack_cm_" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (strstr(verb, marks[i]))
			return true;
	return false;
}

/* librdmacm gives a destroyed channel's place to the next, which may be a synchronous id's own. */
static bool is_reused(const struct tracked *tracked)
{
	return tracked->type == TYPE_CM_CHANNEL &&
	       __atomic_load_n(&container_of(tracked->handle, struct cma_channel, public)->users,
			       __ATOMIC_RELAXED);
}

bool check_handle(enum value_type type, const void *handle)
{
	HOLD_CHECKER_LOCK();
	const struct tracked *tracked = tracked_find(type, handle);

	if (!tracked || !tracked->is_destroyed || is_reused(tracked))
		return true;
	report(&(struct finding){ is_destroying_verb(log_verb) ? RULE_DOUBLE_DESTROY
							       : RULE_USE_AFTER_DESTROY,
				  true,
				  { HERE("called at"), destroyed_at(tracked), made_at(tracked) } },
	       "%s uses %s, which has been destroyed.\n"
	       "With an adapter it would use freed memory, or whichever object has taken its place.",
	       log_verb, tracked_name(tracked).text);
	/* That sleeps, as in a plain run, and the thread that has destroyed the channel goes on. */
	if (type == TYPE_CM_CHANNEL && !strcmp(log_verb, "rdma_get_cm_event"))
		return true;
	log_refusal_by(RULE_NONE, EINVAL, "%s has been destroyed", tracked_name(tracked).text);
	return false;
}

static bool has_place(const struct finding *finding, size_t count, const struct stack *stack)
{
	while (count--)
		if (finding->places[count].stack == stack)
			return true;
	return false;
}

void check_leaks(const struct ibv_context *context)
{
	struct finding finding = { context ? RULE_LEAK_AT_CLOSE : RULE_LEAK_AT_EXIT,
				   .is_error = context };
	unsigned int counts[HANDLE_TYPE_COUNT] = { 0 };
	size_t places = 0, length = 0;
	char list[HANDLE_TYPE_COUNT * sizeof(struct name)];

	HOLD_CHECKER_LOCK();
	/* Newest first, since what they use cannot go before them. */
	for (struct list *link = living.prev; link != &living; link = link->prev) {
		const struct tracked *tracked = container_of(link, struct tracked, link);

		if (tracked->is_librarys || (context && tracked->context != context))
			continue;
		counts[tracked->type]++;
		if (places < XROCE_MAX_PLACES - 1 && !has_place(&finding, places, tracked->made))
			finding.places[places++] = made_at(tracked);
	}
	for (int type = HANDLE_TYPE_COUNT - 1; type >= 0; type--)
		if (counts[type])
			length += snprintf(list + length, sizeof(list) - length, "%s%s (%u)",
					   length ? ", " : "", words[type].name, counts[type]);
	if (length && context) {
		finding.places[places] = HERE("closed at");
		report(&finding,
		       "The context is closed while it still has these: %s.\n"
		       "With an adapter, their memory and descriptors would be lost to the process.",
		       list);
	} else if (length) {
		report(&finding,
		       "The process ends without having destroyed these: %s.\n"
		       "An adapter's driver would release them now, but a longer run may use them up.",
		       list);
	}
}
