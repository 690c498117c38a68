// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An interface's worker. It keeps the interface in the state that the administrator's settings and
 * the port allow, checks the timeouts, and runs the scheduled tasks. fsm.h lists the states.
 *
 * A pending event (schedule.h) carries no data. It only says what to look at again, so such events
 * can be merged and their order does not matter. State changes run under priv->mutex. The worker
 * never takes RTNL, and never waits for a peer or for the SA. A driver's accelerated netdev needs
 * RTNL to be opened or stopped, so the worker leaves that to priv->state_work.
 */
#include <linux/sched/mm.h>
#include <net/rtnetlink.h>
#include <rdma/ib_cache.h>

#include "account.h"
#include "cm_rx.h"
#include "cm_tx.h"
#include "dest.h"
#include "multicast.h"
#include "netdev_sync.h"
#include "path.h"
#include "peer.h"
#include "priv.h"
#include "rx_ring.h"
#include "schedule.h"
#include "stats.h"
#include "verbs.h"
#include "worker.h"
#include "xmit.h"

/*
 * Cancel every join and path query, wait for their callbacks, and free all destinations. bcast_mtu
 * is 0 by now, so the transmit path creates no new ones.
 */
static void ipoib_dests_flush(struct ipoib_priv *priv)
{
	struct ipoib_dest *dest, *next;

	list_for_each_entry(dest, &priv->dests, node) {
		if (ipoib_addr_is_mcast(&dest->addr))
			ipoib_mcast_leave(dest);
		else
			ipoib_path_query_cancel(dest);
	}
	ib_sa_unregister_client(&priv->sa_client);
	list_for_each_entry_safe(dest, next, &priv->dests, node) {
		spin_lock_bh(&priv->lock);
		ipoib_dest_free(dest);
		spin_unlock_bh(&priv->lock);
	}
}

/*
 * Turn the carrier off and drop what depends on the subnet manager: groups, paths, and the
 * connections that we opened along those paths. Accepted connections stay.
 */
static void ipoib_go_offline(struct ipoib_priv *priv)
{
	spin_lock_bh(&priv->lock);
	WRITE_ONCE(priv->bcast_mtu, 0);
	netif_carrier_off(priv->dev);
	spin_unlock_bh(&priv->lock);
	/* mlx5 turns the carrier back on after it has changed its queues, if it was on before. */
	if (priv->accelerated)
		ipoib_netdev_sync_schedule(priv);
	ipoib_cm_tx_close_all(priv);
	ipoib_dests_flush(priv);
}

/* Start the join of the broadcast group. The carrier comes on when that succeeds. */
static void ipoib_go_online(struct ipoib_priv *priv)
{
	ib_sa_register_client(&priv->sa_client);
	ipoib_mc_list_sync(priv);
}

/* Undo ipoib_start(), if that has succeeded. The interface is offline. */
static void ipoib_stop(struct ipoib_priv *priv)
{
	if (!priv->lower_open)
		return;
	priv->lower_open = false;
	/* Wait for the senders that take no lock, and that saw the interface online. */
	if (priv->accelerated)
		synchronize_net();
	priv->lower_ops->ndo_stop(priv->dev);
}

static int ipoib_start(struct ipoib_priv *priv)
{
	struct rdma_netdev *rn = ipoib_rn(priv);
	int err;

	priv->broadcast = ipoib_netdev_broadcast(priv);
	if (rn->set_id)
		rn->set_id(priv->dev, priv->port_attrs.pkey_index);
	err = priv->lower_ops->ndo_open(priv->dev);
	priv->lower_open = !err;
	/* hfi1 leaves a queue stopped that was full when it was closed. */
	if (!err && priv->accelerated && ipoib_has_verbs(priv))
		netif_tx_wake_all_queues(priv->dev);
	return err;
}

/*
 * Apply @event to the interface.
 *
 * Context: priv->mutex held. Sleeps.
 * Return: 0, or the error of a failed start, after which the caller applies IPOIB_IF_ON_STOP.
 */
