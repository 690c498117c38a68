// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rbtree behind cma_routes and cma_neigh_waiters. A key has at most one node, and no node
 * is empty.
 *
 * This file does not use struct cma_id, so that a test module can build it alone.
 */
#include <linux/netdevice.h>
#include <linux/slab.h>

#include <common/compare.h>

#include "tree.h"

#define cma_node_of(node)	rb_entry(node, struct cma_tree_node, rb)

void cma_neigh_key_init(struct cma_neigh_key *key, const struct net_device *ndev, u16 family,
			const void *ip)
{
	*key = (struct cma_neigh_key) {
		.ifindex = ndev->ifindex,
		.family = family,
		.net = dev_net(ndev)->net_cookie,
	};
	if (family == AF_INET)
		memcpy(&key->ip, ip, sizeof(struct in_addr));
	else
		memcpy(&key->ip, ip, sizeof(struct in6_addr));
}

/* Three-way comparison. Returning a - b could overflow an int, which would break the ordering. */
static int cma_order(u64 a, u64 b)
{
	return a < b ? -1 : a > b;
}

static int cma_key_compare(const void *key, const struct rb_node *node)
{
	const struct cma_neigh_key *a = key, *b = &cma_node_of(node)->key;

	return cma_order((u32)a->ifindex, (u32)b->ifindex) ?: cma_order(a->family, b->family) ?:
	       compare_words(&a->ip, &b->ip, sizeof(a->ip)) ?: cma_order(a->net, b->net);
}

static int cma_node_compare(struct rb_node *a, const struct rb_node *b)
{
	return cma_key_compare(&cma_node_of(a)->key, b);
}

/* Return the node for @key, or NULL. The caller holds the tree's lock. */
struct cma_tree_node *cma_tree_lookup(struct cma_tree *tree, const struct cma_neigh_key *key)
{
	struct rb_node *node = rb_find(key, &tree->root, cma_key_compare);

	lockdep_assert_held(&tree->lock);
	return node ? cma_node_of(node) : NULL;
}

/*
 * Add @entry to the node for @key. If there is no such node, insert @new as that node, unless
 * @new is NULL. Returns the node that @entry is in, or NULL.
 */
static struct cma_tree_node *cma_tree_link(struct cma_tree *tree, const struct cma_neigh_key *key,
					   struct cma_tree_entry *entry, struct cma_tree_node *new)
{
	struct cma_tree_node *node;

	spin_lock_bh(&tree->lock);
	if (new) {
		struct rb_node *old = rb_find_add(&new->rb, &tree->root, cma_node_compare);

		node = old ? cma_node_of(old) : new;
	} else {
		node = cma_tree_lookup(tree, key);
	}
	if (node)
		list_add_tail(&entry->list, &node->entries);
	entry->node = node;
	spin_unlock_bh(&tree->lock);
	return node;
}

/* Add @entry under @key. Sleeps. Returns 0, or -ENOMEM with nothing changed. */
int cma_tree_add(struct cma_tree *tree, const struct cma_neigh_key *key,
		 struct cma_tree_entry *entry)
{
	struct cma_tree_node *new;

	if (cma_tree_link(tree, key, entry, NULL))
		return 0;

	new = kzalloc(sizeof(*new), GFP_KERNEL);
	if (!new)
		return -ENOMEM;
	new->key = *key;
	INIT_LIST_HEAD(&new->entries);
	if (cma_tree_link(tree, key, entry, new) != new)
		kfree(new);
	return 0;
}

/* Remove @entry, and free its node if that is then empty. Does nothing if it is in no tree. */
void cma_tree_remove(struct cma_tree *tree, struct cma_tree_entry *entry)
{
	struct cma_tree_node *node = entry->node;

	if (!node)
		return;

	spin_lock_bh(&tree->lock);
	list_del_init(&entry->list);
	entry->node = NULL;
	if (list_empty(&node->entries)) {
		rb_erase(&node->rb, &tree->root);
		kfree(node);
	}
	spin_unlock_bh(&tree->lock);
}
