// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Converting between path records, the path fields of a REQ or LAP, and address vectors. */
#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "av.h"
#include "device.h"
#include "path.h"
#include "peer.h"
#include "port.h"
#include "qp_attr.h"
#include "route.h"
#include "rx.h"
#include "timing.h"
#include "wire.h"

#define CM_PERMISSIVE_LID	be16_to_cpu(IB_LID_PERMISSIVE)

/* The port that owns the path's source GID. */
static struct cm_port *cm_path_port(struct cm_dev *dev, struct sa_path_rec *path,
				    const struct ib_gid_attr *sgid)
{
	struct cm_port *port;

	if (sgid)
		return sgid->device == dev->ib ? cm_dev_port(dev, sgid->port_num) : NULL;

	sgid = rdma_find_gid(dev->ib, &path->sgid, sa_conv_pathrec_to_gid_type(path), NULL);
	if (IS_ERR(sgid))
		return NULL;
	port = cm_dev_port(dev, sgid->port_num);
	rdma_put_gid_attr(sgid);
	return port;
}

/* The peer at the end of a path. Its key must match what cm_route_source_addr() computes. */
static struct cm_peer *cm_path_peer(struct cm_port *port, const struct rdma_ah_attr *ah)
{
	const struct ib_global_route *grh = &ah->grh;
	struct cm_addr addr = { .lid = rdma_ah_get_dlid(ah) };

	if (cm_port_is_roce(port)) {
		addr.remote = grh->dgid;
		addr.local = grh->sgid_attr->gid;
	} else if (ah->ah_flags & IB_AH_GRH && !cm_same_subnet(&grh->dgid, &grh->sgid_attr->gid)) {
		addr.remote = grh->dgid;
	}
	return cm_peer_lookup_or_add(port, &addr, false);
}

/**
 * cm_av_from_path() - build an address vector from a path record
 * @av: an empty vector; it holds no reference after a failure
 * @dev: the adapter that the path must start at
 * @path: the path record
 * @sgid: the entry of the source GID; required on RoCE, and otherwise looked up if NULL
 * @peer: the peer whose pacer to use if it is on the path's port; NULL to take the path's
 *	destination
 *
 * Context: Sleeps.
 * Return: 0; an error of cm_peer_lookup_or_add(); or another error if the path is not usable.
 */
int cm_av_from_path(struct cm_av *av, struct cm_dev *dev, struct sa_path_rec *path,
		    const struct ib_gid_attr *sgid, struct cm_peer *peer)
{
	struct cm_port *port = cm_path_port(dev, path, sgid);
	int err;

	if (!port || sa_path_is_roce(path) != cm_port_is_roce(port))
		return -EINVAL;
	if (sa_path_is_roce(path) && !sgid)
		return -EINVAL;
	err = ib_find_cached_pkey(dev->ib, port->num, be16_to_cpu(path->pkey), &av->pkey_index);
	if (err)
		return err;
	err = ib_init_ah_attr_from_path(dev->ib, port->num, path, &av->ah, sgid);
	if (err)
		return err;

	peer = peer && peer->port == port ? cm_peer_get(peer) : cm_path_peer(port, &av->ah);
	if (IS_ERR(peer)) {
		rdma_destroy_ah_attr(&av->ah);
		return PTR_ERR(peer);
	}
	av->peer = peer;
	cm_route_note_sgid(av);
	av->guid = path->dgid.global.interface_id;
	av->ack_timeout = min(path->packet_life_time + 1, 31);
	return 0;
}

/* Like cm_av_from_path() for an alternate path, which is allocated because few ids have one. */
int cm_alt_from_path(struct cm_av **alt, struct cm_dev *dev, struct sa_path_rec *path)
{
	struct cm_av *av = kzalloc(sizeof(*av), GFP_KERNEL);
	int err = av ? cm_av_from_path(av, dev, path, NULL, NULL) : -ENOMEM;

	if (err)
		kfree(av);
	else
		*alt = av;
	return err;
}

/* Fill in the path fields of a REQ. @ack_delay is the local adapter's ACK delay. */
void cm_path_to_wire(struct cm_wire_path *wire, struct sa_path_rec *path, u8 ack_delay)
{
	u32 slid = be32_to_cpu(sa_path_get_slid(path));
	u32 dlid = be32_to_cpu(sa_path_get_dlid(path));

	*wire = (struct cm_wire_path) {
		.local_gid = path->sgid,
		.remote_gid = path->dgid,
		.local_lid = slid,
		.remote_lid = dlid,
		.flow_label = be32_to_cpu(path->flow_label),
		.rate = path->rate,
		.traffic_class = path->traffic_class,
		.hop_limit = path->hop_limit,
		.sl = path->sl,
		.ack_timeout = cm_ack_timeout_field(ack_delay, path->packet_life_time),
		.subnet_local = path->hop_limit <= 1,
	};

	/* Omni-Path LIDs that do not fit 16 bits travel inside the GIDs. */
	if (sa_path_is_opa(path) && opa_is_extended_lid(path->opa.dlid, path->opa.slid)) {
		wire->local_gid.global.interface_id = OPA_MAKE_ID(slid);
		wire->remote_gid.global.interface_id = OPA_MAKE_ID(dlid);
		wire->local_lid = 0;
		wire->remote_lid = 0;
	}
	/* Our LIDs mean nothing on another subnet. */
	if (!wire->subnet_local) {
		wire->local_lid = CM_PERMISSIVE_LID;
		wire->remote_lid = CM_PERMISSIVE_LID;
	}
}

