/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A treap: ordered by start, and kept shallow as a heap of hashes of the nodes' addresses. */
#include "base/intervals.h"

/* NOLINTBEGIN(misc-no-recursion): as deep as the tree */

static uint64_t priority(const struct interval *interval)
{
	uint64_t hash = (uintptr_t)interval;

	for (int round = 0; round < 2; round++)
		hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	return hash;
}

static int side_of(const struct interval *node, const struct interval *interval)
{
	return interval->start != node->start ? interval->start > node->start
					      : (uintptr_t)interval > (uintptr_t)node;
}

static struct interval *updated(struct interval *node)
{
	node->highest_end = node->end;
	for (int side = 0; side < 2; side++)
		if (node->children[side])
			node->highest_end =
				MAX(node->highest_end, node->children[side]->highest_end);
	return node;
}

void intervals_insert(struct interval **root, struct interval *interval)
{
	struct interval *node = *root;

	if (!node) {
		interval->children[0] = interval->children[1] = NULL;
		*root = updated(interval);
		return;
	}

	int side = side_of(node, interval);

	intervals_insert(&node->children[side], interval);

	struct interval *child = node->children[side];

	if (priority(child) > priority(node)) {
		node->children[side] = child->children[!side];
		child->children[!side] = updated(node);
		node = child;
	}
	*root = updated(node);
}

static struct interval *join(struct interval *low, struct interval *high)
{
	if (!low || !high)
		return low ?: high;
	if (priority(low) > priority(high)) {
		low->children[1] = join(low->children[1], high);
		return updated(low);
	}
	high->children[0] = join(low, high->children[0]);
	return updated(high);
}

void intervals_remove(struct interval **root, struct interval *interval)
{
	struct interval *node = *root;

	if (node == interval) {
		*root = join(node->children[0], node->children[1]);
	} else if (node) {
		intervals_remove(&node->children[side_of(node, interval)], interval);
		updated(node);
	}
}

bool intervals_visit(struct interval *root, uintptr_t start, uintptr_t end,
		     void (*visit)(struct interval *interval, void *context), void *context)
{
	bool found = false;

	for (; root && root->highest_end > start && start < end; root = root->children[1]) {
		found |= intervals_visit(root->children[0], start, end, visit, context);
		if (root->start >= end || (found && !visit))
			break;
		if (root->end <= start)
			continue;
		found = true;
		if (visit)
			visit(root, context);
	}
	return found;
}

/* NOLINTEND(misc-no-recursion) */
