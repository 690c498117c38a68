// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loads and unloads rds_rdma, and defines its transport operations, parameters and net.rds.ib. */
#include <linux/module.h>
#include <linux/rds.h>

#include <common/version.h>

#include "../addr.h"
#include "../sysctl.h"
#include "../transport.h"
#include "client.h"
#include "cm.h"
#include "device.h"
#include "frag.h"
#include "frmr.h"
#include "link.h"
#include "main.h"
#include "send.h"

struct rds_rdma_settings rds_rdma_settings = {
	.max_send_wr = 256,
	.max_recv_wr = 1024,
	.max_unsignaled_wr = 16,
	.retry_count = 1,
	.pool_size = { [RDS_POOL_8K] = 348160, [RDS_POOL_1M] = 4096 },
};

module_param_named(rds_ib_retry_count, rds_rdma_settings.retry_count, int, 0444);
MODULE_PARM_DESC(rds_ib_retry_count, "Resends by the adapter before a link fails, 7 at most");
module_param_named(rds_ib_mr_8k_pool_size, rds_rdma_settings.pool_size[RDS_POOL_8K], int, 0444);
MODULE_PARM_DESC(rds_ib_mr_8k_pool_size, "The most MRs of up to three pages on an adapter");
module_param_named(rds_ib_mr_1m_pool_size, rds_rdma_settings.pool_size[RDS_POOL_1M], int, 0444);
MODULE_PARM_DESC(rds_ib_mr_1m_pool_size, "The most larger MRs on an adapter");

static const unsigned long rds_one = 1, rds_max_unsignaled = 64, rds_max_wr = U32_MAX;

#define RDS_AMOUNT(name, min_val, max_val) \
	RDS_SYSCTL(#name, rds_rdma_settings.name, proc_doulongvec_minmax, min_val, max_val)

static struct ctl_table rds_rdma_sysctls[] = {
	RDS_AMOUNT(max_send_wr, &rds_one, &rds_max_wr),
	RDS_AMOUNT(max_recv_wr, &rds_one, &rds_max_wr),
	RDS_AMOUNT(max_unsignaled_wr, &rds_one, &rds_max_unsignaled),
	RDS_AMOUNT(max_recv_allocation, NULL, NULL),
	RDS_SYSCTL("flow_control", rds_rdma_settings.flow_control, proc_dointvec, NULL, NULL),
	COMPAT_SYSCTL_END
};

static struct ctl_table_header *rds_rdma_sysctl_header;

/* Returns 0 if @addr is on an RDMA device that has @masked_atomics, if those are asked for. */
static int rds_rdma_query_device(const struct rds_addr *addr, bool masked_atomics)
{
	struct rdma_cm_id *id;
	struct rds_dev *dev = rds_dev_get_by_addr(addr, &id);
	bool has;

	if (IS_ERR(dev))
		return PTR_ERR(dev);
	has = !masked_atomics || id->device->attrs.masked_atomic_cap != IB_ATOMIC_NONE;
	rdma_destroy_id(id);
	rds_dev_put(dev);
	return has ? 0 : -EOPNOTSUPP;
}

static int rds_rdma_check(struct net *net, const struct rds_addr *addr)
{
	if (!net_eq(net, &init_net))
		return -ENODEV;
	/*
	 * rdma_bind_addr() checks that an address is local, in a VRF too. But it binds any
	 * link-local address to the interface that the scope names, so check those here.
	 */
	if (rds_ip_is_scoped(&addr->ip) && !rds_addr_is_local(net, addr))
		return -ENODEV;
	return rds_rdma_query_device(addr, false);
}

static int rds_rdma_check_masked_atomics(const struct rds_addr *addr)
{
	return rds_rdma_query_device(addr, true);
}

const struct rds_transport rds_rdma_transport = {
	.name = "infiniband",
	.owner = THIS_MODULE,
	.type = RDS_TRANS_IB,
	.check = rds_rdma_check,
	.alloc = rds_rdma_alloc,
	.connect = rds_rdma_connect,
	.accept = rds_rdma_accept,
	.start = rds_rdma_start,
	.push = rds_tx_push,
	.close = rds_rdma_close,
	.get_info = rds_rdma_get_info,
	.check_masked_atomics = rds_rdma_check_masked_atomics,
	.map = rds_frmr_reg,
	.sync = rds_frmr_sync,
	.unmap = rds_frmr_dereg,
	.flush = rds_devs_flush_mrs,
};

static void rds_rdma_cleanup(void)
{
	rds_rdma_unlisten();
	rds_conns_destroy(&init_net, &rds_rdma_transport);
	rds_devs_cleanup();
}

static int __init rds_rdma_init(void)
{
	int err;

	rds_rdma_settings.max_recv_allocation = totalram_pages() / 3 * (PAGE_SIZE / RDS_SEG_SIZE);
	rds_rdma_sysctl_header = register_net_sysctl(&init_net, "net/rds/ib", rds_rdma_sysctls);
	if (!rds_rdma_sysctl_header)
		return -ENOMEM;
	err = rds_devs_init();
	if (!err) {
		err = rds_rdma_listen();
		if (err)
			rds_rdma_cleanup();
	}
	if (err)
		unregister_net_sysctl_table(rds_rdma_sysctl_header);
	else
		rds_transport_add(&rds_rdma_transport);
	return err;
}

static void __exit rds_rdma_exit(void)
{
	rds_transport_remove(&rds_rdma_transport);
	rds_rdma_cleanup();
	unregister_net_sysctl_table(rds_rdma_sysctl_header);
}

module_init(rds_rdma_init);
module_exit(rds_rdma_exit);

MODULE_DESCRIPTION("RDS over InfiniBand and RoCE (Hawser)");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_OF_HAWSER();
MODULE_IMPORT_NS(HAWSER_NS);
