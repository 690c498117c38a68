// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tests behaviour that in-kernel consumers assume of an adapter. Loading the module runs the cases
 * on the named device, and fails if a case fails.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <rdma/ib_verbs.h>

#define QKEY		0x1234
#define TIMEOUT	(20 * HZ)

static char *device = "";
module_param(device, charp, 0);
MODULE_PARM_DESC(device, "An InfiniBand adapter whose port is active");

static int result = -ENODEV;

/* A UD QP that sends to itself. */
struct loop {
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct ib_ah *ah;
	u16 lid;
	struct work_struct poster;
	bool handling;
	bool handled;
	u8 grh[40];
};

#define EVENTUALLY(condition) ({ \
	unsigned long deadline = jiffies + TIMEOUT; \
	bool holds; \
	do { \
		msleep(20); \
		holds = (condition); \
	} while (!holds && time_before(jiffies, deadline)); \
	holds; \
})

static struct ib_ah *ah_to(struct loop *loop, u16 lid)
{
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1, .ib.dlid = lid };

	return rdma_create_ah(loop->pd, &attr, 0);
}

static int send(struct loop *loop, int flags)
{
	struct ib_ud_wr wr = { .wr = { .opcode = IB_WR_SEND, .send_flags = flags }, .ah = loop->ah,
			       .remote_qpn = loop->qp->qp_num, .remote_qkey = QKEY };

	return ib_post_send(loop->qp, &wr.wr, NULL);
}

/* IPoIB may destroy a handle while the last send through it is still queued. */
static bool a_send_outlives_its_handle(struct loop *loop)
{
	struct ib_sge sge = { (uintptr_t)loop->grh, sizeof(loop->grh), loop->pd->local_dma_lkey };
	struct ib_recv_wr recv = { .sg_list = &sge, .num_sge = 1 };
	struct ib_wc wc;
	int err;

	local_bh_disable();
	err = ib_post_recv(loop->qp, &recv, NULL) ?: send(loop, 0);
	rdma_destroy_ah(loop->ah, 0);
	/* The new AH is likely to reuse the memory of the old one. */
	loop->ah = ah_to(loop, loop->lid + 100);
	local_bh_enable();
	return !err && EVENTUALLY(ib_poll_cq(loop->cq, 1, &wc)) && !wc.status;
}

static void slow_handler(struct ib_cq *cq, void *context)
{
	struct loop *loop = context;

	WRITE_ONCE(loop->handling, true);
	mdelay(500);
	WRITE_ONCE(loop->handled, true);
}

static void post_signalled(struct work_struct *work)
{
	send(container_of(work, struct loop, poster), IB_SEND_SIGNALED);
}

/* ib_free_cq() cancels the work that a handler queues, and expects none to queue it again. */
static bool no_handler_outlives_its_qp(struct loop *loop)
{
	bool passed;

	ib_req_notify_cq(loop->cq, IB_CQ_NEXT_COMP);
	INIT_WORK(&loop->poster, post_signalled);
	migrate_disable();
	schedule_work_on((smp_processor_id() + 1) % num_online_cpus(),
			 &loop->poster);
	passed = EVENTUALLY(READ_ONCE(loop->handling));
	ib_destroy_qp(loop->qp);
	loop->qp = NULL;
	passed &= READ_ONCE(loop->handled);
	migrate_enable();
	flush_work(&loop->poster);
	return passed;
}

/* user_cases.c fills this group with the QPs of processes first. */
static bool a_group_has_room(struct loop *loop)
{
	union ib_gid group = { .raw = { 0xff, 0x0e, 1 } };

	return !ib_attach_mcast(loop->qp, &group, 0xc001) &&
	       !ib_detach_mcast(loop->qp, &group, 0xc001);
}

static int qp_start(struct ib_qp *qp)
{
	struct ib_qp_attr init = { .qp_state = IB_QPS_INIT, .port_num = 1, .qkey = QKEY };
	struct ib_qp_attr rtr = { .qp_state = IB_QPS_RTR }, rts = { .qp_state = IB_QPS_RTS };

	return ib_modify_qp(qp, &init, IB_QP_STATE | IB_QP_PORT | IB_QP_QKEY | IB_QP_PKEY_INDEX) ?:
	       ib_modify_qp(qp, &rtr, IB_QP_STATE) ?:
	       ib_modify_qp(qp, &rts, IB_QP_STATE | IB_QP_SQ_PSN);
}

static int loop_open(struct loop *loop, struct ib_device *ib)
{
	struct ib_qp_init_attr init = { .qp_type = IB_QPT_UD, .sq_sig_type = IB_SIGNAL_REQ_WR,
					.cap = { 4, 4, 1, 1 } };
	struct ib_cq_init_attr cq = { .cqe = 8 };
	struct ib_port_attr port;

	loop->pd = ib_alloc_pd(ib, 0);
	loop->cq = ib_create_cq(ib, slow_handler, NULL, loop, &cq);
	if (IS_ERR(loop->pd) || IS_ERR(loop->cq) || ib_query_port(ib, 1, &port))
		return -EIO;
	init.send_cq = loop->cq;
	init.recv_cq = loop->cq;
	loop->lid = port.lid;
	loop->ah = ah_to(loop, loop->lid);
	loop->qp = ib_create_qp(loop->pd, &init);
	return IS_ERR(loop->ah) || IS_ERR(loop->qp) ? -EIO : qp_start(loop->qp);
}

static void loop_close(struct loop *loop)
{
	if (!IS_ERR_OR_NULL(loop->qp))
		ib_destroy_qp(loop->qp);
	if (!IS_ERR_OR_NULL(loop->ah))
		rdma_destroy_ah(loop->ah, 0);
	if (!IS_ERR(loop->cq))
		ib_destroy_cq(loop->cq);
	if (!IS_ERR(loop->pd))
		ib_dealloc_pd(loop->pd);
}

static void run(struct ib_device *ib, bool (*passes)(struct loop *loop))
{
	struct loop *loop = kzalloc(sizeof(*loop), GFP_KERNEL | __GFP_NOFAIL);

	if (loop_open(loop, ib) || !passes(loop)) {
		pr_info("verbs_test: %ps failed\n", passes);
		result = -EIO;
	}
	loop_close(loop);
	kfree(loop);
}

static int add(struct ib_device *ib)
{
	if (strcmp(dev_name(&ib->dev), device))
		return 0;
	result = 0;
	run(ib, a_group_has_room);
	run(ib, a_send_outlives_its_handle);
	run(ib, no_handler_outlives_its_qp);
	return 0;
}

static int __init verbs_test_init(void)
{
	struct ib_client client = { .name = "verbs_test", .add = add };
	int err = ib_register_client(&client);

	if (err)
		return err;
	ib_unregister_client(&client);
	return result;
}
module_init(verbs_test_init);

static void __exit verbs_test_exit(void)
{
}
module_exit(verbs_test_exit);

MODULE_DESCRIPTION("Tests of an adapter's kernel verbs");
MODULE_LICENSE("Dual BSD/GPL");
