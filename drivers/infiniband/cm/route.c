// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Resolving the address vector back to the sender of a MAD.
 *
 * On RoCE that takes a route and neighbour lookup. nexthop.c does it at once for a known neighbour.
 * Any other case goes to ib_core, which can block for a second on a workqueue that the whole host
 * shares. Each peer caches the result until it is 1 s old or a valid IP neighbour is updated.
 */
#include <net/neighbour.h>
#include <net/netevent.h>
#include <rdma/ib_cache.h>

#include <common/neighbour.h>

#include "av.h"
#include "device.h"
#include "nexthop.h"
#include "peer.h"
#include "port.h"
#include "route.h"
#include "rx.h"

#define CM_ROUTE_TIMEOUT	NSEC_PER_SEC

static atomic_t cm_route_epoch;

static enum rdma_network_type cm_network_type(const struct cm_rx *rx)
{
	if (rx->wc.wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE)
		return rx->wc.network_hdr_type;
	if (ib_get_rdma_header_version((const union rdma_network_hdr *)&rx->grh) == 4)
		return RDMA_NETWORK_IPV4;
	return rx->grh.next_hdr == IPPROTO_UDP ? RDMA_NETWORK_IPV6 : RDMA_NETWORK_ROCE_V1;
}

static u16 cm_packet_vlan(const struct cm_rx *rx)
{
	return rx->wc.wc_flags & IB_WC_WITH_VLAN ? rx->wc.vlan_id : U16_MAX;
}

/* The network header type and the VLAN, which with the addresses select the local GID. */
static u32 cm_packet_kind(const struct cm_rx *rx)
{
	return cm_network_type(rx) << 16 | cm_packet_vlan(rx);
}

/* Compute the peer key of the sender of @rx. Fails if a RoCE packet has no valid header. */
int cm_route_source_addr(const struct cm_rx *rx, struct cm_addr *addr)
{
	*addr = (struct cm_addr) {};
	if (!cm_port_is_roce(rx->port)) {
		addr->lid = rx->wc.slid;
		if (rx->wc.wc_flags & IB_WC_GRH && !cm_same_subnet(&rx->grh.sgid, &rx->grh.dgid))
			addr->remote = rx->grh.sgid;
		return 0;
	}
	if (!(rx->wc.wc_flags & IB_WC_GRH))
		return -EINVAL;
	return ib_get_gids_from_rdma_hdr((const union rdma_network_hdr *)&rx->grh,
					 cm_network_type(rx), &addr->remote, &addr->local);
}

/*
 * Returns the GID entry at @index with a reference, or NULL if it is no longer of @type or no
 * longer the local address of @peer.
 */
static const struct ib_gid_attr *cm_route_gid_at(const struct cm_peer *peer, int index,
						 enum ib_gid_type type)
{
	const struct ib_gid_attr *sgid = rdma_get_gid_attr(peer->port->dev->ib, peer->port->num,
							   index);

	if (IS_ERR(sgid))
		return NULL;
	if (sgid->gid_type == type && !memcmp(&sgid->gid, &peer->addr.local, sizeof(sgid->gid)))
		return sgid;
	rdma_put_gid_attr(sgid);
	return NULL;
}

/* Give the address vector of @rx the reference to @sgid, and what a response takes from @rx. */
static void cm_route_reverse(struct cm_rx *rx, const struct ib_gid_attr *sgid, u8 hop_limit)
{
	u32 flow = be32_to_cpu(rx->grh.version_tclass_flow);

	rdma_ah_set_sl(&rx->av.ah, rx->wc.sl);
	rdma_move_grh_sgid_attr(&rx->av.ah, &rx->av.peer->addr.remote, flow & IB_GRH_FLOWLABEL_MASK,
				hop_limit, (u8)(flow >> 20), sgid);
}

