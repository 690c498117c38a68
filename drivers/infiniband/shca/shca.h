/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The software adapter. Documentation/design/shca-design.md has the whole picture.
 *
 * All of a QP's transport runs with bottom halves off, under the QP's lock. Locks
 * nest in this order:
 *
 *	qp->lock, two of them only by rising address
 *	  region->gate
 *	    region->lock, several only for reading
 *	  sq->post_lock, rq->lock, cq->lock, port->lock, those of dev's xarrays
 *	  the network stack's, shca_pfault_lock
 *	    a run queue's lock, shca_usage_lock
 *	an on-demand MR's xarray, in process context only
 *	  shca_usage_lock
 *
 * A consumer's handler is called with none of them held, and never from a verb.
 */
#ifndef SHCA_H
#define SHCA_H

#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/netdevice.h>
#include <linux/rhashtable.h>
#include <net/ipv6.h>
#include <net/sock.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include <compat/compat.h>

#include "uapi/shca_abi.h"
#include "user.h"
#include "wire.h"

#define SHCA_PORT		1

#define SHCA_MAX_WR		SZ_1M
#define SHCA_MAX_SGE		32
#define SHCA_MAX_INLINE		1024
#define SHCA_MAX_CQE		SZ_2M
/* A resize moves what waits with interrupts off. */
#define SHCA_MAX_CQE_RESIZE	SZ_64K
#define SHCA_MAX_RD_ATOMIC	128
#define SHCA_MAX_FAST_PAGES	512
#define SHCA_MAX_GROUP_QPS	256
#define SHCA_ROCE_GIDS		1024
#define SHCA_IB_PKEYS		64
#define SHCA_NR_VIOLATIONS	3
#define SHCA_PMA_FIELDS		15

/* The packets that one turn may send. */
#define SHCA_TX_BUDGET		64
/* The most bytes that pass between two QPs of one adapter in a step. */
#define SHCA_DIRECT_MAX		SZ_64K

struct ib_smp;
struct shca_dev;
struct shca_netdev_binding;
struct shca_odp;
struct shca_packet;
struct shca_qp;
struct shca_tx;

/* One link layer. */
struct shca_link_ops {
	/* Called before the device is registered, and after it is unregistered. */
	int (*init)(struct shca_dev *dev);
	void (*cleanup)(struct shca_dev *dev);
	/* The interface's state or MTU may have changed. */
	void (*netdev_changed)(struct shca_dev *dev);
	/* Returns as shca_tx_send() does, or -EAGAIN if the link refuses the packet for now. */
	int (*send)(struct shca_tx *tx, struct shca_packet *packet);
	/* Optional: the turn is over. */
	void (*end_pass)(struct shca_tx *tx);
	/* The 40 bytes that come before a received datagram. */
	void (*build_grh)(const struct shca_packet *packet, u8 *bytes);
	/* Optional: start or stop hearing a multicast group. May sleep. */
	int (*set_mcast)(struct shca_dev *dev, const union ib_gid *group, bool join);
	const struct ib_device_ops *verbs;
};

/* The state of trap 144. */
struct shca_trap {
	bool pending;		/* The manager has not repressed it yet */
	bool desc_changed;	/* The node's description is among the changes */
	u8 burst;		/* Traps sent since the last long silence */
	u32 tid;			/* The transaction ID, new for each change */
	unsigned long last_sent;	/* In jiffies */
};

/* Written under the lock. The data path reads single fields without it. */
struct shca_port {
	spinlock_t lock;	/* Also guards struct shca_fabric */
	enum ib_port_state state;
	u8 phys_state;
	enum ib_mtu max_mtu;
	enum ib_mtu neighbour_mtu;
	u32 caps;
	__be64 prefix;
	u16 lid;
	u16 sm_lid;
	u8 lmc;
	u8 sm_sl;
	u8 subnet_timeout;
	u8 mkey_protection;
	u16 mkey_lease;
	__be64 mkey;
	time64_t mkey_expiry;
	u16 pkeys[SHCA_IB_PKEYS];
	struct shca_trap trap;
	/* What each of these stood at when a manager last cleared it. */
	u64 violations_cleared[SHCA_NR_VIOLATIONS];
	u64 pma_cleared[SHCA_PMA_FIELDS];
};

/* An InfiniBand port's link to the switch. */
struct shca_fabric {
	struct packet_type netdev_ptype;
	struct packet_type loopback_ptype;
	struct timer_list timer;
	struct xarray macs;	/* By LID */
	unsigned long last_rx;
	struct shca_link link;	/* As last heard; its GUID is 0 while there is no switch */
	u64 switch_mac;
	__be32 routes_gen;		/* What the MACs are valid for */
	u32 epoch;
	bool disabled;
	bool refused_switch;	/* We have logged a switch that has no CRCs */
};

