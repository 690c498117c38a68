/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Looking up QPs by QPN, and regions by key. */
#ifndef SHCA_TABLE_H
#define SHCA_TABLE_H

#include <linux/rhashtable.h>

struct shca_dev;
struct shca_port;
struct shca_qp;
struct shca_region;

/* A member of a table, which is searched under RCU. */
struct shca_table_entry {
	struct rhash_head node;
	u32 number;
};

int shca_table_init(struct rhashtable *table);
int shca_table_add(struct rhashtable *table, struct shca_table_entry *entry);
void shca_table_remove(struct rhashtable *table, struct shca_table_entry *entry);
struct shca_qp *shca_qp_lookup(struct shca_port *port, u32 qpn);
struct shca_region *shca_region_lookup(struct shca_dev *dev, u32 key);

#endif
