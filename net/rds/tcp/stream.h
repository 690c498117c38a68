/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Framing of messages on a TCP stream. */
#ifndef RDS_TCP_STREAM_H
#define RDS_TCP_STREAM_H

#include <compat/compat.h>

struct rds_link;
struct rds_tcp_link;

void rds_tcp_receive(struct rds_tcp_link *tl, bool closing);
void rds_tcp_process_acks(struct rds_tcp_link *tl);
bool rds_tcp_claim_tx(struct rds_link *link);
void rds_tcp_send(struct rds_tcp_link *tl);
void rds_tcp_send_directly(struct rds_link *link);
void rds_tcp_wait_for_writer(struct rds_tcp_link *tl);

#endif
