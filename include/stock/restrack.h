/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A private structure of ib_core that struct ib_device points to. Nothing of
 * ours reads it, but its members enter the CRC of every symbol that reaches
 * struct ib_device, provided that they are defined in a header.
 */
#ifndef HAWSER_STOCK_RESTRACK_H
#define HAWSER_STOCK_RESTRACK_H

#include <linux/xarray.h>

struct rdma_restrack_root {
	struct xarray xa;
	u32 next_id;
};

#endif
