// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdma_cm/routes in debugfs: one line for each node of cma_routes, in key order. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "id.h"
#include "main.h"
#include "roce.h"
#include "tree.h"

static struct dentry *cma_debugfs_dir;

static int cma_routes_show(struct seq_file *seq, void *unused)
{
	struct rb_node *rb;

	spin_lock_bh(&cma_routes.lock);
	for (rb = rb_first(&cma_routes.root); rb && !seq_has_overflowed(seq); rb = rb_next(rb)) {
		struct cma_tree_node *node = rb_entry(rb, struct cma_tree_node, rb);
		struct cma_id *id = list_first_entry(&node->entries, struct cma_id, entry.list);

		seq_printf(seq, "ifindex=%d ", node->key.ifindex);
		if (node->key.family == AF_INET)
			seq_printf(seq, "peer=%pI4 ", &node->key.ip);
		else
			seq_printf(seq, "peer=%pI6c ", &node->key.ip);
		seq_printf(seq, "netns=%u mac=%pM ids=%zu\n", cma_dev_addr(id)->net->ns.inum,
			   node->mac, list_count_nodes(&node->entries));
	}
	spin_unlock_bh(&cma_routes.lock);
	return 0;
}

DEFINE_SHOW_ATTRIBUTE(cma_routes);

void __init cma_debugfs_init(void)
{
	cma_debugfs_dir = debugfs_create_dir("rdma_cm", NULL);
	debugfs_create_file("routes", 0400, cma_debugfs_dir, NULL, &cma_routes_fops);
}

void cma_debugfs_cleanup(void)
{
	debugfs_remove_recursive(cma_debugfs_dir);
}
