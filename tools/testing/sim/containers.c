// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's lists and xarrays, as far as ib_cm uses them. */
#include "kernel.h"

void list_splice_init(struct list_head *from, struct list_head *to)
{
	while (!list_empty(from))
		list_move_tail(from->prev, to->next);
}

struct entry {
	struct rb_node node;
	u32 index;
	void *value;
};

static int entry_compare(const void *index, const struct rb_node *node)
{
	return memcmp(index, &((const struct entry *)node)->index, sizeof(u32));
}

static int entry_order(struct rb_node *a, const struct rb_node *b)
{
	return entry_compare(&((struct entry *)a)->index, b);
}

/* Wrap-around is not handled, because no run allocates 2^32 entries. */
int sim_xa_alloc(struct xarray *array, u32 *index, void *value, u32 *next, gfp_t gfp)
{
	struct entry *entry = kmalloc(sizeof(*entry), gfp);

	if (!entry)
		return -ENOMEM;
	*index = *next ?: 1;
	*next = *index + 1;
	*entry = (struct entry) { .index = *index, .value = value };
	REQUIRE(!rb_find_add(&entry->node, &array->entries, entry_order));
	return 0;
}

void *xa_load(struct xarray *array, u32 index)
{
	struct entry *entry = (struct entry *)rb_find(&index, &array->entries, entry_compare);

	return entry ? entry->value : NULL;
}

void xa_erase(struct xarray *array, u32 index)
{
	struct rb_node *node = rb_find(&index, &array->entries, entry_compare);

	rb_erase(node, &array->entries);
	kfree(node);
}
