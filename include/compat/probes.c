// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One probe for each way in which kernels differ. Kbuild compiles this file once for each
 * PROBE_name, and defines HAVE_name in features.h if that works. Each probe shows the newer way.
 */
#include <linux/module.h>

#define HAS(name)		typeof(name) *has_##name
#define HAS_MEMBER(type, name)	static_assert(offsetof(struct type, name) >= 0)
#define TAKES(function, ...)	typeof((function)(__VA_ARGS__)) *takes
#define OP(type, name)		(*(typeof_member(struct type, name))NULL)
#define A(type)			((struct type *)NULL)

#ifdef PROBE_ASSIGN_STR_OF_FIELD
#include <trace/stages/stage6_event_callback.h>
static_assert(sizeof(__stringify(__assign_str(field))));
#endif

#ifdef PROBE_BVEC_SET_VIRT
#include <linux/bvec.h>
HAS(bvec_set_virt);
#endif

#ifdef PROBE_CONST_SYSCTL_TABLE
#include <linux/sysctl.h>
TAKES(proc_dointvec, (const struct ctl_table *)NULL, 0, NULL, NULL, NULL);
#endif

#ifdef PROBE_CREATE_CQ_BUNDLE
#include <rdma/ib_verbs.h>
TAKES(OP(ib_device_ops, create_cq), NULL, NULL, A(uverbs_attr_bundle));
#endif

#ifdef PROBE_DEV_NET_RCU
#include <linux/netdevice.h>
HAS(dev_net_rcu);
#endif

#ifdef PROBE_ETHTOOL_PUTS
#include <linux/ethtool.h>
HAS(ethtool_puts);
#endif

#ifdef PROBE_FLOWI4_DSCP
#include <net/flow.h>
HAS_MEMBER(flowi4, flowi4_dscp);
#endif

#ifdef PROBE_GUP_WITHOUT_VMAS
#include <linux/mm.h>
TAKES(get_user_pages_remote, NULL, 0, 0, 0, NULL, NULL);
#endif

#ifdef PROBE_HRTIMER_SETUP
#include <linux/hrtimer.h>
HAS(hrtimer_setup);
#endif

#ifdef PROBE_IB_FLUSH
#include <rdma/ib_verbs.h>
HAS(IB_ACCESS_FLUSH_GLOBAL);
#endif

#ifdef PROBE_IB_ATOMIC_WRITE
#include <rdma/ib_verbs.h>
HAS(IB_WR_ATOMIC_WRITE);
#endif

#ifdef PROBE_IB_ODP_FLUSH
#include <rdma/ib_verbs.h>
HAS(IB_ODP_SUPPORT_FLUSH);
#endif

#ifdef PROBE_IB_PREPARE_CM_MRA
#include <rdma/ib_cm.h>
HAS(ib_prepare_cm_mra);
#endif

#ifdef PROBE_IB_UMEM_GET_VA
#include <rdma/ib_umem.h>
HAS(ib_umem_get_va);
#endif

#ifdef PROBE_IB_VIRT_DMA_TO_PTR
#include <rdma/ib_verbs.h>
HAS(ib_virt_dma_to_ptr);
#endif

#ifdef PROBE_LIST_COUNT_NODES
#include <linux/list.h>
HAS(list_count_nodes);
#endif

#ifdef PROBE_NAMESPACE_STRINGS
/* An older kernel would quote the quotes. */
#undef MODULE_INFO
#define MODULE_INFO(tag, text)	static_assert(sizeof(text) == sizeof("HAWSER"))
MODULE_IMPORT_NS("HAWSER");
#endif

#ifdef PROBE_NDO_HWTSTAMP
#include <linux/netdevice.h>
HAS_MEMBER(net_device_ops, ndo_hwtstamp_get);
#endif

#ifdef PROBE_NDO_SET_RX_MODE_ASYNC
#include <linux/netdevice.h>
HAS_MEMBER(net_device_ops, ndo_set_rx_mode_async);
#endif

#ifdef PROBE_NETDEV_OPS_LOCK
#include <linux/netdevice.h>
HAS_MEMBER(net_device, request_ops_lock);
#endif

#ifdef PROBE_NETIF_GET_FLAGS
#include <linux/netdevice.h>
HAS(netif_get_flags);
#endif

#ifdef PROBE_NEWLINK_PARAMS
#include <net/rtnetlink.h>
TAKES(OP(rtnl_link_ops, newlink), NULL, A(rtnl_newlink_params), NULL);
#endif

#ifdef PROBE_NO_IPV6_STUB
#if __has_include("net/ipv6_stubs.h")
#error "IPv6 may be a module"
#endif
#endif

#ifdef PROBE_NO_RDMA_RES_TO_ID
#include <rdma/rdma_cm.h>
int rdma_res_to_id;
#endif

#ifdef PROBE_PORT_STATE_EVENTS
#include <rdma/ib_verbs.h>
HAS_MEMBER(ib_device_ops, report_port_event);
#endif

#ifdef PROBE_RDMA_DEV_NET
#include <rdma/ib_verbs.h>
HAS(rdma_dev_net);
#endif

#ifdef PROBE_RDMA_RESOLVE_IB_SERVICE
#include <rdma/rdma_cm.h>
HAS(rdma_resolve_ib_service);
#endif

#ifdef PROBE_RDMA_RESTRICT_NODE_TYPE
#include <rdma/rdma_cm.h>
HAS(rdma_restrict_node_type);
#endif

#ifdef PROBE_REG_USER_MR_DMAH
#include <rdma/ib_verbs.h>
TAKES(OP(ib_device_ops, reg_user_mr), NULL, 0, 0, 0, 0, A(ib_dmah), NULL);
#endif

#ifdef PROBE_REGISTER_SYSCTL_SZ
#include <linux/sysctl.h>
HAS(register_sysctl_sz);
#endif

#ifdef PROBE_RESIZE_USER_CQ
#include <rdma/ib_verbs.h>
HAS_MEMBER(ib_device_ops, resize_user_cq);
#endif

#ifdef PROBE_SOCKADDR_UNSIZED
#include <linux/net.h>
TAKES(kernel_bind, NULL, A(sockaddr_unsized), 0);
#endif

#ifdef PROBE_SPINLOCK_BH_GUARD
#include <linux/spinlock.h>
HAS(class_spinlock_bh_constructor);
#endif

#ifdef PROBE_SYSTEM_DFL_WQ
#include <linux/workqueue.h>
HAS(system_dfl_wq);
#endif

#ifdef PROBE_UDP_TUNNEL_SK
#include <net/udp_tunnel.h>
TAKES(udp_tunnel_sock_release, A(sock));
#endif

#ifdef PROBE_UNSIGNED_PATH_COUNT
#include <rdma/ib_sa.h>
void answer(int status, struct sa_path_rec *recs, unsigned int count, void *context);
TAKES(ib_sa_path_rec_get, NULL, NULL, 0, NULL, 0, 0, 0, answer, NULL, NULL);
#endif

#ifdef PROBE_VM_FLAGS_SET
#include <linux/mm.h>
HAS(vm_flags_set);
#endif

#ifdef PROBE_WQ_PERCPU
#include <linux/workqueue.h>
HAS(WQ_PERCPU);
#endif

#ifdef PROBE_WRITE_CM_EVENT
#include <rdma/rdma_user_cm.h>
HAS(RDMA_USER_CM_CMD_WRITE_CM_EVENT);
#endif
