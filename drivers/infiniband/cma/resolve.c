// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Address resolution, which finds an id's device and the link-layer address of its destination;
 * and route resolution, which finds its path.
 *
 * A kernel consumer may hold any lock when it calls, so its event always comes from the id's
 * worker. rdma_ucm's handler only queues the event, so a result that is ready is reported
 * inside the call, which saves two context switches.
 */
#include <net/dst.h>
#include <rdma/ib_cache.h>

#include <common/port.h>

#include "bind.h"
#include "device.h"
#include "event.h"
#include "id.h"
#include "nexthop.h"
#include "port_space.h"
#include "resolve.h"
#include "transport.h"

/* Whether a result that is ready is reported inside the call: true for the ids of user space. */
static bool cma_reports_inline(struct cma_id *id)
{
	return !rdma_is_kernel_res(&id->res);
}

static void cma_set_deadline(struct cma_id *id, unsigned long timeout_ms)
{
	id->timeout_ms = min_t(unsigned long, timeout_ms, INT_MAX);
	id->deadline = jiffies + msecs_to_jiffies(id->timeout_ms);
}

/* Whether the destination needs an IP route. An AF_IB, zero or loopback address does not. */
static bool cma_needs_nexthop(struct cma_id *id)
{
	return cma_dst(id)->sa.sa_family != AF_IB && !cma_addr_is_any(cma_dst(id));
}

/*
 * Resolve the id's device and its next hop's link-layer address from the route @hop. The RDMA
 * port is looked up first, so a netdev that has none fails without waiting for ARP. The caller
 * holds handler_mutex. Returns 0, -EINPROGRESS or an error; unless it is 0, the id's device
 * address is restored.
 */
static int cma_addr_resolve_nexthop(struct cma_id *id, const struct cma_nexthop *hop)
{
	struct rdma_dev_addr *dev_addr = cma_dev_addr(id), saved = *dev_addr;
	enum cma_reason reason = CMA_WHY_NO_DEVICE;
	int err = cma_nexthop_resolve_src(id, hop, dev_addr);
	struct cma_port *port = NULL;

	if (!id->port && err != -ENODEV) {
		port = cma_port_get_by_addr(id, &hop->src, NULL, &reason);
		err = port ? err : -ENODEV;
	}
	if (err == -EAGAIN) {
		reason = CMA_WHY_NO_NEIGHBOUR;
		err = cma_nexthop_resolve_dst(id, hop, dev_addr);
	}

	if (!err && port)
		err = cma_attach_dev(id, port);
	else if (port)
		cma_port_release(id, port);
	if (!err) {
		cma_ps_set_addr(id, cma_src(id), &hop->src);
		return 0;
	}
	*dev_addr = saved;
	return err == -EINPROGRESS ? err : cma_fail(id, reason, err);
}

/* Report the result of an address resolution, unless it is still in progress. */
static void cma_addr_complete(struct cma_id *id, int err)
{
	if (err == -EINPROGRESS)
		return;
	cma_neigh_wait_cancel(id);
	cma_report_status(id, err ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ADDR_RESOLVED, err);
}

/* CMA_WORK_ADDR: try to resolve the address, from the route on. The caller holds handler_mutex. */
void cma_addr_work(struct cma_id *id)
{
	struct cma_nexthop hop;
	int err = 0;

	if (cma_state(id) != CMA_ADDR_QUERY)
		return;
	if (cma_needs_nexthop(id)) {
		err = cma_nexthop_lookup(id, &hop);
		if (!err) {
			err = cma_addr_resolve_nexthop(id, &hop);
			dst_release(hop.dst);
		}
	}
	cma_addr_complete(id, err);
}

static bool cma_port_is_active(struct cma_port *port)
{
	return port_is_active(port->dev->ib, port->num);
}

/*
 * Whether @port can reach the id's AF_IB destination: it has the P_Key, and either has the
 * destination GID itself or is active on the same subnet. If so, @gid is the source GID to use.
 */
static bool cma_port_reaches(struct cma_port *port, struct cma_id *id, union ib_gid *gid)
{
	const struct ib_port_immutable *immutable =
		ib_port_immutable_read(port->dev->ib, port->num);
	struct sockaddr_ib *dst = &cma_dst(id)->ib;
	struct ib_device *ib = port->dev->ib;
	bool active = cma_port_is_active(port);
	u16 pkey_index;
	int i;

	if (!rdma_cap_af_ib(ib, port->num) ||
	    ib_find_cached_pkey(ib, port->num, ntohs(dst->sib_pkey), &pkey_index))
		return false;
	for (i = 0; i < immutable->gid_tbl_len; i++)
		if (!rdma_query_gid(ib, port->num, i, gid) &&
		    gid->global.subnet_prefix == dst->sib_addr.sib_subnet_prefix &&
		    (active || gid->global.interface_id == dst->sib_addr.sib_interface_id))
			return true;
	return false;
}

