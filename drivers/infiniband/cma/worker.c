// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The id's one work item, which runs on its owner's workqueue.
 *
 * cma_queue_work() sets a bit in cma_id.pending, and takes the reference that the worker drops.
 */
#include "event.h"
#include "id.h"
#include "lifecycle.h"
#include "resolve.h"
#include "roce.h"
#include "service.h"

/*
 * Run the id's pending work under its handler_mutex; only the cleanup runs outside it. Each
 * step checks the id's state before it reports an event, so stale work reports none.
 */
void cma_id_worker(struct work_struct *work)
{
	struct cma_id *id = container_of(work, struct cma_id, pub.net_work);
	unsigned long pending = xchg(&id->pending, 0);

	mutex_lock(&id->handler_mutex);
	if (pending & BIT(CMA_WORK_ADDR))
		cma_addr_work(id);
	if (pending & BIT(CMA_WORK_SERVICE))
		cma_service_work(id);
	if (pending & BIT(CMA_WORK_ROUTE))
		cma_route_work(id);
	if (pending & BIT(CMA_WORK_MAC_CHANGED))
		cma_roce_mac_changed_work(id);
	if (pending & BIT(CMA_WORK_FAILOVER))
		cma_report_status(id, RDMA_CM_EVENT_ADDR_CHANGE, 0);
	mutex_unlock(&id->handler_mutex);

	if (pending & BIT(CMA_WORK_CLEANUP))
		cma_id_cleanup(id);
	cma_id_put(id);
}
