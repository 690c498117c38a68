/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The start of the receive path, as the link layers see it. */
#ifndef SHCA_RX_H
#define SHCA_RX_H

#include <linux/skbuff.h>

struct shca_port;
struct shca_packet;
struct shca_qp;
struct shca_tx;

/* rx.c */
bool shca_packet_parse(struct shca_port *port, struct shca_packet *packet,
		       const struct sk_buff *skb, u32 offset, u32 length);
void shca_rx_deliver(struct shca_port *port, struct shca_packet *packet);
int shca_loopback_deliver(struct shca_qp *qp);

/* qp_rx.c */
void shca_pfault_backlog_run(struct shca_tx *tx);
void shca_qp_rx(struct shca_qp *qp, struct shca_packet *packet);

#endif