/*
 * Choose a port and its GID for a destination that needs no IP route. A zero or loopback
 * destination gets the first active port or, if none is active, the first port. Returns the
 * port, with its device referenced, or NULL.
 */
static struct cma_port *cma_choose_port(struct cma_id *id, union ib_gid *gid)
{
	bool af_ib = cma_dst(id)->sa.sa_family == AF_IB, loopback = cma_addr_is_any(cma_dst(id));
	struct cma_port *port, *best = NULL;
	struct cma_dev *dev;

	guard(rcu)();
	list_for_each_entry_rcu(dev, &cma_devs, node) {
		if (!cma_dev_is_usable(id, dev))
			continue;
		cma_for_each_port(dev, port) {
			if (af_ib && port->transport == &cma_iwarp)
				continue;
			if (!loopback && cma_port_reaches(port, id, gid) && cma_dev_get(dev))
				return port;
			if (loopback && (!best || (!cma_port_is_active(best) &&
						   cma_port_is_active(port))))
				best = port;
		}
	}
	if (!best || rdma_query_gid(best->dev->ib, best->num, 0, gid) || !cma_dev_get(best->dev))
		return NULL;
	return best;
}

/* Attach @id to the port that cma_choose_port() picks, and set its source address to match. */
static int cma_attach_chosen_port(struct cma_id *id)
{
	struct rdma_dev_addr *dev_addr = cma_dev_addr(id);
	union cma_addr src = *cma_src(id);
	u16 pkey = IB_DEFAULT_PKEY_FULL;
	struct cma_port *port;
	union ib_gid gid;

	port = cma_choose_port(id, &gid);
	if (!port)
		return cma_fail(id, CMA_WHY_NO_DEVICE, -ENODEV);

	if (cma_addr_is_any(cma_dst(id))) {
		ib_get_cached_pkey(port->dev->ib, port->num, 0, &pkey);
		dev_addr->dev_type = port->transport == &cma_infiniband ? ARPHRD_INFINIBAND :
									  ARPHRD_ETHER;
		rdma_addr_set_sgid(dev_addr, &gid);
		ib_addr_set_pkey(dev_addr, pkey);
		cma_addr_set_loopback(&src);
	} else {
		cma_dev_addr_from_ib(dev_addr, &gid, ntohs(src.ib.sib_pkey));
		memcpy(&src.ib.sib_addr, &gid, sizeof(gid));
	}
	cma_ps_set_addr(id, cma_src(id), &src);
	return cma_attach_dev(id, port);
}

/* Resolve a zero, loopback or AF_IB destination, none of which needs a route or a neighbour. */
static int cma_addr_resolve_direct(struct cma_id *id)
{
	int err = id->port ? 0 : cma_attach_chosen_port(id);
	union ib_gid gid;

	if (err)
		return err;
	if (cma_addr_is_any(cma_dst(id)))
		rdma_addr_get_sgid(cma_dev_addr(id), &gid);
	else
		memcpy(&gid, &cma_dst(id)->ib.sib_addr, sizeof(gid));
	rdma_addr_set_dgid(cma_dev_addr(id), &gid);
	return 0;
}

/* Bind @id if it is idle, and store its destination. */
static int cma_addr_prepare(struct cma_id *id, const union cma_addr *src, const union cma_addr *dst)
{
	union cma_addr any = { .sa.sa_family = dst->sa.sa_family };

	if (cma_allows(id, CMA_IN_RESOLVE_ADDR)) {
		if (cma_src(id)->sa.sa_family != dst->sa.sa_family)
			return -EINVAL;
		cma_ps_set_addr(id, cma_dst(id), dst);
		return 0;
	}

	if (src && src->sa.sa_family) {
		if (rdma_addr_size(&src->sa) && src->sa.sa_family != dst->sa.sa_family)
			return -EINVAL;
		return cma_bind(id, src, dst);
	}
	if (dst->sa.sa_family == AF_INET6)
		any.in6.sin6_scope_id = dst->in6.sin6_scope_id;
	else if (dst->sa.sa_family == AF_IB)
		any.ib.sib_pkey = dst->ib.sib_pkey;
	return cma_bind(id, &any, dst);
}

/**
 * rdma_resolve_addr() - find the device and the link-layer address for a destination
 * @pub: an id that is idle or bound
 * @src_addr: the address to bind an idle id to; NULL, or of family 0, for a wildcard
 * @dst_addr: the destination
 * @timeout_ms: how long to wait for the next hop to reply
 *
 * Context: sleeps.
 * Return: 0 if ADDR_RESOLVED or ADDR_ERROR will follow; or an error, for example if there is no
 * route. The call may be repeated after an error or an ADDR_ERROR.
 */
