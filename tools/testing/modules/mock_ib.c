// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An InfiniBand adapter that has only QP1, and a file for a wire.
 *
 * Opening /dev/mock_ib plugs in the adapter "mock0", and closing it pulls it
 * out. Each read returns one struct mock_packet that was sent, and each write
 * receives one or tells the adapter how to misbehave.
 */
#include <linux/kfifo.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <rdma/ib_mad.h>

#include <compat/compat.h>

#define MOCK_GUID	0x0002c90300000001ULL
#define MOCK_LID	0x10
#define MOCK_SM_LID	0x40
#define MOCK_RING	8192

enum mock_op {
	MOCK_PACKET,
	MOCK_HOLD_COMPLETIONS,	/* hold send completions while value is not 0 */
	MOCK_REFUSE_POSTS,	/* fail posts, with value as the errno */
	MOCK_FAIL_COMPLETIONS,	/* fail sends, held ones too, with value as status */
	MOCK_ONLY_POST,		/* apply the two faults above only to this post */
	MOCK_FAULT_WAS_HIT,	/* the write fails until that post has been made */
	MOCK_PORT_EVENT,	/* raise the port event in value */
};

struct mock_packet {
	u32 op;
	u32 value;		/* of a packet: its length */
	u32 qpn;
	u16 lid;
	u8 sl;
	u8 pkey_index;
	u8 mad[IB_MGMT_MAD_SIZE];
};

struct mock_buffer {
	struct ib_cqe *cqe;
	void *memory;
};

struct mock_ah {
	struct ib_ah ib;
	u16 lid;
	u8 sl;
};

struct mock {
	struct ib_device ib;
	struct ib_cq *cq;
	struct ib_qp *qp;
	wait_queue_head_t readable;
	u32 port_caps;
	bool port_down;		/* The last event about the port's state said so */

	/* Guards the rest. */
	spinlock_t lock;
	DECLARE_KFIFO_PTR(buffers, struct mock_buffer);
	DECLARE_KFIFO_PTR(completions, struct ib_wc);
	DECLARE_KFIFO_PTR(held, struct ib_wc);
	DECLARE_KFIFO_PTR(wire, struct mock_packet);
	u32 faults[MOCK_ONLY_POST + 1];
	u32 posts;	/* since the faults last changed */
};

struct mock_pd { struct ib_pd ib; };
struct mock_cq { struct ib_cq ib; };
struct mock_qp { struct ib_qp ib; };

#define to_mock(device)	container_of(device, struct mock, ib)

static int mock_query_device(struct ib_device *ib, struct ib_device_attr *attr,
			     struct ib_udata *udata)
{
	*attr = (struct ib_device_attr) {
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.local_ca_ack_delay = 12,
		.max_cqe = MOCK_RING,
	};
	return 0;
}

static int mock_query_port(struct ib_device *ib, u32 port, struct ib_port_attr *attr)
{
	attr->state = to_mock(ib)->port_down ? IB_PORT_DOWN : IB_PORT_ACTIVE;
	attr->lid = MOCK_LID;
	attr->sm_lid = MOCK_SM_LID;
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = 2;
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = IB_MTU_4096;
	attr->port_cap_flags = to_mock(ib)->port_caps;
	return 0;
}

static int mock_modify_port(struct ib_device *ib, u32 port, int mask, struct ib_port_modify *change)
{
	to_mock(ib)->port_caps |= change->set_port_cap_mask;
	to_mock(ib)->port_caps &= ~change->clr_port_cap_mask;
	return 0;
}

static int mock_port_immutable(struct ib_device *ib, u32 port, struct ib_port_immutable *fixed)
{
	fixed->gid_tbl_len = 1;
	fixed->pkey_tbl_len = 2;
	fixed->max_mad_size = IB_MGMT_MAD_SIZE;
	fixed->core_cap_flags = RDMA_CORE_CAP_PROT_IB | RDMA_CORE_CAP_IB_MAD |
				RDMA_CORE_CAP_IB_CM | RDMA_CORE_CAP_IB_SA | RDMA_CORE_CAP_AF_IB;
	return 0;
}

static int mock_query_gid(struct ib_device *ib, u32 port, int index, union ib_gid *gid)
{
	gid->global.subnet_prefix = cpu_to_be64(0xfe80ULL << 48);
	gid->global.interface_id = ib->node_guid;
	return 0;
}

static int mock_query_pkey(struct ib_device *ib, u32 port, u16 index, u16 *pkey)
{
	*pkey = index ? 0x8001 : IB_DEFAULT_PKEY_FULL;
	return 0;
}

static int mock_keep_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static int mock_create_ah(struct ib_ah *ib_ah, struct rdma_ah_init_attr *init,
			  struct ib_udata *udata)
{
	struct mock_ah *ah = container_of(ib_ah, struct mock_ah, ib);

	ah->lid = rdma_ah_get_dlid(init->ah_attr);
	ah->sl = rdma_ah_get_sl(init->ah_attr);
	return 0;
}

