/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Rows of a sysctl table. */
#ifndef RDS_SYSCTL_H
#define RDS_SYSCTL_H

#include <linux/sysctl.h>

/* @min_val and @max_val point to values of the variable's type, or are NULL. */
#define RDS_SYSCTL(name, variable, handler, min_val, max_val) \
	{ .procname = name, .data = &(variable), .maxlen = sizeof(variable), .mode = 0644, \
	  .proc_handler = handler, .extra1 = (void *)(min_val), .extra2 = (void *)(max_val) }

#endif
