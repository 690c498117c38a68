/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Exports of the stock ib_core that no installed header declares. An import
 * takes its CRC from Module.symvers, so nothing checks these prototypes:
 * compare them with core_priv.h and restrack.h in drivers/infiniband/core for a
 * new kernel.
 */
#ifndef HAWSER_STOCK_IB_CORE_H
#define HAWSER_STOCK_IB_CORE_H

#include <rdma/ib_addr.h>

int ib_port_register_client_groups(struct ib_device *device, u32 port,
				   const struct attribute_group **groups);
void ib_port_unregister_client_groups(struct ib_device *device, u32 port,
				      const struct attribute_group **groups);

void rdma_restrack_new(struct rdma_restrack_entry *res, enum rdma_restrack_type type);
void rdma_restrack_set_name(struct rdma_restrack_entry *res, const char *caller);
void rdma_restrack_parent_name(struct rdma_restrack_entry *res,
			       const struct rdma_restrack_entry *parent);
void rdma_restrack_add(struct rdma_restrack_entry *res);
void rdma_restrack_del(struct rdma_restrack_entry *res);

unsigned long roce_gid_type_mask_support(struct ib_device *device, u32 port);
const char *ib_cache_gid_type_str(enum ib_gid_type type);
void rdma_copy_src_l2_addr(struct rdma_dev_addr *dev_addr, const struct net_device *ndev);

#endif
