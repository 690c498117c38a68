/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * IP over InfiniBand. Documentation/ipoib-design.md has the whole picture.
 *
 * Each interface has one owner: whoever holds its mutex, mostly its worker. Only the
 * owner frees an object or waits for a callback. Callbacks and the data path note what
 * they saw, under the lock, and make the object due. Locks nest in this order:
 *
 *	RTNL
 *	  priv->mutex
 *	    the netdev's address and transmit locks
 *	      priv->lock, or priv->ring_lock
 */
#ifndef IPOIB_PRIV_H
#define IPOIB_PRIV_H

#include <linux/llist.h>
#include <linux/netdevice.h>
#include <linux/rhashtable.h>
#include <rdma/ib_sa.h>

#include <compat/compat.h>

#include "reasons.h"
#include "rx_ring.h"
#include "sq.h"
#include "wire.h"

struct ib_cm_id;
struct ipoib_dest;
struct page_pool;

/* Inside the host, a packet's link header also has its destination. */
#define IPOIB_HARD_LEN	(sizeof(struct ipoib_addr) + IPOIB_ENCAP_LEN)

/* What a link that runs depends on. When any of it changes, the link starts again. */
struct ipoib_port_attrs {
	union ib_gid gid;
	u32 lid;
	u16 pkey;
	u16 pkey_index;
};

/* An adapter's interfaces. Changed under RTNL, and read under RCU. */
struct ipoib_adapter {
	struct list_head interfaces;
};

struct ipoib_priv {
	struct net_device *dev;
	struct ib_device *ibdev;
	u32 port;
	struct ipoib_adapter *adapter;
	struct list_head node;
	struct ipoib_priv *parent;
	bool from_sysfs;
	struct dentry *debugfs_files[3];
	atomic_long_t counters[IPOIB_NR_REASONS];

	/* Settings, written under RTNL. */
	bool connected_mode;
	bool umcast;
	u16 child_pkey;	/* A child's */
	__be64 admin_guid;	/* 0 for the port's own */
	u32 admin_mtu;		/* In datagram mode */
	u16 coalesce_usecs;
	u16 coalesce_frames;

	/* These last as long as the interface. */
	struct ib_event_handler event_handler;
	struct ib_pd *pd;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct napi_struct napi;
	bool has_srq;
	u32 max_send_sge;
	u32 frame_max;		/* That we receive on a connection */
	u32 rx_frag_size;		/* The size of each piece of a receive buffer */
	u32 cm_rx_limit;
	u32 cm_ring_limit;

	unsigned long pending_events;
	struct work_struct work;
	struct work_struct sync_work;
	struct timer_list tick;
	struct mutex mutex;	/* Makes its holder the owner */
	bool admin_up;
	bool started;
	bool online;		/* It runs, and its port is active */
	bool removing;
	u32 mc_list_seq;
	bool mc_list_failed;
	struct ib_sa_client sa_client;
	struct ib_cm_id *listener;
	struct ipoib_addr broadcast;	/* Fixed while the link runs */
	struct ib_sa_mcmember_rec bcast_rec;	/* The broadcast group's, for other joins */

	spinlock_t lock;	/* Guards this paragraph, and the objects that say so */
	struct ipoib_port_attrs port_attrs;
	u32 port_mtu;
	u32 bcast_mtu;		/* The broadcast group's; 0 while nothing can be sent */
	u32 qkey;
	bool notify_peers;		/* The neighbours should hear of us */
	struct list_head scheduled;
	struct rhashtable accounts;
	struct rhashtable dest_table;
	struct ipoib_dest *last_dest;	/* That a packet was for, or NULL */
	struct rhashtable cm_rx_table;
	struct list_head dests;
	struct list_head cm_tx_list;
	struct list_head cm_rx_list;
	u32 nr_cm_tx;
	u32 nr_cm_rx;
	u32 nr_cm_rx_closing;		/* Those of them that will soon free their places */
	wait_queue_head_t cm_rx_wait;
	bool accepting;
	struct ipoib_sq ud_sq;
	u32 tx_outstanding;		/* Not yet completed, on all QPs */
	u32 tx_needing_irq;		/* Those of them that something waits for */
	u32 shared_cqes;	/* The room left for the sends after each connection's first */
	struct ib_wc send_wc[16];
	struct sk_buff_head too_long;

	spinlock_t ring_lock;	/* Guards every ring, and allocating from the pool */
	struct page_pool *pool;
	u32 nr_buffers;
	struct ipoib_rx_ring ud_ring;
	struct ipoib_rx_ring srq_ring;

	/* The poll's own. */
	struct llist_head last_wqe_list;
	bool tx_poll_pending;		/* Anyone may set it */
	struct list_head drain_list;
	u32 poll_seq;
	u32 rx_polled;
	struct ib_wc recv_wc[16];
};

static inline union ib_gid ipoib_addr_gid(const struct ipoib_addr *addr)
{
	union ib_gid gid;

	memcpy(&gid, addr->gid, sizeof(gid));
	return gid;
}

static inline bool ipoib_sq_is_ud(const struct ipoib_sq *sq)
{
	return sq == &sq->priv->ud_sq;
}

static inline bool ipoib_has_ud_csum(const struct ipoib_priv *priv)
{
	return priv->ibdev->attrs.device_cap_flags & IB_DEVICE_UD_IP_CSUM;
}

static inline bool ipoib_has_ud_tso(const struct ipoib_priv *priv)
{
	return priv->ibdev->attrs.kernel_cap_flags & IBK_UD_TSO;
}

#endif
