/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The objects of the module rds_rdma.
 *
 * Lock order:
 *   an id's handler lock -> rds_devs_lock
 *   rds_dev.registry -> rds_dev.lock
 */
#ifndef RDS_RDMA_H
#define RDS_RDMA_H

#include <linux/semaphore.h>
#include <rdma/rdma_cm.h>

#include "../transport.h"
#include "private_data.h"

#define RDS_RDMA_PORT_IPV4	18634
#define RDS_RDMA_PORT_IPV6	16385

/* Stock's fragment is one piece, whatever the size of a page. Two of ours use several. */
#define RDS_SEG_SIZE		SZ_4K
#define RDS_LONG_FRAG_SEGS	4
#define RDS_MAX_SGE		(1 + RDS_LONG_FRAG_SEGS)

enum rds_pool { RDS_POOL_8K, RDS_POOL_1M, RDS_NR_POOLS };

/* The sysctls of net.rds.ib, and the module's parameters. A negative parameter means the most. */
struct rds_rdma_settings {
	unsigned long max_send_wr;
	unsigned long max_recv_wr;
	unsigned long max_unsignaled_wr;
	unsigned long max_recv_allocation;
	int flow_control;
	int retry_count;
	int pool_size[RDS_NR_POOLS];
};

extern struct rds_rdma_settings rds_rdma_settings;
#define rds_rdma_setting(name)	READ_ONCE(rds_rdma_settings.name)

/**
 * struct rds_dev - an adapter
 * @ib: the adapter, until its removal ends
 * @pd: all its links' and regions'
 * @ref: its memory, which a region may hold beyond the removal
 * @node: in rds_devs, until its removal begins
 * @links: those that have a QP on it; under rds_devs_lock
 * @reg_sem: read for each use of a region; written to change @reg_qp or @removed
 * @removed: its regions are void
 * @reg_qp: the QP that registers memory, and never sends; NULL until it is needed
 * @reg_qp_failed: it is to be made anew
 * @reg_sq_space: in its send queue
 * @pools: the live regions of each size, charged to their sockets' users
 * @lock: guards the rest
 * @live: regions that peers may use
 * @idle: those that are kept for reuse
 */
struct rds_dev {
	struct ib_device *ib;
	struct ib_pd *pd;
	struct kref ref;
	struct list_head node;
	struct list_head links;

	struct rw_semaphore reg_sem;
	bool removed;
	struct ib_qp *reg_qp;
	bool reg_qp_failed;
	struct semaphore reg_sq_space;
	struct rds_quota pools[RDS_NR_POOLS];

	spinlock_t lock;	/* see above */
	struct list_head live;
	struct list_head idle[RDS_NR_POOLS];
};

/**
 * struct rds_slot - a work request that is under way
 * @msg: whose it is, held; NULL for an ACK frame
 * @is_op: it is part of the message's operation, and so has no header
 * @ends_op: the last part
 * @nr_sges: how many of @sges there are
 * @sges: all mapped for this request alone, but for a header
 */
struct rds_slot {
	struct rds_msg *msg;
	bool is_op;
	bool ends_op;
	u8 nr_sges;
	struct ib_sge sges[RDS_MAX_SGE];
};

/**
 * struct rds_tx - a link's sending side, under its lock
 * @slots: a ring
 * @headers: one for each slot
 * @headers_dma: where the adapter sees them
 * @size: of the ring, a power of two
 * @head: counts posts
 * @tail: counts slots that are free again
 * @last_signaled: @head after the last post that asked for a completion
 * @unsignaled: posts since then
 * @msg: the message that is partly posted, held; or NULL
 * @op_pending: its operation is not wholly posted
 * @fence: its first fragment is to wait for that
 * @op_vec: how much of its operation is posted, in pieces
 * @op_offset: and in bytes
 * @seg: how much of its payload is
 * @ack: the last sequence number received on this link
 * @ack_pending: the peer has asked for it
 * @acked: the highest that the peer has acknowledged on it
 * @stopped: nothing more is posted
 * @failed: a send has, so no more completions are believed; the poll's own
 */
struct rds_tx {
	struct rds_slot *slots;
	struct rds_header *headers;
	u64 headers_dma;
	u32 size;
	u32 head;
	u32 tail;
	u32 last_signaled;
	u32 unsignaled;
	struct rds_msg *msg;
	bool op_pending;
	bool fence;
	u32 op_vec;
	u32 op_offset;
	u32 seg;
	u64 ack;
	bool ack_pending;
	u64 acked;
	bool stopped;
	bool failed;
};

/**
 * struct rds_rx - a link's receiving side, which its poll owns once it is started
 * @buffers: all of them
 * @size: how many
 * @limit: how many there may be
 * @burst: how many were filled since the CQ was last found empty
 * @last_burst: jiffies when a burst last took half of them
 * @msg: the message that is partly here, or NULL
 * @offset: how much of it is
 * @stopped: nothing more is taken
 */
