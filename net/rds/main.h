/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The workqueue that all three modules use. */
#ifndef RDS_MAIN_H
#define RDS_MAIN_H

#include <linux/workqueue.h>

#include <compat/compat.h>

/* Unbound, so that a connection that waits holds up no other. */
extern struct workqueue_struct *rds_wq;

#endif
