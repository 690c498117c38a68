/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An rbtree that groups ids by the neighbour that they depend on. */
#ifndef CMA_TREE_H
#define CMA_TREE_H

#include <linux/if_ether.h>
#include <linux/in6.h>
#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>

struct net_device;

/**
 * struct cma_neigh_key - identifies a neighbour; the tree sorts by these fields in this order
 * @ifindex: the netdev
 * @family: AF_INET or AF_INET6
 * @ip: the IP address. An IPv4 address is in the first word, and the rest is 0.
 * @net: the cookie of the netdev's network namespace
 */
struct cma_neigh_key {
	int ifindex;
	u16 family;
	struct in6_addr ip;
	u64 net;
};

/**
 * struct cma_tree_node - the entries that have one key; freed with its last entry
 * @rb: entry in the rbtree
 * @key: a copy of the key, so the node does not depend on any one entry
 * @entries: the entries, oldest first
 * @mac: the neighbour's MAC address in cma_routes; zero in a new node
 *
 * The tree's lock guards all fields.
 */
struct cma_tree_node {
	struct rb_node rb;
	struct cma_neigh_key key;
	struct list_head entries;
	u8 mac[ETH_ALEN];
};

/*
 * Embedded in an id. @node is NULL while the entry is in no tree. Only that id's own calls and
 * work add or remove the entry, so they may read @node without the tree's lock.
 */
struct cma_tree_entry {
	struct list_head list;
	struct cma_tree_node *node;
};

struct cma_tree {
	spinlock_t lock;	/* guards the whole tree; also taken in softirqs */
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
