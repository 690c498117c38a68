// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multicast join and leave, and their events. ib.c and roce_mcast.c do the transport's part.
 *
 * Each membership has its own work item, on the owner's workqueue. If two results arrive before
 * the work runs, the consumer sees only the later one.
 */
#include "device.h"
#include "event.h"
#include "id.h"
#include "mcast.h"
#include "owner.h"
#include "transport.h"

/* Read ib_core's record of the broadcast group that IPoIB has joined for the id's netdev. */
int cma_lookup_broadcast_rec(struct cma_id *id, struct ib_sa_mcmember_rec *rec)
{
	union ib_gid mgid;

	ib_addr_get_mgid(cma_dev_addr(id), &mgid);
	return ib_sa_get_mcmember_rec(id->pub.device, id->pub.port_num, &mgid, rec);
}

/*
 * Queue the event for a join that completed or failed, or a membership that was lost. Process
 * context. Takes the id's spinlock.
 */
void cma_mc_queue_event(struct cma_multicast *mc, int status, const struct ib_sa_mcmember_rec *rec)
{
	spin_lock(&mc->id->lock);
	mc->status = status;
	mc->rec = *rec;
	spin_unlock(&mc->id->lock);
	queue_work(mc->id->owner->wq, &mc->work);
}

static int cma_mc_fill_event(struct cma_id *id, struct ib_sa_mcmember_rec *rec,
			     struct rdma_ud_param *ud)
{
	struct net_device *ndev = dev_get_by_index(cma_dev_addr(id)->net,
						   cma_dev_addr(id)->bound_dev_if);
	int err = ib_init_ah_from_mcmember(id->pub.device, id->pub.port_num, rec, ndev,
					   READ_ONCE(id->port->gid_type), &ud->ah_attr);

	dev_put(ndev);
	if (err)
		return err;
	ud->qp_num = IB_MULTICAST_QPN;
	ud->qkey = ntohl(rec->qkey);
	return 0;
}

static void cma_mc_worker(struct work_struct *work)
{
	struct cma_multicast *mc = container_of(work, struct cma_multicast, work);
	struct rdma_cm_event event = { .param.ud.private_data = mc->context };
	struct cma_id *id = mc->id;
	struct ib_sa_mcmember_rec rec;

	mutex_lock(&id->handler_mutex);
	spin_lock(&id->lock);
	event.status = mc->status;
	rec = mc->rec;
	spin_unlock(&id->lock);

	if (cma_allows(id, CMA_IN_MULTICAST_JOIN)) {
		event.status = event.status ?: cma_mc_fill_event(id, &rec, &event.param.ud);
		event.event = RDMA_CM_EVENT_MULTICAST_JOIN;
		if (event.status) {
			event.event = RDMA_CM_EVENT_MULTICAST_ERROR;
			cma_fail(id, CMA_WHY_JOIN_FAILED, event.status);
		}
		cma_report_event(id, &event);
	}
	mutex_unlock(&id->handler_mutex);
	rdma_destroy_ah_attr(&event.param.ud.ah_attr);
}

/*
 * Remove the membership of @addr from the id's list, or any membership if @addr is NULL.
 * Returns it, or NULL.
 *
 * rdma_ucm may join one group twice, and on leaving frees the context that belongs to the
 * pointer that it passes. So a membership that was joined with that same pointer is preferred.
 */
static struct cma_multicast *cma_mc_unlink(struct cma_id *id, const struct sockaddr *addr)
{
	struct cma_multicast *mc, *found = NULL;

	spin_lock(&id->lock);
	hlist_for_each_entry(mc, &id->mc_list, node) {
		if (addr && memcmp(&mc->addr, addr, rdma_addr_size(addr)))
			continue;
		found = mc;
		if (!addr || mc->addr_cookie == addr)
			break;
	}
	if (found)
		hlist_del(&found->node);
	spin_unlock(&id->lock);
	return found;
}

static void cma_mc_free(struct cma_multicast *mc)
{
	cma_transport(mc->id)->leave(mc);
	cancel_work_sync(&mc->work);
	kfree(mc);
}

void cma_mc_leave_all(struct cma_id *id)
{
	while (!hlist_empty(&id->mc_list))
		cma_mc_free(cma_mc_unlink(id, NULL));
}

/**
 * rdma_join_multicast() - join a multicast group; the consumer attaches its own QP
 * @pub: a UD id in BOUND or ADDR_RESOLVED that has a device, and no QP from rdma_create_qp()
 * @addr: the group's address
 * @join_state: a mask of enum ib_sa_mc_join_states
 * @context: returned as the private data of the group's events
 *
 * Context: sleeps.
 * Return: 0 if an event will follow, or an error.
 */
int rdma_join_multicast(struct rdma_cm_id *pub, struct sockaddr *addr, u8 join_state, void *context)
{
	struct cma_id *id = to_cma_id(pub);
	struct cma_multicast *mc;
	int err;

	if (!cma_allows(id, CMA_IN_JOIN) || !id->port || pub->qp || !cma_is_ud(id) ||
	    !rdma_addr_size(addr))
		return -EINVAL;
	if (!cma_transport(id)->join)
		return -ENOSYS;

	mc = kzalloc(sizeof(*mc), GFP_KERNEL);
	if (!mc)
		return -ENOMEM;
	mc->id = id;
	cma_addr_copy(&mc->addr, addr);
	mc->addr_cookie = addr;
	mc->context = context;
	mc->join_state = join_state;
	INIT_WORK(&mc->work, cma_mc_worker);

	/* List the membership first, because its event may be reported before join() returns. */
	spin_lock(&id->lock);
	hlist_add_head(&mc->node, &id->mc_list);
	spin_unlock(&id->lock);
	err = cma_transport(id)->join(mc);
	if (!err)
		return 0;

	spin_lock(&id->lock);
	hlist_del(&mc->node);
	spin_unlock(&id->lock);
	kfree(mc);
	return cma_fail(id, CMA_WHY_JOIN_FAILED, err);
}

/**
 * rdma_leave_multicast() - leave a multicast group, if the id has joined it
 * @id: the id
 * @addr: the group's address, byte for byte as it was passed to rdma_join_multicast()
 *
 * Context: sleeps until the group's running event has been handled, so it must not be called
 * from the id's event handler.
 */
void rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *addr)
{
	struct cma_multicast *mc = cma_mc_unlink(to_cma_id(id), addr);

	if (mc)
		cma_mc_free(mc);
}
