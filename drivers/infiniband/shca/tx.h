/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Sending a QP's packets, and the state of a tx pass. */
#ifndef SHCA_TX_H
#define SHCA_TX_H

#include <linux/sizes.h>
#include <linux/skbuff.h>

#include "batch.h"

struct shca_packet;
struct shca_qp;

/* The packets that one turn may send. */
#define SHCA_TX_BUDGET		64

/* The most bytes that pass between two QPs of one adapter in a step. */
#define SHCA_DIRECT_MAX		SZ_64K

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