/* Fill in the address vector of @rx from its peer's cache. Returns -EAGAIN on a miss. */
static int cm_route_from_cache(struct cm_rx *rx)
{
	struct cm_peer *peer = rx->av.peer;
	const struct ib_gid_attr *sgid;
	struct cm_route route;

	spin_lock_irq(&peer->lock);
	route = peer->route;
	spin_unlock_irq(&peer->lock);

	if (!route.resolved_at || route.packet_kind != cm_packet_kind(rx))
		return -EAGAIN;
	/* A failed lookup applies only to messages that were received before it ended. */
	if (route.err)
		return rx->rx_time < route.resolved_at ? route.err : -EAGAIN;
	if (rx->rx_time >= route.resolved_at &&
	    (rx->rx_time - route.resolved_at > CM_ROUTE_TIMEOUT ||
	     route.epoch != atomic_read(&cm_route_epoch)))
		return -EAGAIN;

	sgid = cm_route_gid_at(peer, route.ah.grh.sgid_index, route.gid_type);
	if (!sgid)
		return -EAGAIN;

	rx->av.ah = route.ah;
	cm_route_reverse(rx, sgid, route.ah.grh.hop_limit);
	return 0;
}

/*
 * Fill in the address vector of @rx without waiting, or return false. ib_core takes the first GID
 * that has the address, the type and the VLAN, so the first with two of them must have the third.
 */
static bool cm_route_from_tables(struct cm_rx *rx)
{
	enum ib_gid_type type = ib_network_to_gid_type(cm_network_type(rx));
	struct cm_port *port = rx->port;
	const struct ib_gid_attr *sgid;
	u16 vlan;

	if (type != IB_GID_TYPE_ROCE_UDP_ENCAP)
		return false;
	sgid = rdma_find_gid_by_port(port->dev->ib, &rx->av.peer->addr.local, type, port->num,
				     NULL);
	if (IS_ERR(sgid))
		return false;

	rx->av.ah = (struct rdma_ah_attr) { .type = RDMA_AH_ATTR_TYPE_ROCE, .port_num = port->num };
	cm_route_reverse(rx, sgid, 0);
	if (!rdma_read_gid_l2_fields(sgid, &vlan, NULL) && vlan == cm_packet_vlan(rx) &&
	    cm_nexthop_read(&rx->av.ah))
		return true;
	rdma_destroy_ah_attr(&rx->av.ah);
	return false;
}

/* Look up the route and cache the result, even a failure. Returns -EAGAIN if it needs to block. */
static int cm_route_query(struct cm_rx *rx, bool may_block)
{
	struct cm_route route = {
		.epoch = atomic_read(&cm_route_epoch),
		.packet_kind = cm_packet_kind(rx),
	};
	struct cm_peer *peer = rx->av.peer;

	if (!cm_route_from_tables(rx)) {
		if (!may_block)
			return -EAGAIN;
		if (ib_init_ah_attr_from_wc(rx->port->dev->ib, rx->port->num, &rx->wc, &rx->grh,
					    &rx->av.ah))
			route.err = -EHOSTUNREACH;
	}
	if (!route.err) {
		route.ah = rx->av.ah;
		route.ah.grh.sgid_attr = NULL;
		route.gid_type = rx->av.ah.grh.sgid_attr->gid_type;
	}
	route.resolved_at = ktime_get();

	spin_lock_irq(&peer->lock);
	peer->route = route;
	spin_unlock_irq(&peer->lock);
	return route.err;
}

/**
 * cm_route_resolve() - fill in the address vector back to the sender of a message
 * @rx: the message
 * @may_block: whether a lookup may wait for ib_core
 *
 * Context: Process context. Takes the peer's lock.
 * Return: 0; -EAGAIN if the lookup must wait and @may_block is false; or -EHOSTUNREACH.
 */
int cm_route_resolve(struct cm_rx *rx, bool may_block)
{
	int err;

	rx->av.pkey_index = rx->wc.pkey_index;
	if (rx->wc.wc_flags & IB_WC_GRH)
		rx->av.guid = rx->grh.sgid.global.interface_id;
	if (!cm_port_is_roce(rx->port))
		return ib_init_ah_attr_from_wc(rx->port->dev->ib, rx->port->num, &rx->wc,
					       &rx->grh, &rx->av.ah) ? -EHOSTUNREACH : 0;

	err = cm_route_from_cache(rx);
	if (err == -EAGAIN)
		err = cm_route_query(rx, may_block);
	if (!err)
		cm_route_note_sgid(&rx->av);
	return err;
}

