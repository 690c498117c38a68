/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Ids by the neighbour that they depend on. */
#ifndef CMA_TREE_H
#define CMA_TREE_H

#include <linux/if_ether.h>
#include <linux/in6.h>
#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>

struct net_device;

/**
 * struct cma_neigh_key - a neighbour, with its members in their order of precedence
 * @ifindex: its interface
 * @family: AF_INET or AF_INET6
 * @ip: its address; IPv4 takes the first word, and the rest is 0
 * @net: the cookie of the interface's namespace
 */
struct cma_neigh_key {
	int ifindex;
	u16 family;
	struct in6_addr ip;
	u64 net;
};

/**
 * struct cma_tree_node - all that has one key; never empty
 * @rb: in the tree
 * @key: its own copy, which no member's change or end affects
 * @entries: oldest first
 * @mac: for the tree's user; a new node's is 0
 */
struct cma_tree_node {
	struct rb_node rb;
	struct cma_neigh_key key;
	struct list_head entries;
	u8 mac[ETH_ALEN];
};

/* @node is NULL outside a tree. Only the member's owner changes it. */
struct cma_tree_entry {
	struct list_head list;
	struct cma_tree_node *node;
};

struct cma_tree {
	spinlock_t lock;	/* guards all; neighbour events take it in softirqs */
	struct rb_root root;
};

#define CMA_TREE_INIT(name)	{ .lock = __SPIN_LOCK_UNLOCKED(name.lock) }

void cma_neigh_key_init(struct cma_neigh_key *key, const struct net_device *ndev, u16 family,
			const void *ip);
int cma_tree_add(struct cma_tree *tree, const struct cma_neigh_key *key,
		 struct cma_tree_entry *entry);
void cma_tree_remove(struct cma_tree *tree, struct cma_tree_entry *entry);
struct cma_tree_node *cma_tree_lookup(struct cma_tree *tree, const struct cma_neigh_key *key);

#endif