struct shca_stats {
	u64 counters[SHCA_NR_COUNTERS];
};

struct shca_dev {
	struct ib_device ib;
	const struct shca_link_ops *link;
	bool is_ib;
	struct net_device *netdev;
	struct platform_device *parent;
	struct list_head node;
	bool netdev_gone;		/* Its interface has left. Guarded with the list. */
	struct shca_port port;
	struct shca_stats __percpu *stats;

	struct rhashtable qps;
	struct rhashtable regions;
	struct xarray ahs;
	struct xarray xrc_srqs;
	u32 next_srqn;
	struct rhltable attachments;
	struct mutex attach_mutex;	/* Guards changes to attachments */

	union {
		struct shca_fabric fabric;
		struct {
			struct shca_netdev_binding *own_binding;
			struct shca_netdev_binding __rcu *bindings[SHCA_ROCE_GIDS];
		};
	};
};

/* A member of a table, which is searched under RCU. */
struct shca_table_entry {
	struct rhash_head node;
	u32 number;
};

/* Our view of a ring. Nothing that a process can write is trusted. */
struct shca_ring {
	struct shca_ring_header *header;
	u32 slots;
	u32 stride;
};

/* The memory of an object's rings. */
struct shca_buf {
	struct rdma_user_mmap_entry entry;
	struct shca_charge charge;
	void *memory;
	size_t size;
	bool is_user;
};

struct shca_ah {
	struct ib_ah ib;
	struct shca_charge charge;
	struct shca_path path;
	u32 number;		/* Only a process's has one */
};

struct shca_cq {
	struct ib_cq ib;
	struct shca_charge charge;
	struct tasklet_struct tasklet;
	unsigned long pending_events;
	spinlock_t lock;	/* Guards the rest */
	struct shca_buf *buf;
	struct shca_ring ring;
	u32 head;
	bool overrun;
};

/* A QP's own receive queue, or an SRQ's. */
struct shca_rq {
	spinlock_t lock;	/* Guards the ring's indices, and an SRQ's limit */
	struct shca_ring ring;
	u32 tail;
	u32 max_sge;
};

struct shca_srq {
	struct ib_srq ib;
	struct shca_charge charge;
	struct shca_buf *buf;
	struct shca_rq rq;
	struct mutex modify_mutex;	/* With rq.lock, guards which ring the SRQ has */
	u32 limit;
	struct work_struct limit_work;
	refcount_t refcount;	/* Of an XRC SRQ: its number, and each QP that has entered it */
	struct completion unused;
};

enum shca_region_type {
	SHCA_REGION_DMA,
	SHCA_REGION_USER,
	SHCA_REGION_FAST_REG,
	SHCA_REGION_MW1,
	SHCA_REGION_MW2,
};

/* What a key stands for. Its table entry is the key without its low byte. */
struct shca_region {
	struct shca_table_entry entry;
	struct shca_charge charge;
	enum shca_region_type type;
	refcount_t refcount;	/* Its owner, and each page fault under way */
	spinlock_t writer_lock;	/* Held by a writer that waits, to keep new readers out */
	bool writer_waiting;
	rwlock_t lock;		/* Guards the rest; held for reading while bytes move */
	bool valid;
	u8 page_shift;
	u32 key;
	u32 access;
	const struct ib_pd *pd;
	u64 iova;
	u64 length;
	u64 start_offset;		/* From the first page to iova; on demand, from address 0 */
	void **pages;		/* A window borrows its MR's */
	struct shca_odp *odp;	/* The same, if they come on demand */
	struct shca_page_list *page_list;	/* A fast MR's next pages */
	atomic_t bound_mws;	/* Those bound to this MR */
	struct shca_region *mr;	/* That which this window is bound to */
	u32 qpn;		/* The QP that bound this type 2 window */
	struct rcu_head rcu;
};

/* Bytes in a packet, at an address of ours, or behind keys that @qp may use for @access. */
struct shca_mem {
	const struct sk_buff *skb;
	void *bytes;
	const struct shca_sge *sge;
	struct shca_qp *qp;
	const struct ib_pd *pd;
	u32 access;
	u32 offset;
};

struct shca_packet {
	struct shca_hdr hdr;
	struct shca_path path;
	struct shca_mem payload;
	/* Handed from QP to QP. It may then stand for many packets, and their PSNs. */
	bool direct;
	/* The sender's keys failed the receiver, which acts as if nothing had come. */
	bool copy_aborted;
	/* The same for an absent page, at either end. */
	bool page_fault;
};

