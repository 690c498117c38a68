// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An accelerated IPoIB netdev: IPoIB, the client, resolves addresses and joins groups, and the
 * driver has the queues. There are two kinds.
 *
 * As in mlx5_rdma_setup_rn(), the netdev has a QP of its own, TSO, and its own ethtool operations.
 * It never calls the client's default operations, so the client has no QP and no connected mode.
 *
 * As in hfi1_ipoib_setup_rn(), the netdev calls the client's default operations, and then takes
 * over the sends and the unicast receives of the QP that those create.
 *
 * The client must open and stop the netdev under RTNL, and under its instance lock if it has one.
 */
#include <linux/ethtool.h>
#include <linux/unaligned.h>
#include <net/rtnetlink.h>

#include "device.h"
#include "netdev.h"
#include "qp.h"
#include "stats.h"
#include "verbs.h"

/* Unlike lockdep's assertions, this one works on a distribution's kernel. */
static void shca_netdev_assert_locked(struct net_device *netdev)
{
	ASSERT_RTNL();
	WARN_ON_ONCE(netdev_need_ops_lock(netdev) && !compat_ops_are_locked(netdev));
}

static void shca_qp_set_netdev(struct ib_qp *ib, struct net_device *netdev)
{
	struct shca_qp *qp = to_shca_qp(ib);

	spin_lock_bh(&qp->lock);
	qp->netdev = netdev;
	spin_unlock_bh(&qp->lock);
}

static void shca_netdev_start(struct net_device *netdev, struct ib_qp *qp)
{
	struct shca_netdev *priv = netdev_priv(netdev);

	shca_netdev_assert_locked(netdev);
	shca_count(priv->port, SHCA_NETDEV_OPENED, 1);
	shca_qp_set_netdev(qp, netdev);
	WRITE_ONCE(priv->open_qp, qp);
	netif_tx_start_all_queues(netdev);
}

/* Returns whether the netdev was open. */
static bool shca_netdev_halt(struct net_device *netdev)
{
	struct shca_netdev *priv = netdev_priv(netdev);

	shca_netdev_assert_locked(netdev);
	if (!priv->open_qp)
		return false;
	netif_tx_disable(netdev);
	shca_qp_set_netdev(priv->open_qp, NULL);
	WRITE_ONCE(priv->open_qp, NULL);
	return true;
}

/* As mlx5i_get_stats() does, this overwrites five fields and leaves the others. */
static void shca_netdev_get_stats64(struct net_device *netdev, struct rtnl_link_stats64 *stats)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	unsigned int i;

	stats->rx_packets = READ_ONCE(priv->rx_packets);
	stats->rx_bytes = READ_ONCE(priv->rx_bytes);
	stats->tx_packets = 0;
	stats->tx_bytes = 0;
	stats->tx_dropped = 0;
	for (i = 0; i < SHCA_NETDEV_QUEUES; i++) {
		stats->tx_packets += READ_ONCE(priv->tx_packets[i]);
		stats->tx_bytes += READ_ONCE(priv->tx_bytes[i]);
	}
}

static int shca_client_qp_init(struct net_device *netdev)
{
	struct shca_netdev *priv = netdev_priv(netdev);

	return priv->client_ops->ndo_init(netdev);
}

static void shca_client_qp_uninit(struct net_device *netdev)
{
	struct shca_netdev *priv = netdev_priv(netdev);

	priv->client_ops->ndo_uninit(netdev);
}

/* The client's QP, if it was created for a netdev and has left RESET. It lasts until uninit. */
static struct ib_qp *shca_client_qp(struct net_device *netdev)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	struct shca_qp *qp;

	guard(rcu)();
	qp = shca_qp_lookup(priv->port, shca_netdev_qpn(netdev));
	return qp && qp->for_netdev && READ_ONCE(qp->state) != IB_QPS_RESET ? qp->ib : NULL;
}

static int shca_client_qp_open(struct net_device *netdev)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	int err = priv->client_ops->ndo_open(netdev);
	struct ib_qp *qp;

	if (err)
		return err;
	qp = shca_client_qp(netdev);
	if (!qp) {
		priv->client_ops->ndo_stop(netdev);
		return -EINVAL;
	}
	shca_netdev_start(netdev, qp);
	return 0;
}

static int shca_client_qp_stop(struct net_device *netdev)
{
	struct shca_netdev *priv = netdev_priv(netdev);

	return shca_netdev_halt(netdev) ? priv->client_ops->ndo_stop(netdev) : 0;
}

static const struct net_device_ops shca_client_qp_ops = {
	.ndo_init = shca_client_qp_init,
	.ndo_uninit = shca_client_qp_uninit,
	.ndo_open = shca_client_qp_open,
	.ndo_stop = shca_client_qp_stop,
	.ndo_get_stats64 = shca_netdev_get_stats64,
};