static int ipoib_if_apply(struct ipoib_priv *priv, enum ipoib_if_event event)
{
	const struct ipoib_edge *edge = ipoib_fsm_edge(&ipoib_if_fsm, priv->state, event);

	lockdep_assert_held(&priv->mutex);
	if (!edge)
		return 0;
	priv->state = edge->next;
	if (edge->actions & IPOIB_IF_DO_GO_OFFLINE)
		ipoib_go_offline(priv);
	if (edge->actions & IPOIB_IF_DO_STOP)
		ipoib_stop(priv);
	if (edge->actions & IPOIB_IF_DO_GO_ONLINE)
		ipoib_go_online(priv);
	return edge->actions & IPOIB_IF_DO_START ? ipoib_start(priv) : 0;
}

static bool ipoib_port_has_gid(struct ipoib_priv *priv, const union ib_gid *gid)
{
	const struct ib_gid_attr *attr;

	attr = rdma_find_gid_by_port(priv->ibdev, gid, IB_GID_TYPE_IB, priv->port, NULL);
	if (!IS_ERR(attr))
		rdma_put_gid_attr(attr);
	return !IS_ERR(attr);
}

/*
 * Read the port's attributes into @attrs, as far as they are known, and set *@active and
 * priv->port_mtu. A parent uses the P_Key at index 0, and a child looks up its own.
 *
 * Return: Whether the port has the interface's GID and P_Key.
 */
static bool ipoib_port_query(struct ipoib_priv *priv, struct ipoib_port_attrs *attrs, bool *active)
{
	__be64 guid = READ_ONCE(priv->admin_guid);
	struct ib_port_attr port;
	bool has_pkey;

	if (priv->parent) {
		attrs->pkey = priv->child_pkey;
		has_pkey = !ib_find_cached_pkey(priv->ibdev, priv->port, attrs->pkey,
						&attrs->pkey_index);
	} else {
		has_pkey = !ib_get_cached_pkey(priv->ibdev, priv->port, 0, &attrs->pkey) &&
			   attrs->pkey & ~IPOIB_PKEY_FULL;
		attrs->pkey |= IPOIB_PKEY_FULL;
	}
	if (rdma_query_gid(priv->ibdev, priv->port, 0, &attrs->gid) ||
	    ib_query_port(priv->ibdev, priv->port, &port))
		return false;
	WRITE_ONCE(priv->port_mtu,
		   clamp_t(int, rdma_mtu_from_attr(priv->ibdev, priv->port, &port), 256,
			   priv->ud_frame_max));
	*active = port.state == IB_PORT_ACTIVE;
	/* An inactive port may report no LID, and usually gets its old one back, so keep ours. */
	attrs->lid = *active ? port.lid : priv->port_attrs.lid;
	if (guid)
		attrs->gid.global.interface_id = guid;
	return has_pkey && ipoib_port_has_gid(priv, &attrs->gid);
}

/*
 * Query the port, and start, stop or restart the interface, or take it online or offline.
 *
 * An interface whose port goes down only goes offline. If it stopped, the DREQs for its accepted
 * connections would be lost, and each sender would have to time out before it could reconnect.
 *
 * Context: priv->mutex held. With @has_rtnl, RTNL and any instance lock are held too.
 */
