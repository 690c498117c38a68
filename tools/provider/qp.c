// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creating, modifying and destroying QPs, and attaching them to multicast groups. A QP's two
 * rings share one mapping. An XRC target has no rings. send.c and recv.c post.
 */
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>

#include "provider.h"

/* An XRC target has no queues, but ibv_wr_start() cannot fail and needs a head to look at. */
static struct ibv_qp *xrc_target_init(struct qp *qp)
{
	static struct shca_ring_header none;

	qp->sq.header = &none;
	ring_init(&qp->sq);
	return &qp->verbs.ibv;
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	struct qp *qp = calloc(1, sizeof(*qp));
	int error;

	if (!qp)
		return NULL;
	error = ibv_cmd_open_qp(context, &qp->verbs, sizeof(qp->verbs), attr,
				VERBS_COMMAND(open_qp), VERBS_RESPONSE(create_qp));
	return error ? fail(qp, error) : xrc_target_init(qp);
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *init)
{
	QUEUES_RESPONSE(create_qp) response = {};
	struct ibv_qp_init_attr_ex plain = *init;
	struct qp *qp;
	int error = 0;

	/* A create_flags of 0 is the same as none given. */
	if (plain.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && !plain.create_flags)
		plain.comp_mask &= ~IBV_QP_INIT_ATTR_CREATE_FLAGS;
	if (plain.comp_mask &
	    ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return fail(NULL, EOPNOTSUPP);
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;
	if (plain.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		error = send_builders(&qp->verbs.ex, plain.qp_type, plain.send_ops_flags);
	if (!error)
		error = ibv_cmd_create_qp_ex(context, &qp->verbs, &plain, VERBS_COMMAND(create_qp),
					     &response, sizeof(response));
	if (error)
		return fail(qp, error);
	if (plain.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		qp->verbs.has |= VERBS_QP_EX;
	if (plain.qp_type == IBV_QPT_XRC_RECV)
		return xrc_target_init(qp);
	error = rings_map(context, &qp->mapping, &response.queues, &qp->sq, &qp->rq);
	if (error) {
		ibv_cmd_destroy_qp(&qp->verbs.ibv);
		return fail(qp, error);
	}

	ring_init(&qp->sq);
	ring_init(&qp->rq);
	qp->cap = plain.cap;
	init->cap = plain.cap;
	return &qp->verbs.ibv;
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	struct ibv_qp_init_attr_ex ex = {
		.qp_context = init->qp_context,
		.send_cq = init->send_cq,
		.recv_cq = init->recv_cq,
		.srq = init->srq,
		.cap = init->cap,
		.qp_type = init->qp_type,
		.sq_sig_all = init->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = create_qp_ex(pd->context, &ex);

	init->cap = ex.cap;
	return qp;
}

/* Clean the QP's CQs. An XRC target's completions stay, as they belong to the SRQs' owners. */
static void clean_cqs(struct ibv_qp *qp)
{
	if (qp->qp_type == IBV_QPT_XRC_RECV)
		return;
	cq_clean(qp->send_cq, qp->qp_num);
	if (qp->qp_type != IBV_QPT_XRC_SEND && qp->recv_cq != qp->send_cq)
		cq_clean(qp->recv_cq, qp->qp_num);
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	int error = ibv_cmd_modify_qp(qp, attr, mask, VERBS_COMMAND(modify_qp));

	if (!error && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET)
		clean_cqs(qp);
	return error;
}

static int query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		    struct ibv_qp_init_attr *init)
{
	return ibv_cmd_query_qp(qp, attr, mask, init, VERBS_COMMAND(query_qp));
}

static int destroy_qp(struct ibv_qp *ibv)
{
	struct qp *qp = (struct qp *)ibv;
	int error = qp->groups ? EBUSY : ibv_cmd_destroy_qp(ibv);

	if (error)
		return error;
	clean_cqs(ibv);
	rings_unmap(&qp->mapping);
	free(qp);
	return 0;
}

/* Attach or detach by the driver's own ioctl method. The driver turns the standard commands off. */
static int multicast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid, bool attach)
{
	struct shca_multicast request = { .lid = lid, .attach = attach };
	struct {
		struct ib_uverbs_ioctl_hdr header;
		struct ib_uverbs_attr qp, request;
	} command = {
		.header = { .length = sizeof(command), .object_id = UVERBS_OBJECT_QP,
			    .method_id = SHCA_METHOD_MULTICAST, .num_attrs = 2,
			    .driver_id = SHCA_DRIVER_ID },
		.qp = { .attr_id = SHCA_ATTR_MULTICAST_QP, .data = qp->handle },
		.request = { .attr_id = SHCA_ATTR_MULTICAST_REQUEST, .len = sizeof(request),
			     .data = (uintptr_t)&request },
	};

	memcpy(request.gid, gid, sizeof(request.gid));
	return ioctl(qp->context->cmd_fd, RDMA_VERBS_IOCTL, &command) ? errno : 0;
}

static int attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	int error = multicast(qp, gid, lid, true);

	if (!error)
		((struct qp *)qp)->groups++;
	return error == EEXIST ? 0 : error;
}

static int detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	int error = multicast(qp, gid, lid, false);

	if (!error)
		((struct qp *)qp)->groups--;
	if (error != EIO)
		return error;
	/* The adapter has gone, and its groups with it. */
	((struct qp *)qp)->groups = 0;
	return verbs_allow_disassociate_destroy ? 0 : EIO;
}

void qp_ops(void **ops)
{
	ops[VERBS_CREATE_QP] = create_qp;
	ops[VERBS_CREATE_QP_EX] = create_qp_ex;
	ops[VERBS_OPEN_QP] = open_qp;
	ops[VERBS_MODIFY_QP] = modify_qp;
	ops[VERBS_QUERY_QP] = query_qp;
	ops[VERBS_DESTROY_QP] = destroy_qp;
	ops[VERBS_ATTACH_MCAST] = attach_mcast;
	ops[VERBS_DETACH_MCAST] = detach_mcast;
}
