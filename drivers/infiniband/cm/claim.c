// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Stale connections (section 12.9.8.3.1). A remote QP belongs to one connection
 * at a time, so a second claim to it means that the peer has lost the first.
 */
#include "cm.h"

#define cm_claimant_of(rb)	rb_entry(rb, struct cm_id, claim)

static int cm_claim_order(struct rb_node *a, const struct rb_node *b)
{
	const struct cm_terms *x = &cm_claimant_of(a)->terms, *y = &cm_claimant_of(b)->terms;

	return memcmp(&x->remote_qpn, &y->remote_qpn, sizeof(x->remote_qpn)) ?:
	       memcmp(&x->remote_guid, &y->remote_guid, sizeof(x->remote_guid));
}

/* Connect @id, which is locked, to a remote QP. Returns NULL, or the id that has it, held. */
struct cm_id *cm_claim(struct cm_id *id, __be64 guid, u32 qpn)
{
	struct rb_node *rival;
	struct cm_id *old;

	lockdep_assert_held(&id->lock);
	id->terms.remote_guid = guid;
	id->terms.remote_qpn = qpn;

	spin_lock(&id->dev->lock);
	rival = rb_find_add(&id->claim, &id->dev->claims, cm_claim_order);
	old = rival ? cm_id_get(cm_claimant_of(rival)) : NULL;
	id->claimed = !rival;
	spin_unlock(&id->dev->lock);
	return old;
}

void cm_claim_release(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);
	if (!id->claimed)
		return;

	spin_lock(&id->dev->lock);
	rb_erase(&id->claim, &id->dev->claims);
	spin_unlock(&id->dev->lock);
	id->claimed = false;
}

/*
 * Disconnect and put what cm_claim() returned. It gives up the QP at once and
 * not at its timewait, so that the peer's next attempt cannot come too early.
 */
void cm_claim_close_stale(struct cm_id *old)
{
	ib_send_cm_dreq(&old->pub, NULL, 0);

	spin_lock_irq(&old->lock);
	if (old->pub.state == IB_CM_DREQ_SENT || old->pub.state == IB_CM_DREQ_RCVD)
		cm_claim_release(old);
	spin_unlock_irq(&old->lock);
	cm_id_put(old);
}