/* Our checked copy of a send. */
struct shca_wqe {
	u32 psn;
	u32 psns;		/* 0 if it sends nothing */
	u32 length;
	u16 op;			/* 0 if it is carried out here */
	u16 status;
	struct shca_send_entry entry;
};

/* The indices keep this order: done <= next <= started <= fetched <= the ring's head. */
struct shca_sq {
	spinlock_t post_lock;	/* Guards the head, for the kernel's consumers */
	struct shca_ring ring;
	void *wqes;
	u32 max_sge;
	u32 max_inline;
	bool signal_all;
	/* A reset clears the rest. */
	bool doorbell_suppressed;		/* We have not asked for the doorbell */
	u32 completed;
	u32 next;
	u32 started;
	u32 fetched;
};

/* The PSNs keep this order: unacked <= next <= fresh. */
struct shca_requester {
	u32 snd_una;
	u32 snd_nxt;
	u32 snd_max;
	u32 cwnd;		/* In PSNs */
	u32 cwnd_acked;
	u8 rd_atomics;		/* Reads and atomics that are unanswered */
	u16 timeouts;		/* Since the last progress, as are the next two */
	u8 rnr_naks;
	bool in_recovery;
	ktime_t ack_deadline;	/* For an ACK; 0 until the turn's end sets it */
	ktime_t rnr_deadline;		/* The end of an RNR wait, or 0 */
};

/* A read or an atomic that the responder has taken. */
struct shca_resp_res {
	u32 psn;
	u32 psns;
	u32 next_psn;
	u32 msn;
	u32 srqn;
	union {
		struct shca_sge remaining;	/* What a read has yet to send */
		u64 orig;
	};
	bool atomic;
	bool pending;
	bool first;		/* Nothing has been sent since it was asked for */
	bool was_sent;		/* It has been sent whole before */
};

struct shca_responder {
	u32 epsn;		/* The one expected */
	u32 msn;
	u32 offset;		/* In the message under way */
	u32 srqn;		/* Its XRC SRQ, and that of a receive at hand */
	u16 op;			/* Its operation, or 0 */
	u8 pending_ack;		/* The syndrome that is due, or 0 */
	u16 unacked_packets;		/* Packets since the last ACK */
	bool nak_sent;
	bool established;
	bool has_recv;
	struct shca_sge write_range;	/* Of the write under way */
	struct shca_resp_res *resources;
	u32 res_slots;
	u32 res_head;
	u32 res_next;		/* None before it is due */
	u32 last_read;		/* The index of the latest reply that is a read */
	bool overflowed;	/* A request found no room to be held */
	u32 last_dropped;	/* The highest PSN of those */
};

/* See backpressure.c. Each time is 0 while it does not apply. */
struct shca_backpressure {
	bool throttled;
	u32 backoff_us;
	ktime_t paused_at;
	ktime_t throttle_deadline;
	ktime_t refused_at;
	ktime_t refusal_deadline;
	ktime_t unthrottled_until;
	ktime_t dropping_until;		/* And then until a packet is accepted */
};

/* Bytes of an on-demand MR, by their address in its process. The first one's page is absent. */
struct shca_pfault_range {
	struct shca_region *mr;
	u64 addr;
	u32 length;
	bool write;
};

enum shca_pfault_state { SHCA_PFAULT_IDLE, SHCA_PFAULT_PENDING, SHCA_PFAULT_FAILED };

/* See pfault.c. While the QP is waiting, all but its parked packets are under that file's lock. */
struct shca_pfault {
	enum shca_pfault_state state;
	struct list_head node;
	struct shca_pfault_range range;
	struct sk_buff_head backlog;
};

/* Attributes that modify_qp sets. */
struct shca_qp_attr {
	struct shca_path path;
	u32 dest_qpn;
	u32 qkey;
	u32 access;
	u16 pkey_index;
	u8 mtu_shift;
	u8 timeout;
	u8 retry_cnt;
	u8 rnr_retry;
	u8 min_rnr_timer;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
};

/*
 * The core frees its QP as soon as it is destroyed; ours lasts an RCU grace period
 * longer, in the RESET state, in which nothing follows its pointers.
 *
 * An XRC initiator has no receive queue. A target has no queue at all, and has pd, recv_cq
 * and srq only between shca_qp_get_srq() and shca_qp_put_srq().
 */
