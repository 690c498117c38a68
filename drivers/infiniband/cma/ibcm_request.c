// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Handles an incoming REQ or SIDR REQ: validates its addresses, finds its listener and creates
 * its id.
 *
 * Listeners that differ only in address or network namespace share one ib_cm_id, so the
 * listener is looked up from the request itself. The IP header comes from the peer, and is not
 * trusted until cma_request_validate() has passed it.
 */
#include <linux/delay.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/route.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>

#include <common/cm_ext.h>
#include <stock/ib_core.h>

#include "bind.h"
#include "device.h"
#include "ibcm.h"
#include "id.h"
#include "lifecycle.h"
#include "listen.h"
#include "owner.h"
#include "port_space.h"
#include "resolve.h"
#include "roce.h"
#include "transport.h"

/* A listener whose program has taken no request for this long has stopped reading. */
#define CMA_BACKLOG_TIMEOUT		HZ

/* The pause before a request is offered again doubles from the first of these to the second. */
#define CMA_BACKLOG_PAUSE_US		500U
#define CMA_BACKLOG_PAUSE_MAX_US	8000U

/* ib_cm runs 16 of one user's callbacks at once, and most must be left for other events. */
#define CMA_HOLDERS_MAX			4

/**
 * struct cma_request - a received REQ or SIDR REQ, for the duration of ib_cm's callback
 * @ib_event: ib_cm's event
 * @listen_id: ib_cm's listener
 * @is_repeat: the request has been offered to the consumer before
 * @port: the port that received the request
 * @service_id: the requested service ID, in host order
 * @path: the primary path of a REQ; NULL for a SIDR REQ
 * @sgid: the local GID entry that the request was sent to; may be NULL on InfiniBand
 * @pkey: the request's P_Key
 * @qp_type: the requested QP type
 * @ndev: the netdev that received the request, referenced; NULL if there is no IP header
 * @route_mtu: the MTU of the route back to the source, or 0 if it has none of its own
 * @local: the destination address in the IP header; valid only if @ndev is set
 * @remote: the source address in the IP header; valid only if @ndev is set
 */
struct cma_request {
	const struct ib_cm_event *ib_event;
	struct ib_cm_id *listen_id;
	bool is_repeat;
	struct cma_port *port;
	u64 service_id;
	const struct sa_path_rec *path;
	const struct ib_gid_attr *sgid;
	u16 pkey;
	enum ib_qp_type qp_type;
	struct net_device *ndev;
	u32 route_mtu;
	union cma_addr local;
	union cma_addr remote;
};

static void cma_request_parse(struct cma_request *r, struct ib_cm_id *cm_id,
			      const struct ib_cm_event *ib_event)
{
	const struct ib_cm_sidr_req_event_param *sidr = &ib_event->param.sidr_req_rcvd;
	const struct ib_cm_req_event_param *req = &ib_event->param.req_rcvd;
	struct cma_dev *dev = ib_get_client_data(cm_id->device, &cma_client);
	bool ud = ib_event->event == IB_CM_SIDR_REQ_RECEIVED;

	r->ib_event = ib_event;
	r->listen_id = ud ? sidr->listen_id : req->listen_id;
	r->is_repeat = false;
	r->port = cma_dev_port(dev, ud ? sidr->port : req->port);
	r->service_id = be64_to_cpu(cm_id->service_id);
	r->path = ud ? NULL : req->primary_path;
	r->sgid = ud ? sidr->sgid_attr : req->ppath_sgid_attr;
	r->pkey = ud ? sidr->pkey : ntohs(r->path->pkey);
	r->qp_type = ud ? IB_QPT_UD : req->qp_type;
	r->ndev = NULL;
	r->route_mtu = 0;
}

/* Return the netdev that the request arrived on, referenced, or NULL. */
static struct net_device *cma_request_get_netdev(struct cma_request *r)
{
	struct net_device *ndev;

	if (r->port->transport != &cma_roce)
		return ib_get_net_dev_by_params(r->port->dev->ib, r->port->num, r->pkey,
						r->path ? &r->path->sgid : NULL, &r->local.sa);
	guard(rcu)();
	ndev = rdma_read_gid_attr_ndev_rcu(r->sgid);
	if (IS_ERR(ndev))
		return NULL;
	dev_hold(ndev);
	return ndev;
}

