/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The table of remote QPs. */
#ifndef CM_REMOTE_QP_H
#define CM_REMOTE_QP_H

#include <linux/types.h>

struct cm_id;

struct cm_id *cm_remote_qp_add(struct cm_id *id, __be64 guid, u32 qpn);
void cm_remote_qp_remove(struct cm_id *id);

#endif