/* The MAD layer asks, to match a response with its request. */
static int mock_query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	*attr = (struct rdma_ah_attr) { .type = ah->type };
	rdma_ah_set_dlid(attr, container_of(ah, struct mock_ah, ib)->lid);
	return 0;
}

static int mock_destroy_ah(struct ib_ah *ah, u32 flags)
{
	return 0;
}

static int mock_create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
			  struct compat_cq_call *call)
{
	/* The first CQ and QP are the MAD layer's. */
	return cmpxchg(&to_mock(cq->device)->cq, NULL, cq) ? -EOPNOTSUPP : 0;
}

static int mock_destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	return 0;
}

static int mock_create_qp(struct ib_qp *qp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	qp->qp_num = 1;
	return cmpxchg(&to_mock(qp->device)->qp, NULL, qp) ? -EOPNOTSUPP : 0;
}

static int mock_modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	return 0;
}

static int mock_destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	return 0;
}

static struct ib_mr *mock_get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *mock_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				      int access, COMPAT_DMAH_AND(struct ib_udata *udata))
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int mock_dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	return -EOPNOTSUPP;
}

static void mock_complete(struct mock *mock, struct ib_wc *wc)
{
	wc->qp = mock->qp;
	kfifo_put(&mock->completions, *wc);
	mock->cq->comp_handler(mock->cq, mock->cq->cq_context);
}

static int mock_poll_cq(struct ib_cq *cq, int max, struct ib_wc *wc)
{
	struct mock *mock = to_mock(cq->device);

	return kfifo_out_spinlocked(&mock->completions, wc, max, &mock->lock);
}

/* Every completion raises an event, so none is ever missed. */
static int mock_req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	return 0;
}

/* The MAD layer posts one request at a time; a send has a header and a payload. */
static int mock_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad)
{
	struct mock_ah *ah = container_of(ud_wr(wr)->ah, struct mock_ah, ib);
	struct ib_wc wc = { .wr_cqe = wr->wr_cqe, .opcode = IB_WC_SEND };
	struct mock *mock = to_mock(qp->device);
	struct mock_packet packet = {
		.qpn = ud_wr(wr)->remote_qpn,
		.lid = ah->lid,
		.sl = ah->sl,
		.pkey_index = ud_wr(wr)->pkey_index,
	};
	unsigned long flags;
	int i, err = 0;

	for (i = 0; i < wr->num_sge; i++) {
		memcpy(packet.mad + packet.value, ib_virt_dma_to_ptr(wr->sg_list[i].addr),
		       wr->sg_list[i].length);
		packet.value += wr->sg_list[i].length;
	}

	spin_lock_irqsave(&mock->lock, flags);
	if (++mock->posts == mock->faults[MOCK_ONLY_POST] || !mock->faults[MOCK_ONLY_POST]) {
		err = -mock->faults[MOCK_REFUSE_POSTS];
		wc.status = mock->faults[MOCK_FAIL_COMPLETIONS];
	}
	if (!err && !wc.status)
		kfifo_put(&mock->wire, packet);
	if (err)
		*bad = wr;
	else if (mock->faults[MOCK_HOLD_COMPLETIONS])
		kfifo_put(&mock->held, wc);
	else
		mock_complete(mock, &wc);
	spin_unlock_irqrestore(&mock->lock, flags);

	wake_up(&mock->readable);
	return err;
}

static int mock_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad)
{
	struct mock_buffer buffer = { wr->wr_cqe, ib_virt_dma_to_ptr(wr->sg_list->addr) };
	struct mock *mock = to_mock(qp->device);

	kfifo_in_spinlocked(&mock->buffers, &buffer, 1, &mock->lock);
	return 0;
}

static const struct ib_device_ops mock_ops = {
	.owner = THIS_MODULE,
	.alloc_pd = mock_keep_pd,
	.create_ah = mock_create_ah,
	.create_cq = mock_create_cq,
	.create_qp = mock_create_qp,
	.dealloc_pd = mock_keep_pd,
	.dereg_mr = mock_dereg_mr,
	.destroy_ah = mock_destroy_ah,
	.destroy_cq = mock_destroy_cq,
	.destroy_qp = mock_destroy_qp,
	.get_dma_mr = mock_get_dma_mr,
	.get_port_immutable = mock_port_immutable,
	.modify_port = mock_modify_port,
	.modify_qp = mock_modify_qp,
	.poll_cq = mock_poll_cq,
	.post_recv = mock_post_recv,
	.post_send = mock_post_send,
	.query_ah = mock_query_ah,
	.query_device = mock_query_device,
	.query_gid = mock_query_gid,
	.query_pkey = mock_query_pkey,
	.query_port = mock_query_port,
	.reg_user_mr = mock_reg_user_mr,
	.req_notify_cq = mock_req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_ah, mock_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, mock_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, mock_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, mock_qp, ib),
};

static void mock_set_fault(struct mock *mock, enum mock_op op, u32 value)
{
	struct ib_wc wc;

	spin_lock_irq(&mock->lock);
	mock->faults[op] = value;
	mock->posts = 0;
	while (!mock->faults[MOCK_HOLD_COMPLETIONS] && kfifo_get(&mock->held, &wc)) {
		wc.status = wc.status ?: mock->faults[MOCK_FAIL_COMPLETIONS];
		mock_complete(mock, &wc);
	}
	spin_unlock_irq(&mock->lock);
}