struct shca_qp {
	struct shca_table_entry entry;
	struct shca_dev *dev;
	struct ib_qp *ib;
	struct shca_charge charge;
	const struct ib_pd *pd;
	struct shca_cq *send_cq;
	struct shca_cq *recv_cq;
	struct shca_srq *srq;
	const struct ib_xrcd *xrcd;	/* Only an XRC target has one */
	struct shca_buf *buf;
	u8 transport;
	struct list_head attachments;	/* Under the device's attach_mutex */
	struct socket *socket;	/* What our packets in the network stack are charged to */
	struct sock *sk;
	void (*saved_write_space)(struct sock *sk);
	atomic_t sched;		/* See sched.c */
	struct list_head sched_node;
	bool timer_fired;
	struct hrtimer timer;
	unsigned long pending_events;	/* A bit for each that the consumer has yet to hear */
	struct rcu_head rcu;

	spinlock_t lock;	/* Guards the rest */
	enum ib_qp_state state;
	bool draining;		/* In SQD, with sends under way */
	bool report_drained;
	bool report_last_wqe;
	ktime_t timer_expires;		/* What the timer is set for, or 0 */
	ktime_t paused_until;		/* The end of a wait for the link, or 0 */
	struct shca_backpressure backpressure;
	struct shca_pfault pfault;
	struct sk_buff_head loopback;	/* Packets to this adapter, yet to be delivered */
	bool delivering;		/* Some have left that queue, and have yet to arrive */
	struct shca_qp_attr attr;
	struct shca_sq sq;
	struct shca_rq rq;
	struct shca_requester req;
	struct shca_responder resp;
	struct sk_buff_head read_backlog;	/* Requests that wait for a read's response */
	struct shca_recv_entry recv;	/* Our copy of the receive in use. Must be last. */
};

struct shca_qp_handle {
	struct ib_qp ib;
	struct shca_qp *qp;
};

struct shca_mw {
	struct ib_mw ib;
	struct shca_region *region;
};

/* Packets that wait for the end of a turn. Sizes are those of the payloads of UDP. */
struct shca_batch {
	struct sk_buff *first;
	struct sk_buff *last;
	u32 first_size;
	u32 last_size;
	u32 packets;
	u32 bytes;
};

/* One QP's sending, for the length of a turn. */
struct shca_tx {
	struct shca_qp *qp;
	struct shca_qp *peer;	/* Locked too, if packets go to it directly */
	struct dst_entry *route;
	struct shca_batch batch;
	bool multicast;		/* The latest packet is */
	bool out_of_wmem;		/* The turn has run out of room in the network stack */
	bool page_fault;		/* This half of the QP waits for a page */
	bool pfault_failed;	/* The turn has known of a failed page fault */
	int wmem_limit;		/* For shca_qp_wmem() */
	int budget;
};

#define to_shca_dev(device)	container_of(device, struct shca_dev, ib)
#define to_shca_ah(ah)		container_of(ah, struct shca_ah, ib)
#define to_shca_cq(cq)		container_of(cq, struct shca_cq, ib)
#define to_shca_srq(srq)	container_of(srq, struct shca_srq, ib)
#define to_shca_qp(handle)	(container_of(handle, struct shca_qp_handle, ib)->qp)

/* stats.c */
static inline void shca_count(struct shca_dev *dev, enum shca_counter counter, u32 amount)
{
	this_cpu_add(dev->stats->counters[counter], amount);
}

void shca_count_reason(struct shca_dev *dev, u32 qpn, enum shca_counter reason);
u64 shca_counter_read(struct shca_dev *dev, enum shca_counter counter);
extern const struct ib_device_ops shca_stats_ops;

static inline void shca_qp_count_reason(struct shca_qp *qp, enum shca_counter reason)
{
	shca_count_reason(qp->dev, qp->entry.number, reason);
}

/* device.c */
int shca_dev_add(const char *name, struct net_device *netdev, const struct shca_link_ops *link,
		 bool with_srq);
int shca_netdev_event(struct notifier_block *block, unsigned long event, void *info);
void shca_dev_report_event(struct shca_dev *dev, enum ib_event_type type);
void shca_port_set_state(struct shca_dev *dev, enum ib_port_state state, u8 phys_state);

static inline enum ib_mtu shca_port_mtu(const struct shca_port *port)
{
	enum ib_mtu ours = READ_ONCE(port->max_mtu), theirs = READ_ONCE(port->neighbour_mtu);

	return min(ours, theirs);
}

static inline u8 shca_mtu_shift(enum ib_mtu mtu)
{
	return mtu + 7;
}

static inline u16 shca_pkey_tbl_len(const struct shca_dev *dev)
{
	return dev->is_ib ? SHCA_IB_PKEYS : 1;
}

static inline bool shca_port_has_lid(const struct shca_port *port, u16 lid)
{
	return lid && !((lid ^ READ_ONCE(port->lid)) >> READ_ONCE(port->lmc));
}

