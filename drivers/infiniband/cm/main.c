// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Module init and exit, the module parameters and the workqueues. */
#include <linux/module.h>
#include <linux/sizes.h>

#include <common/param.h>
#include <common/version.h>
#include <common/workqueue.h>

#include "debugfs.h"
#include "device.h"
#include "id.h"
#include "keepalive.h"
#include "main.h"
#include "netlink.h"
#include "peer.h"
#include "route.h"
#include "stats.h"
#include "tx.h"

#define CM_LIMIT_MAX	SZ_16M

/*
 * cm_event_wq runs consumers' callbacks. cm_slow_wq runs work that blocks on ib_core: route
 * lookups and freeing a device. cm_timer_wq runs retransmits, timeouts, timewait and keepalive,
 * which never block.
 */
struct workqueue_struct *cm_event_wq;
struct workqueue_struct *cm_slow_wq;
struct workqueue_struct *cm_timer_wq;

struct cm_params cm_params = CM_PARAM_DEFAULTS;

module_param_named(bundles, cm_params.bundles, bool, 0644);
MODULE_PARM_DESC(bundles, "Send a Hawser peer many messages of a burst in one MAD (default Y)");
module_param_named(early_resend, cm_params.early_resend, bool, 0644);
MODULE_PARM_DESC(early_resend, "Resend by the round trip, ahead of the schedule (default Y)");
module_param_named(resend_destroy_dreq, cm_params.resend_destroy_dreq, bool, 0644);
MODULE_PARM_DESC(resend_destroy_dreq, "Resend the DREQ of a destroyed id (default Y)");

RANGED_PARAM(cm_params, resend_margin_ms, 1, HOUR_MS,
	     "Least wait past the round trip before an early resend (1 to 3600000, default 10)");
RANGED_PARAM(cm_params, connect_timeout_ms, 0, HOUR_MS,
	     "When a REQ fails (up to 3600000; default 0: as its consumer asks)");
RANGED_PARAM(cm_params, max_pending, 1, CM_LIMIT_MAX,
	     "Unfinished incoming requests for each listener (1 to 16777216, default 65536)");
RANGED_PARAM(cm_params, max_peers, 1, CM_LIMIT_MAX,
	     "Peer records for each port (1 to 16777216, default 65536)");
RANGED_PARAM(cm_params, max_remembered, 0, CM_LIMIT_MAX,
	     "Finished requests remembered for each device (0 to 16777216, default 65536)");

static int set_dead_peer_ms(const char *value, const struct kernel_param *kp)
{
	int err = param_set_uint_minmax(value, kp, 0, HOUR_MS);

	if (!err)
		cm_keepalive_restart();
	return err;
}

module_param_call(dead_peer_ms, set_dead_peer_ms, param_get_uint, &cm_params.dead_peer_ms, 0644);
MODULE_PARM_DESC(dead_peer_ms,
		 "Disconnect from a peer that is silent so long (up to 3600000; default 0: never)");

static int __init cm_init(void)
{
	int err;

	cm_stats_init();
	err = cm_ids_init();
	if (err)
		return err;
	err = cm_msgs_init();
	if (err)
		goto exit_ids;
	err = cm_netlink_init();
	if (err)
		goto exit_msgs;

	err = -ENOMEM;
	/* High priority, like the MAD layer's workers: a handshake waits for each callback. */
	cm_event_wq = alloc_workqueue("ib_cm", WQ_PERCPU | WQ_HIGHPRI, WQ_MAX_ACTIVE);
	if (!cm_event_wq)
		goto exit_netlink;
	cm_slow_wq = alloc_workqueue("ib_cm_slow", WQ_UNBOUND, HAWSER_MAX_ACTIVE);
	if (!cm_slow_wq)
		goto destroy_event_wq;
	cm_timer_wq = alloc_workqueue("ib_cm_timer", WQ_PERCPU | WQ_MEM_RECLAIM, HAWSER_MAX_ACTIVE);
	if (!cm_timer_wq)
		goto destroy_slow_wq;

	err = cm_routes_init();
	if (err)
		goto destroy_timer_wq;
	err = ib_register_client(&cm_client);
	if (err)
		goto exit_routes;

	cm_debugfs_init();
	return 0;

exit_routes:
	cm_routes_exit();
destroy_timer_wq:
	destroy_workqueue(cm_timer_wq);
destroy_slow_wq:
	destroy_workqueue(cm_slow_wq);
destroy_event_wq:
	destroy_workqueue(cm_event_wq);
exit_netlink:
	cm_netlink_exit();
exit_msgs:
	cm_msgs_exit();
exit_ids:
	cm_ids_exit();
	return err;
}

static void __exit cm_exit(void)
{
	cm_debugfs_exit();
	ib_unregister_client(&cm_client);
	cm_routes_exit();
	/* The order matters: a callback can queue a device's release, which cancels its timers. */
	destroy_workqueue(cm_event_wq);
	destroy_workqueue(cm_slow_wq);
	destroy_workqueue(cm_timer_wq);
	cm_netlink_exit();
	cm_msgs_exit();
	cm_ids_exit();
	WARN_ON(!xa_empty(&cm_ids) || !xa_empty(&cm_peers));
}

module_init(cm_init);
module_exit(cm_exit);

MODULE_DESCRIPTION("Hawser InfiniBand connection manager");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_OF_HAWSER();