static void mock_raise(struct mock *mock, enum ib_event_type type)
{
	struct ib_event event = { .device = &mock->ib, .element.port_num = 1, .event = type };

	if (type == IB_EVENT_PORT_ERR || type == IB_EVENT_PORT_ACTIVE)
		mock->port_down = type == IB_EVENT_PORT_ERR;
	ib_dispatch_event(&event);
}

/* Returns false if the receive ring is full. */
static bool mock_receive(struct mock *mock, const struct mock_packet *packet)
{
	struct mock_buffer buffer;
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(struct ib_grh) + packet->value,
		.src_qp = packet->qpn,
		.slid = packet->lid,
		.sl = packet->sl,
		.pkey_index = packet->pkey_index,
	};
	bool room;

	spin_lock_irq(&mock->lock);
	room = kfifo_get(&mock->buffers, &buffer);
	if (room) {
		memcpy(buffer.memory + sizeof(struct ib_grh), packet->mad, packet->value);
		wc.wr_cqe = buffer.cqe;
		mock_complete(mock, &wc);
	}
	spin_unlock_irq(&mock->lock);
	return room;
}

static ssize_t mock_write(struct file *file, const char __user *from, size_t len, loff_t *pos)
{
	struct mock *mock = file->private_data;
	struct mock_packet packet;

	if (len != sizeof(packet) || copy_from_user(&packet, from, len) ||
	    packet.op > MOCK_PORT_EVENT || packet.value > sizeof(packet.mad))
		return -EINVAL;
	if (packet.op == MOCK_FAULT_WAS_HIT)
		return mock->posts < mock->faults[MOCK_ONLY_POST] ? -EAGAIN : len;
	if (packet.op == MOCK_PORT_EVENT)
		mock_raise(mock, packet.value);
	else if (packet.op != MOCK_PACKET)
		mock_set_fault(mock, packet.op, packet.value);
	else if (!mock_receive(mock, &packet))
		return -EAGAIN;
	return len;
}

static ssize_t mock_read(struct file *file, char __user *to, size_t len, loff_t *pos)
{
	struct mock *mock = file->private_data;
	struct mock_packet packet;

	if (!kfifo_out_spinlocked(&mock->wire, &packet, 1, &mock->lock))
		return -EAGAIN;
	len = min(len, sizeof(packet));
	return copy_to_user(to, &packet, len) ? -EFAULT : len;
}

static __poll_t mock_poll(struct file *file, poll_table *wait)
{
	struct mock *mock = file->private_data;

	poll_wait(file, &mock->readable, wait);
	return kfifo_is_empty_spinlocked(&mock->wire, &mock->lock) ? 0 : EPOLLIN;
}

static void mock_free(struct mock *mock)
{
	kfifo_free(&mock->buffers);
	kfifo_free(&mock->completions);
	kfifo_free(&mock->held);
	kfifo_free(&mock->wire);
	ib_dealloc_device(&mock->ib);
}

static int mock_open(struct inode *inode, struct file *file)
{
	struct mock *mock = ib_alloc_device(mock, ib);
	int err;

	if (!mock)
		return -ENOMEM;
	spin_lock_init(&mock->lock);
	init_waitqueue_head(&mock->readable);
	mock->ib.node_type = RDMA_NODE_IB_CA;
	mock->ib.node_guid = cpu_to_be64(MOCK_GUID);
	mock->ib.phys_port_cnt = 1;
	mock->ib.num_comp_vectors = 1;
	ib_set_device_ops(&mock->ib, &mock_ops);

	err = kfifo_alloc(&mock->buffers, MOCK_RING, GFP_KERNEL) ?:
	      kfifo_alloc(&mock->completions, MOCK_RING, GFP_KERNEL) ?:
	      kfifo_alloc(&mock->held, MOCK_RING, GFP_KERNEL) ?:
	      kfifo_alloc(&mock->wire, MOCK_RING, GFP_KERNEL) ?:
	      ib_register_device(&mock->ib, "mock0", NULL);
	if (err) {
		mock_free(mock);
		return err;
	}
	file->private_data = mock;
	return 0;
}

static int mock_release(struct inode *inode, struct file *file)
{
	struct mock *mock = file->private_data;

	mock_set_fault(mock, MOCK_HOLD_COMPLETIONS, 0);
	ib_unregister_device(&mock->ib);
	mock_free(mock);
	return 0;
}

static const struct file_operations mock_fops = {
	.owner = THIS_MODULE,
	.open = mock_open,
	.release = mock_release,
	.read = mock_read,
	.write = mock_write,
	.poll = mock_poll,
};

static struct miscdevice mock_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "mock_ib",
	.fops = &mock_fops,
};

module_misc_device(mock_device);

MODULE_DESCRIPTION("InfiniBand adapter with only QP1, for Hawser's tests");
MODULE_LICENSE("Dual BSD/GPL");
