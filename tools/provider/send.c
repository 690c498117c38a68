// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting sends, by ibv_post_send() or by the ibv_wr_*() calls. Both hold sq.lock for a whole
 * batch, build its entries beyond the ring's head, and move the head once at the end. After an
 * error, entries are built in a dummy, so the ibv_wr_*() calls, which cannot fail, need no
 * checks.
 */
#include "provider.h"

#define OPS_UD	(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define OPS_UC	(OPS_UD | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | \
		 IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW)
#define OPS_RC	(OPS_UC | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_SEND_WITH_INV | \
		 IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | \
		 IBV_QP_EX_WITH_ATOMIC_WRITE | OPS_FLUSH)

#if VERBS_RELEASE > 44
#define OPS_FLUSH	IBV_QP_EX_WITH_FLUSH
#else
#define OPS_FLUSH	0
#endif

static __thread struct shca_send_entry dummy;

/* Record the batch's first error. */
static void refuse(struct qp *qp, int error)
{
	if (!qp->error)
		qp->error = error;
	qp->entry = &dummy;
}

static void batch_start(struct qp *qp)
{
	pthread_spin_lock(&qp->sq.lock);
	qp->head = qp->sq.header->head;
	qp->error = 0;
	if (qp->verbs.ibv.state < IBV_QPS_RTS || !qp->sq.slots)
		refuse(qp, EINVAL);
}

/* Publish the entries before @head, and unlock. The doorbell fails only if the adapter has gone. */
static int batch_end(struct qp *qp, uint32_t head)
{
	bool ring = head != qp->sq.header->head && ring_publish(&qp->sq, head);
	int error = qp->error;

	pthread_spin_unlock(&qp->sq.lock);
	return (ring ? doorbell(&qp->verbs.ibv) : 0) ?: error;
}

/* Start an entry. If the QP's type lacks the opcode, the kernel completes it with an error. */
static struct shca_send_entry *begin(struct qp *qp, uint64_t wr_id, unsigned int opcode,
				     unsigned int flags)
{
	if (opcode > IBV_WR_ATOMIC_WRITE)
		refuse(qp, EINVAL);
	if (ring_is_full(&qp->sq, qp->head))
		refuse(qp, ENOMEM);
	if (!qp->error)
		qp->entry = ring_slot(&qp->sq, qp->head++);
	*qp->entry = (struct shca_send_entry) { .wr_id = wr_id, .opcode = opcode,
						.flags = flags & ~IBV_SEND_INLINE };
	return qp->entry;
}

static void put_sges(struct qp *qp, const struct ibv_sge *sges, size_t count)
{
	if (count > qp->cap.max_send_sge)
		refuse(qp, EINVAL);
	if (qp->error)
		return;
	qp->entry->count = count;
	sges_copy(qp->entry->sge, sges, count);
}

static void add_inline(struct qp *qp, const void *bytes, size_t length)
{
	if (length > qp->cap.max_inline_data - qp->entry->count)
		refuse(qp, EINVAL);
	if (qp->error)
		return;
	memcpy((char *)qp->entry->sge + qp->entry->count, bytes, length);
	qp->entry->count += length;
	qp->entry->flags |= IBV_SEND_INLINE;
}

static void put_address(struct qp *qp, const struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	if (!ah) {
		refuse(qp, EINVAL);
		return;
	}
	qp->entry->ud.ah = ((const struct ah *)ah)->number;
	qp->entry->ud.qpn = qpn;
	qp->entry->ud.qkey = qkey;
}

static struct shca_send_entry *put_remote(struct shca_send_entry *entry, uint32_t key,
					  uint64_t addr)
{
	entry->remote.key = key;
	entry->remote.addr = addr;
	return entry;
}

