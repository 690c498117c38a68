// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module parameters. They have the stock driver's names, so its settings apply unchanged. */
#include <linux/log2.h>
#include <linux/minmax.h>
#include <linux/module.h>

#include <compat/compat.h>

#include "params.h"

struct ipoib_params ipoib_params = {
	.send_queue_size = 128,
	.recv_queue_size = 256,
	.max_nonsrq_conn_qp = 128,
	.enhanced = true,
};

module_param_named(send_queue_size, ipoib_params.send_queue_size, int, 0444);
MODULE_PARM_DESC(send_queue_size, "Sends that each QP has under way (128 to 8192)");
module_param_named(recv_queue_size, ipoib_params.recv_queue_size, int, 0444);
MODULE_PARM_DESC(recv_queue_size, "The most buffers in each receive ring (2 to 8192)");
module_param_named(max_nonsrq_conn_qp, ipoib_params.max_nonsrq_conn_qp, int, 0444);
MODULE_PARM_DESC(max_nonsrq_conn_qp,
		 "Connections that an interface accepts if its adapter has no SRQ (0 to 4096)");
module_param_named(ipoib_enhanced, ipoib_params.enhanced, bool, 0444);
MODULE_PARM_DESC(ipoib_enhanced, "Use the driver's accelerated netdev, if it has one");
module_param_named(debug_level, ipoib_params.debug_level, int, 0644);
MODULE_PARM_DESC(debug_level, "Above 0, log what goes wrong with peers");
module_param_named(mcast_debug_level, ipoib_params.mcast_debug_level, int, 0644);
MODULE_PARM_DESC(mcast_debug_level, "Above 0, log what goes wrong with groups");

/*
 * Replace a value that is out of range with the nearest valid one, as the stock driver does, so
 * that a modprobe.d line written for that driver still loads. The queue sizes become powers of two:
 * sq.c indexes with a mask.
 */
void __init ipoib_params_clamp(struct ipoib_params *params)
{
	params->send_queue_size = roundup_pow_of_two(clamp(params->send_queue_size, 128, 8192));
	params->recv_queue_size = roundup_pow_of_two(clamp(params->recv_queue_size, 2, 8192));
	params->max_nonsrq_conn_qp = clamp(params->max_nonsrq_conn_qp, 0, 4096);
}