/* Whether a packet may leave. RoCE leaves that to the network stack. */
static inline bool shca_port_can_send(const struct shca_dev *dev, bool vl15)
{
	return !dev->is_ib ||
	       READ_ONCE(dev->port.state) >= (vl15 ? IB_PORT_INIT : IB_PORT_ACTIVE);
}

/* query.c */
extern const struct ib_device_ops shca_query_ops;

/* table.c */
int shca_table_init(struct rhashtable *table);
int shca_table_add_at(struct rhashtable *table, struct shca_table_entry *entry, u32 number);
int shca_table_add(struct rhashtable *table, struct shca_table_entry *entry);
void shca_table_remove(struct rhashtable *table, struct shca_table_entry *entry);
struct shca_qp *shca_qp_lookup(struct shca_dev *dev, u32 qpn);
struct shca_region *shca_region_lookup(struct shca_dev *dev, u32 key);

/* ring.c */
void shca_ring_init(struct shca_ring *ring, u32 entries, u32 stride);
struct shca_buf *shca_buf_alloc(struct shca_ring *first, struct shca_ring *second,
				struct ib_udata *udata);
void shca_buf_release(struct shca_buf *buf);
bool shca_ring_publish(struct shca_ring *ring, u32 head);
void shca_ring_reset(struct shca_ring *ring);
u32 shca_ring_pending(struct shca_dev *dev, const struct shca_ring *ring, u32 tail);
extern const struct ib_device_ops shca_mmap_ops;

static inline void *shca_ring_slot(const struct shca_ring *ring, u32 index)
{
	return (void *)(ring->header + 1) + (size_t)(index & (ring->slots - 1)) * ring->stride;
}

static inline bool shca_ring_is_full(const struct shca_ring *ring, u32 head)
{
	/* Pairs with the consumer's release of the tail. */
	return head - smp_load_acquire(&ring->header->tail) >= ring->slots;
}

static inline void shca_sge_copy(struct shca_sge *to, const struct ib_sge *from, int count)
{
	for (; count; count--, from++)
		*to++ = (struct shca_sge) { from->addr, from->length, from->lkey };
}

/* ah.c */
int shca_path_from_attr(struct shca_dev *dev, struct shca_path *path, struct rdma_ah_attr *attr);
void shca_path_to_attr(struct shca_dev *dev, const struct shca_path *path,
		       struct rdma_ah_attr *attr);
bool shca_path_is_multicast(const struct shca_dev *dev, const struct shca_path *path);
bool shca_ah_lookup_path(struct shca_qp *qp, u64 number, struct shca_path *path);
extern const struct ib_device_ops shca_ah_ops;

static inline bool shca_path_is_ipv4(const struct shca_path *path)
{
	return ipv6_addr_v4mapped((const struct in6_addr *)path->dgid);
}

/* cq.c */
void shca_cq_add_wc(struct shca_qp *qp, struct shca_cq *cq, struct ib_wc *wc, bool solicited);
void shca_cq_clean(struct shca_cq *cq, const struct ib_qp *qp);
extern const struct ib_device_ops shca_cq_ops;

/* rq.c, srq.c */
void shca_rq_init(struct shca_rq *rq, u32 entries, u32 max_sge);
int shca_rq_post(struct shca_rq *rq, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad,
		 bool *doorbell);
bool shca_recv_fetch(struct shca_qp *qp);
enum ib_wc_status shca_recv_check(struct shca_qp *qp, u32 length);
struct shca_mem shca_recv_mem(struct shca_qp *qp, u32 offset);
void shca_recv_complete(struct shca_qp *qp, struct ib_wc *wc, const struct shca_hdr *last);
void shca_recv_fail(struct shca_qp *qp, enum ib_wc_status status);
void shca_srq_flush(struct shca_qp *qp);
void shca_rq_flush(struct shca_qp *qp, int *budget);
extern const struct ib_device_ops shca_rq_ops, shca_srq_ops;

/* sq.c */
void shca_sq_init(struct shca_sq *sq, const struct ib_qp_cap *cap, bool with_path);
bool shca_send_entry_path(struct shca_qp *qp, const struct shca_send_entry *entry,
			  struct shca_path *path);
size_t shca_wqe_size(const struct shca_sq *sq);
struct shca_wqe *shca_sq_wqe(const struct shca_sq *sq, u32 index);
struct shca_wqe *shca_sq_peek(struct shca_qp *qp);
struct shca_mem shca_wqe_mem(struct shca_qp *qp, struct shca_wqe *wqe, u32 offset);
void shca_sq_complete(struct shca_qp *qp, enum ib_wc_status status);
void shca_sq_flush(struct shca_qp *qp, int *budget);
extern const struct ib_device_ops shca_sq_ops;

