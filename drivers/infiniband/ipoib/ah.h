/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Address handles. */
#ifndef IPOIB_AH_H
#define IPOIB_AH_H

#include <rdma/ib_verbs.h>

struct ipoib_priv;

/* Under the link's lock. A destination holds a reference, and so does each send. */
struct ipoib_ah {
	struct ib_ah *ibah;
	unsigned int refcount;
};

struct ipoib_ah *ipoib_ah_create(struct ipoib_priv *priv, struct rdma_ah_attr *attr);
void ipoib_ah_put(struct ipoib_ah *ah);

#endif
