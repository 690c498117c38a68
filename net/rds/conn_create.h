/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Creation of connections. */
#ifndef RDS_CONN_CREATE_H
#define RDS_CONN_CREATE_H

#include <compat/compat.h>

struct rds_conn;
struct rds_conn_key;
struct rds_transport;

struct rds_conn *rds_conn_get(const struct rds_conn_key *key, const struct rds_transport *transport,
			      kuid_t user);

#endif