/* As mlx5i_pkey_dev_init() does, refuse a child with too few queues for the CPUs. */
static int shca_own_qp_init(struct net_device *netdev)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	u8 qpn[3];

	if (netdev->num_rx_queues < min(num_possible_cpus(), SHCA_NETDEV_QUEUES))
		return -EINVAL;
	put_unaligned_be24(priv->own_qp->qp_num, qpn);
	dev_addr_mod(netdev, 1, qpn, sizeof(qpn));
	return 0;
}

static void shca_own_qp_uninit(struct net_device *netdev)
{
}

static int shca_own_qp_set_state(struct shca_netdev *priv, enum ib_qp_state state, int mask)
{
	struct ib_qp_attr attr = { .qp_state = state, .port_num = priv->port->num,
				   .pkey_index = priv->pkey_index, .qkey = priv->qkey };

	return ib_modify_qp(priv->own_qp, &attr, IB_QP_STATE | mask);
}

static int shca_own_qp_open(struct net_device *netdev)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	int err = shca_own_qp_set_state(priv, IB_QPS_INIT,
					IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_QKEY) ?:
		  shca_own_qp_set_state(priv, IB_QPS_RTR, 0) ?:
		  shca_own_qp_set_state(priv, IB_QPS_RTS, IB_QP_SQ_PSN);

	if (err)
		shca_own_qp_set_state(priv, IB_QPS_RESET, 0);
	else
		shca_netdev_start(netdev, priv->own_qp);
	return err;
}

static int shca_own_qp_stop(struct net_device *netdev)
{
	netif_carrier_off(netdev);
	if (shca_netdev_halt(netdev))
		shca_own_qp_set_state(netdev_priv(netdev), IB_QPS_RESET, 0);
	return 0;
}

static int shca_own_qp_change_mtu(struct net_device *netdev, int mtu)
{
	struct shca_netdev *priv = netdev_priv(netdev);

	shca_netdev_assert_locked(netdev);
	WRITE_ONCE(priv->mtu, mtu);
	WRITE_ONCE(netdev->mtu, mtu);
	return 0;
}

static const struct net_device_ops shca_own_qp_ops = {
	.ndo_init = shca_own_qp_init,
	.ndo_uninit = shca_own_qp_uninit,
	.ndo_open = shca_own_qp_open,
	.ndo_stop = shca_own_qp_stop,
	.ndo_change_mtu = shca_own_qp_change_mtu,
	.ndo_get_stats64 = shca_netdev_get_stats64,
};

static void shca_netdev_get_channels(struct net_device *netdev, struct ethtool_channels *channels)
{
	channels->max_combined = netdev->real_num_tx_queues;
	channels->combined_count = netdev->real_num_tx_queues;
}

static int shca_netdev_get_sset_count(struct net_device *netdev, int set)
{
	return set == ETH_SS_STATS ? netdev->real_num_tx_queues : -EOPNOTSUPP;
}

static void shca_netdev_get_strings(struct net_device *netdev, u32 set, u8 *names)
{
	unsigned int i;

	for (i = 0; i < netdev->real_num_tx_queues; i++)
		ethtool_sprintf(&names, "tx%u_packets", i);
}

static void shca_netdev_get_stats(struct net_device *netdev, struct ethtool_stats *request,
				  u64 *values)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	unsigned int i;

	for (i = 0; i < netdev->real_num_tx_queues; i++)
		values[i] = READ_ONCE(priv->tx_packets[i]);
}

static const struct ethtool_ops shca_netdev_ethtool_ops = {
#ifdef ETHTOOL_OP_NEEDS_RTNL_GLINK
	.op_needs_rtnl = ETHTOOL_OP_NEEDS_RTNL_GLINK,
#endif
	.get_link = ethtool_op_get_link,
	.get_channels = shca_netdev_get_channels,
	.get_sset_count = shca_netdev_get_sset_count,
	.get_strings = shca_netdev_get_strings,
	.get_ethtool_stats = shca_netdev_get_stats,
};

static struct ib_qp *shca_netdev_qp(struct net_device *netdev)
{
	struct shca_netdev *priv = netdev_priv(netdev);

	return priv->own_qp ?: shca_client_qp(netdev);
}

static int shca_netdev_attach_mcast(struct net_device *netdev, struct ib_device *device,
				    union ib_gid *gid, u16 lid, int set_qkey, u32 qkey)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	struct ib_qp *qp = shca_netdev_qp(netdev);

	if (!qp)
		return -EINVAL;
	if (set_qkey) {
		WRITE_ONCE(priv->qkey, qkey);
		/* hfi1 leaves the QP's Q_Key at 0, which the groups of opensm do not have. */
		ib_modify_qp(qp, &(struct ib_qp_attr) { .qkey = qkey }, IB_QP_QKEY);
	}
	return ib_attach_mcast(qp, gid, lid);
}