static void put_bind(struct shca_send_entry *entry, const struct ibv_mw *mw, uint32_t new_key,
		     const struct ibv_mw_bind_info *info)
{
	entry->bind.addr = info->addr;
	entry->bind.length = info->length;
	entry->bind.key = mw->rkey;
	entry->bind.new_key = new_key;
	entry->bind.mr_key = info->mr ? info->mr->lkey : 0;
	entry->bind.access = info->mw_access_flags;
}

static void put_request(struct qp *qp, const struct ibv_send_wr *wr)
{
	struct shca_send_entry *entry = begin(qp, wr->wr_id, wr->opcode, wr->send_flags);
	bool may_inline = true;

	entry->imm = wr->imm_data;
	switch (wr->opcode) {
	case IBV_WR_BIND_MW:
		put_bind(entry, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
		return;
	case IBV_WR_LOCAL_INV:
		return;
#if VERBS_RELEASE > 44
	case IBV_WR_FLUSH:
#endif
	case IBV_WR_ATOMIC_WRITE:
		/* Only the ibv_wr_*() calls can pass these opcodes' arguments. */
		refuse(qp, EINVAL);
		return;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		put_remote(entry, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr);
		entry->remote.compare_add = wr->wr.atomic.compare_add;
		entry->remote.swap = wr->wr.atomic.swap;
		may_inline = false;
		break;
	case IBV_WR_RDMA_READ:
		may_inline = false;
		/* fallthrough */
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		put_remote(entry, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	default:
		if (qp->verbs.ibv.qp_type == IBV_QPT_UD)
			put_address(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	}

	if (qp->verbs.ibv.qp_type == IBV_QPT_XRC_SEND)
		entry->remote.srqn = wr->qp_type.xrc.remote_srqn;
	if (!may_inline || !(wr->send_flags & IBV_SEND_INLINE)) {
		put_sges(qp, wr->sg_list, wr->num_sge);
		return;
	}
	for (int i = 0; i < wr->num_sge; i++)
		add_inline(qp, (void *)(uintptr_t)wr->sg_list[i].addr, wr->sg_list[i].length);
}

static int post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct qp *qp = (struct qp *)ibv;
	struct ibv_send_wr *first = wr;
	uint32_t good;
	int error;

	batch_start(qp);
	for (good = qp->head; wr; wr = wr->next, good++) {
		put_request(qp, wr);
		if (qp->error)
			break;
	}
	error = batch_end(qp, good);
	if (error)
		*bad = wr ?: first;
	return error;
}

static int bind_mw(struct ibv_qp *ibv, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info },
	};
	int error = post_send(ibv, &wr, &bad);

	if (!error)
		mw->rkey = wr.bind_mw.rkey;
	return error;
}

void send_ops(void **ops)
{
	ops[VERBS_POST_SEND] = post_send;
	ops[VERBS_BIND_MW] = bind_mw;
}

static void wr_start(struct ibv_qp_ex *ex)
{
	batch_start((struct qp *)ex);
}

/* Post the whole batch, or after an error none of it. */
static int wr_complete(struct ibv_qp_ex *ex)
{
	struct qp *qp = (struct qp *)ex;

	return batch_end(qp, qp->error ? qp->sq.header->head : qp->head);
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	pthread_spin_unlock(&((struct qp *)ex)->sq.lock);
}

static struct shca_send_entry *wr_begin(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode)
{
	return begin((struct qp *)ex, ex->wr_id, opcode, ex->wr_flags);
}

