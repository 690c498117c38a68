/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The CRCs of packets and frames. */
#ifndef SHCA_ICRC_H
#define SHCA_ICRC_H

#include <linux/if_ether.h>
#include <linux/skbuff.h>

void shca_icrc_cleanup(void);
void shca_icrc_init(void);
__le32 shca_roce_icrc(struct sk_buff *skb, const u8 *ip, u32 ip_size, u32 bth, u32 length);
__le32 shca_roce_v1_icrc(struct sk_buff *skb, u32 length);
__le32 shca_ib_icrc(struct sk_buff *skb, const u8 *headers, u32 length);
__le32 shca_frame_crc(const struct ethhdr *eth, const u8 *bytes, u32 length);

#endif
