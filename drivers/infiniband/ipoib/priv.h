/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The private data of one IPoIB interface. Documentation/design/ipoib-design.md gives the design.
 *
 * Each interface has one worker (worker.c), which runs under priv->mutex. Only a holder of that
 * mutex frees a destination or a connection, or waits for a callback. Callbacks and the data path
 * never take the mutex: they record what happened, under priv->lock, and schedule the object's task
 * or post an event (schedule.h).
 *
 * Locks nest in this order:
 *
 *	RTNL, and then the netdev's instance lock if its driver asks for one
 *	  priv->mutex
 *	    the netdev's address list lock and tx queue lock
 *	      priv->lock or priv->ring_lock, never both
 *
 * Both spinlocks are taken with softirqs off, and never in a hard interrupt.
 */
#ifndef IPOIB_PRIV_H
#define IPOIB_PRIV_H

#include <linux/ethtool.h>
#include <linux/interrupt.h>
#include <linux/llist.h>
#include <linux/netdevice.h>
#include <linux/rhashtable.h>
#include <rdma/ib_sa.h>

#include <compat/compat.h>

#include "fsm.h"
#include "rx_ring.h"
#include "sq.h"
#include "uapi/ipoib_reasons.h"
#include "wire.h"

struct ib_cm_id;
struct ipoib_dest;
struct page_pool;

/*
 * The link header inside the host: the destination's 20-byte address, then the 4-byte encapsulation
 * header. Only the latter goes on the wire.
 */
#define IPOIB_HARD_LEN	(sizeof(struct ipoib_addr) + IPOIB_ENCAP_LEN)

/**
 * struct ipoib_port_attrs - The identity of an interface on the fabric
 * @gid: the port's first GID, with the administrator's GUID in it if one is set
 * @lid: the port's LID when it was last active
 * @pkey: the P_Key, always with the full-membership bit set
 * @pkey_index: its index in the port's P_Key table
 *
 * The worker restarts the interface when any field changes. It compares these structures with
 * memcmp(), so they must have no padding.
 */
struct ipoib_port_attrs {
	union ib_gid gid;
	u32 lid;
	u16 pkey;
	u16 pkey_index;
};

/**
 * struct ipoib_adapter - The client data of an ib_device
 * @interfaces: all its interfaces, each child after its parent. Changed under RTNL, and read under
 *   RTNL or RCU.
 * @nr_privs: how many of its struct ipoib_priv are not freed yet
 */
struct ipoib_adapter {
	struct list_head interfaces;
	atomic_t nr_privs;
};