/*
 * Whether the request's destination is a local address. It is if a netdev has it, or if a local
 * route covers it, in the main table or in the netdev's VRF.
 */
static bool cma_request_is_local4(struct cma_request *r, struct net *net)
{
	__be32 local = r->local.in.sin_addr.s_addr;

	return __ip_dev_find(net, local, false) ||
	       inet_addr_type_dev_table(net, r->ndev, local) == RTN_LOCAL;
}

static bool cma_request_is_local6(struct cma_request *r, struct net *net)
{
	const struct in6_addr *local = &r->local.in6.sin6_addr;
	struct rt6_info *route;
	bool is_local;

	/* The netdev argument selects the VRF that is searched; NULL selects the default one. */
	if (ipv6_chk_addr(net, local, r->ndev, 0) || ipv6_chk_addr(net, local, NULL, 0))
		return true;
	route = rt6_lookup(net, local, NULL, l3mdev_master_ifindex_rcu(r->ndev), NULL, 0);
	is_local = route && route->rt6i_flags & RTF_LOCAL;
	if (route)
		ip6_rt_put(route);
	return is_local;
}

static enum cma_reason cma_request_validate4(struct cma_request *r, struct net *net)
{
	struct flowi4 reverse = {
		.flowi4_oif = r->ndev->ifindex,
		.saddr = r->local.in.sin_addr.s_addr,
		.daddr = r->remote.in.sin_addr.s_addr,
	};
	struct fib_result route;

	if (ipv4_is_multicast(reverse.daddr) || ipv4_is_lbcast(reverse.daddr) ||
	    !cma_request_is_local4(r, net))
		return CMA_WHY_BAD_ADDRESS;
	if (fib_lookup(net, &reverse, &route, 0) || FIB_RES_DEV(route) != r->ndev)
		return CMA_WHY_WRONG_NETDEV;
	r->route_mtu = route.fi->fib_mtu;
	return CMA_WHY_NONE;
}

static enum cma_reason cma_request_validate6(struct cma_request *r, struct net *net)
{
	const struct in6_addr *local = &r->local.in6.sin6_addr, *remote = &r->remote.in6.sin6_addr;
	struct rt6_info *route;
	bool same_netdev;

	if (!ipv6_mod_enabled() || ipv6_addr_is_multicast(remote) || !cma_request_is_local6(r, net))
		return CMA_WHY_BAD_ADDRESS;
	route = rt6_lookup(net, remote, local, r->ndev->ifindex, NULL,
			   cma_addr_is_link_local(&r->remote));
	same_netdev = route && route->rt6i_idev && route->rt6i_idev->dev == r->ndev;
	if (same_netdev)
		r->route_mtu = dst_mtu(&route->dst);
	if (route)
		ip6_rt_put(route);
	return same_netdev ? CMA_WHY_NONE : CMA_WHY_WRONG_NETDEV;
}

/*
 * Check that an IP packet with these addresses could have arrived on the request's netdev: the
 * netdev is up, the destination is local, and the route back to the source leaves by that
 * netdev. The caller holds the RCU read lock. Returns CMA_WHY_NONE, or the reason to reject.
 */
static enum cma_reason cma_request_validate(struct cma_request *r, struct net *net)
{
	if (cma_addr_is_any(&r->local) || cma_addr_is_any(&r->remote))
		return CMA_WHY_BAD_ADDRESS;
	if (!(READ_ONCE(r->ndev->flags) & IFF_UP))
		return CMA_WHY_WRONG_NETDEV;
	return r->local.sa.sa_family == AF_INET ? cma_request_validate4(r, net) :
						  cma_request_validate6(r, net);
}