/* mem.c */
enum shca_copy_result { SHCA_COPY_OK, SHCA_COPY_BAD_SRC, SHCA_COPY_BAD_DST, SHCA_COPY_PAGE_FAULT };
bool shca_region_contains(const struct shca_region *region, u64 addr, u64 length);
bool shca_mem_access_ok(const struct shca_mem *mem, u32 length);
enum shca_copy_result shca_mem_copy(const struct shca_mem *to, const struct shca_mem *from,
				    u32 length);
bool shca_mem_flush(const struct shca_mem *mem, bool whole);
bool shca_mem_atomic(const struct shca_mem *mem, struct shca_packet *request, u64 *orig);
struct shca_mem shca_remote_mem(struct shca_qp *qp, const struct shca_sge *range, u32 access);

/* mr.c */
struct shca_region *shca_region_alloc(struct ib_pd *pd, enum shca_region_type type);
void shca_region_remove(struct shca_dev *dev, struct shca_region *region);
void shca_region_put(struct shca_region *region);
bool shca_mr_fast_reg(struct shca_qp *qp, const struct shca_send_entry *entry);
bool shca_key_invalidate(struct shca_qp *qp, u32 key, bool remote);
extern const struct ib_device_ops shca_mr_ops;

static inline void shca_region_write_lock(struct shca_region *region) __acquires(&region->lock)
{
	spin_lock_bh(&region->writer_lock);
	WRITE_ONCE(region->writer_waiting, true);
	write_lock(&region->lock);
	WRITE_ONCE(region->writer_waiting, false);
	spin_unlock(&region->writer_lock);
}

static inline void shca_region_write_unlock(struct shca_region *region) __releases(&region->lock)
{
	write_unlock_bh(&region->lock);
}

/* Comes before a read lock, while no region is locked. */
static inline void shca_region_wait_for_writer(struct shca_region *region)
{
	if (!READ_ONCE(region->writer_waiting))
		return;
	spin_lock(&region->writer_lock);
	spin_unlock(&region->writer_lock);
}

/* A type 2 window belongs to one QP, and XRC has none that both binds and responds. */
static inline bool shca_region_usable_by(const struct shca_region *region, const struct shca_qp *qp)
{
	return region->type != SHCA_REGION_MW2 || qp->transport != SHCA_XRC;
}

#define SHCA_ACCESS_REMOTE \
	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* mw.c */
bool shca_mw_bind(struct shca_qp *qp, const struct shca_send_entry *entry);
void shca_region_invalidate(struct shca_region *window);
extern const struct ib_device_ops shca_mw_ops;

/* odp.c */
int shca_odp_alloc(struct shca_region *mr, u64 start, u64 length);
void shca_odp_free(struct shca_odp *odp);
void *shca_odp_lookup_page(struct shca_odp *odp, u64 addr, bool write);
long shca_odp_fault(struct shca_odp *odp, u64 addr, u32 length, unsigned int flags);
extern const struct ib_device_ops shca_prefetch_ops;

/* pfault.c */
int shca_pfault_init(void);
void shca_pfault_cleanup(void);
void shca_pfault_init_user(struct shca_user *user);
void shca_pfault_init_qp(struct shca_qp *qp);
bool shca_pfault_schedule(struct shca_qp *qp, const struct shca_pfault_range *range);
void shca_pfault_backlog_add(struct shca_qp *qp, struct shca_packet *packet);
void shca_pfault_backlog_run(struct shca_tx *tx);
void shca_pfault_end_pass(const struct shca_tx *tx);
void shca_pfault_reset(struct shca_qp *qp);
void shca_pfault_cancel(struct shca_region *mr);

static inline enum shca_pfault_state shca_pfault_state(const struct shca_qp *qp)
{
	/* Pairs with the release in shca_pfault_complete(). */
	return smp_load_acquire(&qp->pfault.state);
}

static inline bool shca_qp_in_pfault(const struct shca_qp *qp)
{
	return shca_pfault_state(qp) == SHCA_PFAULT_PENDING ||
	       !skb_queue_empty(&qp->pfault.backlog);
}

/* qp.c, qp_attr.c */
void shca_qp_get_cap(const struct shca_qp *qp, struct ib_qp_cap *cap);
void shca_qp_reset(struct shca_qp *qp);
extern const struct ib_device_ops shca_qp_ops, shca_qp_attr_ops;

static inline bool shca_qp_is_reliable(const struct shca_qp *qp)
{
	return qp->transport == SHCA_RC || qp->transport == SHCA_XRC;
}

static inline bool shca_qp_is_special(const struct shca_qp *qp)
{
	return qp->entry.number <= 1;
}

static inline bool shca_qp_has_rq(const struct shca_qp *qp)
{
	return qp->rq.ring.slots;
}

