/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What ib_core passes to a client's netlink callbacks. The installed headers only name it. */
#ifndef HAWSER_STOCK_CLIENT_H
#define HAWSER_STOCK_CLIENT_H

#include <rdma/ib_verbs.h>

/**
 * struct ib_client_nl_info - the answer to RDMA_NLDEV_CMD_GET_CHARDEV
 * @nl_msg: the response that is being built
 * @cdev: the client sets its character device here; ib_core then takes a reference
 * @port: the port that was asked for, or -1
 * @abi: the client sets the version of its ABI here
 */
struct ib_client_nl_info {
	struct sk_buff *nl_msg;
	struct device *cdev;
	u32 port;
	u64 abi;
};

#endif