/* Whether @listener accepts the request @arg. Called under the port space's xa_lock. */
static bool cma_request_matches(struct cma_id *listener, const void *arg)
{
	const struct cma_request *r = arg;
	union cma_addr *addr = cma_src(listener), local;

	if (listener->port ? listener->port->dev != r->port->dev :
			     !cma_node_type_matches(listener, r->port->dev))
		return false;
	if (addr->sa.sa_family == AF_IB)
		return r->port->transport == &cma_infiniband &&
		       (r->ndev || !listener->port || listener->port == r->port);
	if (!r->ndev)
		return false;
	if (cma_addr_is_any(addr))
		return !listener->afonly || addr->sa.sa_family == r->local.sa.sa_family;

	local = r->local;
	if (cma_addr_is_link_local(&local))
		local.in6.sin6_scope_id = r->ndev->ifindex;
	return cma_addr_equal(addr, &local);
}

/*
 * Validate the request and find its listener. Returns CMA_WHY_NONE with *@listener referenced,
 * or the reason to reject. A request with no IP header can match only an AF_IB listener in
 * init_net.
 */
static enum cma_reason cma_request_get_listener(struct cma_request *r, struct cma_id **listener)
{
	const struct ip_header *header = r->ib_event->private_data;
	enum cma_reason reason;
	struct net *net;

	if (header->version != IP_HEADER_VERSION)
		return CMA_WHY_BAD_IP_HEADER;
	if (!ip_header_kind(header)) {
		*listener = cma_ps_get_listener(&init_net, r->service_id, cma_request_matches, r);
		return *listener ? CMA_WHY_NONE : CMA_WHY_BAD_IP_HEADER;
	}

	cma_header_parse(header, r->service_id, &r->remote, &r->local);
	r->ndev = cma_request_get_netdev(r);
	if (!r->ndev)
		return CMA_WHY_WRONG_NETDEV;

	guard(rcu)();
	net = dev_net(r->ndev);
	reason = cma_request_validate(r, net);
	if (reason)
		return reason;
	*listener = cma_ps_get_listener(net, r->service_id, cma_request_matches, r);
	return *listener ? CMA_WHY_NONE : CMA_WHY_NO_LISTENER;
}

/* The new id of an AF_IB listener gets AF_IB addresses, even if the request has an IP header. */
static void cma_request_save_ib_addrs(struct cma_request *r, struct cma_id *listener,
				      struct cma_id *id)
{
	struct sockaddr_ib *local = &cma_src(id)->ib, *remote = &cma_dst(id)->ib;

	*local = cma_src(listener)->ib;
	remote->sib_family = AF_IB;
	if (!r->path)
		return;

	remote->sib_pkey = r->path->pkey;
	remote->sib_flowinfo = r->path->flow_label;
	*local = *remote;
	local->sib_sid = cpu_to_be64(r->service_id);
	local->sib_sid_mask = cpu_to_be64(U64_MAX);
	memcpy(&local->sib_addr, &r->path->sgid, sizeof(local->sib_addr));
	memcpy(&remote->sib_addr, &r->path->dgid, sizeof(remote->sib_addr));
}

static int cma_request_save_paths(struct cma_request *r, struct cma_id *id)
{
	const struct sa_path_rec *alternate = r->ib_event->param.req_rcvd.alternate_path;
	struct rdma_route *route = &id->pub.route;

	id->path = *r->path;
	rdma_addr_set_dgid(cma_dev_addr(id), &id->path.dgid);
	if (!alternate) {
		cma_route_publish(id);
		return 0;
	}
	route->path_rec = kmalloc_array(2, sizeof(*route->path_rec), GFP_KERNEL);
	if (!route->path_rec)
		return -ENOMEM;
	route->path_rec[0] = *r->path;
	route->path_rec[1] = *alternate;
	route->num_pri_alt_paths = 2;
	return 0;
}

/* Allocate the request's id, with its addresses and paths. Returns NULL if there is no memory. */
static struct cma_id *cma_request_alloc_id(struct cma_request *r, struct cma_id *listener)
{
	struct cma_id *id = cma_id_alloc_child(listener, r->qp_type);
	union cma_addr *src;

	if (!id)
		return NULL;
	src = cma_src(id);
	if (cma_src(listener)->sa.sa_family == AF_IB) {
		cma_request_save_ib_addrs(r, listener, id);
	} else {
		cma_addr_copy(src, &r->local);
		cma_addr_copy(cma_dst(id), &r->remote);
	}

