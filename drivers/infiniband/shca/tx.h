/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Sending a QP's packets, and the state of a tx pass. */
#ifndef SHCA_TX_H
#define SHCA_TX_H

#include <linux/sizes.h>
#include <linux/skbuff.h>

#include "batch.h"

struct shca_packet;
struct shca_qp;

/* The packets that the responder and the requester may each send in one tx pass. */
#define SHCA_TX_BUDGET		64

/* The most payload in a direct packet, between two QPs of one adapter. */
#define SHCA_DIRECT_MAX		SZ_64K

/* The state of one QP's tx pass. It lives on the stack. */
struct shca_tx {
	struct shca_qp *qp;
	struct shca_qp *peer;	/* The QP that gets direct packets, which is locked too; or NULL */
	struct dst_entry *route;	/* RoCE: the route of the last packet, with a reference */
	struct shca_batch batch;
	bool multicast;		/* The current packet is for a multicast group */
	bool out_of_wmem;	/* The pass has reached @wmem_limit, so the QP is to be throttled */
	bool page_fault;	/* The half of the QP that is sending has met an absent page */
	bool pfault_failed;	/* The QP's page fault had failed when a round of this pass began */
	int wmem_limit;		/* The value of shca_qp_wmem() at which sending stops */
	int budget;		/* Packets that this half of the QP may still send */
};

/* tx_pass.c */
int shca_tx_pass(struct shca_qp *qp);
void shca_qp_tx_now(struct shca_qp *qp);
void shca_tx_pass_init(struct shca_qp *qp);

/* tx.c */
bool shca_loopback_is_idle(const struct shca_qp *qp);
bool shca_tx_may_ack(const struct shca_tx *tx);
bool shca_tx_ready(struct shca_tx *tx);
u32 shca_tx_max_payload(const struct shca_tx *tx);
void shca_tx_prepare(const struct shca_tx *tx, struct shca_packet *packet, u32 psn);
struct sk_buff *shca_tx_build_skb(struct shca_packet *packet, u32 before, u32 after);
int shca_tx_account(struct shca_tx *tx, u32 packets, u32 bytes, int result);
int shca_tx_send(struct shca_tx *tx, struct shca_packet *packet);

#endif
