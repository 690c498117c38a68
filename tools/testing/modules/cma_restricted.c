// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An rdma_cm listener that is restricted to one node type. The load fails if the listen does. */
#include <linux/inet.h>
#include <linux/module.h>
#include <rdma/rdma_cm.h>

#include <compat/features.h>

#ifdef HAVE_RDMA_RESTRICT_NODE_TYPE
static char *address = "0.0.0.0";
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "The IPv4 address to listen on");
static u8 node_type;
module_param(node_type, byte, 0444);
MODULE_PARM_DESC(node_type, "An enum rdma_node_type");
static uint requests;
module_param(requests, uint, 0444);
MODULE_PARM_DESC(requests, "How many it has refused");

static struct rdma_cm_id *listener;

static int restricted_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;
	requests++;
	return -ECONNREFUSED;
}

static int __init restricted_init(void)
{
	struct sockaddr_in in = { AF_INET, htons(4000), { in_aton(address) } };
	int err;

	listener = rdma_create_id(&init_net, restricted_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(listener))
		return PTR_ERR(listener);
	err = rdma_restrict_node_type(listener, node_type) ?:
	      rdma_bind_addr(listener, (struct sockaddr *)&in) ?: rdma_listen(listener, 1);
	if (!err && rdma_restrict_node_type(listener, node_type) != -EALREADY)
		err = -EPROTO;
	if (err)
		rdma_destroy_id(listener);
	return err;
}

static void __exit restricted_exit(void)
{
	rdma_destroy_id(listener);
}

module_init(restricted_init);
module_exit(restricted_exit);
#endif

MODULE_DESCRIPTION("A listener of rdma_cm for one type of node");
MODULE_LICENSE("Dual BSD/GPL");