/*
 * Why @rx has no route back. By default Linux answers ARP for any of its addresses on every
 * interface, so with two ports in one subnet a MAD can arrive at the one that lacks its GID.
 */
enum cm_reason cm_route_failure(const struct cm_rx *rx)
{
	const struct ib_gid_attr *gid;

	if (!cm_port_is_roce(rx->port))
		return CM_WHY_NO_RETURN_PATH;
	gid = rdma_find_gid_by_port(rx->port->dev->ib, &rx->av.peer->addr.local,
				    ib_network_to_gid_type(cm_network_type(rx)), rx->port->num,
				    NULL);
	if (IS_ERR(gid))
		return CM_WHY_WRONG_NETDEV;
	rdma_put_gid_attr(gid);
	return CM_WHY_NO_RETURN_PATH;
}

/* Record in @av, whose address handle attributes are complete, how to find its RoCE GID again. */
void cm_route_note_sgid(struct cm_av *av)
{
	const struct ib_gid_attr *sgid = av->ah.grh.sgid_attr;

	if (av->ah.type != RDMA_AH_ATTR_TYPE_ROCE)
		return;
	av->gid_type = sgid->gid_type;
	guard(rcu)();
	av->netdev = rcu_dereference(sgid->ndev);
	av->net = av->netdev ? dev_net(av->netdev)->net_cookie : 0;
}

/*
 * On RoCE, drop the reference of @to to its source GID. A deleted GID keeps its table index while
 * it has references, so the same address would get another index if it were added again.
 */
void cm_route_put_sgid(struct cm_av *to)
{
	if (cm_port_is_roce(to->peer->port))
		rdma_destroy_ah_attr(&to->ah);
}

/*
 * Whether @sgid is in its table, and its netdev is up in the namespace of @to. On rxe a send from a
 * deleted GID, or on a netdev that is down, ends QP1 for good.
 */
static bool cm_sgid_is_usable(const struct cm_av *to, const struct ib_gid_attr *sgid)
{
	struct net_device *netdev;

	guard(rcu)();
	netdev = rdma_read_gid_attr_ndev_rcu(sgid);
	return !IS_ERR(netdev) && netif_running(netdev) &&
	       (u32)dev_net(netdev)->net_cookie == to->net;
}

/**
 * cm_route_get() - get the attributes with which a MAD can be sent now
 * @to: the destination
 * @ah: set to the attributes, which the caller must destroy after a success
 *
 * ib_core deletes a RoCE GID and adds it again when a bond fails over, or when an address comes
 * back. So this looks the GID up if @to has a deleted one, or none.
 *
 * Context: Any.
 * Return: false if the source GID is gone, or its netdev is down.
 */
bool cm_route_get(const struct cm_av *to, struct rdma_ah_attr *ah)
{
	const struct ib_gid_attr *sgid = to->ah.grh.sgid_attr;
	struct cm_port *port = to->peer->port;

	if (!cm_port_is_roce(port) || (sgid && cm_sgid_is_usable(to, sgid))) {
		rdma_copy_ah_attr(ah, &to->ah);
		return true;
	}
	/* With no netdev to compare, the lookup would take any namespace's GID. */
	if (!to->netdev)
		return false;
	sgid = rdma_find_gid_by_port(port->dev->ib, &to->peer->addr.local, to->gid_type, port->num,
				     to->netdev);
	if (IS_ERR(sgid))
		return false;
	if (!cm_sgid_is_usable(to, sgid)) {
		rdma_put_gid_attr(sgid);
		return false;
	}
	*ah = to->ah;
	ah->grh.sgid_attr = sgid;
	ah->grh.sgid_index = sgid->index;
	return true;
}

static int cm_route_netevent(struct notifier_block *block, unsigned long event, void *data)
{
	if (netevent_valid_neigh(event, data))
		atomic_inc(&cm_route_epoch);
	return NOTIFY_DONE;
}

static struct notifier_block cm_route_notifier = {
	.notifier_call = cm_route_netevent,
};

int __init cm_routes_init(void)
{
	return register_netevent_notifier(&cm_route_notifier);
}

void cm_routes_exit(void)
{
	unregister_netevent_notifier(&cm_route_notifier);
}
