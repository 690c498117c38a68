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
#ifndef IPOIB_H
#define IPOIB_H

#include <linux/llist.h>
#include <linux/netdevice.h>
#include <linux/rhashtable.h>
#include <net/rtnetlink.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_sa.h>

#include <compat/compat.h>

#include "reasons.h"
#include "wire.h"

/* Inside the host, a packet's link header also has its destination. */
#define IPOIB_HARD_LEN		(sizeof(struct ipoib_addr) + IPOIB_ENCAP_LEN)
#define IPOIB_MAX_SEND_SGE	(MAX_SKB_FRAGS + 1)

/* A receive buffer is made of pieces, each of this size or more, and a page at most. */
#define IPOIB_RX_FRAG_MIN	SZ_4K
#define IPOIB_MAX_RX_FRAGS	DIV_ROUND_UP(IPOIB_CM_FRAME_MAX, IPOIB_RX_FRAG_MIN)

/* Each of these is for one interface. */
#define IPOIB_MAX_CM_TX		4096
#define IPOIB_MAX_CM_RX		16384

struct ipoib_params {
	int send_queue_size;
	int recv_queue_size;
	int max_nonsrq_conn_qp;
	int debug_level;
	int mcast_debug_level;
};

struct ipoib_priv;

/* Something that the owner advances whenever it is due. */
struct ipoib_task {
	struct list_head node;
	void (*run)(struct ipoib_priv *priv, struct ipoib_task *task);
};

/* The time of the next try, which moves further off with each failure. */
struct ipoib_backoff {
	unsigned long deadline;
	unsigned long delay;	/* 0 if the last try did not fail */
};

/* Compared as bytes, so it has no holes. */
struct ipoib_account_key {
	u32 is_remote_port;
	kuid_t uid;		/* A user's */
	u8 gid[16];		/* A remote port's */
};

/* The netdev's multicast list does not say who joined, so it has an account of its own. */
#define IPOIB_MC_LIST_UID	INVALID_UID

/* What one user, or one remote port, has of an interface. Under the link's lock. */
struct ipoib_account {
	struct rhash_head hash;
	struct ipoib_account_key key;
	u32 refcount;		/* One for each destination, or accepted connection */
	u32 nr_dests[2];		/* Peers, and groups */
	u32 nr_queued;		/* Packets that wait at those */
	u32 pending_joins;		/* Send-only joins that the SA has yet to answer */
	struct list_head throttled_joins;	/* Groups that wait to be among those */
	struct rcu_head rcu;
};

/* Under the link's lock. A destination holds a reference, and so does each send. */
struct ipoib_ah {
	struct ib_ah *ibah;
	unsigned int refcount;
};

struct ipoib_tx_buf {
	struct sk_buff *skb;
	u64 dma[IPOIB_MAX_SEND_SGE];
};

/* The sending half of a QP. Under the link's lock. */
struct ipoib_sq {
	struct ipoib_priv *priv;
	struct ib_qp *qp;
	struct ipoib_tx_buf *tx_bufs;
	u32 head;
	u32 tail;
	unsigned long last_progress;	/* When a send last completed, or the first was posted */
	struct sk_buff_head backlog;
	bool closed;
};

/* Receive buffers: those of the UD QP, of the SRQ, or of one connection. Under ring_lock. */
struct ipoib_rx_ring {
	struct ipoib_priv *priv;
	struct ib_qp *qp;
	struct ib_srq *srq;
	struct list_head buffers;
	u32 buf_len;		/* Of each buffer */
	u32 size;
	u32 min_size;		/* It shrinks no further */
	u32 max_size;
	u32 poll_seq;		/* The poll that @burst counts for */
	u32 burst;
	unsigned long last_burst;	/* When it was last short of buffers */
	bool closed;
};

/* A connection that we opened, and only send on. */
struct ipoib_cm_tx {
	struct ipoib_task task;
	struct list_head node;
	struct ipoib_sq sq;
	struct ib_cm_id *cm_id;
	struct ipoib_addr addr;
	unsigned long created;
	/* Under the link's lock. */
	struct ipoib_dest *dest;	/* NULL once it is closing */
	u32 frame_max;		/* 0 until it is up */
	unsigned long path_checked;	/* While it is connecting */
};

