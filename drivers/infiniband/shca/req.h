/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The requester: the half of a QP that sends requests (req_tx.c) and processes their responses
 * (req_rx.c).
 */
#ifndef SHCA_REQ_H
#define SHCA_REQ_H

#include <linux/ktime.h>
#include <rdma/ib_verbs.h>

#include "congestion.h"
#include "counters.h"

struct shca_packet;
struct shca_qp;
struct shca_tx;
struct shca_wqe;

/*
 * Under the QP's lock. PSNs are extended to 32 bits and named as in TCP, and snd_una <= snd_nxt
 * <= snd_max.
 */
struct shca_requester {
	u32 snd_una;		/* The oldest unacknowledged PSN */
	u32 snd_nxt;		/* The next PSN to send; below snd_max while retransmitting */
	u32 snd_max;		/* The first PSN that has never been sent */
	u32 timed_psn;		/* Its ACK gives the next RTT sample */
	ktime_t timed_at;	/* When it was sent, or 0 if no PSN is being timed */
	struct shca_congestion cc;
	u8 rd_atomics;		/* Outstanding reads and atomics */
	u16 timeouts;		/* Timeouts since snd_una last advanced */
	u8 rnr_naks;		/* RNR NAKs since snd_una last advanced */
	bool in_recovery;	/* Has gone back to snd_una, which has not advanced since */
	ktime_t ack_deadline;	/* When the RTO expires; 0 until the end of a tx pass sets it */
	ktime_t rnr_deadline;	/* The end of the wait after an RNR NAK, or 0 */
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
