/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The connection worker. */
#ifndef RDS_WORKER_H
#define RDS_WORKER_H

#include <compat/compat.h>

struct rds_conn;

void rds_worker_init(struct rds_conn *conn);

#endif