/* Whether the alternate path fields of a REQ hold a path. */
static bool cm_path_present(const struct cm_wire_path *wire)
{
	return wire->local_lid || ib_is_opa_gid(&wire->local_gid);
}

/* Whether @path is the RoCE v2 route that cm_rx_resolve() has found, so ib_core need not check. */
static bool cm_path_leads_back(const struct sa_path_rec *path, const struct cm_rx *rx)
{
	const struct cm_addr *addr = &rx->av.peer->addr;

	return path->rec_type == SA_PATH_REC_TYPE_ROCE_V2 &&
	       !memcmp(&path->sgid, &addr->local, sizeof(addr->local)) &&
	       !memcmp(&path->dgid, &addr->remote, sizeof(addr->remote));
}

/* Convert @wire, received in @rx, to a path record whose source is the local port. */
static void cm_path_from_wire(struct sa_path_rec *path, const struct cm_wire_path *wire,
			      const struct cm_rx *rx, const struct cm_qp_params *qp_params)
{
	struct cm_port *port = rx->port;

	*path = (struct sa_path_rec) {
		.rec_type = SA_PATH_REC_TYPE_IB,
		.sgid = wire->remote_gid,
		.dgid = wire->local_gid,
		.service_id = cm_wire_service_id(&rx->mad),
		.pkey = cpu_to_be16(qp_params->pkey),
		.flow_label = cpu_to_be32(wire->flow_label),
		.traffic_class = wire->traffic_class,
		.hop_limit = wire->hop_limit,
		.sl = wire->sl,
		.reversible = 1,
		.mtu = qp_params->mtu,
		.rate = wire->rate,
		.packet_life_time = wire->ack_timeout ? wire->ack_timeout - 1 : 0,
		.mtu_selector = IB_SA_EQ,
		.rate_selector = IB_SA_EQ,
		.packet_life_time_selector = IB_SA_EQ,
	};

	if (cm_port_is_roce(port)) {
		path->rec_type = sa_conv_gid_to_pathrec_type(rx->av.ah.grh.sgid_attr->gid_type);
		memcpy(path->roce.dmac, rx->av.ah.roce.dmac, ETH_ALEN);
		path->roce.route_resolved = cm_path_leads_back(path, rx);
	} else if (rdma_cap_opa_ah(port->dev->ib, port->num) && ib_is_opa_gid(&wire->local_gid)) {
		path->rec_type = SA_PATH_REC_TYPE_OPA;
		sa_path_set_slid(path, opa_get_lid_from_gid(&wire->remote_gid));
		sa_path_set_dlid(path, opa_get_lid_from_gid(&wire->local_gid));
		/* The GID that carried our LID is not in the GID table, so use GID 0. */
		rdma_query_gid(port->dev->ib, port->num, 0, &path->sgid);
	} else {
		sa_path_set_slid(path, wire->remote_lid);
		sa_path_set_dlid(path, wire->local_lid);
	}
}

/**
 * cm_paths_from_req() - convert the paths of a REQ to records whose source is the local port
 * @paths: set to the primary and, if there is one, the alternate path
 * @rx: the REQ, after cm_rx_resolve()
 * @qp_params: supplies the P_Key and the MTU; its data_dlid is set on InfiniBand
 *
 * Return: whether there is an alternate path.
 */
bool cm_paths_from_req(struct sa_path_rec paths[2], const struct cm_rx *rx,
		       struct cm_qp_params *qp_params)
{
	struct cm_wire_path *wires[2];
	struct cm_wire_req req;
	unsigned int i, count;

	cm_wire_get_req_paths(&rx->mad, &req);
	wires[0] = &req.primary;
	wires[1] = &req.alternate;
	count = cm_path_present(&req.alternate) ? 2 : 1;

	for (i = 0; i < count; i++) {
		/* RoCE has no LIDs, and its completions often have no SL. */
		bool routed = !wires[i]->subnet_local && !cm_port_is_roce(rx->port);

		/* For a sender on another subnet, use the LIDs and the SL of the last hop. */
		if (routed && wires[i]->local_lid == CM_PERMISSIVE_LID) {
			wires[i]->local_lid = ib_lid_cpu16(rx->wc.slid);
			wires[i]->sl = rx->wc.sl;
		}
		if (routed && wires[i]->remote_lid == CM_PERMISSIVE_LID)
			wires[i]->remote_lid = rx->wc.dlid_path_bits;
		cm_path_from_wire(&paths[i], wires[i], rx, qp_params);
	}

	/* CM messages go to the LID that the REQ came from; the QP uses the LID in the REQ. */
	paths[0].hop_limit = rx->av.ah.grh.hop_limit;
	if (paths[0].rec_type == SA_PATH_REC_TYPE_IB) {
		qp_params->data_dlid = req.primary.local_lid;
		sa_path_set_dlid(&paths[0], rx->wc.slid);
	}
	return count == 2;
}

void cm_path_from_lap(struct sa_path_rec *path, const struct cm_rx *rx,
		      const struct cm_qp_params *qp_params)
{
	struct cm_wire_path wire;

	cm_wire_get_lap_path(&rx->mad, &wire);
	cm_path_from_wire(path, &wire, rx, qp_params);
}
