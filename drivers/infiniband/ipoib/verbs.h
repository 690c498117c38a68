/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An interface's PD, CQs, UD QP and SRQ, and the state changes of QPs. */
#ifndef IPOIB_VERBS_H
#define IPOIB_VERBS_H

#include "priv.h"

/* The private data that we send in a REQ or a REP. */
static inline struct ipoib_cm_data ipoib_local_cm_data(const struct ipoib_priv *priv)
{
	return (struct ipoib_cm_data) { cpu_to_be32(priv->ud_sq.qp->qp_num),
					cpu_to_be32(priv->frame_max) };
}

int ipoib_qp_set_state(struct ib_qp *qp, enum ib_qp_state state);
int ipoib_cm_modify_qp(struct ib_qp *qp, struct ib_cm_id *id, enum ib_qp_state state, u32 psn);
int ipoib_verbs_init(struct ipoib_priv *priv);
void ipoib_verbs_cleanup(struct ipoib_priv *priv);
int ipoib_verbs_start(struct ipoib_priv *priv);
void ipoib_ud_qp_recover(struct ipoib_priv *priv);
void ipoib_verbs_stop(struct ipoib_priv *priv);

#endif