static inline bool shca_qp_may_receive(const struct shca_qp *qp)
{
	return qp->state >= IB_QPS_RTR && qp->state != IB_QPS_ERR;
}

static inline bool shca_qp_may_send(const struct shca_qp *qp)
{
	return qp->state == IB_QPS_RTS || qp->state == IB_QPS_SQD;
}

/* xrc.c */
int shca_xrc_srq_add(struct shca_srq *srq);
void shca_xrc_srq_remove(struct shca_srq *srq);
bool shca_xrc_tgt_get_srq(struct shca_qp *qp, u32 number);
void shca_xrc_tgt_put_srq(struct shca_qp *qp);
extern const struct ib_device_ops shca_xrcd_ops;

/* Any QP but an XRC target is always where it receives. Leaving needs no entering. */
static inline bool shca_qp_get_srq(struct shca_qp *qp, u32 number)
{
	return !qp->xrcd || shca_xrc_tgt_get_srq(qp, number);
}

static inline void shca_qp_put_srq(struct shca_qp *qp)
{
	if (qp->xrcd)
		shca_xrc_tgt_put_srq(qp);
}

/* sched.c */
void shca_qp_schedule(struct shca_qp *qp);
void shca_qp_doorbell(struct shca_qp *qp);
void shca_sched_stop(struct shca_qp *qp);
struct shca_runqueue __percpu *shca_runqueues_alloc(void);
void shca_runqueues_free(struct shca_runqueue __percpu *queues);

/* tx_pass.c */
void shca_tx_pass_init(struct shca_qp *qp);
void shca_qp_stop(struct shca_qp *qp);
int shca_qp_poll(struct shca_qp *qp);
void shca_qp_tx_now(struct shca_qp *qp);
void shca_qp_queue_event(struct shca_qp *qp, enum ib_event_type type);
void shca_qp_set_error(struct shca_qp *qp);

/* req_tx.c, req_rx.c */
void shca_req_init(struct shca_qp *qp, u32 psn);
void shca_req_tx(struct shca_tx *tx);
void shca_req_complete_acked(struct shca_qp *qp);
void shca_req_fail(struct shca_qp *qp, enum ib_wc_status status, enum shca_counter reason);
u32 shca_read_psns_left(const struct shca_wqe *wqe, u32 psn);
void shca_req_rx(struct shca_qp *qp, struct shca_packet *packet);
bool shca_req_needs_tx(const struct shca_qp *qp);
ktime_t shca_req_next_deadline(struct shca_qp *qp);
void shca_req_check_timeout(struct shca_qp *qp, ktime_t now);

/* resp_rx.c, resp_tx.c, ud.c */
void shca_resp_rx(struct shca_qp *qp, struct shca_packet *packet);
void shca_resp_backlog_overflow(struct shca_qp *qp, const struct shca_packet *packet);
bool shca_resp_backlog_run(struct shca_qp *qp);
void shca_resp_nak_fatal(struct shca_qp *qp, u8 syndrome, enum shca_counter reason);
void shca_resp_rx_rd_atomic(struct shca_qp *qp, struct shca_packet *packet);
void shca_resp_replay(struct shca_qp *qp, const struct shca_hdr *request, u32 psn);
void shca_resp_tx(struct shca_tx *tx);
void shca_ud_rx(struct shca_qp *qp, struct shca_packet *packet, u16 pkey_index);

static inline bool shca_resp_has_fatal_nak(const struct shca_responder *resp)
{
	return resp->pending_ack > SHCA_NAK_PSN_SEQ;
}

static inline bool shca_resp_read_pending(const struct shca_responder *resp)
{
	return resp->last_read - resp->res_next < resp->res_head - resp->res_next;
}

/* rx.c */
struct sk_buff *shca_packet_dup(struct shca_packet *packet);
bool shca_packet_copy_payload(struct shca_packet *packet, const struct shca_mem *to);
bool shca_backlog_add(struct shca_qp *qp, struct sk_buff_head *queue, struct shca_packet *packet);
bool shca_backlog_run_one(struct shca_qp *qp, struct sk_buff_head *queue,
			  void (*handler)(struct shca_qp *qp, struct shca_packet *packet));
void shca_backlog_purge(struct shca_qp *qp);
void shca_qp_dispatch(struct shca_qp *qp, struct shca_packet *packet);
void shca_qp_rx(struct shca_qp *qp, struct shca_packet *packet);
void shca_rx_deliver_to_qp(struct shca_qp *qp, struct shca_packet *packet);
void shca_rx_deliver(struct shca_dev *dev, struct shca_packet *packet);
bool shca_packet_parse(struct shca_dev *dev, struct shca_packet *packet,
		       const struct sk_buff *skb, u32 offset, u32 length);

