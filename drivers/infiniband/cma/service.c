// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Resolves an id's destination from the subnet administrator's service records.
 *
 * An outstanding query holds a reference to the id and counts in cma_id.callbacks, so
 * cma_id_cleanup() waits for it.
 */
#include <linux/wait_bit.h>

#include <common/ticket.h>

#include "event.h"
#include "id.h"
#include "main.h"
#include "port_space.h"
#include "service.h"

#ifdef HAVE_RDMA_RESOLVE_IB_SERVICE

#define CMA_SERVICE_TIMEOUT_MS	2000

static DEFINE_TICKETS(cma_service_tickets);

/* Copy the records of a response to the id's public route. */
static int cma_service_save_recs(struct cma_id *id, struct sa_service_rec *recs, unsigned int count)
{
	struct rdma_route *route = &id->pub.route;

	if (!count)
		return -ENOENT;
	recs = kmemdup_array(recs, count, sizeof(*recs), GFP_KERNEL | __GFP_NOWARN);
	if (!recs)
		return -ENOMEM;
	route->num_service_recs = count;
	/* Store the pointer last: rdma_ucm reads it and then the count, without a lock of ours. */
	smp_store_release(&route->service_recs, recs);
	return 0;
}

/* Drop the query's count in cma_id.callbacks, and its reference to the id. */
static void cma_service_put(struct cma_id *id)
{
	if (atomic_dec_and_test(&id->callbacks))
		wake_up_var(&id->callbacks);
	cma_id_put(id);
}

/* ib_core's callback. If it is called twice for one query, the second call finds no ticket. */
static void cma_service_handler(int status, struct sa_service_rec *recs, unsigned int count,
				void *ticket)
{
	struct cma_id *id = ticket_redeem(&cma_service_tickets, ticket);

	if (!id)
		return;
	id->status = status ?: cma_service_save_recs(id, recs, count);
	cma_queue_work(id, CMA_WORK_SERVICE);
	cma_service_put(id);
}

/* Make the service record @rec the id's destination. */
static void cma_service_set_dst(struct cma_id *id, struct sa_service_rec *rec)
{
	union cma_addr dst = {
		.ib = { .sib_family = AF_IB, .sib_pkey = rec->pkey, .sib_sid = rec->id },
	};

	memcpy(&dst.ib.sib_addr, rec->gid, sizeof(dst.ib.sib_addr));
	cma_ps_set_addr(id, cma_dst(id), &dst);
	rdma_addr_set_dgid(cma_dev_addr(id), (union ib_gid *)&dst.ib.sib_addr);
	ib_addr_set_pkey(cma_dev_addr(id), ntohs(rec->pkey));
}

/*
 * CMA_WORK_SERVICE: report the query's result. The first record becomes the destination, and
 * the consumer may read the others. The caller holds handler_mutex.
 */
void cma_service_work(struct cma_id *id)
{
	id->service.sa_query = NULL;
	if (cma_state(id) != CMA_SERVICE_QUERY)
		return;
	if (id->status) {
		cma_report_status(id, RDMA_CM_EVENT_ADDRINFO_ERROR,
				  cma_fail(id, CMA_WHY_NO_SERVICE, id->status));
		return;
	}
	cma_service_set_dst(id, id->pub.route.service_recs);
	cma_report_status(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED, 0);
}

/*
 * Cancel the id's query if it is outstanding. ib_core frees the query once its callback
 * returns, and holding the tickets' lock keeps the callback from getting that far during the
 * cancel.
 */
void cma_service_cancel(struct cma_id *id)
{
	struct xarray *issued = &cma_service_tickets.issued;
	struct ib_sa_query *sa_query = READ_ONCE(id->service.sa_query);

	if (!sa_query)
		return;
	xa_lock_irq(issued);
	if (xa_load(issued, id->service.ticket) == id)
		ib_sa_cancel_query(id->service.query_id, sa_query);
	xa_unlock_irq(issued);
}

void cma_service_cleanup(struct cma_id *id)
{
	kfree(id->pub.route.service_recs);
}

/* Send the query to the subnet administrator. Returns ib_core's id for it, or an error. */
static int cma_service_send_query(struct cma_id *id, const struct rdma_ucm_ib_service *service)
{
	struct sa_service_rec rec = {};
	ib_sa_comp_mask comp_mask = 0;
	void *ticket;
	int query_id;

	if (!rdma_cap_ib_sa(id->pub.device, id->pub.port_num))
		return -EOPNOTSUPP;
	if (service->flags & RDMA_USER_CM_IB_SERVICE_FLAG_NAME) {
		comp_mask |= IB_SA_SERVICE_REC_SERVICE_NAME;
		memcpy(rec.name, service->service_name,
		       strnlen(service->service_name, sizeof(rec.name)));
	}
	if (service->flags & RDMA_USER_CM_IB_SERVICE_FLAG_ID) {
		comp_mask |= IB_SA_SERVICE_REC_SERVICE_ID;
		rec.id = cpu_to_be64(service->service_id);
	}
	ticket = ticket_issue(&cma_service_tickets, id);
	if (!ticket)
		return -ENOMEM;
	id->service.ticket = (uintptr_t)ticket;
	query_id = ib_sa_service_rec_get(&cma_sa_client, id->pub.device, id->pub.port_num, &rec,
					 comp_mask, CMA_SERVICE_TIMEOUT_MS, GFP_KERNEL,
					 cma_service_handler, ticket, &id->service.sa_query);
	if (query_id < 0)
		ticket_redeem(&cma_service_tickets, ticket);
	return query_id;
}

/**
 * rdma_resolve_ib_service() - find a destination by its service name, its service ID, or both
 * @pub: an id that is bound to an InfiniBand port
 * @service: the name or ID, and flags that say which are set
 *
 * Context: sleeps.
 * Return: 0 if ADDRINFO_RESOLVED or ADDRINFO_ERROR will follow, or an error, which leaves the
 * id's state unchanged.
 */
int rdma_resolve_ib_service(struct rdma_cm_id *pub, struct rdma_ucm_ib_service *service)
{
	struct cma_id *id = to_cma_id(pub);
	int query_id;

	if (!id->port || cma_apply(id, CMA_IN_RESOLVE_SERVICE))
		return -EINVAL;

	/*
	 * Take one reference for the query, and one for this call, because the consumer may
	 * destroy the id from the event before the call returns.
	 */
	cma_id_get(cma_id_get(id));
	atomic_inc(&id->callbacks);
	query_id = cma_service_send_query(id, service);
	id->service.query_id = query_id;
	if (query_id < 0) {
		cma_apply(id, CMA_IN_UNDO);
		cma_service_put(id);
	}
	cma_id_put(id);
	return min(query_id, 0);
}

#endif
