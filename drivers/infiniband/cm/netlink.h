/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The generic netlink family. */
#ifndef CM_NETLINK_H
#define CM_NETLINK_H

int cm_netlink_init(void);
void cm_netlink_exit(void);

#endif
