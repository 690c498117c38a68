// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Filling in a struct cm_record. Nothing here sleeps, and all can be called under any lock of
 * the module.
 *
 * rdma_cm names the owner of its ids. Any other id belongs to the module that has its handler,
 * and to the network namespace of its GID's netdev or, failing that, of its adapter.
 */
#include <linux/netdevice.h>
#include <rdma/ib_cache.h>

#include "device.h"
#include "fsm.h"
#include "id.h"
#include "peer.h"
#include "port.h"
#include "record.h"
#include "tx.h"
#include "uapi/hawser_netlink.h"

/* Start an empty record, which belongs to root. @ib may be NULL. */
void cm_record_init(struct cm_record *r, const struct ib_device *ib)
{
	*r = (struct cm_record) { .state = "-", .awaits = CM_NO_TYPE, .type = CM_NO_TYPE };
	strscpy(r->device, ib ? ib->name : "-", sizeof(r->device));
}

/* @peer may be NULL. */
void cm_record_add_peer(struct cm_record *r, const struct cm_peer *peer)
{
	if (peer) {
		r->port = peer->port->num;
		r->peer = peer->addr;
	}
}

/* The namespace of the netdev of @gid, which may be NULL; otherwise that of the adapter. */
static u32 cm_netns_of_gid(const struct cm_dev *dev, const struct ib_gid_attr *gid)
{
	struct net_device *ndev = NULL;

	guard(rcu)();
	if (gid && rdma_protocol_roce(dev->ib, gid->port_num))
		ndev = rdma_read_gid_attr_ndev_rcu(gid);
	return IS_ERR_OR_NULL(ndev) ? dev->netns : dev_net(ndev)->ns.inum;
}

/* ib_core fills a GID table from its start, so a search ends after this many empty entries. */
#define CM_GID_GAP	16

/*
 * The inode number of the network namespace from which @port reaches @addr. @port may be 0. If
 * several have the address, this is 0, which only a view of all namespaces shows. If none has, as
 * for a MAD to another port's address, it is the namespace of the port's first GID.
 */
u32 cm_netns_of(const struct cm_dev *dev, u32 port, const struct cm_addr *addr)
{
	u32 netns = dev->netns;
	unsigned int index, gap;
	bool found = false;

	if (!port || rdma_is_zero_gid(&addr->local))
		return netns;
	for (index = 0, gap = 0; gap < CM_GID_GAP; index++, gap++) {
		const struct ib_gid_attr *gid = rdma_get_gid_attr(dev->ib, port, index);
		bool matches;
		u32 its;

		if (IS_ERR(gid))
			continue;
		gap = 0;
		matches = !memcmp(&gid->gid, &addr->local, sizeof(gid->gid));
		if (matches || !index) {
			its = cm_netns_of_gid(dev, gid);
			netns = found && its != netns ? 0 : its;
			found = matches;
		}
		rdma_put_gid_attr(gid);
	}
	return netns;
}

u64 cm_peer_silent_ms(const struct cm_peer *peer)
{
	long ticks = jiffies - READ_ONCE(peer->keepalive.last_rx);

	return jiffies64_to_msecs(max(ticks, 0L));
}

/* A module cannot look up another by address, but %ps prints "function [module]". */
static void cm_record_add_module(struct cm_record *r, ib_cm_handler handler)
{
	char symbol[128], *rest = symbol;

	snprintf(symbol, sizeof(symbol), "%ps", handler);
	strsep(&rest, "[");
	if (rest)
		strscpy(r->owner.name, strsep(&rest, "]"), sizeof(r->owner.name));
}

static void cm_record_add_owner(struct cm_record *r, const struct cm_id *id)
{
	ib_cm_handler handler = READ_ONCE(id->pub.cm_handler);

	if (id->owner.netns) {
		r->owner = id->owner;
		return;
	}
	r->owner.netns = cm_netns_of_gid(id->dev, id->av.ah.grh.sgid_attr);
	/* A request has the UID of its listener, which several users may share. */
	if (id->direction != HAWSER_DIR_IN && !id->request)
		r->owner.uid = id->uid;
	if (handler && hlist_empty(&id->bindings))
		cm_record_add_module(r, handler);
}

static void cm_record_add_path(struct cm_record *r, const struct cm_id *id)
{
	const struct cm_peer *peer = id->av.peer;
	struct ib_device *ib = id->pub.device;

	r->has_path = true;
	r->age = ktime_get() - id->started;
	r->silent_ms = cm_peer_silent_ms(peer);
	r->rtt = READ_ONCE(peer->pace.rtt.srtt);
	r->mtu = max(rdma_mtu_enum_to_int(ib, peer->port->num, id->qp_params.mtu), 0);
	r->pkey = id->qp_params.pkey;
	r->sl = rdma_ah_get_sl(&id->av.ah);
	r->traffic_class = id->av.ah.grh.traffic_class;
	if (cm_port_is_roce(peer->port))
		return;

	/* A peer on our own subnet has our prefix. */
	r->gid = peer->addr.remote;
	if (rdma_is_zero_gid(&r->gid) && id->av.guid &&
	    !rdma_query_gid(ib, peer->port->num, 0, &r->gid))
		r->gid.global.interface_id = id->av.guid;
}

/* Add all that @id knows but its peer's address. What a message has supplied stays. */
void cm_record_add_id(struct cm_record *r, const struct cm_id *id)
{
	lockdep_assert_held(&id->lock);
	strscpy(r->state, cm_state_name(id->pub.state), sizeof(r->state));
	if (!ip_header_kind(&r->ends))
		r->ends = id->ends;
	r->service_id = r->service_id ?: be64_to_cpu(id->pub.service_id);
	r->local_id = be32_to_cpu(id->pub.local_id);
	r->remote_id = r->remote_id ?: be32_to_cpu(id->pub.remote_id);
	r->node_guid = be64_to_cpu(id->qp_params.remote_guid);
	r->local_qpn = id->qp_params.local_qpn;
	r->remote_qpn = id->qp_params.remote_qpn;
	r->refs = refcount_read(&id->ref);
	r->id_state = id->pub.state;
	r->direction = id->direction;
	if (id->closed)
		return;

	if (id->outstanding)
		r->awaits = cm_wire_type(&id->outstanding->mad);
	cm_record_add_owner(r, id);
	if (id->av.peer)
		cm_record_add_path(r, id);
}

/* Fill all of @r from @id, which is locked and not closed. */
void cm_record_of_id(struct cm_record *r, const struct cm_id *id)
{
	cm_record_init(r, id->pub.device);
	cm_record_add_peer(r, id->av.peer);
	cm_record_add_id(r, id);
}

/**
 * hawser_cm_set_owner() - say whose an id is, for the admin's tools and for their access checks
 * @cm_id: the id
 * @owner: its owner; copied
 *
 * Context: Process context. Takes the id's lock.
 */
void hawser_cm_set_owner(struct ib_cm_id *cm_id, const struct hawser_owner *owner)
{
	struct cm_id *id = to_cm_id(cm_id);

	scoped_guard(spinlock_irq, &id->lock)
		id->owner = *owner;
}
EXPORT_SYMBOL_NS(hawser_cm_set_owner, HAWSER_NS);