	if (r->ndev)
		rdma_copy_src_l2_addr(cma_dev_addr(id), r->ndev);
	else
		cma_dev_addr_from_ib(cma_dev_addr(id), (union ib_gid *)&src->ib.sib_addr, r->pkey);
	if (r->path && cma_request_save_paths(r, id)) {
		cma_id_cleanup(id);
		return NULL;
	}
	return id;
}

static void cma_request_fill_event(struct cma_request *r, struct cma_id *id,
				   struct rdma_cm_event *event)
{
	size_t skip = cma_src(id)->sa.sa_family == AF_IB ? 0 : sizeof(struct ip_header);
	const struct ib_cm_req_event_param *req = &r->ib_event->param.req_rcvd;

	if (!r->path) {
		event->param.ud.private_data = r->ib_event->private_data + skip;
		event->param.ud.private_data_len = IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE - skip;
		return;
	}
	event->param.conn = (struct rdma_conn_param) {
		.private_data = r->ib_event->private_data + skip,
		.private_data_len = IB_CM_REQ_PRIVATE_DATA_SIZE - skip,
		.qp_num = req->remote_qpn,
		.srq = req->srq,
		.initiator_depth = req->initiator_depth,
		.responder_resources = req->responder_resources,
		.flow_control = req->flow_control,
		.retry_count = req->retry_count,
		.rnr_retry_count = req->rnr_retry_count,
	};
	event->ece = req->ece;
}

/*
 * Record @reason, and return the value for ib_cm's callback to return. For -ENOMEM ib_cm drops
 * a REQ without a reply, so the peer retransmits it. For any other error ib_cm rejects it.
 */
static int cma_request_refuse(struct ib_cm_id *cm_id, enum cma_reason reason)
{
	hawser_cm_set_reason(cm_id, reason);
	return reason == CMA_WHY_NO_MEMORY ? -ENOMEM : -ECONNREFUSED;
}

/* Our MTU for a RoCE REQ, if it is lower than the sender's; otherwise 0. */
static enum ib_mtu cma_request_lower_mtu(const struct cma_request *r)
{
	enum ib_mtu mtu;

	if (!r->path || !r->ndev || r->port->transport != &cma_roce)
		return 0;
	mtu = cma_roce_mtu(r->ndev, r->route_mtu);
	return mtu < r->path->mtu ? mtu : 0;
}

/*
 * A RoCE sender knows only its own MTU. If ours is lower, agree on that. A stock sender cannot, and
 * may never send a packet that is too long, so its request goes on and is only recorded.
 */
static void cma_request_check_mtu(struct cma_request *r, struct cma_id *id, struct ib_cm_id *cm_id)
{
	struct sa_path_rec *path = id->pub.route.path_rec;
	enum ib_mtu mtu = cma_request_lower_mtu(r);
	struct hawser_failure failure = {};

	if (!mtu)
		return;
	if (hawser_cm_lower_mtu(cm_id, mtu)) {
		path->mtu = mtu;
		return;
	}
	if (r->is_repeat)
		return;
	failure.device = cm_id->device;
	failure.owner = id->creator;
	failure.port = r->port->num;
	failure.ends = *(const struct ip_header *)r->ib_event->private_data;
	failure.service_id = r->service_id;
	failure.state = "REQ_RCVD";
	failure.reason = CMA_WHY_MTU_MISMATCH;
	failure.code = ib_mtu_enum_to_int(path->mtu);
	hawser_cm_report(&failure);
}

static int cma_request_report(struct cma_request *r, struct cma_id *listener,
			      struct ib_cm_id *cm_id)
{
	struct rdma_cm_event event = { .event = RDMA_CM_EVENT_CONNECT_REQUEST };
	struct cma_id *id;
	int ret;

	hawser_cm_set_owner(cm_id, &listener->creator);
	if (listener->pub.qp_type && listener->pub.qp_type != r->qp_type)
		return cma_request_refuse(cm_id, CMA_WHY_WRONG_QP_TYPE);
	id = cma_request_alloc_id(r, listener);
	if (!id)
		return cma_request_refuse(cm_id, CMA_WHY_NO_MEMORY);

