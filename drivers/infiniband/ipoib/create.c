// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creating and freeing an interface's netdev. It is the driver's accelerated netdev if the driver
 * has one, and then the driver owns its private area. So in every case that area starts with a
 * struct rdma_netdev, which points to our struct ipoib_priv.
 */
#include <linux/if_arp.h>
#include <linux/wait_bit.h>
#include <net/pkt_sched.h>

#include "create.h"
#include "ethtool.h"
#include "lower.h"
#include "netdev.h"
#include "params.h"
#include "priv.h"

/* The setup callback of alloc_netdev() and of rtnetlink, for parents and children alike. */
void ipoib_setup(struct net_device *dev)
{
	dev->netdev_ops = &ipoib_verbs_ops;
	dev->header_ops = &ipoib_header_ops;
	dev->ethtool_ops = &ipoib_ethtool_ops;
	dev->needs_free_netdev = true;
	dev->type = ARPHRD_INFINIBAND;
	dev->addr_len = sizeof(struct ipoib_addr);
	dev->hard_header_len = IPOIB_HARD_LEN;
	dev->flags = IFF_BROADCAST | IFF_MULTICAST;
	dev->features = NETIF_F_VLAN_CHALLENGED | NETIF_F_HIGHDMA;
	dev->priv_flags |= IFF_DISABLE_NETPOLL;
	dev->min_mtu = IPOIB_MTU_MIN;
	dev->tx_queue_len = COMPAT_IPOIB_QUEUE_LEN(ipoib_params.send_queue_size);
	dev->watchdog_timeo = 10 * HZ;
	/* pmtu.c needs a packet's dst to lower the route's MTU. */
	netif_keep_dst(dev);
	netif_carrier_off(dev);
}

/* Allocate a netdev that is large enough for the driver of @port. Returns it, or an ERR_PTR(). */
struct net_device *ipoib_netdev_alloc(struct ib_device *ibdev, u32 port, const char *name)
{
	struct net_device *dev = ERR_PTR(-EOPNOTSUPP);

	if (ipoib_params.enhanced)
		dev = rdma_alloc_netdev(ibdev, port, RDMA_NETDEV_IPOIB, name, NET_NAME_UNKNOWN,
					ipoib_setup);
	if (dev != ERR_PTR(-EOPNOTSUPP))
		return dev;
	dev = alloc_netdev(sizeof(struct rdma_netdev), name, NET_NAME_UNKNOWN, ipoib_setup);
	return dev ?: ERR_PTR(-ENOMEM);
}

/* The netdev's priv_destructor. The driver's needs the adapter, whose removal waits for this. */
static void ipoib_priv_free(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	atomic_t *nr_privs = &priv->adapter->nr_privs;

	if (priv->lower_destructor)
		priv->lower_destructor(dev);
	dev->priv_destructor = NULL;
	/* These point into @priv, and free_netdev() reads the first. */
	dev->netdev_ops = &ipoib_netdev_ops;
	dev->ethtool_ops = &ipoib_ethtool_ops;
	kfree(priv);
	if (atomic_dec_and_test(nr_privs))
		wake_up_var(nr_privs);
}

/* Let the driver make @dev its accelerated netdev. Without one, the netdev uses one queue. */
static int ipoib_lower_setup(struct ipoib_priv *priv)
{
	struct net_device *dev = priv->dev;
	int err = -EOPNOTSUPP;

	if (ipoib_params.enhanced)
		err = rdma_init_netdev(priv->ibdev, priv->port, RDMA_NETDEV_IPOIB, dev->name,
				       NET_NAME_UNKNOWN, ipoib_setup, dev);
	priv->accelerated = !err;
	if (err != -EOPNOTSUPP || dev->netdev_ops != &ipoib_verbs_ops)
		return err;
	return netif_set_real_num_tx_queues(dev, 1) ?: netif_set_real_num_rx_queues(dev, 1);
}

/*
 * Tie a new netdev to its adapter and port. Unless this returns an ERR_PTR(), the caller must go on
 * to ipoib_netdev_register().
 */
struct ipoib_priv *ipoib_priv_alloc(struct net_device *dev, struct ipoib_adapter *adapter,
				    struct ib_device *ibdev, u32 port)
{
	struct ipoib_priv *priv = kzalloc(sizeof(*priv), GFP_KERNEL);
	int err;

	if (!priv)
		return ERR_PTR(-ENOMEM);
	priv->dev = dev;
	priv->adapter = adapter;
	priv->ibdev = ibdev;
	priv->port = port;
	priv->admin_mtu = U32_MAX;
	dev->dev_port = port - 1;
	dev->dev_id = port - 1;
	err = ipoib_lower_setup(priv);
	if (err) {
		kfree(priv);
		return ERR_PTR(err);
	}

	ipoib_rn(priv)->clnt_priv = priv;
	atomic_inc(&adapter->nr_privs);
	priv->lower_destructor = dev->priv_destructor;
	dev->priv_destructor = ipoib_priv_free;
	ipoib_netdev_ops_install(priv);
	ipoib_ethtool_ops_install(priv);
	return priv;
}

/*
 * Register @dev. After a failure, only the netdev itself is left for the caller to free.
 *
 * Context: RTNL held.
 */
int ipoib_netdev_register(struct net_device *dev)
{
	int err = register_netdevice(dev);

	/* The core calls the destructor only if ndo_init has succeeded. */
	if (err && dev->reg_state == NETREG_UNINITIALIZED && dev->priv_destructor)
		dev->priv_destructor(dev);
	return err;
}
