// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Blocks stock RDS's workqueue for as long as this module is loaded. See rds.sh for why. */
#include <linux/module.h>
#include <linux/workqueue.h>

static DECLARE_COMPLETION(unloading);

static void hold(struct work_struct *work)
{
	wait_for_completion(&unloading);
}

static DECLARE_WORK(holder, hold);

static int __init hold_init(void)
{
	struct workqueue_struct **queue = __symbol_get("rds_wq");

	if (!queue)
		return -ENOENT;
	queue_work(*queue, &holder);
	__symbol_put("rds_wq");
	return 0;
}

static void __exit hold_exit(void)
{
	complete(&unloading);
	flush_work(&holder);
}

module_init(hold_init);
module_exit(hold_exit);

MODULE_DESCRIPTION("Holds stock RDS's workqueue up, for Hawser's tests");
MODULE_LICENSE("Dual BSD/GPL");
