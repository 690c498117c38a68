// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The hash tables that find QPs and regions by their 24-bit numbers. The numbers are random, so
 * that a remote host cannot easily guess a QPN or an rkey. A lookup needs RCU, and its result is
 * valid until the caller leaves RCU.
 */
#include <linux/random.h>

#include "device.h"
#include "qp.h"
#include "region.h"
#include "table.h"
#include "wire.h"

static const struct rhashtable_params shca_table_params = {
	.head_offset = offsetof(struct shca_table_entry, node),
	.key_offset = offsetof(struct shca_table_entry, number),
	.key_len = sizeof_field(struct shca_table_entry, number),
	.automatic_shrinking = true,
};

int shca_table_init(struct rhashtable *table)
{
	return rhashtable_init(table, &shca_table_params);
}

/*
 * Insert at a random free number. The limits on objects keep a table under a third full, so few
 * tries are needed. The numbers 0, 1 and 0xffffff are QP0, QP1 and the multicast QPN.
 */
int shca_table_add(struct rhashtable *table, struct shca_table_entry *entry)
{
	int err;

	do {
		entry->number = 2 + get_random_u32_below(SHCA_24_BITS - 2);
		err = rhashtable_lookup_insert_fast(table, &entry->node, shca_table_params);
	} while (err == -EEXIST);
	return err;
}

void shca_table_remove(struct rhashtable *table, struct shca_table_entry *entry)
{
	rhashtable_remove_fast(table, &entry->node, shca_table_params);
}

static_assert(!offsetof(struct shca_qp, entry) && !offsetof(struct shca_region, entry));

/* Any QP but QP0 and QP1 may turn out to be on the adapter's other port. */
struct shca_qp *shca_qp_lookup(struct shca_port *port, u32 qpn)
{
	if (qpn < ARRAY_SIZE(port->special_qps))
		return rcu_dereference(port->special_qps[qpn]);
	return rhashtable_lookup(&port->dev->qps, &qpn, shca_table_params);
}

/* The caller checks the key's low byte, under the region's lock. */
struct shca_region *shca_region_lookup(struct shca_dev *dev, u32 key)
{
	u32 number = key >> 8;

	return rhashtable_lookup(&dev->regions, &number, shca_table_params);
}
