/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Module parameters and limits. */
#ifndef IPOIB_PARAMS_H
#define IPOIB_PARAMS_H

#include <linux/init.h>

/* Each of these is for one interface. */
#define IPOIB_MAX_CM_TX	4096
#define IPOIB_MAX_CM_RX	16384

struct ipoib_params {
	int send_queue_size;
	int recv_queue_size;
	int max_nonsrq_conn_qp;
	int debug_level;
	int mcast_debug_level;
};

extern struct ipoib_params ipoib_params;

void __init ipoib_params_clamp(struct ipoib_params *params);

#endif
