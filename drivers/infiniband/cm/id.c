// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The life of an id.
 *
 * It ends in two steps. cm_id_close() says the protocol's goodbye, after which
 * no input or event reaches it. cm_id_cleanup() then frees all but its
 * memory, which lookups and queued work may hold for a moment longer.
 *
 * A destroyed id needs no timewait record: its local ID does not come round
 * for 2^32 ids, and a late message gets the same answer without one.
 */
#include <linux/cred.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "apply.h"
#include "av.h"
#include "device.h"
#include "dispatch.h"
#include "fsm.h"
#include "id.h"
#include "listen.h"
#include "port.h"
#include "qp_attr.h"
#include "remote_qp.h"
#include "saved_resp.h"
#include "timewait.h"
#include "tx.h"
#include "wire.h"

/* By local ID, which is never 0. Holding its lock keeps every id in it whole. */
DEFINE_XARRAY_ALLOC1(cm_ids);
static u32 cm_next_id;

/* A random start keeps a rebooted host from repeating the IDs that its peers remember. */
void __init cm_ids_init(void)
{
	cm_next_id = get_random_u32();
}

/* The caller holds @dev. Returns NULL for lack of memory. */
struct cm_id *cm_id_alloc(struct cm_dev *dev, ib_cm_handler handler, void *context)
{
	struct cm_id *id = kzalloc(sizeof(*id), GFP_KERNEL);
	u32 index;

	if (!id)
		return NULL;
	id->pub.device = dev->ib;
	id->pub.cm_handler = handler;
	id->pub.context = context;
	id->pub.remote_cm_qpn = CM_GSI_QPN;
	id->dev = dev;
	id->uid = current_uid();
	refcount_set(&id->ref, 1);
	spin_lock_init(&id->lock);
	INIT_LIST_HEAD(&id->keepalive_node);
	cm_event_init(id);

	if (xa_alloc_cyclic(&cm_ids, &index, id, xa_limit_32b, &cm_next_id, GFP_KERNEL) < 0) {
		kfree(id);
		return NULL;
	}
	id->pub.local_id = cpu_to_be32(index);
	kref_get(&dev->ref);
	return id;
}

/* Returns the id, held but perhaps closed, or NULL. */
struct cm_id *cm_id_lookup(struct cm_dev *dev, __be32 local_id)
{
	struct cm_id *id;

	rcu_read_lock();
	id = xa_load(&cm_ids, be32_to_cpu(local_id));
	if (id && (id->dev != dev || !refcount_inc_not_zero(&id->ref)))
		id = NULL;
	rcu_read_unlock();
	return id;
}

static void cm_id_make_final_msg(struct cm_id *id, enum cm_type type, union cm_mad *mad)
{
	struct ib_cm_sidr_rep_param reject = { .status = IB_SIDR_REJECT };
	__be64 guid = id->pub.device->node_guid;

	cm_wire_start(mad, type, NULL, 0);
	if (type == CM_DREQ)
		cm_wire_put_dreq(mad, id->qp_params.remote_qpn);
	else if (type == CM_SIDR_REP)
		cm_wire_put_sidr_rep(mad, &reject, id->pub.service_id);
	else if (type == CM_REJ && cm_fsm_knows_peer(id->pub.state))
		cm_wire_put_rej(mad, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0);
	else if (type == CM_REJ)
		/* We do not know the peer's ID, so it finds the request by our GUID and ID. */
		cm_wire_put_rej(mad, IB_CM_REJ_TIMEOUT, &guid, sizeof(guid));
}

/* Memory for the last message of @id, if it looks like having one. Storage may wait for us. */
struct cm_msg *cm_id_prealloc_msg(struct cm_id *id)
{
	const struct cm_edge *edge = cm_fsm_edge(READ_ONCE(id->pub.state), CM_IN_DESTROY);

	return edge->actions & (CM_DO_SEND | CM_DO_SEND_DETACHED) ? cm_msg_alloc(GFP_NOIO) : NULL;
}

/**
 * cm_id_close() - take an id out of the protocol
 * @id: the id, locked and not yet closed
 * @ret: what its callback returned, if that is the cause
 * @prealloc: memory for its last message, or NULL; freed if there is none
 */
