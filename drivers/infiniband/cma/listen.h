/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Listeners, and the delivery of connection requests to them. */
#ifndef CMA_LISTEN_H
#define CMA_LISTEN_H

#include "id.h"

struct cma_dev;

void cma_listen_dev_added(struct cma_dev *dev);
bool cma_listen_begin_request(struct cma_id *listener);
bool cma_listen_try_request(struct cma_id *listener);
void cma_listen_end_request(struct cma_id *listener);
int cma_listen_report_request(struct cma_id *child, struct cma_port *port,
			      struct rdma_cm_event *event);

#endif