/* tx.c */
bool shca_path_is_local(const struct shca_dev *dev, const struct shca_path *path);
bool shca_tx_may_ack(const struct shca_tx *tx);
bool shca_tx_ready(struct shca_tx *tx);
u32 shca_tx_max_payload(const struct shca_tx *tx);
void shca_tx_prepare(const struct shca_tx *tx, struct shca_packet *packet, u32 psn);
int shca_tx_send(struct shca_tx *tx, struct shca_packet *packet);
struct sk_buff *shca_tx_build_skb(struct shca_packet *packet, u32 before, u32 after);
int shca_tx_account(struct shca_tx *tx, u32 packets, u32 bytes, int result);

/* loopback.c */
bool shca_loopback_is_idle(const struct shca_qp *qp);
bool shca_loopback_is_full(const struct shca_qp *qp);
void shca_loopback_send(struct shca_qp *qp, struct sk_buff *copy);
int shca_loopback_deliver(struct shca_qp *qp);

/* backpressure.c */
int shca_backpressure_init(struct shca_qp *qp);
void shca_backpressure_cleanup(struct shca_qp *qp);
int shca_backpressure_room(struct shca_qp *qp);
void shca_backpressure_throttle(struct shca_qp *qp);
void shca_backpressure_pause(struct shca_qp *qp);
bool shca_backpressure_is_dropping(const struct shca_qp *qp);
bool shca_backpressure_refused(struct shca_qp *qp);
void shca_backpressure_accepted(struct shca_qp *qp);
bool shca_backpressure_is_recent(struct shca_qp *qp);

/* The memory of the QP's packets that are still in the network stack. */
static inline int shca_qp_wmem(const struct shca_qp *qp)
{
	return sk_wmem_alloc_get(qp->sk);
}

/* mcast.c */
int shca_mcast_init(struct shca_dev *dev);
bool shca_mcast_has_members(struct shca_dev *dev, const struct shca_path *path);
void shca_mcast_deliver(struct shca_dev *dev, struct shca_packet *packet);
void shca_mcast_detach_all(struct shca_qp *qp);
extern const struct ib_device_ops shca_mcast_ops;
extern const struct uapi_definition shca_mcast_uapi[];

/* icrc.c */
void shca_icrc_init(void);
void shca_icrc_cleanup(void);
__le32 shca_roce_icrc(struct sk_buff *skb, const u8 *ip, u32 ip_size, u32 bth, u32 length);
__le32 shca_ib_icrc(struct sk_buff *skb, const u8 *headers, u32 length);
__le32 shca_frame_crc(const struct ethhdr *eth, const u8 *bytes, u32 length);

/* batch.c */
bool shca_route_can_batch(const struct dst_entry *route);
bool shca_batch_can_add(const struct shca_batch *batch, u32 size);
void shca_batch_add(struct shca_batch *batch, struct sk_buff *skb, u32 size);

/* udp.c */
int shca_udp_init(void);
void shca_udp_cleanup(void);
struct shca_netdev_binding *shca_binding_get(struct shca_dev *dev, struct net_device *netdev);
void shca_binding_put(struct shca_netdev_binding *binding);
struct net_device *shca_binding_netdev(const struct shca_netdev_binding *binding);

/* link_roce.c, link_ib.c */
void shca_roce_rx(struct shca_dev *dev, struct sk_buff *skb);
struct sk_buff *shca_ib_build_skb(struct shca_dev *dev, struct shca_packet *packet);
void shca_ib_rx(struct shca_dev *dev, struct sk_buff *skb);
extern const struct shca_link_ops shca_roce_link, shca_ib_link;

/* fabric.c */
void shca_fabric_init(struct shca_dev *dev);
void shca_fabric_cleanup(struct shca_dev *dev);
void shca_fabric_netdev_changed(struct shca_dev *dev);
void shca_fabric_restart(struct shca_dev *dev);
bool shca_fabric_resolve(struct shca_dev *dev, u16 lid);
int shca_fabric_send(struct shca_dev *dev, struct sk_buff *skb, u16 direct_lid);

/* trap.c */
void shca_trap_schedule(struct shca_dev *dev, bool desc_changed);
bool shca_trap_repress(struct shca_dev *dev, const struct ib_smp *smp);
void shca_trap_send(struct shca_dev *dev);

/* sma.c, pma.c */
int shca_sma_process_mad(struct shca_dev *dev, int mad_flags, const struct ib_mad *in,
			 struct ib_mad *out);
int shca_pma_process_mad(struct shca_dev *dev, const struct ib_mad *in, struct ib_mad *out);

#endif
