/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Exports of the stock ib_core that no installed header declares. An import
 * takes its CRC from Module.symvers, so nothing checks these prototypes:
 * compare them with drivers/infiniband/core/core_priv.h for a new kernel.
 */
#ifndef HAWSER_STOCK_IB_CORE_H
#define HAWSER_STOCK_IB_CORE_H

#include <rdma/ib_verbs.h>

int ib_port_register_client_groups(struct ib_device *device, u32 port,
				   const struct attribute_group **groups);
void ib_port_unregister_client_groups(struct ib_device *device, u32 port,
				      const struct attribute_group **groups);

#endif
