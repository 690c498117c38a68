// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Module load and unload, and the module parameters. */
#include <linux/module.h>

#include <common/cm_ext.h>
#include <common/param.h>
#include <common/version.h>
#include <common/workqueue.h>

#include "device.h"
#include "id.h"
#include "main.h"
#include "owner.h"
#include "port_space.h"
#include "uapi/cma_reasons.h"

struct workqueue_struct *cma_wq;
struct ib_sa_client cma_sa_client;

struct cma_params cma_params = {
	.response_timeout_ms = 4096,
	.retries = 15,
};

RANGED_PARAM(cma_params, response_timeout_ms, 1, HOUR_MS,
	     "Wait for an answer on each try, rounded up to a power of 2 (default 4096)");
RANGED_PARAM(cma_params, retries, 0, 15, "Tries after the first (0 to 15, default 15)");

#define CMA_REASON_NAME(id, name, text) name,

static int __init cma_init(void)
{
	static const char *const reasons[] = { CMA_REASONS(CMA_REASON_NAME) };
	int err;

	err = hawser_cm_register_reasons(CM_NR_REASONS, reasons, ARRAY_SIZE(reasons));
	if (err)
		return err;
	err = cma_id_cache_init();
	if (err)
		return err;
	err = -ENOMEM;
	cma_wq = alloc_workqueue("rdma_cm", WQ_UNBOUND, HAWSER_MAX_ACTIVE);
	if (!cma_wq)
		goto cleanup_id_cache;
	err = cma_ps_init();
	if (err)
		goto destroy_wq;
	err = cma_netevents_init();
	if (err)
		goto cleanup_ps;
	ib_sa_register_client(&cma_sa_client);
	err = ib_register_client(&cma_client);
	if (err)
		goto cleanup_netevents;
	err = cma_configfs_init();
	if (err)
		goto unregister_client;

	cma_debugfs_init();
	return 0;

unregister_client:
	ib_unregister_client(&cma_client);
cleanup_netevents:
	ib_sa_unregister_client(&cma_sa_client);
	cma_netevents_cleanup();
cleanup_ps:
	cma_ps_cleanup();
destroy_wq:
	destroy_workqueue(cma_wq);
cleanup_id_cache:
	cma_id_cache_cleanup();
	return err;
}

static void __exit cma_exit(void)
{
	cma_debugfs_cleanup();
	cma_configfs_cleanup();
	ib_unregister_client(&cma_client);
	ib_sa_unregister_client(&cma_sa_client);
	cma_netevents_cleanup();
	/*
	 * An id whose handler returned an error may still await its cleanup, which uses the
	 * port spaces. Destroying the owners' workqueues waits for that.
	 */
	cma_owners_cleanup();
	destroy_workqueue(cma_wq);
	cma_ps_cleanup();
	cma_id_cache_cleanup();
}

module_init(cma_init);
module_exit(cma_exit);

MODULE_DESCRIPTION("Hawser RDMA connection manager");
MODULE_IMPORT_NS(HAWSER_NS);
MODULE_LICENSE("Dual BSD/GPL");
MODULE_OF_HAWSER();
