// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Resolves an IP destination to a netdev and a link-layer address.
 *
 * The kernel's route and neighbour tables are the only cache. They are read directly, so a
 * known peer resolves without waiting, and there is no copy to go stale. An id whose neighbour
 * is not resolved waits in cma_neigh_waiters, and a neighbour event wakes only the ids that
 * wait for that neighbour. ib_core's rdma_resolve_ip() would put all lookups on one workqueue
 * and one list, so it is used only for a destination behind an InfiniBand router.
 */
#include <net/ip6_route.h>
#include <net/route.h>

#include <common/neighbour.h>
#include <stock/ib_core.h>

#include "event.h"
#include "id.h"
#include "nexthop.h"
#include "tree.h"

/* The kernel stops soliciting a neighbour after a few seconds, so a waiter retries every 250 ms. */
#define CMA_NEIGH_RETRY_INTERVAL	(HZ / 4)

/**
 * struct cma_neigh_wait - the state of an address resolution that has to wait
 * @id: the id, which frees this structure before it is freed itself
 * @timer: queues CMA_WORK_ADDR at the next retry or at the deadline
 * @routed_started: rdma_resolve_ip() has been called for a destination behind an InfiniBand
 *	router
 * @routed_addr: receives the result, which ib_core gets from a user-space daemon
 * @routed_status: -EINPROGRESS from that call until its callback stores the status
 *
 * The id's handler_mutex guards the fields, except that ib_core and its callback write
 * @routed_addr and @routed_status.
 */
struct cma_neigh_wait {
	struct cma_id *id;
	struct timer_list timer;
	struct rdma_dev_addr routed_addr;
	int routed_status;
	bool routed_started;
};

static struct cma_tree cma_neigh_waiters = CMA_TREE_INIT(cma_neigh_waiters);

static int cma_nexthop_lookup4(struct cma_id *id, struct cma_nexthop *hop)
{
	struct flowi4 flow = {
		.flowi4_oif = cma_dev_addr(id)->bound_dev_if,
		.saddr = hop->src.in.sin_addr.s_addr,
		.daddr = cma_dst(id)->in.sin_addr.s_addr,
	};
	struct rtable *route = ip_route_output_key(cma_dev_addr(id)->net, &flow);

	if (IS_ERR(route))
		return PTR_ERR(route);
	hop->dst = &route->dst;
	hop->src.in.sin_addr.s_addr = flow.saddr;
	hop->hop_limit = ip4_dst_hoplimit(hop->dst);
	hop->gateway = route->rt_uses_gateway;
	hop->local = route->rt_type == RTN_LOCAL;
	return 0;
}

static int cma_nexthop_lookup6(struct cma_id *id, struct cma_nexthop *hop)
{
	union cma_addr *dst = cma_dst(id);
	struct flowi6 flow = {
		.flowi6_oif = cma_dev_addr(id)->bound_dev_if,
		.saddr = hop->src.in6.sin6_addr,
		.daddr = dst->in6.sin6_addr,
	};

	if (!flow.flowi6_oif && cma_addr_is_link_local(dst))
		flow.flowi6_oif = dst->in6.sin6_scope_id;
	hop->dst = ip6_dst_lookup_flow(cma_dev_addr(id)->net, NULL, &flow, NULL);
	if (IS_ERR(hop->dst))
		return PTR_ERR(hop->dst);
	hop->src.in6.sin6_addr = flow.saddr;
	hop->hop_limit = ip6_dst_hoplimit(hop->dst);
	hop->gateway = dst_rt6_info(hop->dst)->rt6i_flags & RTF_GATEWAY;
	hop->local = dst_rt6_info(hop->dst)->rt6i_flags & RTF_LOCAL;
	return 0;
}

/*
 * Look up the IP route to the id's destination. On success the caller releases @hop->dst. On
 * failure this records no_route and returns the error.
 */