/* A connection that we accepted, and only receive on. */
struct ipoib_cm_rx {
	struct ipoib_task task;
	struct list_head node;
	struct rhash_head hash;
	struct ipoib_addr addr;	/* With no flags */
	struct ipoib_priv *priv;
	struct ipoib_account *account;
	struct ib_cm_id *cm_id;
	struct ib_qp *qp;
	struct ipoib_rx_ring ring;	/* Unused with an SRQ */
	unsigned long last_rx;
	unsigned long drain_start;	/* When the QP was stopped, or 0 */
	/* Its way from the SRQ's last event to the poll that has seen all before that. */
	unsigned long last_wqe_seen;
	struct llist_node last_wqe_node;
	struct list_head drain_node;
	u32 drain_target;
	struct rcu_head rcu;
	/* Under the link's lock. */
	bool setup_done;		/* The REQ's handler has done with it */
	bool closing;
	bool drained;
};

struct ipoib_peer {
	struct sa_path_rec path;
	struct ib_sa_query *query;
	int query_id;
	bool query_pending;
	bool path_stale;		/* The path serves until a new one comes */
	bool connect_pending;		/* A packet has asked for a connection */
	unsigned long last_probe;	/* When the neighbour table last asked after it */
	struct ipoib_cm_tx *tx;
	struct ipoib_backoff cm_backoff;
	bool ud_fallback;	/* It is there, but cannot be connected to until @cm_backoff ends */
};

struct ipoib_mcast {
	struct ib_sa_multicast *join;
	struct ib_sa_mcmember_rec record;
	int status;
	bool result_pending;		/* The two above are news */
	bool full_member;		/* The join is for receiving too */
	bool use_nonmember;		/* The SM may not know send-only full members */
	bool charged;		/* Among its account's joins */
	bool throttled;		/* Its task is on its account's list, and so cannot be due */
	bool shared;		/* A second user sends to it, so it does not wait */
	u16 attached_mlid;		/* The MLID that the QP hears, or 0 */
	u32 mc_list_seq;		/* The last reading of the netdev's list that had it */
};

/* Where packets go: a peer or a group. Under the link's lock. */
struct ipoib_dest {
	struct ipoib_task task;
	struct list_head node;
	struct rhash_head hash;
	struct ipoib_addr addr;
	struct ipoib_priv *priv;
	struct ipoib_account *account;	/* Of the user who first sent to it */
	struct ipoib_ah *ah;
	struct sk_buff_head queue;
	struct ipoib_backoff sa_backoff;
	unsigned long created;
	unsigned long last_used;
	struct rcu_head rcu;
	union {
		struct ipoib_peer peer;
		struct ipoib_mcast mcast;
	};
};

/* What a link that runs depends on. When any of it changes, the link starts again. */
struct ipoib_port_attrs {
	union ib_gid gid;
	u32 lid;
	u16 pkey;
	u16 pkey_index;
};

