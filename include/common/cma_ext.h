/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The symbols that Hawser's rdma_cm exports in addition to stock's, in the namespace HAWSER. */
#ifndef HAWSER_CMA_EXT_H
#define HAWSER_CMA_EXT_H

#include <linux/types.h>

struct rdma_cm_id;

void hawser_cma_set_interval(struct rdma_cm_id *id, u16 ms);
void hawser_cma_set_direct(struct rdma_cm_id *id);

#endif
