// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes a software adapter offer IPoIB checksum offload and TSO, as mlx5 does: only a QP
 * that was created for LSO has either. An offloaded send is checked and handed straight to
 * the interface @peer, as if the adapters had segmented, summed and merged it.
 *
 * Load it before ib_ipoib, and unload it after.
 */
#include <linux/ip.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/tcp.h>
#include <rdma/ib_verbs.h>

#define IPOIB_HEADER_SIZE	4
#define FRAME_MAX		2048
#define NO_SUCH_QPN		0xfffffe

static char *device = "";
module_param(device, charp, 0444);
MODULE_PARM_DESC(device, "The adapter");
static char *peer = "";
module_param(peer, charp, 0444);
MODULE_PARM_DESC(peer, "The receiving interface, in the namespace of the loading process");
static uint segmented;
module_param(segmented, uint, 0444);
MODULE_PARM_DESC(segmented, "How many LSO sends there were");
static uint malformed;
module_param(malformed, uint, 0444);
MODULE_PARM_DESC(malformed, "How many offloaded sends an adapter would have got wrong");

static struct ib_device *adapter;
static typeof(adapter->ops.create_qp) real_create_qp;
static typeof(adapter->ops.post_send) real_post_send;
static struct net *peer_net;
static struct ib_qp *lso_qp;

static int offload_create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct ib_qp_init_attr plain = *init;

	if (init->create_flags & IB_QP_CREATE_IPOIB_UD_LSO)
		lso_qp = qp;
	plain.create_flags &= ~IB_QP_CREATE_IPOIB_UD_LSO;
	return real_create_qp(qp, &plain, udata);
}

/* The frame that @wr describes, or NULL. To mlx5, an SGE of length 0 is one of 2 GiB. */
static struct sk_buff *offload_gather(const struct ib_ud_wr *wr)
{
	u32 at = wr->wr.opcode == IB_WR_LSO ? wr->hlen : 0, length = at;
	const struct ib_sge *sges = wr->wr.sg_list;
	struct sk_buff *skb;
	int i, err;

	for (i = 0; i < wr->wr.num_sge; i++) {
		if (!sges[i].length)
			return NULL;
		length += sges[i].length;
	}
	skb = alloc_skb_with_frags(256, length, PAGE_ALLOC_COSTLY_ORDER, &err, GFP_ATOMIC);
	if (!skb)
		return NULL;
	skb->len = length;
	skb->data_len = length;
	if (at)
		skb_store_bits(skb, 0, wr->header, at);
	for (i = 0; i < wr->wr.num_sge; at += sges[i++].length)
		skb_store_bits(skb, at, (void *)(uintptr_t)sges[i].addr, sges[i].length);
	return skb;
}

/* Checks an offloaded send, and strips its IPoIB header. */
static bool offload_is_valid(const struct ib_ud_wr *wr, struct sk_buff *skb)
{
	if (!pskb_may_pull(skb, min(skb->len, 128U)))
		return false;
	skb_reset_mac_header(skb);
	skb_pull(skb, IPOIB_HEADER_SIZE);
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, ip_hdr(skb)->ihl * 4);
	if (ip_hdr(skb)->version != 4 || ntohs(ip_hdr(skb)->tot_len) != skb->len)
		return false;
	if (wr->wr.opcode != IB_WR_LSO)
		return IPOIB_HEADER_SIZE + skb->len <= FRAME_MAX;
	segmented++;
	return wr->hlen == IPOIB_HEADER_SIZE + skb_tcp_all_headers(skb) && wr->mss > 0 &&
	       wr->hlen + wr->mss <= FRAME_MAX;
}

static void offload_deliver(const struct ib_ud_wr *wr)
{
	struct sk_buff *skb = offload_gather(wr);

	if (!skb || !offload_is_valid(wr, skb)) {
		malformed++;
		kfree_skb(skb);
		return;
	}
	skb->protocol = htons(ETH_P_IP);
	skb->ip_summed = CHECKSUM_UNNECESSARY;
	guard(rcu)();
	skb->dev = dev_get_by_name_rcu(peer_net, peer);
	if (skb->dev)
		netif_rx(skb);
	else
		kfree_skb(skb);
}

/* IPoIB posts one request at a time. An empty send to an unused QPN produces the completion. */
static int offload_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			     const struct ib_send_wr **bad)
{
	struct ib_ud_wr rest;

	/* A user QP's doorbell has no request. */
	if (!wr || !(wr->send_flags & IB_SEND_IP_CSUM))
		return real_post_send(qp, wr, bad);
	if (qp->qp_type != IB_QPT_UD) {
		malformed++;
		return -EINVAL;
	}
	rest = *ud_wr(wr);
	rest.wr.send_flags &= ~IB_SEND_IP_CSUM;
	if (qp == lso_qp) {
		offload_deliver(ud_wr(wr));
		rest.wr.opcode = IB_WR_SEND;
		rest.wr.num_sge = 0;
		rest.remote_qpn = NO_SUCH_QPN;
	}
	return real_post_send(qp, &rest.wr, bad);
}

static int offload_add(struct ib_device *ib)
{
	if (strcmp(dev_name(&ib->dev), device))
		return -EOPNOTSUPP;
	adapter = ib;
	real_create_qp = ib->ops.create_qp;
	real_post_send = ib->ops.post_send;
	ib->ops.create_qp = offload_create_qp;
	WRITE_ONCE(ib->ops.post_send, offload_post_send);
	ib->attrs.device_cap_flags |= IB_DEVICE_UD_IP_CSUM;
	ib->attrs.kernel_cap_flags |= IBK_UD_TSO;
	return 0;
}

static void offload_remove(struct ib_device *ib, void *data)
{
	ib->attrs.device_cap_flags &= ~(u64)IB_DEVICE_UD_IP_CSUM;
	ib->attrs.kernel_cap_flags &= ~(u64)IBK_UD_TSO;
	ib->ops.create_qp = real_create_qp;
	WRITE_ONCE(ib->ops.post_send, real_post_send);
	/* Only ib_mad still sends, and it holds a spinlock then. */
	synchronize_rcu();
}

static struct ib_client offload_client = {
	.name = KBUILD_MODNAME,
	.add = offload_add,
	.remove = offload_remove,
};

static void offload_exit(void)
{
	ib_unregister_client(&offload_client);
	put_net(peer_net);
}

static int __init offload_init(void)
{
	int err = ib_register_client(&offload_client);

	if (err)
		return err;
	peer_net = get_net(current->nsproxy->net_ns);
	if (adapter)
		return 0;
	offload_exit();
	return -ENODEV;
}

module_init(offload_init);
module_exit(offload_exit);

MODULE_DESCRIPTION("Checksum offload and TSO for IPoIB on a software adapter");
MODULE_LICENSE("Dual BSD/GPL");
