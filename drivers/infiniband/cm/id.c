// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creating, looking up and destroying ids.
 *
 * Destruction has two steps. cm_id_close() sends the last message that the state calls for;
 * after it the id takes no input and delivers no event. cm_id_cleanup() then releases
 * everything but the id's memory, to which lookups and queued work may still hold references.
 *
 * A destroyed id needs no timewait record: its local ID is not reused for 2^32 allocations, and
 * a late message gets the same response without one.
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

/* All ids by local communication ID, which is never 0. Its lock holds off cm_id_cleanup(). */
DEFINE_XARRAY_ALLOC1(cm_ids);
static u32 cm_first_id, cm_next_id;

/* Half of all IDs have been allocated, so that any might have been. */
static bool cm_ids_wrapped;

/* An id is a little over 512 bytes, which kmalloc() would round up to 1,024. */
static struct kmem_cache *cm_id_cache;

int __init cm_ids_init(void)
{
	/* Start at random, so that a rebooted host does not reuse IDs that its peers remember. */
	cm_first_id = get_random_u32();
	cm_next_id = cm_first_id;
	cm_id_cache = KMEM_CACHE(cm_id, 0);
	return cm_id_cache ? 0 : -ENOMEM;
}

void cm_ids_exit(void)
{
	rcu_barrier();
	kmem_cache_destroy(cm_id_cache);
}

void cm_id_free_rcu(struct rcu_head *rcu)
{
	kmem_cache_free(cm_id_cache, container_of(rcu, struct cm_id, rcu));
}

/* Allocate an idle id, which takes a reference to @dev. Sleeps. Returns NULL on failure. */
struct cm_id *cm_id_alloc(struct cm_dev *dev, ib_cm_handler handler, void *context)
{
	struct cm_id *id = kmem_cache_zalloc(cm_id_cache, GFP_KERNEL);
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
		kmem_cache_free(cm_id_cache, id);
		return NULL;
	}
	if (index - cm_first_id > S32_MAX)
		WRITE_ONCE(cm_ids_wrapped, true);
	id->pub.local_id = cpu_to_be32(index);
	kref_get(&dev->ref);
	return id;
}

/* Whether it is certain that no id has had @local_id since the module was loaded. */
bool cm_id_never_existed(__be32 local_id)
{
	return be32_to_cpu(local_id) - cm_first_id >= READ_ONCE(cm_next_id) - cm_first_id &&
	       !READ_ONCE(cm_ids_wrapped);
}

/* Returns the id with a reference, or NULL. It may be closed; check that under its lock. */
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

/* Build the DREQ, DREP, REJ or SIDR REP that destroying @id sends. */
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

/*
 * Allocate the message that destroying @id would send in its current state, before its lock is
 * taken. Returns NULL if none is needed or there is no memory. Uses GFP_NOIO, because block I/O
 * may depend on this connection.
 */
struct cm_msg *cm_id_prealloc_msg(struct cm_id *id)
{
	const struct cm_edge *edge = cm_fsm_edge(READ_ONCE(id->pub.state), CM_IN_DESTROY);

	return edge->actions & (CM_DO_SEND | CM_DO_SEND_DETACHED) ? cm_msg_alloc(GFP_NOIO) : NULL;
}

/**
 * cm_id_close() - take an id out of the protocol, and send its last message
 * @id: the id, which is not closed yet
 * @ret: the handler's return value if that destroys the id, and otherwise 0
 * @prealloc: memory for the last message, or NULL; freed if it is not used
 *
 * Context: The caller holds the id's lock.
 */
void cm_id_close(struct cm_id *id, int ret, struct cm_msg *prealloc)
{
	struct cm_input_args args = { .prealloc = prealloc };
	enum cm_input input = CM_IN_DESTROY;
	const struct cm_edge *edge;
	union cm_mad mad;

	/*
	 * Send nothing in two cases. -ENOMEM for a REQ means that the backlog is full, and the peer
	 * should retry. An XRC target's QP outlives the id that connected it.
	 */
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

/*
 * Release the resources of @id, and drop its initial reference. It must be closed, with no
 * callback running. Sleeps.
 */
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
 * Disconnect the stale id that cm_remote_qp_add() returned, and put it. It leaves the remote QP
 * table now and not at timewait, so that the peer's next attempt is not rejected too. The
 * caller holds no lock.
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
 * ib_create_cm_id() - create an idle id
 * @device: the adapter
 * @cm_handler: called with the id's events, one at a time, in process context
 * @context: for the consumer's own use
 *
 * Context: Sleeps.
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
 * ib_destroy_cm_id() - destroy an id in any state, and notify the peer as the state requires
 * @cm_id: the id
 *
 * Context: Sleeps until a running callback of the id has returned, so it must not be called
 * from that callback. It waits for neither the peer nor the adapter.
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
 * ib_cm_insert_listen() - create a listener, or share an existing one
 * @device: the adapter
 * @cm_handler: the handler; an existing listener is shared only if it has the same handler and
 *	no context
 * @service_id: the service
 *
 * Context: Sleeps.
 * Return: the listener, which must be destroyed once for each call; or an error pointer.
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
