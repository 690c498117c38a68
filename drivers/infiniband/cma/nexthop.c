// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * From an IP address to a link address.
 *
 * The kernel's routes and neighbours are the cache: they are read in the
 * caller's context, so a known peer costs no wait, and nothing can go stale. An
 * id whose neighbour is unknown waits in a tree, where only that neighbour wakes
 * it. ib_core's rdma_resolve_ip() would put every lookup on one queue and one list.
 */
#include <net/ip6_route.h>
#include <net/route.h>

#include <stock/ib_core.h>

#include "event.h"
#include "id.h"
#include "nexthop.h"
#include "tree.h"

/* The kernel gives up on a neighbour after a few seconds, and must be asked again. */
#define CMA_NEIGH_RETRY_INTERVAL	(HZ / 4)

/**
 * struct cma_neigh_wait - an id's wait for its next hop
 * @id: the id, which outlives it
 * @timer: has it look again
 * @routed_addr: what ib_core finds out beyond an InfiniBand router, from a user-space daemon
 * @routed_status: -EINPROGRESS until it has; 0 if it was never asked
 * @routed_started: it was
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

/* Find the route to the id's destination. The caller releases its dst. */
int cma_nexthop_lookup(struct cma_id *id, struct cma_nexthop *hop)
{
	int err;

	cma_addr_copy(&hop->src, cma_src(id));
	rcu_read_lock();
	err = hop->src.sa.sa_family == AF_INET ? cma_nexthop_lookup4(id, hop) :
						 cma_nexthop_lookup6(id, hop);
	rcu_read_unlock();
	return err ? cma_fail(id, CM_WHY_NO_ROUTE, err) : 0;
}

static void cma_neigh_wait_timer(struct timer_list *timer)
{
	struct cma_neigh_wait *wait = timer_container_of(wait, timer, timer);

	cma_queue_work(wait->id, CMA_WORK_ADDR);
}

/* Returns -EINPROGRESS, having seen to it that the id looks again; or why it will not. */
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

static bool cma_neigh_read(struct neighbour *neigh, struct rdma_dev_addr *dev_addr)
{
	bool valid;

	read_lock_bh(&neigh->lock);
	valid = neigh->nud_state & NUD_VALID;
	if (valid)
		neigh_ha_snapshot((char *)dev_addr->dst_dev_addr, neigh, neigh->dev);
	read_unlock_bh(&neigh->lock);
	return valid;
}

static int cma_neigh_solicit(struct cma_id *id, struct neighbour *neigh,
			     struct rdma_dev_addr *dev_addr)
{
	struct cma_neigh_key key;
	int err;

	neigh_event_send(neigh, NULL);
	err = cma_neigh_wait_arm(id);
	if (err != -EINPROGRESS)
		return err;

	/* The route may have changed since the last look. */
	cma_tree_remove(&cma_neigh_waiters, &id->entry);
	cma_neigh_key_init(&key, neigh->dev, neigh->tbl->family, neigh->primary_key);
	if (cma_tree_add(&cma_neigh_waiters, &key, &id->entry))
		return -ENOMEM;
	return cma_neigh_read(neigh, dev_addr) ? 0 : -EINPROGRESS;
}

static int cma_nexthop_neigh(struct cma_id *id, const struct cma_nexthop *hop,
			     struct rdma_dev_addr *dev_addr)
{
	struct neighbour *neigh = dst_neigh_lookup(hop->dst, cma_addr_ip(cma_dst(id)));
	int err;

	if (!neigh)
		return cma_neigh_wait_arm(id);
	err = cma_neigh_read(neigh, dev_addr) ? 0 : cma_neigh_solicit(id, neigh, dev_addr);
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

/* A router's link address is not the destination's GID, and only ib_core can ask for that. */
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
 * cma_nexthop_resolve_src() - say which interface a route leaves by
 * @id: whose route it is
 * @hop: the route
 * @dev_addr: gets our end; and the other too, if that is this host
 *
 * Return: 0; -EAGAIN if cma_nexthop_resolve_dst() must find the other end; or an error.
 */
int cma_nexthop_resolve_src(struct cma_id *id, const struct cma_nexthop *hop,
			    struct rdma_dev_addr *dev_addr)
{
	struct net_device *ndev;

	guard(rcu)();
	ndev = READ_ONCE(hop->dst->dev);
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
 * cma_nexthop_resolve_dst() - find the link address at the other end of a route
 * @id: whose route it is, with its handler lock
 * @hop: the route
 * @dev_addr: has our end, and gets the other
 *
 * Return: 0; -EINPROGRESS if CMA_WORK_ADDR will follow; or an error. Unless it
 * is in progress, the caller goes on to cma_neigh_wait_cancel().
 */
int cma_nexthop_resolve_dst(struct cma_id *id, const struct cma_nexthop *hop,
			    struct rdma_dev_addr *dev_addr)
{
	lockdep_assert_held(&id->handler_mutex);
	if (hop->gateway && dev_addr->dev_type == ARPHRD_INFINIBAND)
		return cma_nexthop_ib_router(id, hop, dev_addr);
	return cma_nexthop_neigh(id, hop, dev_addr);
}

/* This neighbour has an address. Any context but an interrupt. */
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
