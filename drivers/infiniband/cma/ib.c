// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The InfiniBand transport. Paths (see path.c) and multicast groups come from the subnet
 * administrator (SA).
 */
#include <net/if_inet6.h>
#include <net/ip.h>
#include <rdma/ib_cache.h>

#include "device.h"
#include "ibcm.h"
#include "id.h"
#include "main.h"
#include "mcast.h"
#include "path.h"
#include "qp.h"
#include "transport.h"

/* In an IPoIB link address, the GID follows the flags and the QP number (RFC 4391). */
#define CMA_IPOIB_GID_OFFSET	4

/*
 * The low byte of an MGID's signature is 0x1b for IPoIB. RDMA_PS_UDP replaces it with 0x01, so
 * that its groups are separate from IPoIB's.
 */
#define CMA_MGID_SIGNATURE_OFFSET	3
#define CMA_MGID_SIGNATURE		0x01

/* The signature of an MGID that the SA assigned. A consumer may pass one as an IPv6 address. */
#define CMA_MGID_SA_ASSIGNED	0xa01b

static const struct ib_gid_attr *cma_ib_find_gid(struct cma_port *port,
						 struct rdma_dev_addr *dev_addr,
						 const union cma_addr *src, struct net_device *ndev)
{
	union ib_gid gid;

	if (dev_addr->dev_type != ARPHRD_INFINIBAND)
		return ERR_PTR(-ENODEV);
	rdma_addr_get_sgid(dev_addr, &gid);
	return rdma_find_gid_by_port(port->dev->ib, &gid, IB_GID_TYPE_IB, port->num, NULL);
}

static bool cma_is_assigned_mgid(const struct in6_addr *ip)
{
	return ip->s6_addr[0] == 0xff && ip->s6_addr[1] >> 4 == 1 &&
	       ip->s6_addr16[1] == htons(CMA_MGID_SA_ASSIGNED);
}

/* Map the group's address to an MGID. A wildcard maps to 0, which asks the SA for a new group. */
static void cma_ib_mgid(struct cma_multicast *mc, union ib_gid *mgid)
{
	const u8 *broadcast = cma_dev_addr(mc->id)->broadcast;
	union cma_addr *addr = &mc->addr;
	char mapped[MAX_ADDR_LEN];

	if (cma_addr_is_any(addr)) {
		memset(mgid, 0, sizeof(*mgid));
	} else if (addr->sa.sa_family == AF_IB) {
		memcpy(mgid, &addr->ib.sib_addr, sizeof(*mgid));
	} else if (addr->sa.sa_family == AF_INET6 && cma_is_assigned_mgid(&addr->in6.sin6_addr)) {
		memcpy(mgid, &addr->in6.sin6_addr, sizeof(*mgid));
	} else {
		if (addr->sa.sa_family == AF_INET)
			ip_ib_mc_map(addr->in.sin_addr.s_addr, broadcast, mapped);
		else
			ipv6_ib_mc_map(&addr->in6.sin6_addr, broadcast, mapped);
		memcpy(mgid, mapped + CMA_IPOIB_GID_OFFSET, sizeof(*mgid));
		if (mc->id->pub.ps == RDMA_PS_UDP)
			mgid->raw[CMA_MGID_SIGNATURE_OFFSET] = CMA_MGID_SIGNATURE;
	}
}

/* ib_core's callback: the join has completed or failed, or the membership was lost. */
static int cma_ib_mc_handler(int status, struct ib_sa_multicast *sa)
{
	cma_mc_queue_event(sa->context, status, &sa->rec);
	return 0;
}

/*
 * Ask the SA to join the group. If the SA has to create it, the group gets the parameters of
 * the netdev's broadcast group (RFC 4391, section 10).
 */
static int cma_ib_join(struct cma_multicast *mc)
{
	ib_sa_comp_mask comp_mask = IB_SA_MCMEMBER_REC_JOIN_STATE | IB_SA_MCMEMBER_REC_MGID |
				    IB_SA_MCMEMBER_REC_PORT_GID | IB_SA_MCMEMBER_REC_QKEY |
				    IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_TRAFFIC_CLASS |
				    IB_SA_MCMEMBER_REC_SL | IB_SA_MCMEMBER_REC_FLOW_LABEL;
	struct cma_id *id = mc->id;
	struct ib_sa_mcmember_rec rec;
	int err;

	err = cma_lookup_broadcast_rec(id, &rec) ?: cma_set_default_qkey(id);
	if (err)
		return err;
	cma_ib_mgid(mc, &rec.mgid);
	rdma_read_gids(&id->pub, &rec.port_gid, NULL);
	rec.pkey = htons(ib_addr_get_pkey(cma_dev_addr(id)));
	rec.qkey = htonl(id->qkey);
	rec.join_state = mc->join_state;
	/* IPoIB shares these groups, so create them with the parameters that it would use. */
	if (id->pub.ps == RDMA_PS_IPOIB)
		comp_mask |= IB_SA_MCMEMBER_REC_MTU_SELECTOR | IB_SA_MCMEMBER_REC_MTU |
			     IB_SA_MCMEMBER_REC_RATE_SELECTOR | IB_SA_MCMEMBER_REC_RATE |
			     IB_SA_MCMEMBER_REC_HOP_LIMIT;

	mc->sa_mc = ib_sa_join_multicast(&cma_sa_client, id->pub.device, id->pub.port_num, &rec,
					 comp_mask, GFP_KERNEL, cma_ib_mc_handler, mc);
	return PTR_ERR_OR_ZERO(mc->sa_mc);
}

static void cma_ib_leave(struct cma_multicast *mc)
{
	ib_sa_free_multicast(mc->sa_mc);
}

const struct cma_transport cma_infiniband = {
	.cm_ops = &cma_ibcm_ops,
	.find_gid = cma_ib_find_gid,
	.resolve_route = cma_path_resolve,
	.release_route = cma_path_cancel,
	.join = cma_ib_join,
	.leave = cma_ib_leave,
};
