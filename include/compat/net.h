/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What older kernels lack in networking. */
#ifndef HAWSER_COMPAT_NET_H
#define HAWSER_COMPAT_NET_H

#include <linux/ethtool.h>
#include <linux/netdevice.h>
#include <net/genetlink.h>
#include <net/ip6_fib.h>
#include <net/ndisc.h>

#ifndef HAVE_DEV_NET_RCU
#define dev_net_rcu				dev_net
#endif
#ifndef HAVE_ETHTOOL_PUTS
#define ethtool_puts(at, text)			ethtool_sprintf(at, "%.*s", ETH_GSTRING_LEN, text)
#endif
#ifndef HAVE_NETIF_GET_FLAGS
#define netif_get_flags				dev_get_flags
#endif
#ifndef HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized			sockaddr
#endif
#ifndef GENL_MCAST_CAP_NET_ADMIN
#define GENL_MCAST_CAP_NET_ADMIN		GENL_UNS_ADMIN_PERM
#endif
#ifndef dst_rt6_info
#define dst_rt6_info(entry)			container_of(entry, struct rt6_info, dst)
#endif

#ifdef HAVE_FLOWI4_DSCP
#define COMPAT_FLOW_DSCP(dsfield)		.flowi4_dscp = inet_dsfield_to_dscp(dsfield)
#else
#define COMPAT_FLOW_DSCP(dsfield)		.flowi4_tos = (dsfield) & INET_DSCP_MASK
#endif

#ifdef HAVE_NO_IPV6_STUB
#define compat_nd_tbl				(&nd_tbl)
#else
#include <net/ipv6_stubs.h>
#define compat_nd_tbl				(ipv6_stub->nd_tbl)
#define ip6_dst_lookup_flow			ipv6_stub->ipv6_dst_lookup_flow
#endif

/* What the UDP tunnel calls take for a socket. */
#ifdef HAVE_UDP_TUNNEL_SK
#define compat_tunnel_sock(socket)		((socket)->sk)
#else
#define compat_tunnel_sock(socket)		(socket)
#endif

/* The instance lock, which a driver may ask to have held around its netdev operations. */
#ifdef HAVE_NETDEV_OPS_LOCK
#include <net/netdev_lock.h>
#define compat_request_ops_lock(dev) do {	\
	(dev)->request_ops_lock = true;		\
	netdev_lockdep_set_classes(dev);	\
} while (0)
#define compat_ops_are_locked(dev)		mutex_is_locked(&(dev)->lock)
#else
#define compat_request_ops_lock(dev)		((void)(dev))
#define compat_ops_are_locked(dev)		true
#define netdev_need_ops_lock(dev)		false
#define netdev_lock_ops(dev)			((void)(dev))
#define netdev_unlock_ops(dev)			((void)(dev))
#define netif_set_mtu				dev_set_mtu
#endif

#ifndef HAVE_NEWLINK_PARAMS
struct rtnl_newlink_params {
	struct net *link_net;
	struct nlattr **tb;
	struct nlattr **data;
};

#define rtnl_newlink_link_net(params)		((params)->link_net)
#endif

#endif