/**
 * struct ipoib_priv - One interface, as ipoib_priv() returns it
 * @dev: the netdev
 * @ibdev: the adapter
 * @port: the port number on @ibdev
 * @adapter: the adapter's list of interfaces
 * @node: entry in that list
 * @parent: the port's main interface if this is a child, or else NULL
 * @from_sysfs: this child was made by create_child, so delete_child may remove it
 * @accelerated: the netdev is the driver's, which sends the datagrams and receives some or all
 * @lower_ops: the operations that create, start and stop the queues: the driver's, or lower.c's
 * @lower_destructor: the driver's priv_destructor, or NULL
 * @netdev_ops: the netdev's operations: ours, with the driver's for timestamps
 * @lower_ethtool_ops: the driver's ethtool operations, or NULL if it has none
 * @ethtool_ops: if it has, a copy of them whose statistics include ours
 * @debugfs_files: its _mcg, _path and _conn files; under RTNL
 * @counters: one atomic counter for each reason in ipoib_reasons.h
 *
 * The administrator's settings, written under RTNL.
 *
 * @connected_mode: send over RC to peers that offer it. REQs are accepted in either mode.
 * @umcast: do not join a group as a full member if a process on the port already has
 * @child_pkey: a child's P_Key, fixed at its creation
 * @admin_guid: the GUID to use in the address, or 0 for the port's own
 * @admin_mtu: the MTU requested for datagram mode, or U32_MAX if none was
 * @coalesce_usecs: interrupt moderation of the receive CQ, in microseconds
 * @coalesce_frames: the same, in completions
 *
 * Set up by ipoib_priv_init(), and kept until the interface is unregistered. Those from
 * @send_cq on are 0 unless ipoib_has_verbs().
 *
 * @event_handler: receives the adapter's port events
 * @pd: the protection domain
 * @qpn: the UD QPN in the link address
 * @ud_frame_max: the longest datagram that the port can ever carry
 * @tx_tasklet: sends what must not be sent under @lock: @too_long and @requeued
 * @send_cq: for the sends of the UD QP and of every struct ipoib_cm_tx
 * @recv_cq: for the receives of the UD QP and of every struct ipoib_cm_rx
 * @napi: polls both CQs
 * @has_srq: accepted connections share @srq_ring; otherwise each has its own ring
 * @max_send_sge: the most SGEs in a send
 * @frame_max: the longest frame that we receive on a connection, with its 4-byte header
 * @rx_frag_size: the size of each fragment of a receive buffer
 * @cm_rx_limit: the most connections that we accept
 * @cm_ring_limit: the most buffers in the SRQ, or in one connection's ring
 *
 * The worker's inputs, which need no lock.
 *
 * @pending_events: atomic bits, numbered by enum ipoib_event
 * @work: the worker
 * @sync_work: runs ipoib_netdev_sync() under RTNL
 * @state_work: if @accelerated, starts and stops the interface under RTNL
 * @tick: posts IPOIB_EV_TICK once a second while @admin_up
 * @removing: ipoib_priv_cleanup() has begun, and the worker returns without acting
 *
 * Under @mutex.
 *
 * @mutex: serialises the worker with open, stop, address changes and the _conn debugfs file
 * @admin_up: the administrator has brought the interface up
 * @state: written only by ipoib_if_apply(). It is stopped unless @admin_up.
 * @lower_open: the open of @lower_ops has succeeded, and its stop has yet to be called
 * @must_restart: the next ipoib_update_state() must stop the interface, and start it again
 * @mc_list_seq: numbers the scans of the netdev's multicast list; never 0 after the first
 * @mc_list_failed: the last scan could not allocate a group, so the next tick repeats it
 * @sa_client: for path queries and joins; registered while online
 * @listener: the CM id that receives REQs
 * @broadcast: the broadcast group's address, fixed unless stopped
 * @bcast_rec: the broadcast group's MCMemberRecord, the template for other joins
 * @port_mtu: the port's maximum MTU in bytes; others read it with READ_ONCE()
 * @accepting: REQs may be accepted. Cleared before @listener is destroyed, to release a REQ handler
 *   that waits on @cm_rx_wait.
 *
 * Under @lock.
 *
 * @lock: also guards accounts, destinations, send queues and the state of connections
 * @port_attrs: our GID, LID and P_Key. Written under @mutex too, so either lock is enough to read
 *   it. It changes only while the interface is stopped.
 * @bcast_mtu: the broadcast group's MTU, which is the longest UD frame. 0 until that group is
 *   joined, and packets are dropped while it is 0. Written under @mutex too.
 * @qkey: the broadcast group's Q_Key, used for every datagram
 * @notify_peers: @port_attrs changed while up, so announce our address once there is a carrier
 * @scheduled: the tasks that the worker has yet to run, oldest first
 * @accounts: every struct ipoib_account, by key
 * @dest_table: every struct ipoib_dest, by address
 * @last_dest: the destination of the last packet, or NULL; saves a hash lookup
 * @cm_rx_table: the accepted connections that are not closing, by the peer's address
 * @dests: every struct ipoib_dest. Removal needs @mutex too, so @mutex or RCU is enough to walk it.
 * @cm_tx_list: every struct ipoib_cm_tx; changed under @mutex too
 * @cm_rx_list: every struct ipoib_cm_rx. Removal needs @mutex too.
 * @nr_cm_tx: the length of @cm_tx_list
 * @nr_cm_rx: the length of @cm_rx_list
 * @nr_cm_rx_closing: how many of those are closing, and will soon stop counting against the limit
 * @cm_rx_wait: REQ handlers wait here for @nr_cm_rx to fall below @cm_rx_limit
 * @ud_sq: the UD QP and its send queue
 * @tx_outstanding: sends posted and not yet completed, on all QPs
 * @tx_needing_irq: how many of those have &ipoib_cb.needs_irq set
 * @shared_cqes: free entries of @send_cq for connections' second and later sends
 * @send_cq_closed: ipoib_tx_cq_poll() must leave @send_cq alone. Set by ipoib_stop(), and cleared
 *   only once the next start has succeeded.
 * @send_wc: scratch space for polling @send_cq
 * @send_sges: scratch space for posting a send. On the stack it would be zeroed for each packet.
 * @too_long: packets whose senders have yet to get their ICMP error
 * @requeued: if @accelerated, packets that have waited and must pass through the stack again
 *
 * Under @ring_lock.
 *
 * @ring_lock: guards every receive ring, and allocation from @pool
 * @pool: the pages of all receive buffers; NULL while the interface is stopped
 * @nr_buffers: the number of buffers in all rings
 * @recv_sges: scratch space for posting a buffer
 * @ud_ring: the UD QP's receive buffers
 * @srq_ring: the SRQ and its buffers, if @has_srq
 *
 * Inputs to NAPI, which any context may write.
 *
 * @last_wqe_list: connections that have had LAST_WQE_REACHED since the last poll
 * @tx_poll_pending: the next poll must read and rearm @send_cq
 *
 * Private to NAPI.
 *
 * @drain_list: connections from @last_wqe_list whose completions may still be in @recv_cq
 * @poll_seq: counts NAPI polls
 * @rx_polled: counts the completions read from @recv_cq
 * @recv_wc: scratch space for polling @recv_cq
 */
