/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The switch's receive queues, which queues.c describes. */
#ifndef SHCA_SWITCH_QUEUES_H
#define SHCA_SWITCH_QUEUES_H

/* Queues 0 to 12 take data. A prime spreads MACs and QP numbers that go up in steps. */
#define DATA_QUEUES	13
#define CONTROL_QUEUE	DATA_QUEUES
#define ROUTE_QUEUE	(DATA_QUEUES + 1)
#define NR_QUEUES	(DATA_QUEUES + 2)

int queue_open(const char *netdev, int netdev_index, unsigned int queue);

#endif