int cma_nexthop_lookup(struct cma_id *id, struct cma_nexthop *hop)
{
	int err;

	cma_addr_copy(&hop->src, cma_src(id));
	rcu_read_lock();
	err = hop->src.sa.sa_family == AF_INET ? cma_nexthop_lookup4(id, hop) :
						 cma_nexthop_lookup6(id, hop);
	rcu_read_unlock();
	return err ? cma_fail(id, CMA_WHY_NO_ROUTE, err) : 0;
}

static void cma_neigh_wait_timer(struct timer_list *timer)
{
	struct cma_neigh_wait *wait = timer_container_of(wait, timer, timer);

	cma_queue_work(wait->id, CMA_WORK_ADDR);
}

/*
 * Arm the timer that retries the resolution. Returns -EINPROGRESS if it is armed, -ETIMEDOUT if
 * the id's deadline has passed, or -ENOMEM.
 */
static int cma_neigh_wait_arm(struct cma_id *id)
{
	unsigned long now = jiffies;

	if (time_after_eq(now, id->deadline))
		return -ETIMEDOUT;
	if (!id->neigh_wait) {
		id->neigh_wait = kzalloc(sizeof(*id->neigh_wait), GFP_KERNEL);
		if (!id->neigh_wait)
			return -ENOMEM;
		id->neigh_wait->id = id;
		timer_setup(&id->neigh_wait->timer, cma_neigh_wait_timer, 0);
	}
	mod_timer(&id->neigh_wait->timer,
		  now + min_t(unsigned long, id->deadline - now, CMA_NEIGH_RETRY_INTERVAL));
	return -EINPROGRESS;
}

/*
 * Start ARP or neighbour discovery, and make @id wait for the result. The neighbour is read
 * again after the id is in the tree, so a reply that arrives in between is not missed.
 */
static int cma_neigh_solicit(struct cma_id *id, struct neighbour *neigh,
			     struct rdma_dev_addr *dev_addr)
{
	struct cma_neigh_key key;
	int err;

	neigh_event_send(neigh, NULL);
	err = cma_neigh_wait_arm(id);
	if (err != -EINPROGRESS)
		return err;

	/* The route may have changed since the last try, and the neighbour with it. */
	cma_tree_remove(&cma_neigh_waiters, &id->entry);
	cma_neigh_key_init(&key, neigh->dev, neigh->tbl->family, neigh->primary_key);
	if (cma_tree_add(&cma_neigh_waiters, &key, &id->entry))
		return -ENOMEM;
	return neigh_read_valid(neigh, dev_addr->dst_dev_addr) ? 0 : -EINPROGRESS;
}

static int cma_nexthop_neigh(struct cma_id *id, const struct cma_nexthop *hop,
			     struct rdma_dev_addr *dev_addr)
{
	struct neighbour *neigh = dst_neigh_lookup(hop->dst, cma_addr_ip(cma_dst(id)));
	int err = 0;

	if (!neigh)
		return cma_neigh_wait_arm(id);
	if (!neigh_read_valid(neigh, dev_addr->dst_dev_addr))
		err = cma_neigh_solicit(id, neigh, dev_addr);
	neigh_release(neigh);
	return err;
}

static void cma_ib_router_done(int status, struct sockaddr *src, struct rdma_dev_addr *routed_addr,
			       void *context)
{
	struct cma_neigh_wait *wait = context;

	/* Pairs with cma_nexthop_ib_router(). */
	smp_store_release(&wait->routed_status, status);
	cma_queue_work(wait->id, CMA_WORK_ADDR);
}

/*
 * Resolve a destination behind an InfiniBand router. The neighbour table has only the router's
 * GID, and only ib_core can ask user space for the destination's.
 */
static int cma_nexthop_ib_router(struct cma_id *id, const struct cma_nexthop *hop,
				 struct rdma_dev_addr *dev_addr)
{
	int err = cma_neigh_wait_arm(id);
	struct cma_neigh_wait *wait = id->neigh_wait;

