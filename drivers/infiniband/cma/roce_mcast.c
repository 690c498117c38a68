// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Multicast on RoCE. There is no subnet administrator, so a join completes at once. */
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/ipv6.h>

#include "device.h"
#include "id.h"
#include "mcast.h"
#include "qp.h"
#include "roce.h"

/* Join or leave the IPv4 group on the netdev @ifindex. Takes the RTNL. */
static int cma_roce_igmp(struct cma_multicast *mc, int ifindex, bool join)
{
	struct in_device *in_dev = NULL;
	struct net_device *ndev;

	rtnl_lock();
	ndev = __dev_get_by_index(cma_dev_addr(mc->id)->net, ifindex);
	if (ndev)
		in_dev = __in_dev_get_rtnl(ndev);
	if (in_dev && join)
		ip_mc_inc_group(in_dev, mc->addr.in.sin_addr.s_addr);
	else if (in_dev)
		ip_mc_dec_group(in_dev, mc->addr.in.sin_addr.s_addr);
	rtnl_unlock();

	mc->igmp_ifindex = in_dev ? ifindex : 0;
	return in_dev ? 0 : -ENODEV;
}

/*
 * Build the group's MCMemberRecord locally, with an MGID that is derived from its IP address.
 * On RoCE v2, which allows only IPv4 groups here, also join with IGMP unless the join is
 * send-only.
 */
int cma_roce_join(struct cma_multicast *mc)
{
	struct cma_id *id = mc->id;
	bool v2 = READ_ONCE(id->port->gid_type) == IB_GID_TYPE_ROCE_UDP_ENCAP;
	struct ib_sa_mcmember_rec rec = {
		.pkey = htons(IB_DEFAULT_PKEY_FULL),
		.rate = IB_RATE_PORT_CURRENT,
		.hop_limit = v2 ? IPV6_DEFAULT_HOPLIMIT : 1,
	};
	bool ipv4 = mc->addr.sa.sa_family == AF_INET;
	struct net_device *ndev;
	int err = 0;

	if (cma_addr_is_zero(&mc->addr))
		return -EINVAL;
	ndev = cma_get_netdev(id);
	if (!ndev)
		return -ENODEV;
	rec.mtu = iboe_get_mtu(READ_ONCE(ndev->mtu));
	dev_put(ndev);

	if (v2 && !ipv4)
		return -ENOTSUPP;
	if (!rec.mtu || rdma_ip2gid(&mc->addr.sa, &rec.mgid))
		return -EINVAL;
	/* RoCE v1 has no IPv4, so give the IPv4-mapped address the multicast prefix ff0e::. */
	if (!v2 && ipv4)
		rec.mgid.global.subnet_prefix = cpu_to_be64(0xff0eULL << 48);
	if (v2 && mc->join_state != BIT(SENDONLY_FULLMEMBER_JOIN))
		err = cma_roce_igmp(mc, cma_dev_addr(id)->bound_dev_if, true);
	if (err)
		return err;

	cma_set_default_qkey(id);
	rec.qkey = htonl(id->qkey);
	rdma_read_gids(&id->pub, &rec.port_gid, NULL);
	cma_mc_queue_event(mc, 0, &rec);
	return 0;
}

void cma_roce_leave(struct cma_multicast *mc)
{
	if (mc->igmp_ifindex)
		cma_roce_igmp(mc, mc->igmp_ifindex, false);
}
