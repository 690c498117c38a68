/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Rows of a sysctl table. */
#ifndef RDS_SYSCTL_H
#define RDS_SYSCTL_H

#include <linux/sysctl.h>

/* @least and @most point to values of the variable's type, or are NULL. */
#define RDS_SYSCTL(name, variable, handler, least, most) \
	{ .procname = name, .data = &(variable), .maxlen = sizeof(variable), .mode = 0644, \
	  .proc_handler = handler, .extra1 = (void *)(least), .extra2 = (void *)(most) }

#endif
