/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The sysfs counters. */
#ifndef CM_STATS_H
#define CM_STATS_H

struct cm_port;

void cm_stats_init(void);
int cm_stats_register(struct cm_port *port);
void cm_stats_unregister(struct cm_port *port);

#endif
