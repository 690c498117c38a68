// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The remote QP table, which detects stale connections (section 12.9.8.3.1). A remote QP, named
 * by its QPN and CA GUID, belongs to one connection at a time. If a REQ or REP names one that
 * is already in the table, the peer has lost the earlier connection.
 */
#include "device.h"
#include "id.h"
#include "qp_attr.h"
#include "remote_qp.h"

#define cm_remote_qp_id(rb)	rb_entry(rb, struct cm_id, remote_qp_node)

static int cm_remote_qp_order(struct rb_node *a, const struct rb_node *b)
{
	const struct cm_qp_params *x = &cm_remote_qp_id(a)->qp_params,
				  *y = &cm_remote_qp_id(b)->qp_params;

	return memcmp(&x->remote_qpn, &y->remote_qpn, sizeof(x->remote_qpn)) ?:
	       memcmp(&x->remote_guid, &y->remote_guid, sizeof(x->remote_guid));
}

/*
 * Set the remote QP of @id, which is locked, and add it to the table. Returns NULL on success;
 * or, with a reference, the stale id that already has that QP.
 */
struct cm_id *cm_remote_qp_add(struct cm_id *id, __be64 guid, u32 qpn)
{
	struct rb_node *existing;
	struct cm_id *old;

	lockdep_assert_held(&id->lock);
	id->qp_params.remote_guid = guid;
	id->qp_params.remote_qpn = qpn;

	spin_lock(&id->dev->lock);
	existing = rb_find_add(&id->remote_qp_node, &id->dev->remote_qps, cm_remote_qp_order);
	old = existing ? cm_id_get(cm_remote_qp_id(existing)) : NULL;
	id->has_remote_qp = !existing;
	spin_unlock(&id->dev->lock);
	return old;
}

void cm_remote_qp_remove(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);
	if (!id->has_remote_qp)
		return;

	spin_lock(&id->dev->lock);
	rb_erase(&id->remote_qp_node, &id->dev->remote_qps);
	spin_unlock(&id->dev->lock);
	id->has_remote_qp = false;
}
