/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The workqueue that all three modules use. */
#ifndef RDS_MAIN_H
#define RDS_MAIN_H

#include <linux/workqueue.h>

#include <compat/compat.h>

/* The workqueue is unbound, so a connection worker that sleeps delays no other. */
extern struct workqueue_struct *rds_wq;

#endif
