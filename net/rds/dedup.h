/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Detection of duplicate messages. */
#ifndef RDS_DEDUP_H
#define RDS_DEDUP_H

#include <compat/compat.h>

struct rds_conn;
struct rds_hdr_info;
struct rds_link;
struct rds_msg;

u32 rds_dedup_digest(const struct rds_link *link, struct rds_msg *msg);
bool rds_dedup_is_duplicate(const struct rds_link *link, const struct rds_hdr_info *hdr,
			    u32 digest);
void rds_dedup_record(const struct rds_link *link, const struct rds_hdr_info *hdr, u32 digest);
void rds_dedup_free(struct rds_conn *conn);

#endif
