/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Multipath RDS over TCP. */
#ifndef RDS_MULTIPATH_H
#define RDS_MULTIPATH_H

#include <compat/compat.h>

struct rds_conn;
struct rds_conn_path;
struct rds_hdr_info;
struct rds_link;

void rds_multipath_rx_handshake(struct rds_conn_path *path, const struct rds_hdr_info *hdr);
void rds_multipath_rx_map(const struct rds_link *link, bool changed);
void rds_multipath_refresh_map(struct rds_conn *conn);
bool rds_multipath_is_ready(const struct rds_conn *conn);
bool rds_multipath_should_connect(struct rds_conn_path *path);
struct rds_conn_path *rds_multipath_select_path(struct rds_conn *conn, const struct rds_link *req,
						bool expired);
void rds_multipath_path_up(struct rds_conn_path *path, struct rds_link *link);
void rds_multipath_path_down(struct rds_conn_path *path);

#endif