static void ipoib_update_state(struct ipoib_priv *priv, bool has_rtnl)
{
	struct ipoib_port_attrs attrs = { .gid = priv->port_attrs.gid };
	bool active = false;
	bool may_run = ipoib_port_query(priv, &attrs, &active) && priv->admin_up;
	bool changed, stops;
	int err;

	/* A driver's netdev does not depend on the LID, and is costly to close. */
	if (priv->accelerated && attrs.lid != priv->port_attrs.lid) {
		ipoib_if_apply(priv, IPOIB_IF_ON_PORT_DOWN);
		spin_lock_bh(&priv->lock);
		priv->notify_peers |= priv->admin_up;
		WRITE_ONCE(priv->port_attrs.lid, attrs.lid);
		spin_unlock_bh(&priv->lock);
	}
	changed = memcmp(&attrs, &priv->port_attrs, sizeof(attrs));
	stops = changed || !may_run || priv->must_restart;
	if (priv->accelerated && !has_rtnl &&
	    (priv->state == IPOIB_IF_STOPPED ? changed || (may_run && active) : stops)) {
		ipoib_rtnl_work_schedule(priv, &priv->state_work);
		return;
	}
	priv->must_restart = false;
	if (stops)
		ipoib_if_apply(priv, IPOIB_IF_ON_STOP);
	if (changed) {
		spin_lock_bh(&priv->lock);
		priv->notify_peers |= priv->admin_up;
		priv->port_attrs = attrs;
		spin_unlock_bh(&priv->lock);
		ipoib_netdev_sync_schedule(priv);
	}
	err = may_run && active ? ipoib_if_apply(priv, IPOIB_IF_ON_START) : 0;
	if (err) {
		/* The worker's next run tries again. */
		net_warn_ratelimited("%s: cannot start: %pe\n", priv->dev->name, ERR_PTR(err));
		ipoib_if_apply(priv, IPOIB_IF_ON_STOP);
	}
	ipoib_if_apply(priv, active ? IPOIB_IF_ON_PORT_ACTIVE : IPOIB_IF_ON_PORT_DOWN);
}

/*
 * Schedule each destination that is idle or needs a query or a join. If @sm_changed, first reset
 * the SA backoffs and mark every path stale: a new subnet manager may have reassigned LIDs, and may
 * grant what the old one refused. Groups need nothing more here: ib_core ends every membership with
 * -ENETRESET, and ipoib_mcast_join_failed() then has them joined again.
 */
static void ipoib_dests_scan(struct ipoib_priv *priv, bool sm_changed)
{
	struct ipoib_dest *dest;

	list_for_each_entry_rcu(dest, &priv->dests, node, true) {
		bool mcast = ipoib_addr_is_mcast(&dest->addr);

		spin_lock_bh(&priv->lock);
		if (sm_changed)
			dest->sa_backoff.delay = 0;
		if (sm_changed && !mcast)
			ipoib_peer_mark_stale(dest);
		if (mcast ? ipoib_mcast_needs_work(dest) : ipoib_peer_needs_work(dest))
			ipoib_task_schedule(priv, &dest->task);
		spin_unlock_bh(&priv->lock);
	}
}

/* Handle the events that apply to a started interface. @events is a mask of enum ipoib_event. */
static void ipoib_handle_events(struct ipoib_priv *priv, unsigned long events)
{
	if (events & BIT(IPOIB_EV_UD_SEND_ERROR))
		ipoib_ud_qp_recover(priv);
	if (priv->state == IPOIB_IF_ONLINE &&
	    events & (BIT(IPOIB_EV_MC_LIST) | (priv->mc_list_failed ? BIT(IPOIB_EV_TICK) : 0)))
		ipoib_mc_list_sync(priv);
	if (events & BIT(IPOIB_EV_TICK) && ipoib_has_verbs(priv)) {
		ipoib_cm_tx_tick(priv);
		ipoib_cm_rx_tick(priv);
		ipoib_rx_ring_grow(&priv->ud_ring, priv->ud_ring.max_size);
	}
	if (events & (BIT(IPOIB_EV_TICK) | BIT(IPOIB_EV_SM_CHANGE)))
		ipoib_dests_scan(priv, events & BIT(IPOIB_EV_SM_CHANGE));
}

static struct ipoib_task *ipoib_task_next(struct ipoib_priv *priv)
{
	struct ipoib_task *task;

	spin_lock_bh(&priv->lock);
	task = list_first_entry_or_null(&priv->scheduled, struct ipoib_task, node);
	if (task)
		list_del_init(&task->node);
	spin_unlock_bh(&priv->lock);
	return task;
}

