/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Counting, tracing and logging drops and failures. */
#ifndef IPOIB_STATS_H
#define IPOIB_STATS_H

#include <linux/skbuff.h>

#include "uapi/ipoib_reasons.h"

struct ipoib_addr;
struct ipoib_priv;

const char *ipoib_reason_name(enum ipoib_reason reason);
void ipoib_count(struct ipoib_priv *priv, const struct ipoib_addr *addr, enum ipoib_reason reason);
void ipoib_drop(struct ipoib_priv *priv, struct sk_buff *skb, enum ipoib_reason reason);
void ipoib_drop_all(struct ipoib_priv *priv, struct sk_buff_head *queue, enum ipoib_reason reason);

#endif
