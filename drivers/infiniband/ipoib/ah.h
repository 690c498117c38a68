/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Reference-counted address handles. */
#ifndef IPOIB_AH_H
#define IPOIB_AH_H

#include <rdma/ib_verbs.h>

struct ipoib_priv;

/**
 * struct ipoib_ah - An address handle that outlives the sends that use it
 * @ibah: the adapter's handle
 * @refcount: one for the destination, and one for each send that is posted or in a backlog. Under
 *   priv->lock.
 * @rcu: for freeing it, if @lockless
 * @lockless: the transmit path of an accelerated netdev uses it under RCU, with no reference
 */
struct ipoib_ah {
	struct ib_ah *ibah;
	unsigned int refcount;
	bool lockless;
	struct rcu_head rcu;
};

struct ipoib_ah *ipoib_ah_create(struct ipoib_priv *priv, struct rdma_ah_attr *attr);
void ipoib_ah_put(struct ipoib_ah *ah);

#endif