/* The most tasks in one run. The worker then drops the mutex, so that open and stop can get it. */
#define IPOIB_TASK_BUDGET	64

/*
 * Handle the pending events, run the scheduled tasks, and rearm the tick.
 *
 * Context: ipoib_wq. Takes priv->mutex.
 */
static void ipoib_worker(struct work_struct *work)
{
	struct ipoib_priv *priv = container_of(work, struct ipoib_priv, work);
	unsigned long events = xchg(&priv->pending_events, 0);
	int budget = IPOIB_TASK_BUDGET;
	struct ipoib_task *task;
	unsigned int flags;

	if (READ_ONCE(priv->removing))
		return;
	/* Use GFP_NOIO: a file system may be writing pages back through this interface. */
	flags = memalloc_noio_save();
	mutex_lock(&priv->mutex);
	if (priv->state != IPOIB_IF_STOPPED && events & BIT(IPOIB_EV_RESTART)) {
		ipoib_count(priv, NULL, IPOIB_RESTARTED);
		priv->must_restart = true;
	}
	if (events & (BIT(IPOIB_EV_PORT) | BIT(IPOIB_EV_RESTART)) ||
	    (priv->admin_up && priv->state != IPOIB_IF_ONLINE))
		ipoib_update_state(priv, false);
	if (priv->state != IPOIB_IF_STOPPED)
		ipoib_handle_events(priv, events);
	for (; budget && (task = ipoib_task_next(priv)); budget--)
		task->run(priv, task);
	if (!budget)
		queue_work(ipoib_wq, work);
	if (priv->admin_up && !timer_pending(&priv->tick))
		mod_timer(&priv->tick, jiffies + HZ);
	mutex_unlock(&priv->mutex);
	memalloc_noio_restore(flags);
}

static void ipoib_tick(struct timer_list *timer)
{
	struct ipoib_priv *priv = timer_container_of(priv, timer, tick);

	ipoib_post_event(priv, IPOIB_EV_TICK);
}

/* Translate the adapter's events for our port into events for the worker. */
static void ipoib_ib_event_handler(struct ib_event_handler *handler, struct ib_event *event)
{
	struct ipoib_priv *priv = container_of(handler, struct ipoib_priv, event_handler);

	switch (event->event) {
	case IB_EVENT_CLIENT_REREGISTER:
	case IB_EVENT_SM_CHANGE:
	case IB_EVENT_PORT_ACTIVE:
		if (event->element.port_num == priv->port)
			set_bit(IPOIB_EV_SM_CHANGE, &priv->pending_events);
		fallthrough;
	case IB_EVENT_PORT_ERR:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_PKEY_CHANGE:
	case IB_EVENT_GID_CHANGE:
		if (event->element.port_num == priv->port)
			ipoib_post_event(priv, IPOIB_EV_PORT);
		break;
	default:
		break;
	}
}

/*
 * Run ipoib_update_state() in the caller's context, after the interface was created, opened, closed
 * or given a new GUID. The worker is then scheduled, to start the tick.
 *
 * Context: RTNL held, and any instance lock once the netdev is registered. Takes priv->mutex.
 */
void ipoib_update_state_now(struct ipoib_priv *priv)
{
	unsigned int flags = memalloc_noio_save();

	mutex_lock(&priv->mutex);
	priv->admin_up = netif_running(priv->dev);
	ipoib_update_state(priv, true);
	if (priv->admin_up && priv->admin_guid && !ipoib_port_has_gid(priv, &priv->port_attrs.gid))
		netdev_warn(priv->dev, "no carrier until port %u has the GUID %#018llx\n",
			    priv->port, be64_to_cpu(priv->admin_guid));
	mutex_unlock(&priv->mutex);
	memalloc_noio_restore(flags);
	ipoib_post_event(priv, IPOIB_EV_TICK);
}