void cm_id_close(struct cm_id *id, int ret, struct cm_msg *prealloc)
{
	struct cm_input_args args = { .prealloc = prealloc };
	enum cm_input input = CM_IN_DESTROY;
	const struct cm_edge *edge;
	union cm_mad mad;

	/* A full backlog is no refusal; an XRC target's QP outlives the id that connected it. */
	if ((id->pub.state == IB_CM_REQ_RCVD && ret == -ENOMEM) ||
	    (id->pub.state == IB_CM_ESTABLISHED && id->qp_params.qp_type == IB_QPT_XRC_TGT))
		input = CM_IN_DISCARD;

	edge = cm_edge_of(id, input);
	if (edge->actions & (CM_DO_SEND | CM_DO_SEND_DETACHED)) {
		cm_id_make_final_msg(id, edge->type, &mad);
		args.mad = &mad;
	}
	cm_apply(id, input, &args);
	id->closed = true;
	if (args.prealloc)
		cm_msg_free(args.prealloc);
}

/* @id is closed, and its callback is not running. Drops the consumer's reference. */
void cm_id_cleanup(struct cm_id *id)
{
	xa_erase(&cm_ids, be32_to_cpu(id->pub.local_id));
	cm_timewait_cancel(id);
	cm_event_flush(id);
	cm_av_clear(&id->av);
	cm_alt_free(id->alt_av);
	cm_saved_resp_clear(&id->saved_resp);
	cm_dev_put(id->dev);
	cm_id_put(id);
}

/*
 * Disconnect and put what cm_remote_qp_add() returned. It gives up the QP at once and
 * not at its timewait, so that the peer's next attempt cannot come too early.
 */
void cm_id_disconnect_stale(struct cm_id *old)
{
	ib_send_cm_dreq(&old->pub, NULL, 0);

	spin_lock_irq(&old->lock);
	if (old->pub.state == IB_CM_DREQ_SENT || old->pub.state == IB_CM_DREQ_RCVD)
		cm_remote_qp_remove(old);
	spin_unlock_irq(&old->lock);
	cm_id_put(old);
}

/**
 * ib_create_cm_id() - make an idle id
 * @device: the adapter that it is for
 * @cm_handler: gets its events, one at a time, in process context
 * @context: for the consumer
 *
 * Context: sleeps.
 * Return: the id; -ENOMEM; or -ENODEV if @device has no CM.
 */
struct ib_cm_id *ib_create_cm_id(struct ib_device *device, ib_cm_handler cm_handler, void *context)
{
	struct cm_dev *dev = cm_dev_get(device);
	struct cm_id *id;

	if (!dev)
		return ERR_PTR(-ENODEV);
	id = cm_id_alloc(dev, cm_handler, context);
	cm_dev_put(dev);
	return id ? &id->pub : ERR_PTR(-ENOMEM);
}

/* The lock also orders this against the wake-up in cm_event_done(). */
static bool cm_id_is_busy(struct cm_id *id)
{
	bool busy;

	spin_lock_irq(&id->lock);
	busy = id->busy;
	spin_unlock_irq(&id->lock);
	return busy;
}

/**
 * ib_destroy_cm_id() - end an id in any state, telling the peer as the state requires
 * @cm_id: the id
 *
 * Context: sleeps until a running callback of the id has returned, so never from
 * that callback. It waits for nothing else.
 */
void ib_destroy_cm_id(struct ib_cm_id *cm_id)
{
	struct cm_id *id = to_cm_id(cm_id);
	struct cm_msg *prealloc;
	bool busy;

	if (cm_listen_unshare(id))
		return;

	prealloc = cm_id_prealloc_msg(id);
	spin_lock_irq(&id->lock);
	cm_id_close(id, 0, prealloc);
	busy = id->busy;
	spin_unlock_irq(&id->lock);
	if (busy)
		wait_var_event(id, !cm_id_is_busy(id));
	cm_id_cleanup(id);
}

/**
 * ib_cm_insert_listen() - make a listener, or share the one that exists
 * @device: the adapter
 * @cm_handler: its handler; only a listener with the same and no context is shared
 * @service_id: the service
 *
 * Context: sleeps.
 * Return: the listener, to be destroyed once for each call; or an error.
 */
struct ib_cm_id *ib_cm_insert_listen(struct ib_device *device, ib_cm_handler cm_handler,
				     __be64 service_id)
{
	struct ib_cm_id *new_id = ib_create_cm_id(device, cm_handler, NULL);
	struct cm_id *listener;

	if (IS_ERR(new_id))
		return new_id;
	listener = cm_listen(to_cm_id(new_id), service_id, true);
	if (listener != to_cm_id(new_id))
		ib_destroy_cm_id(new_id);
	return IS_ERR(listener) ? ERR_CAST(listener) : &listener->pub;
}