struct ipoib_priv {
	struct net_device *dev;
	struct ib_device *ibdev;
	u32 port;
	struct ipoib_adapter *adapter;
	struct list_head node;
	struct ipoib_priv *parent;
	bool from_sysfs;
	bool accelerated;
	const struct net_device_ops *lower_ops;
	void (*lower_destructor)(struct net_device *dev);
	struct net_device_ops netdev_ops;
	const struct ethtool_ops *lower_ethtool_ops;
	struct ethtool_ops ethtool_ops;
	struct dentry *debugfs_files[3];
	atomic_long_t counters[IPOIB_NR_REASONS];

	/* The administrator's settings */
	bool connected_mode;
	bool umcast;
	u16 child_pkey;
	__be64 admin_guid;
	u32 admin_mtu;
	u16 coalesce_usecs;
	u16 coalesce_frames;

	/* Kept until the interface is unregistered */
	struct ib_event_handler event_handler;
	struct ib_pd *pd;
	u32 qpn;
	u32 ud_frame_max;
	struct tasklet_struct tx_tasklet;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct napi_struct napi;
	bool has_srq;
	u32 max_send_sge;
	u32 frame_max;
	u32 rx_frag_size;
	u32 cm_rx_limit;
	u32 cm_ring_limit;

	unsigned long pending_events;
	struct work_struct work;
	struct work_struct sync_work;
	struct work_struct state_work;
	struct timer_list tick;
	struct mutex mutex;	/* Held by the worker while it runs */
	enum ipoib_if_state state;
	bool admin_up;
	bool lower_open;
	bool must_restart;
	bool removing;
	u32 mc_list_seq;
	bool mc_list_failed;
	struct ib_sa_client sa_client;
	struct ib_cm_id *listener;
	struct ipoib_addr broadcast;
	struct ib_sa_mcmember_rec bcast_rec;

	spinlock_t lock;	/* The data path and the tables; see above */
	struct ipoib_port_attrs port_attrs;
	u32 port_mtu;
	u32 bcast_mtu;
	u32 qkey;
	bool notify_peers;
	struct list_head scheduled;
	struct rhashtable accounts;
	struct rhashtable dest_table;
	struct ipoib_dest *last_dest;
	struct rhashtable cm_rx_table;
	struct list_head dests;
	struct list_head cm_tx_list;
	struct list_head cm_rx_list;
	u32 nr_cm_tx;
	u32 nr_cm_rx;
	u32 nr_cm_rx_closing;
	wait_queue_head_t cm_rx_wait;
	bool accepting;
	struct ipoib_sq ud_sq;
	u32 tx_outstanding;
	u32 tx_needing_irq;
	u32 shared_cqes;
	bool send_cq_closed;
	struct ib_wc send_wc[16];
	struct ib_sge send_sges[IPOIB_MAX_SEND_SGE];
	struct sk_buff_head too_long;
	struct sk_buff_head requeued;

	spinlock_t ring_lock;	/* The receive rings and the page pool */
	struct page_pool *pool;
	u32 nr_buffers;
	struct ib_sge recv_sges[IPOIB_MAX_RX_FRAGS + 1];
	struct ipoib_rx_ring ud_ring;
	struct ipoib_rx_ring srq_ring;

	/* NAPI's state */
	struct llist_head last_wqe_list;
	bool tx_poll_pending;
	struct list_head drain_list;
	u32 poll_seq;
	u32 rx_polled;
	struct ib_wc recv_wc[16];
};

static inline struct ipoib_priv *ipoib_priv(const struct net_device *dev)
{
	const struct rdma_netdev *rn = netdev_priv(dev);

	return rn->clnt_priv;
}

static inline struct rdma_netdev *ipoib_rn(const struct ipoib_priv *priv)
{
	return netdev_priv(priv->dev);
}

/* Whether the interface has QPs of its own. On mlx5's accelerated netdev it has none. */
static inline bool ipoib_has_verbs(const struct ipoib_priv *priv)
{
	return priv->ud_sq.qp;
}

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

/* Whether the adapter checks IP checksums on a UD QP. */
static inline bool ipoib_has_ud_csum(const struct ipoib_priv *priv)
{
	return priv->ibdev->attrs.device_cap_flags & IB_DEVICE_UD_IP_CSUM;
}

/* Whether the adapter segments TCP packets on a UD QP. */
static inline bool ipoib_has_ud_tso(const struct ipoib_priv *priv)
{
	return priv->ibdev->attrs.kernel_cap_flags & IBK_UD_TSO;
}

/*
 * Whether our UD QP computes checksums and segments. mlx5 may claim checksums without TSO, but
 * computes them only on a QP that was created for TSO.
 */
static inline bool ipoib_has_ud_offloads(const struct ipoib_priv *priv)
{
	return ipoib_has_ud_csum(priv) && ipoib_has_ud_tso(priv);
}

#endif
