/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The listening socket of a network namespace. */
#ifndef RDS_TCP_LISTEN_H
#define RDS_TCP_LISTEN_H

#include <compat/compat.h>

int rds_tcp_listen(struct net *net);
void rds_tcp_unlisten(struct net *net);

#endif
