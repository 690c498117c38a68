/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Receiving in the socket's callback. */
#ifndef RDS_TCP_DIRECT_H
#define RDS_TCP_DIRECT_H

#include <linux/types.h>

struct rds_tcp_link;

bool rds_tcp_receive_directly(struct rds_tcp_link *tl);
bool rds_tcp_reads_directly(const struct rds_tcp_link *tl);
void rds_tcp_hand_back(struct rds_tcp_link *tl);

#endif
