/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* XRC SRQs, and an XRC target QP's reference to one. */
#ifndef SHCA_XRC_H
#define SHCA_XRC_H

#include "qp.h"

struct shca_srq;

int shca_xrc_srq_add(struct shca_srq *srq);
void shca_xrc_srq_remove(struct shca_srq *srq);
bool shca_xrc_tgt_get_srq(struct shca_qp *qp, u32 number);
void shca_xrc_tgt_put_srq(struct shca_qp *qp);

/* For any QP but an XRC target, these two do nothing. A put is harmless without a get. */
static inline bool shca_qp_get_srq(struct shca_qp *qp, u32 number)
{
	return !qp->xrcd || shca_xrc_tgt_get_srq(qp, number);
}

static inline void shca_qp_put_srq(struct shca_qp *qp)
{
	if (qp->xrcd)
		shca_xrc_tgt_put_srq(qp);
}

#endif
