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

static inline bool shca_resp_read_pending(const struct shca_responder *resp)
{
	return resp->last_read - resp->res_next < resp->res_head - resp->res_next;
}

#endif