static void wr_send(struct ibv_qp_ex *ex)
{
	wr_begin(ex, IBV_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm)
{
	wr_begin(ex, IBV_WR_SEND_WITH_IMM)->imm = imm;
}

static void wr_send_inv(struct ibv_qp_ex *ex, uint32_t key)
{
	wr_begin(ex, IBV_WR_SEND_WITH_INV)->invalidate_key = key;
}

static void wr_local_inv(struct ibv_qp_ex *ex, uint32_t key)
{
	wr_begin(ex, IBV_WR_LOCAL_INV)->invalidate_key = key;
}

static void wr_write(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr)
{
	put_remote(wr_begin(ex, IBV_WR_RDMA_WRITE), key, addr);
}

static void wr_write_imm(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, __be32 imm)
{
	put_remote(wr_begin(ex, IBV_WR_RDMA_WRITE_WITH_IMM), key, addr)->imm = imm;
}

static void wr_read(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr)
{
	put_remote(wr_begin(ex, IBV_WR_RDMA_READ), key, addr);
}

static void wr_cmp_swap(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, uint64_t compare,
			uint64_t swap)
{
	struct shca_send_entry *entry = put_remote(wr_begin(ex, IBV_WR_ATOMIC_CMP_AND_SWP), key,
						   addr);

	entry->remote.compare_add = compare;
	entry->remote.swap = swap;
}

static void wr_fetch_add(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, uint64_t add)
{
	put_remote(wr_begin(ex, IBV_WR_ATOMIC_FETCH_AND_ADD), key, addr)->remote.compare_add = add;
}

static void wr_atomic_write(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, const void *bytes)
{
	struct shca_send_entry *entry = put_remote(wr_begin(ex, IBV_WR_ATOMIC_WRITE), key, addr);

	memcpy(&entry->remote.swap, bytes, sizeof(entry->remote.swap));
}

#if VERBS_RELEASE > 44
static void wr_flush(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, size_t length,
		     uint8_t placement, uint8_t level)
{
	struct shca_send_entry *entry = put_remote(wr_begin(ex, IBV_WR_FLUSH), key, addr);

	entry->flush.length = length;
	entry->flush.placement = placement;
	entry->flush.level = level;
}
#endif

static void wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t key,
		       const struct ibv_mw_bind_info *info)
{
	put_bind(wr_begin(ex, IBV_WR_BIND_MW), mw, key, info);
}

static void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	put_address((struct qp *)ex, ah, qpn, qkey);
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *ex, uint32_t number)
{
	struct shca_send_entry *entry = ((struct qp *)ex)->entry;

	/* A bind has no SRQ, and its length overlays remote.srqn. */
	if (entry->opcode != IBV_WR_BIND_MW)
		entry->remote.srqn = number;
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, uint32_t length)
{
	put_sges((struct qp *)ex, &(struct ibv_sge) { addr, length, key }, 1);
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sges)
{
	put_sges((struct qp *)ex, sges, count);
}

static void wr_set_inline(struct ibv_qp_ex *ex, void *bytes, size_t length)
{
	add_inline((struct qp *)ex, bytes, length);
}

static void wr_set_inline_list(struct ibv_qp_ex *ex, size_t count,
			       const struct ibv_data_buf *pieces)
{
	for (size_t i = 0; i < count; i++)
		add_inline((struct qp *)ex, pieces[i].addr, pieces[i].length);
}

/* Install the ibv_wr_*() calls, unless the QP's type lacks one of the @wanted operations. */
int send_builders(struct ibv_qp_ex *ex, enum ibv_qp_type type, uint64_t wanted)
{
	uint64_t offered = type == IBV_QPT_UD ? OPS_UD : type == IBV_QPT_UC ? OPS_UC : OPS_RC;

	if (wanted & ~offered)
		return EOPNOTSUPP;
	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_send_inv = wr_send_inv;
	ex->wr_local_inv = wr_local_inv;
	ex->wr_rdma_write = wr_write;
	ex->wr_rdma_write_imm = wr_write_imm;
	ex->wr_rdma_read = wr_read;
	ex->wr_atomic_cmp_swp = wr_cmp_swap;
	ex->wr_atomic_fetch_add = wr_fetch_add;
	ex->wr_atomic_write = wr_atomic_write;
#if VERBS_RELEASE > 44
	ex->wr_flush = wr_flush;
#endif
	ex->wr_bind_mw = wr_bind_mw;
	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_xrc_srqn = wr_set_xrc_srqn;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_inline_data = wr_set_inline;
	ex->wr_set_inline_data_list = wr_set_inline_list;
	return 0;
}
