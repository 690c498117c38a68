// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Protection domains, XRC domains, MRs, memory windows and address handles. Each verb here is one
 * uverbs command, and needs no lock.
 */
#include "provider.h"

/* Free @object only if the kernel has destroyed its own. */
static int release(void *object, int error)
{
	if (!error)
		free(object);
	return error;
}

static struct ibv_pd *alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	int error;

	if (!pd)
		return NULL;
	error = ibv_cmd_alloc_pd(context, pd, VERBS_COMMAND(alloc_pd), VERBS_RESPONSE(alloc_pd));
	return error ? fail(pd, error) : pd;
}

static int dealloc_pd(struct ibv_pd *pd)
{
	return release(pd, ibv_cmd_dealloc_pd(pd));
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *init)
{
	struct verbs_xrcd *xrcd = calloc(1, sizeof(*xrcd));
	int error;

	if (!xrcd)
		return NULL;
	error = ibv_cmd_open_xrcd(context, xrcd, sizeof(*xrcd), init, VERBS_COMMAND(open_xrcd),
				  VERBS_RESPONSE(open_xrcd));
	return error ? fail(xrcd, error) : &xrcd->ibv;
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	return release(xrcd, ibv_cmd_close_xrcd((struct verbs_xrcd *)xrcd));
}

static struct ibv_mr *reg_mr(struct ibv_pd *pd, void *start, size_t length, uint64_t iova,
			     int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int error;

	if (!mr)
		return NULL;
	error = ibv_cmd_reg_mr(pd, start, length, iova, access, mr, VERBS_COMMAND(reg_mr),
			       VERBS_RESPONSE(reg_mr));
	return error ? fail(mr, error) : &mr->ibv;
}

static int rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *start, size_t length,
		    int access)
{
	return ibv_cmd_rereg_mr(mr, flags, start, length, (uintptr_t)start, access, pd,
				VERBS_COMMAND(rereg_mr), VERBS_RESPONSE(rereg_mr));
}

static int dereg_mr(struct verbs_mr *mr)
{
	return release(mr, ibv_cmd_dereg_mr(mr));
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	int error;

	if (!mw)
		return NULL;
	error = ibv_cmd_alloc_mw(pd, type, mw, VERBS_COMMAND(alloc_mw), VERBS_RESPONSE(alloc_mw));
	return error ? fail(mw, error) : mw;
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return release(mw, ibv_cmd_dealloc_mw(mw));
}

static struct ibv_ah *create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct {
		struct ib_uverbs_create_ah_resp core;
		struct shca_ah_resp ours;
	} response = {};
	struct ah *ah = calloc(1, sizeof(*ah));
	int error;

	if (!ah)
		return NULL;
	error = ibv_cmd_create_ah(pd, &ah->ibv, attr, &response, sizeof(response));
	ah->number = response.ours.number;
	return error ? fail(ah, error) : &ah->ibv;
}

static int destroy_ah(struct ibv_ah *ah)
{
	return release(ah, ibv_cmd_destroy_ah(ah));
}

void memory_ops(void **ops)
{
	ops[VERBS_ALLOC_PD] = alloc_pd;
	ops[VERBS_DEALLOC_PD] = dealloc_pd;
	ops[VERBS_OPEN_XRCD] = open_xrcd;
	ops[VERBS_CLOSE_XRCD] = close_xrcd;
	ops[VERBS_REG_MR] = reg_mr;
	ops[VERBS_REREG_MR] = rereg_mr;
	ops[VERBS_DEREG_MR] = dereg_mr;
	ops[VERBS_ADVISE_MR] = ibv_cmd_advise_mr;
	ops[VERBS_ALLOC_MW] = alloc_mw;
	ops[VERBS_DEALLOC_MW] = dealloc_mw;
	ops[VERBS_CREATE_AH] = create_ah;
	ops[VERBS_DESTROY_AH] = destroy_ah;
}