	if (err != -EINPROGRESS)
		return err;
	if (!wait->routed_started) {
		wait->routed_started = true;
		wait->routed_addr = *dev_addr;
		wait->routed_status = -EINPROGRESS;
		return rdma_resolve_ip((struct sockaddr *)&hop->src, &cma_dst(id)->sa,
				       &wait->routed_addr, id->timeout_ms, cma_ib_router_done,
				       false, wait) ?: -EINPROGRESS;
	}
	/* Pairs with cma_ib_router_done(). */
	err = smp_load_acquire(&wait->routed_status);
	if (!err)
		memcpy(dev_addr->dst_dev_addr, wait->routed_addr.dst_dev_addr, MAX_ADDR_LEN);
	return err;
}

/**
 * cma_nexthop_resolve_src() - fill in the local half of a device address from a route
 * @id: the id
 * @hop: the route to its destination
 * @dev_addr: receives the netdev and its link-layer address. If the destination is this host,
 *	it receives the remote half too.
 *
 * Return: 0 if both halves are done; -EAGAIN if the caller must go on to
 * cma_nexthop_resolve_dst(); or -ENODEV.
 */
int cma_nexthop_resolve_src(struct cma_id *id, const struct cma_nexthop *hop,
			    struct rdma_dev_addr *dev_addr)
{
	struct net_device *ndev;

	guard(rcu)();
	ndev = READ_ONCE(hop->dst->dev);
	id->route_mtu = min_t(u32, dst_mtu(hop->dst), U16_MAX);
	dev_addr->hoplimit = hop->hop_limit;
	dev_addr->network = RDMA_NETWORK_IB;
	if (hop->local || ndev->flags & IFF_LOOPBACK) {
		if (rdma_translate_ip(&cma_dst(id)->sa, dev_addr))
			return -ENODEV;
		memcpy(dev_addr->dst_dev_addr, dev_addr->src_dev_addr, MAX_ADDR_LEN);
		return 0;
	}

	rdma_copy_src_l2_addr(dev_addr, ndev);
	if (hop->gateway && ndev->type != ARPHRD_INFINIBAND)
		dev_addr->network = hop->src.sa.sa_family == AF_INET ? RDMA_NETWORK_IPV4 :
								       RDMA_NETWORK_IPV6;
	return -EAGAIN;
}

/**
 * cma_nexthop_resolve_dst() - fill in the link-layer address of a route's next hop
 * @id: the id
 * @hop: the route to its destination
 * @dev_addr: has the local half, and receives the remote half
 *
 * Context: sleeps. The caller holds the id's handler_mutex.
 * Return: 0; -EINPROGRESS if CMA_WORK_ADDR will be queued later; or an error. After any result
 * but -EINPROGRESS, the caller calls cma_neigh_wait_cancel().
 */
int cma_nexthop_resolve_dst(struct cma_id *id, const struct cma_nexthop *hop,
			    struct rdma_dev_addr *dev_addr)
{
	lockdep_assert_held(&id->handler_mutex);
	if (hop->gateway && dev_addr->dev_type == ARPHRD_INFINIBAND)
		return cma_nexthop_ib_router(id, hop, dev_addr);
	return cma_nexthop_neigh(id, hop, dev_addr);
}

/* Queue a retry for each id that waits for the neighbour @key. Process or softirq context. */
void cma_neigh_wake(const struct cma_neigh_key *key)
{
	struct cma_tree_node *node;
	struct cma_id *id;

	spin_lock_bh(&cma_neigh_waiters.lock);
	node = cma_tree_lookup(&cma_neigh_waiters, key);
	if (node)
		list_for_each_entry(id, &node->entries, entry.list)
			cma_queue_work(id, CMA_WORK_ADDR);
	spin_unlock_bh(&cma_neigh_waiters.lock);
}

/* End the id's wait, if it has one. Sleeps until its timer and ib_core's callback are done. */
void cma_neigh_wait_cancel(struct cma_id *id)
{
	struct cma_neigh_wait *wait = id->neigh_wait;

	if (!wait)
		return;
	cma_tree_remove(&cma_neigh_waiters, &id->entry);
	if (wait->routed_started)
		rdma_addr_cancel(&wait->routed_addr);
	timer_shutdown_sync(&wait->timer);
	kfree(wait);
	id->neigh_wait = NULL;
}
