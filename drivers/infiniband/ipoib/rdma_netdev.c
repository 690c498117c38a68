// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The operations of struct rdma_netdev, through which a driver's accelerated netdev sends
 * datagrams and joins groups. Without such a netdev, our own UD QP joins them.
 *
 * The driver's send needs the lock of the packet's transmit queue, and that queue must be running.
 * So only ndo_start_xmit calls it, and a packet that had to wait passes through the stack again.
 */
#include "ah.h"
#include "priv.h"
#include "rdma_netdev.h"

/*
 * Give @skb to the driver, which reads @ah only during this call.
 *
 * Context: ndo_start_xmit, for @skb.
 */
void ipoib_rn_send(struct ipoib_priv *priv, struct sk_buff *skb, struct ipoib_ah *ah, u32 qpn)
{
	skb_dst_drop(skb);
	ipoib_rn(priv)->send(priv->dev, skb, ah->ibah, qpn);
}

/*
 * Move the packets of @queue to priv->requeued, for ipoib_rn_xmit_requeued().
 *
 * Context: priv->lock held.
 */
void ipoib_rn_requeue(struct ipoib_priv *priv, struct sk_buff_head *queue)
{
	if (skb_queue_empty(queue))
		return;
	skb_queue_splice_tail_init(queue, &priv->requeued);
	tasklet_schedule(&priv->tx_tasklet);
}

/*
 * Submit the requeued packets again, each with the address that is still in its headroom.
 *
 * Context: priv->tx_tasklet. Takes priv->lock.
 */
void ipoib_rn_xmit_requeued(struct ipoib_priv *priv)
{
	struct sk_buff_head queue;
	struct sk_buff *skb;

	__skb_queue_head_init(&queue);
	spin_lock(&priv->lock);
	skb_queue_splice_init(&priv->requeued, &queue);
	spin_unlock(&priv->lock);

	while ((skb = __skb_dequeue(&queue))) {
		__skb_push(skb, sizeof(struct ipoib_addr));
		dev_queue_xmit(skb);
	}
}

/*
 * Receive the group @gid at MLID @lid. For the broadcast group, @qkey points to its Q_Key: a
 * driver learns the Q_Key of its datagrams only here.
 */
int ipoib_ud_attach(struct ipoib_priv *priv, union ib_gid *gid, u16 lid, const u32 *qkey)
{
	if (!priv->accelerated)
		return ib_attach_mcast(priv->ud_sq.qp, gid, lid);
	return ipoib_rn(priv)->attach_mcast(priv->dev, priv->ibdev, gid, lid, !!qkey,
					    qkey ? *qkey : priv->qkey);
}

void ipoib_ud_detach(struct ipoib_priv *priv, union ib_gid *gid, u16 lid)
{
	if (priv->accelerated)
		ipoib_rn(priv)->detach_mcast(priv->dev, priv->ibdev, gid, lid);
	else
		ib_detach_mcast(priv->ud_sq.qp, gid, lid);
}

/* Set the Q_Key of our own UD QP, if there is one. */
int ipoib_ud_set_qkey(struct ipoib_priv *priv, u32 qkey)
{
	struct ib_qp_attr attr = { .qkey = qkey };

	return ipoib_has_verbs(priv) ? ib_modify_qp(priv->ud_sq.qp, &attr, IB_QP_QKEY) : 0;
}
