// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The default lower operations, which run an interface on plain verbs: its own QPs, CQs and NAPI,
 * and connected mode. A driver's accelerated netdev either replaces them, as on mlx5, or wraps
 * them, as on hfi1. The rest of the module calls whichever there are through priv->lower_ops.
 */
#include "cm_rx.h"
#include "cm_tx.h"
#include "lower.h"
#include "napi.h"
#include "priv.h"
#include "verbs.h"

/* Create the CQs and the UD QP, and put its number in the link address. */
static int ipoib_lower_init(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	int err = ipoib_verbs_init(priv);
	u8 qpn[3];

	if (err)
		return err;
	put_unaligned_be24(priv->ud_sq.qp->qp_num, qpn);
	dev_addr_mod(dev, offsetof(struct ipoib_addr, qpn), qpn, sizeof(qpn));
	netif_napi_add(dev, &priv->napi, ipoib_napi_poll);

	if (priv->max_send_sge > 1) {
		dev->hw_features |= NETIF_F_SG;
		dev->features |= NETIF_F_SG;
	}
	if (ipoib_has_ud_offloads(priv))
		dev->hw_features |= NETIF_F_IP_CSUM | NETIF_F_TSO;
	if (ipoib_has_ud_csum(priv))
		dev->hw_features |= NETIF_F_RXCSUM;
	return 0;
}

static void ipoib_lower_uninit(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	ipoib_verbs_cleanup(priv);
	netif_napi_del(&priv->napi);
}

/*
 * Disable NAPI, destroy or reset every QP and discard the completions. This waits only for running
 * callbacks, and so works on a stuck adapter too.
 *
 * Context: priv->mutex held.
 */
static int ipoib_lower_stop(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	spin_lock_bh(&priv->lock);
	priv->send_cq_closed = true;
	spin_unlock_bh(&priv->lock);
	napi_disable(&priv->napi);

	ipoib_cm_rx_free_all(priv);
	ipoib_cm_tx_free_all(priv);
	ipoib_verbs_stop(priv);
	if (!priv->accelerated)
		netif_wake_queue(dev);
	return 0;
}

/*
 * Start NAPI, the UD QP and the listener. A failure leaves them stopped.
 *
 * Context: priv->mutex held.
 */
static int ipoib_lower_open(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	int err;

	napi_enable(&priv->napi);
	err = ipoib_verbs_start(priv) ?: ipoib_cm_listen(priv);
	if (err)
		ipoib_lower_stop(dev);
	return err;
}

const struct net_device_ops ipoib_verbs_ops = {
	.ndo_init = ipoib_lower_init,
	.ndo_uninit = ipoib_lower_uninit,
	.ndo_open = ipoib_lower_open,
	.ndo_stop = ipoib_lower_stop,
};
