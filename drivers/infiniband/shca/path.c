// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Paths: converting to and from struct rdma_ah_attr, and classifying a destination. Address
 * handles and connected QPs each hold a path. Nothing here sleeps.
 */
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "device.h"
#include "path.h"
#include "port.h"
#include "wire.h"

static bool shca_is_own_gid(const struct ib_gid_attr *source, const union ib_gid *gid)
{
	const struct ib_gid_attr *found;
	struct net_device *netdev;

	guard(rcu)();
	netdev = rdma_read_gid_attr_ndev_rcu(source);
	if (IS_ERR(netdev))
		return false;
	found = rdma_find_gid_by_port(source->device, gid, source->gid_type, source->port_num,
				      netdev);
	if (IS_ERR(found))
		return false;
	rdma_put_gid_attr(found);
	return true;
}

/* ib_core has already checked the port number, and that a RoCE address has a GRH. */
int shca_path_from_attr(struct shca_port *port, struct shca_path *path, struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);

	*path = (struct shca_path) {
		.dlid = rdma_ah_get_dlid(attr),
		.slid = rdma_ah_get_path_bits(attr),
		.sl = rdma_ah_get_sl(attr) & 0xf,
		.vlan = SHCA_NO_VLAN,
		.global = rdma_ah_get_ah_flags(attr) & IB_AH_GRH,
	};
	if (!path->global)
		return 0;

	memcpy(path->sgid, &grh->sgid_attr->gid, sizeof(path->sgid));
	memcpy(path->dgid, &grh->dgid, sizeof(path->dgid));
	path->sgid_index = grh->sgid_attr->index;
	path->flow_label = grh->flow_label & IB_GRH_FLOWLABEL_MASK;
	path->tclass = grh->traffic_class;
	path->hop_limit = grh->hop_limit;
	if (port->dev->is_ib)
		return 0;
	path->hop_limit = grh->hop_limit ?: IPDEFTTL;
	path->roce_v1 = grh->sgid_attr->gid_type == IB_GID_TYPE_ROCE;
	memcpy(path->dmac, attr->roce.dmac, sizeof(path->dmac));
	/* A search for another host's GID would scan the whole table. */
	path->local = test_bit(shca_gid_hash(&grh->dgid), port->gid_filter) &&
		      shca_is_own_gid(grh->sgid_attr, &grh->dgid);
	return rdma_read_gid_l2_fields(grh->sgid_attr, &path->vlan, NULL);
}

void shca_path_to_attr(struct shca_port *port, const struct shca_path *path,
		       struct rdma_ah_attr *attr)
{
	*attr = (struct rdma_ah_attr) { .type = rdma_ah_find_type(&port->dev->ib, port->num) };
	rdma_ah_set_port_num(attr, port->num);
	rdma_ah_set_dlid(attr, path->dlid);
	rdma_ah_set_path_bits(attr, path->slid);
	rdma_ah_set_sl(attr, path->sl);
	if (!path->global)
		return;
	rdma_ah_set_grh(attr, NULL, path->flow_label, path->sgid_index, path->hop_limit,
			path->tclass);
	memcpy(&attr->grh.dgid, path->dgid, sizeof(path->dgid));
}

/* On InfiniBand, turn the path bits of an outgoing packet into its SLID. */
void shca_path_set_slid(const struct shca_port *port, struct shca_path *path)
{
	if (path->dlid == SHCA_LID_PERMISSIVE)
		path->slid = SHCA_LID_PERMISSIVE;
	else
		path->slid = READ_ONCE(port->lid) | (path->slid & (BIT(READ_ONCE(port->lmc)) - 1));
}

bool shca_path_is_multicast(const struct shca_port *port, const struct shca_path *path)
{
	return port->dev->is_ib ? shca_lid_is_multicast(path->dlid) :
			    rdma_is_multicast_addr((struct in6_addr *)path->dgid);
}

/* Whether the destination is this port. */
bool shca_path_is_local(const struct shca_port *port, const struct shca_path *path)
{
	return port->dev->is_ib ? shca_port_has_lid(port, path->dlid) : path->local;
}