struct rds_rx {
	struct list_head buffers;
	u32 size;
	u32 limit;
	u32 burst;
	unsigned long last_burst;
	struct rds_msg *msg;
	u32 offset;
	bool stopped;
};

/**
 * struct rds_ack_state - what one poll has received, for the sending side to take in
 * @rx_seq: the sequence number of the last message, or 0
 * @ack_required: one of the messages asked for an acknowledgment
 * @peer_ack: the highest of the peer's ack fields
 */
struct rds_ack_state {
	u64 rx_seq;
	bool ack_required;
	u64 peer_ack;
};

/**
 * struct rds_rdma_link - an RC QP
 * @link: the core's part
 * @id: its id, whose handler lock guards all down to @frag_segs until it is established
 * @closing: its events are ignored
 * @reply_pending: it is a request that has been neither accepted nor rejected
 * @request: the REP that it is to get
 * @peer: the peer's terms for reads
 * @dev: its adapter, once it needs one
 * @dev_node: in that
 * @cq: for both queues
 * @frag_segs: in a fragment
 * @started: @poll is in use
 * @poll: reads @cq
 * @wcs: for that
 * @tx: see there
 * @rx: see there
 */
struct rds_rdma_link {
	struct rds_link link;
	struct rdma_cm_id *id;
	bool closing;
	bool reply_pending;
	struct rds_private_data request;
	struct rdma_conn_param peer;
	struct rds_dev *dev;
	struct list_head dev_node;
	struct ib_cq *cq;
	u32 frag_segs;
	bool started;
	struct irq_poll poll;
	struct ib_wc wcs[16];
	struct rds_tx tx;
	struct rds_rx rx;
};

static inline struct rds_rdma_link *to_rdma_link(struct rds_link *link)
{
	return container_of(link, struct rds_rdma_link, link);
}

static inline u32 rds_dev_max_sge(const struct rds_dev *dev)
{
	return min3(dev->ib->attrs.max_send_sge, dev->ib->attrs.max_recv_sge, RDS_MAX_SGE);
}

/* A receive's ID is a pointer, so a send's is odd. */
static inline bool rds_wc_is_send(const struct ib_wc *wc)
{
	return wc->wr_id & 1;
}

/* main.c */
extern const struct rds_transport rds_rdma_transport;

/* cm.c */
void rds_rdma_connect(struct rds_link *link);
void rds_rdma_accept(struct rds_link *link);
void rds_rdma_close(struct rds_link *link);
int rds_rdma_listen(void);
void rds_rdma_unlisten(void);

/* device.c */
int rds_dev_attach(struct rds_rdma_link *rl);
void rds_dev_detach(struct rds_rdma_link *rl);
struct rds_dev *rds_dev_get_by_addr(const struct rds_addr *addr, struct rdma_cm_id **id);
void rds_dev_put(struct rds_dev *dev);
void rds_devs_flush_mrs(void);
int rds_devs_init(void);
void rds_devs_cleanup(void);

/* link.c */
struct rds_link *rds_rdma_alloc(void);
int rds_rdma_setup_qp(struct rds_rdma_link *rl);
void rds_rdma_start(struct rds_link *link);
void rds_rdma_cleanup_qp(struct rds_rdma_link *rl);
void rds_rdma_get_info(struct rds_link *link, struct rds_info *info, bool ipv6);
enum rds_reason rds_wc_reason(const struct ib_wc *wc);

/* recv.c */
int rds_rx_fill(struct rds_rdma_link *rl);
void rds_rx_complete(struct rds_rdma_link *rl, const struct ib_wc *wc, struct rds_ack_state *acks);
void rds_rx_grow_on_burst(struct rds_rdma_link *rl, bool drained);
void rds_rx_cleanup(struct rds_rdma_link *rl);

/* region.c */
void *rds_frmr_reg(const struct rds_addr *addr, const struct rds_pins *pins, u32 *key);
void rds_frmr_dereg(void *handle);
void rds_frmr_pools_init(struct rds_dev *dev);
void rds_frmr_pools_flush(struct rds_dev *dev);
void rds_frmr_pools_cleanup(struct rds_dev *dev);

/* send.c */
int rds_tx_init(struct rds_rdma_link *rl, u32 size);
void rds_tx_push(struct rds_link *link);
void rds_tx_complete(struct rds_rdma_link *rl, const struct ib_wc *wc);
bool rds_tx_op_outstanding(struct rds_tx *tx);
void rds_tx_process_acks(struct rds_rdma_link *rl, const struct rds_ack_state *acks);
void rds_tx_cleanup(struct rds_rdma_link *rl);

#endif
