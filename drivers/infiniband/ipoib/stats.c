// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Counting, tracing and logging drops and failures. Every reason in ipoib_reasons.h is reported
 * through ipoib_count(), so the counters, the tracepoint and the log agree. Nothing here sleeps or
 * needs a lock of the interface.
 */
#include "params.h"
#include "priv.h"
#include "stats.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define IPOIB_REASON_NAME(id, name, text) [IPOIB_##id] = name,

const char *ipoib_reason_name(enum ipoib_reason reason)
{
	static const char *const names[] = { IPOIB_REASONS(IPOIB_REASON_NAME) };

	return names[reason];
}

/*
 * Count and trace one occurrence of @reason, and log it if the debug level is above 0. A reason for
 * dropping a packet also counts in the netdev's rx_dropped or tx_dropped. @addr is the peer or the
 * group, or NULL if it is not known.
 */
void ipoib_count(struct ipoib_priv *priv, const struct ipoib_addr *addr, enum ipoib_reason reason)
{
	static const struct ipoib_addr unknown;
	int level;

	addr = addr ?: &unknown;
	atomic_long_inc(&priv->counters[reason]);
	if (reason <= IPOIB_RX_FAILED)
		DEV_STATS_INC(priv->dev, rx_dropped);
	else if (reason <= IPOIB_TX_FAILED)
		DEV_STATS_INC(priv->dev, tx_dropped);
	if (reason == IPOIB_TX_TOO_LONG || reason == IPOIB_TX_FAILED)
		DEV_STATS_INC(priv->dev, tx_errors);

	trace_ipoib_fault(priv->dev, addr, ipoib_reason_name(reason));
	level = ipoib_addr_is_mcast(addr) ? READ_ONCE(ipoib_params.mcast_debug_level) :
					    READ_ONCE(ipoib_params.debug_level);
	if (level > 0 && net_ratelimit())
		netdev_info(priv->dev, "%s: %pI6c\n", ipoib_reason_name(reason), addr->gid);
}

/*
 * Count and free an outgoing packet. skb->data must be at its encapsulation header, with the
 * destination address in the 20 bytes before that, as ipoib_start_xmit() leaves it.
 */
void ipoib_drop(struct ipoib_priv *priv, struct sk_buff *skb, enum ipoib_reason reason)
{
	ipoib_count(priv, (const struct ipoib_addr *)skb->data - 1, reason);
	dev_kfree_skb_any(skb);
}

void ipoib_drop_all(struct ipoib_priv *priv, struct sk_buff_head *queue, enum ipoib_reason reason)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(queue)))
		ipoib_drop(priv, skb, reason);
}