/* Bits of priv->pending_events. */
enum ipoib_event {
	IPOIB_EV_PORT,
	IPOIB_EV_SM_CHANGE,
	IPOIB_EV_MC_LIST,
	IPOIB_EV_TICK,
	IPOIB_EV_UD_SEND_ERROR,
	IPOIB_EV_RESTART,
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

static inline void ipoib_backoff_extend(struct ipoib_backoff *backoff, unsigned long min_delay,
					unsigned long max_delay)
{
	backoff->delay = clamp(2 * backoff->delay, min_delay, max_delay);
	backoff->deadline = jiffies + backoff->delay;
}

static inline bool ipoib_backoff_expired(const struct ipoib_backoff *backoff)
{
	return !backoff->delay || time_after_eq(jiffies, backoff->deadline);
}

static inline union ib_gid ipoib_addr_gid(const struct ipoib_addr *addr)
{
	union ib_gid gid;

	memcpy(&gid, addr->gid, sizeof(gid));
	return gid;
}

/* main.c */
extern struct ipoib_params ipoib_params;
extern struct workqueue_struct *ipoib_wq, *ipoib_rtnl_wq;

/* stats.c */
const char *ipoib_reason_name(enum ipoib_reason reason);
void ipoib_count(struct ipoib_priv *priv, const struct ipoib_addr *addr, enum ipoib_reason reason);
void ipoib_drop(struct ipoib_priv *priv, struct sk_buff *skb, enum ipoib_reason reason);
void ipoib_drop_all(struct ipoib_priv *priv, struct sk_buff_head *queue, enum ipoib_reason reason);

/* ethtool.c, sysfs.c, debugfs.c, lookup.c */
extern const struct ethtool_ops ipoib_ethtool_ops;
extern const struct attribute_group ipoib_sysfs_group;
int ipoib_debugfs_init(void);
void ipoib_debugfs_cleanup(void);
struct net_device *ipoib_get_net_dev_by_params(struct ib_device *ibdev, u32 port, u16 pkey,
					       const union ib_gid *gid, const struct sockaddr *addr,
					       void *adapter);

/* netdev.c */
bool ipoib_is_our_netdev(const struct net_device *dev);
void ipoib_setup(struct net_device *dev);
void ipoib_set_port(struct net_device *dev, struct ipoib_adapter *adapter, struct ib_device *ibdev,
		    u32 port);
struct ipoib_addr ipoib_netdev_broadcast(const struct ipoib_priv *priv);
int ipoib_set_mode(struct ipoib_priv *priv, bool connected);
void ipoib_set_umcast(struct ipoib_priv *priv, bool umcast);
void ipoib_netdev_sync(struct ipoib_priv *priv);

/* child.c */
extern struct rtnl_link_ops ipoib_link_ops;
int ipoib_child_create(struct ipoib_priv *parent, u16 pkey);
int ipoib_child_delete(struct ipoib_priv *parent, u16 pkey);

/* worker.c */
int ipoib_priv_init(struct ipoib_priv *priv);
void ipoib_priv_cleanup(struct ipoib_priv *priv);
void ipoib_netdev_sync_schedule(struct ipoib_priv *priv);
void ipoib_update_state_now(struct ipoib_priv *priv);
void ipoib_post_event(struct ipoib_priv *priv, enum ipoib_event event);
void ipoib_task_schedule(struct ipoib_priv *priv, struct ipoib_task *task);

static inline void ipoib_task_init(struct ipoib_task *task,
				   void (*run)(struct ipoib_priv *, struct ipoib_task *))
{
	INIT_LIST_HEAD(&task->node);
	task->run = run;
}

/* verbs.c */
int ipoib_verbs_init(struct ipoib_priv *priv);
void ipoib_verbs_cleanup(struct ipoib_priv *priv);
int ipoib_verbs_start(struct ipoib_priv *priv);
void ipoib_verbs_stop(struct ipoib_priv *priv);
int ipoib_qp_set_state(struct ib_qp *qp, enum ib_qp_state state);
int ipoib_cm_modify_qp(struct ib_qp *qp, struct ib_cm_id *id, enum ib_qp_state state, u32 psn);

static inline bool ipoib_has_ud_csum(const struct ipoib_priv *priv)
{
	return priv->ibdev->attrs.device_cap_flags & IB_DEVICE_UD_IP_CSUM;
}

static inline bool ipoib_has_ud_tso(const struct ipoib_priv *priv)
{
	return priv->ibdev->attrs.kernel_cap_flags & IBK_UD_TSO;
}

static inline struct ipoib_cm_data ipoib_local_cm_data(const struct ipoib_priv *priv)
{
	return (struct ipoib_cm_data) { cpu_to_be32(priv->ud_sq.qp->qp_num),
					cpu_to_be32(priv->frame_max) };
}

/* account.c */
int ipoib_accounts_init(struct ipoib_priv *priv);
struct ipoib_account *ipoib_account_get_user(struct ipoib_priv *priv, kuid_t uid);
struct ipoib_account *ipoib_account_get_port(struct ipoib_priv *priv,
					     const struct ipoib_addr *addr);
void ipoib_account_put(struct ipoib_priv *priv, struct ipoib_account *account);

/* dest.c */
int ipoib_dest_table_init(struct ipoib_priv *priv);
struct ipoib_dest *ipoib_dest_lookup_or_alloc(struct ipoib_priv *priv,
					      const struct ipoib_addr *addr, kuid_t uid);
void ipoib_dest_free(struct ipoib_dest *dest);
bool ipoib_dest_is_idle(const struct ipoib_dest *dest);
void ipoib_dest_set_ah(struct ipoib_dest *dest, struct ipoib_ah *ah);
void ipoib_dest_send_queued(struct ipoib_dest *dest);
void ipoib_dest_drop_queued(struct ipoib_dest *dest, enum ipoib_reason reason);
netdev_tx_t ipoib_start_xmit(struct sk_buff *skb, struct net_device *dev);

/* path.c */
void ipoib_peer_run(struct ipoib_priv *priv, struct ipoib_task *task);
bool ipoib_peer_needs_work(const struct ipoib_dest *dest);
void ipoib_peer_mark_stale(struct ipoib_dest *dest);
void ipoib_peer_neigh_probe(struct ipoib_dest *dest);
void ipoib_path_query_cancel(struct ipoib_dest *dest);

/* multicast.c */
void ipoib_mcast_run(struct ipoib_priv *priv, struct ipoib_task *task);
bool ipoib_mcast_needs_work(const struct ipoib_dest *dest);
void ipoib_mcast_mark_shared(struct ipoib_dest *dest);
void ipoib_mcast_leave(struct ipoib_dest *dest);
void ipoib_mc_list_sync(struct ipoib_priv *priv);

/* cm_tx.c */
void ipoib_cm_tx_open(struct ipoib_dest *dest);
void ipoib_cm_tx_close(struct ipoib_cm_tx *tx, enum ipoib_reason reason);
void ipoib_cm_tx_close_all(struct ipoib_priv *priv);
void ipoib_cm_tx_tick(struct ipoib_priv *priv);
void ipoib_cm_tx_free_all(struct ipoib_priv *priv);

/* cm_rx.c */
int ipoib_cm_rx_table_init(struct ipoib_priv *priv);
int ipoib_cm_listen(struct ipoib_priv *priv);
void ipoib_cm_rx_close(struct ipoib_cm_rx *rx, enum ipoib_reason reason);
void ipoib_cm_rx_drained(struct ipoib_cm_rx *rx);
void ipoib_cm_rx_tick(struct ipoib_priv *priv);
void ipoib_cm_rx_free_all(struct ipoib_priv *priv);

/* sq.c */
struct ipoib_ah *ipoib_ah_create(struct ipoib_priv *priv, struct rdma_ah_attr *attr);
void ipoib_ah_put(struct ipoib_ah *ah);
int ipoib_sq_init(struct ipoib_sq *sq, struct ipoib_priv *priv);
void ipoib_sq_purge(struct ipoib_sq *sq);
void ipoib_sq_send(struct ipoib_sq *sq, struct sk_buff *skb, struct ipoib_ah *ah, u32 qpn);
void ipoib_tx_cq_poll(struct ipoib_priv *priv);
void ipoib_packet_too_long(struct ipoib_priv *priv, struct sk_buff *skb, u32 frame_max);
void ipoib_too_long_send_icmp(struct ipoib_priv *priv);

/* rx_ring.c */
void ipoib_rx_ring_init(struct ipoib_rx_ring *ring, struct ipoib_priv *priv, u32 buf_len,
			u32 min_size, u32 max_size);
u32 ipoib_rx_ring_grow(struct ipoib_rx_ring *ring, u32 size);
void ipoib_handle_rx_wc(const struct ib_wc *wc);
void ipoib_rx_ring_close(struct ipoib_rx_ring *ring);
void ipoib_rx_ring_free(struct ipoib_rx_ring *ring);

/* napi.c */
int ipoib_napi_poll(struct napi_struct *napi, int budget);
void ipoib_rx_deliver(struct ipoib_priv *priv, struct sk_buff *skb, const struct ib_wc *wc,
		      bool ud);
void ipoib_napi_schedule(struct ib_cq *cq, void *priv);
void ipoib_napi_schedule_tx(struct ib_cq *cq, void *priv);

#endif
