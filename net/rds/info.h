/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The RDS_INFO_* socket options, which rds-info reads. */
#ifndef RDS_INFO_H
#define RDS_INFO_H

#include <compat/compat.h>

struct rds_info;

void rds_info_add(struct rds_info *info, const void *record);
int rds_info_getsockopt(struct net *net, int option, char __user *value, int __user *length);

#endif