	cma_request_check_mtu(r, id, cm_id);
	id->cm_id = cm_id;
	cm_id->context = id;
	cm_id->cm_handler = cma_ibcm_handler;
	if (id->direct)
		hawser_cm_set_direct(cm_id);
	if (r->sgid)
		rdma_hold_gid_attr(r->sgid);
	cma_dev_addr(id)->sgid_attr = r->sgid;
	/*
	 * The count cannot be 0: the id that listens through ib_cm references the device, and
	 * its cleanup waits for this callback.
	 */
	refcount_inc(&r->port->dev->ref);
	cma_request_fill_event(r, id, &event);
	ret = cma_listen_report_request(id, r->port, &event);
	if (!ret)
		WRITE_ONCE(listener->listen.last_report, jiffies);
	return ret;
}

/*
 * Report the request to @listener. rdma_ucm refuses it with -ENOMEM while the program has a full
 * backlog of unread ones. If the program is still reading, offer it again soon: a dropped request
 * costs its sender a timeout.
 */
static int cma_request_offer(struct cma_request *r, struct cma_id *listener,
			     struct ib_cm_id *cm_id)
{
	atomic_t *holding = &listener->owner->holding;
	unsigned int pause_us = CMA_BACKLOG_PAUSE_US;
	bool again;
	int ret;

	for (;; pause_us = min(2 * pause_us, CMA_BACKLOG_PAUSE_MAX_US)) {
		if (!cma_listen_begin_request(listener))
			return cma_request_refuse(cm_id, CMA_WHY_NO_LISTENER);
		ret = cma_request_report(r, listener, cm_id);
		again = ret == -ENOMEM && !rdma_is_kernel_res(&listener->res) &&
			jiffies - listener->listen.last_report < CMA_BACKLOG_TIMEOUT &&
			hawser_cm_may_hold(r->listen_id, cm_id);
		cma_listen_end_request(listener);
		if (!again || !atomic_add_unless(holding, 1, CMA_HOLDERS_MAX))
			return ret;
		fsleep(pause_us);
		atomic_dec(holding);
		r->is_repeat = true;
		hawser_cm_set_reason(cm_id, CMA_WHY_NONE);
	}
}

/* Offer the request once, from ib_cm's receive path. Returns -EAGAIN for cma_request_offer(). */
static int cma_request_offer_direct(struct cma_request *r, struct cma_id *listener,
				    struct ib_cm_id *cm_id)
{
	int ret;

	/* A mismatch must be recorded once, and a direct call may be followed by another. */
	if (cma_request_lower_mtu(r))
		return -EAGAIN;
	if (!cma_listen_try_request(listener))
		return -EAGAIN;
	ret = cma_request_report(r, listener, cm_id);
	cma_listen_end_request(listener);
	if (ret != -ENOMEM)
		return ret;
	hawser_cm_set_reason(cm_id, CMA_WHY_NONE);
	return -EAGAIN;
}

/**
 * cma_request_handler() - ib_cm's callback for listeners
 * @cm_id: the new cm_id that ib_cm created for this request
 * @event: the REQ or SIDR REQ
 *
 * Context: sleeps. Takes the listener's handler_mutex, and then the new id's.
 * Return: 0 if the consumer keeps the new id. In a direct call, -EAGAIN if it would have to wait.
 * Any other value makes ib_cm destroy @cm_id.
 */
int cma_request_handler(struct ib_cm_id *cm_id, const struct ib_cm_event *event)
{
	bool direct = hawser_cm_is_direct_call(cm_id);
	struct cma_id *listener;
	enum cma_reason reason;
	struct cma_request r;
	int ret;

	cma_request_parse(&r, cm_id, event);
	/* On InfiniBand, finding the netdev takes locks that IPoIB holds while it awaits MADs. */
	if (direct && r.port->transport != &cma_roce)
		return -EAGAIN;
	reason = cma_request_get_listener(&r, &listener);
	if (reason) {
		ret = cma_request_refuse(cm_id, reason);
	} else {
		ret = direct ? cma_request_offer_direct(&r, listener, cm_id) :
			       cma_request_offer(&r, listener, cm_id);
		cma_id_put(listener);
	}
	dev_put(r.ndev);
	return ret;
}
