// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting receives, and shared receive queues. Posting writes to the ring under its lock. It
 * makes a system call only for a QP in the error state, whose receives must be flushed.
 */
#include "provider.h"

struct srq {
	struct verbs_srq verbs;
	struct mapping mapping;
	struct ring ring;
	uint32_t max_sge;
	int error;		/* The errno if a resize could not map its new ring; else 0 */
};

/* The caller holds the ring's lock. Sets @flush if the kernel has asked for the doorbell. */
static int post(struct ring *ring, uint32_t max_sge, struct ibv_recv_wr *wr,
		struct ibv_recv_wr **bad, bool *flush)
{
	uint32_t head;
	int error = 0;

	for (head = ring->header->head; wr; wr = wr->next, head++) {
		struct shca_recv_entry *entry = ring_slot(ring, head);

		if ((uint32_t)wr->num_sge > max_sge || ring_is_full(ring, head)) {
			error = (uint32_t)wr->num_sge > max_sge ? EINVAL : ENOMEM;
			*bad = wr;
			break;
		}
		entry->wr_id = wr->wr_id;
		entry->count = wr->num_sge;
		sges_copy(entry->sge, wr->sg_list, wr->num_sge);
	}
	*flush = ring_publish(ring, head);
	return error;
}

static int post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct qp *qp = (struct qp *)ibv;
	bool flush;
	int error;

	if (!qp->rq.slots || ibv->state == IBV_QPS_RESET) {
		*bad = wr;
		return EINVAL;
	}
	pthread_spin_lock(&qp->rq.lock);
	error = post(&qp->rq, qp->cap.max_recv_sge, wr, bad, &flush);
	pthread_spin_unlock(&qp->rq.lock);
	if (flush)
		doorbell(ibv);
	return error;
}

static int post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct srq *srq = (struct srq *)ibv;
	bool flush;
	int error;

	pthread_spin_lock(&srq->ring.lock);
	if (srq->error)
		*bad = wr;
	error = srq->error ?: post(&srq->ring, srq->max_sge, wr, bad, &flush);
	pthread_spin_unlock(&srq->ring.lock);
	return error;
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init)
{
	QUEUES_RESPONSE(create_srq) response = {};
	struct srq *srq = calloc(1, sizeof(*srq));
	int error;

	if (!srq)
		return NULL;
	error = ibv_cmd_create_srq_ex(context, &srq->verbs, init, VERBS_COMMAND(create_xsrq),
				      &response, sizeof(response));
	if (error)
		return fail(srq, error);
	error = rings_map(context, &srq->mapping, &response.queues, &srq->ring, NULL);
	if (error) {
		ibv_cmd_destroy_srq(&srq->verbs.ibv);
		return fail(srq, error);
	}
	ring_init(&srq->ring);
	/* The library fills these in only for ibv_create_srq(). */
	srq->verbs.ibv.srq_context = init->srq_context;
	srq->verbs.ibv.pd = init->pd;
	srq->max_sge = init->attr.max_sge;
	return &srq->verbs.ibv;
}

static struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	struct ibv_srq_init_attr_ex ex = { .srq_context = init->srq_context, .attr = init->attr,
					   .comp_mask = IBV_SRQ_INIT_ATTR_PD, .pd = pd };
	struct ibv_srq *srq = create_srq_ex(pd->context, &ex);

	init->attr = ex.attr;
	return srq;
}

static int get_srq_num(struct ibv_srq *ibv, uint32_t *number)
{
	const struct verbs_srq *srq = (struct verbs_srq *)ibv;

	if (srq->type != IBV_SRQT_XRC)
		return EOPNOTSUPP;
	*number = srq->number;
	return 0;
}

/* The kernel copies the posted receives, so posting is locked out until the new ring is mapped. */
static int resize_srq(struct srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct shca_queues_resp queues = {};
	struct {
		uint8_t core[VERBS_COMMAND_SIZE(modify_srq)];
		struct shca_resize_srq ours;
	} command = { .ours.response = (uintptr_t)&queues };
	int error;

	pthread_spin_lock(&srq->ring.lock);
	error = ibv_cmd_modify_srq(&srq->verbs.ibv, attr, mask, &command, sizeof(command));
	if (!error) {
		error = rings_map(srq->verbs.ibv.context, &srq->mapping, &queues, &srq->ring, NULL);
		srq->error = error;
		attr->max_wr = queues.ring[0].slots;
	}
	pthread_spin_unlock(&srq->ring.lock);
	return error;
}

static int modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	if (mask & IBV_SRQ_MAX_WR)
		return resize_srq((struct srq *)srq, attr, mask);
	return ibv_cmd_modify_srq(srq, attr, mask, VERBS_COMMAND(modify_srq));
}

static int query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	return ibv_cmd_query_srq(srq, attr, VERBS_COMMAND(query_srq));
}

static int destroy_srq(struct ibv_srq *ibv)
{
	struct srq *srq = (struct srq *)ibv;
	int error = ibv_cmd_destroy_srq(ibv);

	if (error)
		return error;
	rings_unmap(&srq->mapping);
	free(srq);
	return 0;
}

void recv_ops(void **ops)
{
	ops[VERBS_POST_RECV] = post_recv;
	ops[VERBS_POST_SRQ_RECV] = post_srq_recv;
	ops[VERBS_CREATE_SRQ] = create_srq;
	ops[VERBS_CREATE_SRQ_EX] = create_srq_ex;
	ops[VERBS_GET_SRQ_NUM] = get_srq_num;
	ops[VERBS_MODIFY_SRQ] = modify_srq;
	ops[VERBS_QUERY_SRQ] = query_srq;
	ops[VERBS_DESTROY_SRQ] = destroy_srq;
}
