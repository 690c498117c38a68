/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The loopback transport. */
#ifndef RDS_LOOP_H
#define RDS_LOOP_H

#include <compat/compat.h>

#include "transport.h"

struct rds_conn;
struct rds_msg;

extern const struct rds_transport rds_loop;

void rds_loop_send(struct rds_conn *conn, struct rds_msg *msg);

#endif
