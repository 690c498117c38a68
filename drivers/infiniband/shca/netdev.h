/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The accelerated IPoIB netdev of the profiles mlx5 and hfi1. */
#ifndef SHCA_NETDEV_H
#define SHCA_NETDEV_H

#include <linux/netdevice.h>
#include <rdma/ib_verbs.h>

struct shca_packet;
struct shca_port;

#define SHCA_NETDEV_QUEUES	4U

/* What netdev_priv() returns. IPoIB, the client, keeps its own state in @rn. */
struct shca_netdev {
	struct rdma_netdev rn;
	struct shca_port *port;
	/* With SHCA_FEATURE_NETDEV_CLIENT_QP: the operations that set up the client's QP */
	const struct net_device_ops *client_ops;
	struct ib_qp *own_qp;	/* With SHCA_FEATURE_NETDEV_OWN_QP */
	struct ib_qp *open_qp;	/* The QP whose traffic the netdev has; NULL unless it is open */
	u32 qkey;
	u32 mtu;		/* With @own_qp: the longest packet that it can receive */
	u16 pkey_index;
	/* Each transmit queue's are under its lock, and the others under the QP's. */
	unsigned long tx_packets[SHCA_NETDEV_QUEUES];
	unsigned long tx_bytes[SHCA_NETDEV_QUEUES];
	unsigned long rx_packets;
	unsigned long rx_bytes;
};

/* netdev_tx.c */
int shca_netdev_send(struct net_device *netdev, struct sk_buff *skb, struct ib_ah *ah, u32 qpn);

/* netdev_rx.c */
bool shca_netdev_rx(struct net_device *netdev, struct shca_packet *packet);

/* The QPN in the netdev's link address. */
static inline u32 shca_netdev_qpn(const struct net_device *netdev)
{
	return netdev->dev_addr[1] << 16 | netdev->dev_addr[2] << 8 | netdev->dev_addr[3];
}

#endif
