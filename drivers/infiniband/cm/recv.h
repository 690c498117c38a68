/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Entry points of the receive path. */
#ifndef CM_RECV_H
#define CM_RECV_H

#include <linux/workqueue.h>

struct ib_mad_agent;
struct ib_mad_recv_wc;
struct ib_mad_send_buf;

void cm_rx_inbox_work(struct work_struct *work);
void cm_rx_handler(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
		   struct ib_mad_recv_wc *recv);

#endif