int rdma_resolve_addr(struct rdma_cm_id *pub, struct sockaddr *src_addr,
		      const struct sockaddr *dst_addr, unsigned long timeout_ms)
{
	struct cma_id *id = to_cma_id(pub);
	struct cma_nexthop hop = {};
	int err;

	err = cma_addr_prepare(id, (union cma_addr *)src_addr, (const union cma_addr *)dst_addr);
	if (!err)
		err = cma_needs_nexthop(id) ? cma_nexthop_lookup(id, &hop) :
					      cma_addr_resolve_direct(id);
	if (err)
		return err;

	cma_set_deadline(id, timeout_ms);
	if (cma_reports_inline(id)) {
		mutex_lock(&id->handler_mutex);
		err = cma_apply(id, CMA_IN_RESOLVE_ADDR);
		if (!err)
			cma_addr_complete(id, hop.dst ? cma_addr_resolve_nexthop(id, &hop) : 0);
		mutex_unlock(&id->handler_mutex);
	} else {
		/*
		 * Hold a reference: once the state changes, work that is left from an earlier
		 * try may report the result, and the consumer may destroy the id.
		 */
		cma_id_get(id);
		err = cma_apply(id, CMA_IN_RESOLVE_ADDR);
		if (!err)
			cma_queue_work(id, CMA_WORK_ADDR);
		cma_id_put(id);
	}
	dst_release(hop.dst);
	return err;
}

/* Make cma_id.path visible in the public route, which rdma_ucm reads without a lock of ours. */
void cma_route_publish(struct cma_id *id)
{
	id->pub.route.path_rec = &id->path;
	/* Store the count last: rdma_ucm reads the record once it sees a count of 1. */
	smp_store_release(&id->pub.route.num_pri_alt_paths, 1);
}

/* Release the id's route and free its path records, as the id is destroyed. */
void cma_route_cleanup(struct cma_id *id)
{
	struct rdma_route *route = &id->pub.route;

	if (id->port && cma_transport(id)->release_route)
		cma_transport(id)->release_route(id);
	if (route->path_rec != &id->path)
		kfree(route->path_rec);
	kfree(route->path_rec_inbound);
	kfree(route->path_rec_outbound);
}

/* The id's path query has completed with @status. Queue the work that reports it. */
void cma_route_done(struct cma_id *id, int status)
{
	id->status = status;
	cma_queue_work(id, CMA_WORK_ROUTE);
}

/* Report the result of a route resolution. The caller holds handler_mutex. */
void cma_route_work(struct cma_id *id)
{
	if (cma_state(id) != CMA_ROUTE_QUERY)
		return;
	if (id->status)
		cma_report_status(id, RDMA_CM_EVENT_ROUTE_ERROR,
				  cma_fail(id, CMA_WHY_NO_PATH, id->status));
	else
		cma_report_status(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

/**
 * rdma_resolve_route() - find the path to a resolved address
 * @pub: the id
 * @timeout_ms: how long to wait for the subnet administrator; must not be 0
 *
 * Context: sleeps.
 * Return: 0 if ROUTE_RESOLVED or ROUTE_ERROR will follow; or an error, after which the call may
 * be repeated.
 */
int rdma_resolve_route(struct rdma_cm_id *pub, unsigned long timeout_ms)
{
	struct cma_id *id = to_cma_id(pub);
	int err = timeout_ms ? cma_apply(id, CMA_IN_RESOLVE_ROUTE) : -EINVAL;

	if (err)
		return err;
	cma_set_deadline(id, timeout_ms);
	id->status = 0;
	if (cma_transport(id)->resolve_route)
		err = cma_transport(id)->resolve_route(id);

	if (err == -EINPROGRESS)
		return 0;
	if (err) {
		cma_apply(id, CMA_IN_UNDO);
	} else if (cma_reports_inline(id)) {
		mutex_lock(&id->handler_mutex);
		cma_route_work(id);
		mutex_unlock(&id->handler_mutex);
	} else {
		cma_queue_work(id, CMA_WORK_ROUTE);
	}
	return err;
}

/**
 * rdma_set_ib_path() - set an id's path instead of resolving it; no event follows
 * @pub: an id whose address is resolved
 * @path_rec: the path, which is copied
 *
 * Context: sleeps.
 * Return: 0, or an error, which leaves the id's state unchanged.
 */
int rdma_set_ib_path(struct rdma_cm_id *pub, struct sa_path_rec *path_rec)
{
	struct cma_id *id = to_cma_id(pub);
	int err = 0;

	if (!cma_allows(id, CMA_IN_SET_PATH))
		return -EINVAL;
	id->path = *path_rec;
	if (cma_transport(id)->set_path)
		err = cma_transport(id)->set_path(id);
	if (err)
		return err;
	cma_route_publish(id);
	return cma_apply(id, CMA_IN_SET_PATH);
}
