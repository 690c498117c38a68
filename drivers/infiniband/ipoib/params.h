/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The module parameters, and the fixed limits on connections. */
#ifndef IPOIB_PARAMS_H
#define IPOIB_PARAMS_H

#include <linux/init.h>

/* The most connections that one interface opens, and the most that it accepts with an SRQ. */
#define IPOIB_MAX_CM_TX	4096
#define IPOIB_MAX_CM_RX	16384

/* params.c describes each parameter. Only the two debug levels change after loading. */
struct ipoib_params {
	int send_queue_size;
	int recv_queue_size;
	int max_nonsrq_conn_qp;
	bool enhanced;
	int debug_level;
	int mcast_debug_level;
};

extern struct ipoib_params ipoib_params;

void __init ipoib_params_clamp(struct ipoib_params *params);

#endif
