// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tests rdma_cm's neighbour tree, on the kernel's own rbtree, against a plain array. Loading
 * the module runs random adds and removes from the seed, and fails if the two ever disagree.
 */
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/socket.h>

#include "../../../drivers/infiniband/cma/tree.c"

#define ITEMS	96

static unsigned int seed, steps = 2000;
module_param(seed, uint, 0);
module_param(steps, uint, 0);

static struct item {
	struct cma_tree_entry entry;
	struct cma_neigh_key key;
	bool in;
} items[ITEMS];

static struct cma_tree tree = CMA_TREE_INIT(tree);
static struct rnd_state rng;

/* Both ends of the range, and pairs that are 2^31 apart. */
static const u32 words[] = { 0, 1, 0x7fffffff, 0x80000000, 0x80000001, 0xffffffff };
static const int ifindexes[] = { 1, 2, INT_MAX };
static const u64 nets[] = { 1, BIT_ULL(32) + 1, U64_MAX };

#define pick(array)	((array)[prandom_u32_state(&rng) % ARRAY_SIZE(array)])

static struct cma_neigh_key random_key(void)
{
	struct cma_neigh_key key = {
		.ifindex = pick(ifindexes), .family = AF_INET, .net = pick(nets)
	};

	key.ip.s6_addr32[0] = htonl(pick(words));
	if (prandom_u32_state(&rng) & 1) {
		key.family = AF_INET6;
		key.ip.s6_addr32[3] = htonl(pick(words));
	}
	return key;
}

/* An independent version of the tree's order: compare the keys as hexadecimal strings. */
static int compare(const struct cma_neigh_key *a, const struct cma_neigh_key *b)
{
	const struct cma_neigh_key *keys[] = { a, b };
	char text[2][80];
	int i;

	for (i = 0; i < 2; i++)
		snprintf(text[i], sizeof(*text), "%08x%04x%pi6%016llx", keys[i]->ifindex,
			 keys[i]->family, &keys[i]->ip, keys[i]->net);
	return strcmp(text[0], text[1]);
}

static bool same(const struct cma_neigh_key *a, const struct cma_neigh_key *b)
{
	return a->ifindex == b->ifindex && a->family == b->family && a->net == b->net &&
	       !memcmp(&a->ip, &b->ip, sizeof(a->ip));
}

static bool lookup_agrees(const struct cma_neigh_key *key)
{
	struct cma_tree_node *node = cma_tree_lookup(&tree, key);
	size_t i, count = 0;

	for (i = 0; i < ITEMS; i++) {
		if (!items[i].in || !same(&items[i].key, key))
			continue;
		if (items[i].entry.node != node)
			return false;
		count++;
	}
	return count ? node && list_count_nodes(&node->entries) == count : !node;
}

static bool walk_agrees(void)
{
	const struct cma_neigh_key *last = NULL;
	size_t i, entries = 0;
	struct rb_node *rb;

	for (rb = rb_first(&tree.root); rb; rb = rb_next(rb)) {
		struct cma_tree_node *node = cma_node_of(rb);

		if (!lookup_agrees(&node->key) || (last && compare(last, &node->key) >= 0))
			return false;
		entries += list_count_nodes(&node->entries);
		last = &node->key;
	}
	for (i = 0; i < ITEMS; i++)
		entries -= items[i].in;
	return !entries;
}

static bool step(unsigned int number)
{
	struct cma_neigh_key key = random_key(), passed;
	struct item *item = &pick(items);
	bool agrees;

	if (item->in) {
		key = item->key;
		cma_tree_remove(&tree, &item->entry);
		memset(item, 0, sizeof(*item));
	} else {
		/*
		 * About half of the adds reuse a key in the tree. The key that is passed is
		 * wiped afterwards, to show that the node has its own copy.
		 */
		struct item *other = &pick(items);

		item->key = other->in ? other->key : key;
		passed = item->key;
		item->in = !cma_tree_add(&tree, &passed, &item->entry);
		memzero_explicit(&passed, sizeof(passed));
		if (!item->in)
			return false;
	}

	spin_lock_bh(&tree.lock);
	agrees = lookup_agrees(&key) && (number % 16 || walk_agrees());
	spin_unlock_bh(&tree.lock);
	return agrees;
}

static int __init tree_test_init(void)
{
	unsigned int done = 0, i;

	prandom_seed_state(&rng, seed);
	while (done < steps && step(done)) {
		done++;
		cond_resched();
	}
	for (i = 0; i < ITEMS; i++)
		cma_tree_remove(&tree, &items[i].entry);

	if (done == steps && RB_EMPTY_ROOT(&tree.root))
		return 0;
	pr_notice("tree_test: seed %u fails after %u steps\n", seed, done);
	return -EBADMSG;
}

static void __exit tree_test_exit(void)
{
}

module_init(tree_test_init);
module_exit(tree_test_exit);

MODULE_DESCRIPTION("Property test of the tree in Hawser's rdma_cm");
MODULE_LICENSE("Dual BSD/GPL");
