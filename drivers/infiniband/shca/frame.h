/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* InfiniBand packets and control frames on Ethernet. */
#ifndef SHCA_FRAME_H
#define SHCA_FRAME_H

#include <linux/skbuff.h>

struct shca_port;
struct shca_packet;

struct sk_buff *shca_ib_build_skb(struct shca_port *port, struct shca_packet *packet);
int shca_fabric_send(struct shca_port *port, struct sk_buff *skb, u16 direct_lid);
int shca_fabric_loop(struct shca_port *port, struct sk_buff *skb);
void shca_control_send(struct shca_port *port, const void *frame, size_t size, u64 mac);
bool shca_fabric_resolve(struct shca_port *port, u16 lid);
void shca_ib_rx(struct shca_port *port, struct sk_buff *skb);

#endif
