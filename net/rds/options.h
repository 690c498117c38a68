/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Socket options and ioctls. */
#ifndef RDS_OPTIONS_H
#define RDS_OPTIONS_H

#include <linux/sockptr.h>

#include <compat/compat.h>

int rds_setsockopt(struct socket *sock, int level, int option, sockptr_t value, unsigned int size);
int rds_getsockopt(struct socket *sock, int level, int option, char __user *value,
		   int __user *length);
int rds_ioctl(struct socket *sock, unsigned int command, unsigned long arg);

#endif
