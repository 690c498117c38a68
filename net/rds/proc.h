/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The file /proc/net/rds_connections. */
#ifndef RDS_PROC_H
#define RDS_PROC_H

#include <compat/compat.h>

int rds_proc_add(struct net *net);
void rds_proc_remove(struct net *net);

#endif
