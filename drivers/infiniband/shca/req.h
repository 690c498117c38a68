/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The requester: the half of a QP that sends requests (req_tx.c) and processes their responses
 * (req_rx.c).
 */
#ifndef SHCA_REQ_H
#define SHCA_REQ_H

#include <linux/ktime.h>
#include <rdma/ib_verbs.h>

#include "counters.h"

struct shca_packet;
struct shca_qp;
struct shca_tx;
struct shca_wqe;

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

/* req_rx.c */
u32 shca_read_psns_left(const struct shca_wqe *wqe, u32 psn);
void shca_req_init(struct shca_qp *qp, u32 psn);
void shca_req_complete_acked(struct shca_qp *qp);
void shca_req_fail(struct shca_qp *qp, enum ib_wc_status status, enum shca_counter reason);
void shca_req_rx(struct shca_qp *qp, struct shca_packet *packet);
bool shca_req_needs_tx(const struct shca_qp *qp);
ktime_t shca_req_next_deadline(struct shca_qp *qp);
void shca_req_check_timeout(struct shca_qp *qp, ktime_t now);

/* req_tx.c */
void shca_req_tx(struct shca_tx *tx);

#endif
