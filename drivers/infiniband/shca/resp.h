/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The responder: the half of a QP that executes requests (resp_rx.c, and ud.c for datagrams)
 * and sends their responses (resp_tx.c).
 */
#ifndef SHCA_RESP_H
#define SHCA_RESP_H

#include <linux/types.h>

#include "wire.h"
#include "uapi/shca_abi.h"

struct shca_packet;
struct shca_qp;
struct shca_tx;

/*
 * A responder resource: an accepted read, atomic or FLUSH. It is kept after its response is sent,
 * so that a duplicate request can be answered.
 */
struct shca_resp_res {
	u32 psn;		/* The first PSN of the response */
	u32 psns;
	u32 next_psn;		/* The PSN of the next packet to send */
	u32 msn;
	u32 srqn;
	union {
		struct shca_sge remaining;	/* What a read has yet to send */
		u64 orig;	/* The value that an atomic found */
	};
	u64 queued_at;		/* backpressure.charged when the response last began */
	bool atomic;
	bool pending;		/* The response has yet to be sent, or sent again */
	bool first;		/* The next packet starts the response */
	bool was_sent;		/* The whole response has been sent at least once */
};

/* Under the QP's lock. */
struct shca_responder {
	u32 epsn;		/* The expected PSN, extended to 32 bits */
	u32 msn;		/* The message sequence number */
	u32 offset;		/* Bytes received of the current message */
	u32 srqn;		/* The XRC SRQ of the current message and of qp->recv */
	u16 op;			/* SHCA_OP_SEND or SHCA_OP_WRITE within a message, else 0 */
	u8 pending_ack;		/* The syndrome of the ACK or NAK to send, or 0 */
	u16 unacked_packets;		/* Packets since the last ACK */
	bool nak_sent;		/* epsn has been NAKed, so later PSNs are dropped with no NAK */
	bool established;	/* A request has arrived in sequence */
	bool has_recv;		/* qp->recv holds a receive */
	u64 replayed_at;	/* backpressure.charged when a duplicate was last answered */
	struct shca_sge write_range;	/* The RETH of the current RDMA write */
	struct shca_resp_res *resources;	/* A ring of @res_slots, a power of 2 */
	u32 res_slots;
	u32 res_head;		/* The index of the next resource to fill */
	u32 res_next;		/* No resource before this index is pending */
	u32 last_read;		/* The index of the latest resource that is a read */
	bool overflowed;	/* A request was dropped because a backlog was full */
	u32 last_dropped;	/* The highest PSN that was dropped so */
};

/* resp_rx.c */
void shca_resp_nak_fatal(struct shca_qp *qp, u8 syndrome, enum shca_counter reason);
void shca_resp_backlog_overflow(struct shca_qp *qp, const struct shca_packet *packet);
void shca_resp_rx(struct shca_qp *qp, struct shca_packet *packet);
bool shca_resp_backlog_run(struct shca_qp *qp);

/* resp_tx.c */
void shca_resp_tx(struct shca_tx *tx);

/* ud.c */
void shca_ud_rx(struct shca_qp *qp, struct shca_packet *packet, u16 pkey_index);

static inline struct shca_resp_res *shca_res_at(const struct shca_responder *resp, u32 index)
{
	return &resp->resources[index & (resp->res_slots - 1)];
}

static inline bool shca_resp_has_fatal_nak(const struct shca_responder *resp)
{
	return resp->pending_ack > SHCA_NAK_PSN_SEQ;
}

/* Whether a read's response has yet to be sent in full. */
static inline bool shca_resp_read_pending(const struct shca_responder *resp)
{
	return resp->last_read - resp->res_next < resp->res_head - resp->res_next;
}

#endif