static int shca_netdev_detach_mcast(struct net_device *netdev, struct ib_device *device,
				    union ib_gid *gid, u16 lid)
{
	struct ib_qp *qp = shca_netdev_qp(netdev);

	return qp ? ib_detach_mcast(qp, gid, lid) : -EINVAL;
}

static void shca_netdev_set_id(struct net_device *netdev, int pkey_index)
{
	struct shca_netdev *priv = netdev_priv(netdev);

	WRITE_ONCE(priv->pkey_index, pkey_index);
}

/* The QP only gives the netdev a number, a P_Key and groups. Nothing is posted to it. */
static struct ib_qp *shca_own_qp_create(struct ib_device *device)
{
	struct ib_qp_init_attr init = { .qp_type = IB_QPT_UD };
	struct ib_pd *pd = ib_alloc_pd(device, 0);
	struct ib_qp *qp;

	if (IS_ERR(pd))
		return ERR_CAST(pd);
	init.send_cq = ib_create_cq(device, NULL, NULL, NULL,
				    &(struct ib_cq_init_attr) { .cqe = 1 });
	init.recv_cq = init.send_cq;
	qp = IS_ERR(init.send_cq) ? ERR_CAST(init.send_cq) : ib_create_qp(pd, &init);
	if (!IS_ERR(qp))
		return qp;
	if (!IS_ERR(init.send_cq))
		ib_destroy_cq(init.send_cq);
	ib_dealloc_pd(pd);
	return qp;
}

static void shca_own_qp_destructor(struct net_device *netdev)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	struct ib_cq *cq = priv->own_qp->send_cq;
	struct ib_pd *pd = priv->own_qp->pd;

	ib_destroy_qp(priv->own_qp);
	ib_destroy_cq(cq);
	ib_dealloc_pd(pd);
}

static int shca_netdev_setup_own_qp(struct net_device *netdev, struct ib_device *device)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	struct ib_qp *qp = shca_own_qp_create(device);

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	priv->own_qp = qp;
	priv->mtu = SHCA_MAX_MTU;
	netdev->mtu = SHCA_MAX_MTU;
	netdev->hw_features |= NETIF_F_SG | NETIF_F_IP_CSUM | NETIF_F_IPV6_CSUM | NETIF_F_TSO |
			       NETIF_F_TSO6 | NETIF_F_RXCSUM | NETIF_F_RXHASH;
	netdev->netdev_ops = &shca_own_qp_ops;
	netdev->ethtool_ops = &shca_netdev_ethtool_ops;
	netdev->priv_destructor = shca_own_qp_destructor;
	compat_request_ops_lock(netdev);
	return 0;
}

static int shca_netdev_setup(struct ib_device *device, u32 num, struct net_device *netdev,
			     void *param)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	int err;

	err = netif_set_real_num_tx_queues(netdev, min(netdev->num_tx_queues, SHCA_NETDEV_QUEUES));
	if (err)
		return err;
	priv->port = to_shca_port(device, num);
	if (shca_has_feature(priv->port->dev, SHCA_FEATURE_NETDEV_OWN_QP)) {
		err = shca_netdev_setup_own_qp(netdev, device);
		if (err)
			return err;
	} else {
		priv->client_ops = netdev->netdev_ops;
		netdev->netdev_ops = &shca_client_qp_ops;
	}
	priv->rn.hca = device;
	priv->rn.port_num = num;
	priv->rn.send = shca_netdev_send;
	priv->rn.attach_mcast = shca_netdev_attach_mcast;
	priv->rn.detach_mcast = shca_netdev_detach_mcast;
	priv->rn.set_id = shca_netdev_set_id;
	netdev->needs_free_netdev = true;
	return 0;
}

static int shca_netdev_get_params(struct ib_device *device, u32 num, enum rdma_netdev_t type,
				  struct rdma_netdev_alloc_params *params)
{
	if (type != RDMA_NETDEV_IPOIB)
		return -EOPNOTSUPP;
	*params = (struct rdma_netdev_alloc_params) {
		.sizeof_priv = sizeof(struct shca_netdev),
		.txqs = SHCA_NETDEV_QUEUES,
		.rxqs = SHCA_NETDEV_QUEUES,
		.initialize_rdma_netdev = shca_netdev_setup,
	};
	return 0;
}

const struct ib_device_ops shca_netdev_ops = {
	.rdma_netdev_get_params = shca_netdev_get_params,
};