static void ipoib_state_work(struct work_struct *work)
{
	struct ipoib_priv *priv = container_of(work, struct ipoib_priv, state_work);
	unsigned int flags;

	rtnl_lock();
	netdev_lock_ops(priv->dev);
	flags = memalloc_noio_save();
	mutex_lock(&priv->mutex);
	if (priv->dev->reg_state == NETREG_REGISTERED)
		ipoib_update_state(priv, true);
	mutex_unlock(&priv->mutex);
	memalloc_noio_restore(flags);
	netdev_unlock_ops(priv->dev);
	dev_put(priv->dev);
	rtnl_unlock();
}

/*
 * Set up the locks, the tables, the PD and the queues, and read the port's attributes. The
 * interface is left stopped. A failure leaves nothing to clean up.
 *
 * Context: ndo_init, under RTNL.
 */
int ipoib_priv_init(struct ipoib_priv *priv)
{
	int err;

	mutex_init(&priv->mutex);
	spin_lock_init(&priv->lock);
	spin_lock_init(&priv->ring_lock);
	INIT_WORK(&priv->work, ipoib_worker);
	INIT_WORK(&priv->sync_work, ipoib_netdev_sync_work);
	INIT_WORK(&priv->state_work, ipoib_state_work);
	tasklet_setup(&priv->tx_tasklet, ipoib_tx_tasklet);
	timer_setup(&priv->tick, ipoib_tick, 0);
	INIT_LIST_HEAD(&priv->scheduled);
	INIT_LIST_HEAD(&priv->cm_tx_list);
	INIT_LIST_HEAD(&priv->drain_list);
	__skb_queue_head_init(&priv->too_long);
	__skb_queue_head_init(&priv->requeued);
	priv->ud_frame_max = rdma_core_cap_opa_port(priv->ibdev, priv->port) ? IPOIB_OPA_FRAME_MAX :
									       IPOIB_IB_FRAME_MAX;
	priv->port_mtu = priv->ud_frame_max;

	err = ipoib_accounts_init(priv);
	if (err)
		return err;
	err = ipoib_dest_table_init(priv);
	if (err)
		goto destroy_accounts;
	err = ipoib_cm_rx_table_init(priv);
	if (err)
		goto destroy_dests;
	priv->pd = ib_alloc_pd(priv->ibdev, 0);
	err = PTR_ERR_OR_ZERO(priv->pd);
	if (err)
		goto destroy_cm_rx;
	err = priv->lower_ops->ndo_init(priv->dev);
	if (err)
		goto dealloc_pd;
	priv->qpn = ipoib_addr_qpn((const struct ipoib_addr *)priv->dev->dev_addr);
	INIT_IB_EVENT_HANDLER(&priv->event_handler, priv->ibdev, ipoib_ib_event_handler);
	ib_register_event_handler(&priv->event_handler);
	ipoib_update_state_now(priv);
	return 0;

dealloc_pd:
	ib_dealloc_pd(priv->pd);
destroy_cm_rx:
	rhashtable_destroy(&priv->cm_rx_table);
destroy_dests:
	rhashtable_destroy(&priv->dest_table);
destroy_accounts:
	rhashtable_destroy(&priv->accounts);
	return err;
}

/*
 * Undo ipoib_priv_init(). The interface is down, so it has no destinations or connections.
 *
 * Context: ndo_uninit, under RTNL.
 */
void ipoib_priv_cleanup(struct ipoib_priv *priv)
{
	ib_unregister_event_handler(&priv->event_handler);
	timer_shutdown_sync(&priv->tick);
	WRITE_ONCE(priv->removing, true);
	flush_work(&priv->work);
	tasklet_kill(&priv->tx_tasklet);
	priv->lower_ops->ndo_uninit(priv->dev);
	/* Until the CQs and NAPI were gone, a late completion could still queue the work. */
	cancel_work_sync(&priv->work);
	/* Wait until the address handles are destroyed. */
	if (priv->accelerated)
		rcu_barrier();
	ib_dealloc_pd(priv->pd);
	rhashtable_destroy(&priv->cm_rx_table);
	rhashtable_destroy(&priv->dest_table);
	rhashtable_destroy(&priv->accounts);
}
