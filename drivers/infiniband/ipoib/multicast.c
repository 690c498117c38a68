// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multicast groups. We join a group as a full member while it is listed, meaning that it is the
 * broadcast group or is on the netdev's multicast list. We join any other group send-only, when a
 * packet is sent to it.
 *
 * The broadcast group is joined first. It gives the interface its Q_Key, its datagram MTU and its
 * carrier, and the parameters of all other joins. When a new subnet manager has forgotten a group,
 * its address handle and QP attachment stay in use while we rejoin, so no packet is lost.
 *
 * Joins and leaves run under priv->mutex. The join callback only stores its result.
 */
#include "account.h"
#include "ah.h"
#include "backoff.h"
#include "dest.h"
#include "dest_send.h"
#include "multicast.h"
#include "netdev_sync.h"
#include "priv.h"
#include "rdma_netdev.h"
#include "schedule.h"
#include "stats.h"

/* The bits of an MCMemberRecord's JoinState. */
enum {
	IPOIB_JOIN_FULL_MEMBER = 1,
	IPOIB_JOIN_SENDONLY_NONMEMBER = 4,
	IPOIB_JOIN_SENDONLY_FULL_MEMBER = 8,
};

/* The most send-only joins that one user may have pending at the SA. */
#define IPOIB_MAX_JOINS		32

/* The components that every join gives. */
#define IPOIB_JOIN_COMP_MASK	(IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID | \
				 IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_JOIN_STATE)
/* With these too, the SA can create a group that does not exist yet: RFC 4391, section 10. */
#define IPOIB_CREATE_COMP_MASK	(IB_SA_MCMEMBER_REC_QKEY | IB_SA_MCMEMBER_REC_MTU_SELECTOR | \
				 IB_SA_MCMEMBER_REC_MTU | IB_SA_MCMEMBER_REC_TRAFFIC_CLASS | \
				 IB_SA_MCMEMBER_REC_RATE_SELECTOR | IB_SA_MCMEMBER_REC_RATE | \
				 IB_SA_MCMEMBER_REC_SL | IB_SA_MCMEMBER_REC_FLOW_LABEL | \
				 IB_SA_MCMEMBER_REC_HOP_LIMIT)

static bool ipoib_is_broadcast(const struct ipoib_dest *dest)
{
	return ipoib_addr_equal(&dest->addr, &dest->priv->broadcast);
}

/* Whether the last ipoib_mc_list_sync() found this group. */
static bool ipoib_mcast_is_listed(const struct ipoib_dest *dest)
{
	return dest->mcast.mc_list_seq == dest->priv->mc_list_seq;
}

/*
 * Count a failed join or a lost membership, drop the queued packets and back off. The delay doubles
 * from 0.5 s, up to 1 s for a send-only join, 4 s for the broadcast group and 16 s for any other.
 */
static void ipoib_mcast_backoff(struct ipoib_dest *dest)
{
	ipoib_count(dest->priv, &dest->addr, IPOIB_JOIN_FAILED);
	ipoib_backoff_extend(&dest->sa_backoff, HZ / 2,
			     !dest->mcast.full_member ? HZ :
			     ipoib_is_broadcast(dest) ? 4 * HZ : 16 * HZ);
	ipoib_dest_drop_queued(dest, IPOIB_TX_NO_PATH);
}

/*
 * Apply @event to the group. ipoib_task_schedule() has no effect on a task that is on a list
 * already, so the task of a throttled group does not run.
 *
 * Context: priv->lock held, and priv->mutex too unless @event is IPOIB_MCAST_ON_UNTHROTTLE.
 * Return: The actions. IPOIB_MCAST_DO_JOIN sleeps, and is left to the caller.
 */
static unsigned int ipoib_mcast_apply(struct ipoib_dest *dest, enum ipoib_mcast_event event)
{
	const struct ipoib_edge *edge = ipoib_fsm_edge(&ipoib_mcast_fsm, dest->mcast.state, event);
	struct ipoib_account *account = dest->account;

	lockdep_assert_held(&dest->priv->lock);
	if (!edge)
		return 0;
	WRITE_ONCE(dest->mcast.state, edge->next);
	if (edge->actions & IPOIB_MCAST_DO_THROTTLE)
		list_move_tail(&dest->task.node, &account->throttled_joins);
	if (edge->actions & IPOIB_MCAST_DO_UNTHROTTLE) {
		list_del_init(&dest->task.node);
		ipoib_task_schedule(dest->priv, &dest->task);
	}
	if (edge->actions & IPOIB_MCAST_DO_CHARGE)
		account->pending_joins++;
	if (edge->actions & IPOIB_MCAST_DO_UNCHARGE)
		account->pending_joins--;
	if (edge->actions & IPOIB_MCAST_DO_BACKOFF)
		ipoib_mcast_backoff(dest);
	return edge->actions;
}

/*
 * A user other than the one charged for this group has sent to it. Stop throttling its join, so
 * that one user's pending joins cannot delay another user's packets.
 *
 * Context: priv->lock held.
 */
void ipoib_mcast_mark_shared(struct ipoib_dest *dest)
{
	dest->mcast.shared = true;
	ipoib_mcast_apply(dest, IPOIB_MCAST_ON_UNTHROTTLE);
}

/*
 * ib_core calls this when a join completes, and again with an error if the membership is lost.
 *
 * Context: ib_core's multicast workqueue. Takes priv->lock.
 */
static int ipoib_mcast_join_callback(int status, struct ib_sa_multicast *join)
{
	struct ipoib_dest *dest = join->context;

	spin_lock_bh(&dest->priv->lock);
	dest->mcast.record = join->rec;
	dest->mcast.status = status;
	dest->mcast.result_pending = true;
	ipoib_task_schedule(dest->priv, &dest->task);
	spin_unlock_bh(&dest->priv->lock);
	return 0;
}

static void ipoib_mcast_detach(struct ipoib_dest *dest)
{
	union ib_gid gid = ipoib_addr_gid(&dest->addr);

	if (dest->mcast.attached_mlid)
		ipoib_ud_detach(dest->priv, &gid, dest->mcast.attached_mlid);
	dest->mcast.attached_mlid = 0;
}

/*
 * Attach the UD QP to the group of @record, in place of any attachment at another MLID. A new
 * Q_Key of the broadcast group needs a new attachment too, which is how a driver learns it.
 */
static int ipoib_mcast_attach(struct ipoib_dest *dest, const struct ib_sa_mcmember_rec *record)
{
	union ib_gid gid = ipoib_addr_gid(&dest->addr);
	bool broadcast = ipoib_is_broadcast(dest);
	u32 qkey = be32_to_cpu(record->qkey);
	u16 lid = be16_to_cpu(record->mlid);
	int err;

	if (dest->mcast.attached_mlid == lid && (!broadcast || qkey == dest->priv->qkey))
		return 0;
	ipoib_mcast_detach(dest);
	err = ipoib_ud_attach(dest->priv, &gid, lid, broadcast ? &qkey : NULL);
	if (!err)
		dest->mcast.attached_mlid = lid;
	return err;
}

/*
 * Cancel the join or give up the membership, but keep the QP attached, and apply @event, which says
 * why. This waits for a running callback, and not for the SA's response.
 */
static void ipoib_mcast_free_join(struct ipoib_dest *dest, enum ipoib_mcast_event event)
{
	if (dest->mcast.join)
		ib_sa_free_multicast(dest->mcast.join);
	dest->mcast.join = NULL;
	spin_lock_bh(&dest->priv->lock);
	dest->mcast.result_pending = false;
	ipoib_mcast_apply(dest, event);
	spin_unlock_bh(&dest->priv->lock);
}

/*
 * Leave the group and detach the UD QP from it. No join callback runs after this returns.
 *
 * Context: priv->mutex held. Sleeps, and takes priv->lock.
 */
void ipoib_mcast_leave(struct ipoib_dest *dest)
{
	ipoib_mcast_free_join(dest, IPOIB_MCAST_ON_LEAVE);
	ipoib_mcast_detach(dest);
}

/*
 * Handle a failed join or a lost membership. ib_core gives every group -ENETRESET when all must be
 * rejoined, and that causes no backoff.
 */
static void ipoib_mcast_join_failed(struct ipoib_dest *dest, int err)
{
	dest->mcast.use_nonmember ^= err == -EINVAL;
	ipoib_mcast_free_join(dest, err == -ENETRESET ? IPOIB_MCAST_ON_RESET :
							IPOIB_MCAST_ON_FAILED);
}

/*
 * Take the Q_Key and the MTU from the broadcast group's record, which allows sending. Then have the
 * carrier turned on and the other listed groups joined.
 */
static int ipoib_broadcast_join_finish(struct ipoib_priv *priv,
				       const struct ib_sa_mcmember_rec *record)
{
	int mtu = rdma_mtu_enum_to_int(priv->ibdev, priv->port, record->mtu), err;
	u32 qkey = be32_to_cpu(record->qkey);

	err = mtu < 0 ? -EPROTO : ipoib_ud_set_qkey(priv, qkey);
	if (err)
		return err;
	priv->bcast_rec = *record;
	spin_lock_bh(&priv->lock);
	priv->qkey = qkey;
	/* hfi1 drops a longer packet. */
	WRITE_ONCE(ipoib_rn(priv)->mtu, mtu - IPOIB_ENCAP_LEN);
	WRITE_ONCE(priv->bcast_mtu, mtu);
	spin_unlock_bh(&priv->lock);
	ipoib_netdev_sync_schedule(priv);
	ipoib_post_event(priv, IPOIB_EV_MC_LIST);
	return 0;
}

/*
 * After a successful join, attach the UD QP if we are a full member, and make the address handle.
 */
static int ipoib_mcast_join_finish(struct ipoib_dest *dest, struct ib_sa_mcmember_rec *record)
{
	struct ipoib_priv *priv = dest->priv;
	struct rdma_ah_attr attr = {};
	struct ipoib_ah *ah;
	int err;

	/* The SA's record may carry the port GID of another member of the group. */
	record->port_gid = priv->port_attrs.gid;
	err = dest->mcast.full_member ? ipoib_mcast_attach(dest, record) : 0;
	if (!err && ipoib_is_broadcast(dest))
		err = ipoib_broadcast_join_finish(priv, record);
	if (!err)
		err = ib_init_ah_from_mcmember(priv->ibdev, priv->port, record, NULL,
					       IB_GID_TYPE_IB, &attr);
	if (err)
		return err;
	ah = ipoib_ah_create(priv, &attr);
	if (!ah)
		return -ENOMEM;
	spin_lock_bh(&priv->lock);
	ipoib_mcast_apply(dest, IPOIB_MCAST_ON_JOINED);
	ipoib_dest_set_ah(dest, ah);
	spin_unlock_bh(&priv->lock);
	return 0;
}

/* Act on the result that the join callback stored, if there is one. */
static void ipoib_mcast_handle_result(struct ipoib_dest *dest)
{
	struct ipoib_mcast *mcast = &dest->mcast;
	struct ib_sa_mcmember_rec record;
	bool pending;
	int err;

	spin_lock_bh(&dest->priv->lock);
	pending = mcast->result_pending;
	mcast->result_pending = false;
	record = mcast->record;
	err = mcast->status;
	spin_unlock_bh(&dest->priv->lock);
	if (!pending)
		return;
	err = err ?: ipoib_mcast_join_finish(dest, &record);
	if (err)
		ipoib_mcast_join_failed(dest, err);
}

/* Start a join. Every group but the broadcast group may be created by it. */
static void ipoib_mcast_join(struct ipoib_dest *dest)
{
	struct ipoib_mcast *mcast = &dest->mcast;
	struct ipoib_priv *priv = dest->priv;
	struct ib_sa_mcmember_rec rec = priv->bcast_rec;
	ib_sa_comp_mask mask = IPOIB_JOIN_COMP_MASK;
	struct ib_sa_multicast *join;

	rec.mgid = ipoib_addr_gid(&dest->addr);
	rec.port_gid = priv->port_attrs.gid;
	rec.pkey = cpu_to_be16(priv->port_attrs.pkey);
	rec.mtu_selector = IB_SA_EQ;
	rec.rate_selector = IB_SA_EQ;
	rec.join_state = mcast->full_member ? IPOIB_JOIN_FULL_MEMBER :
			 mcast->use_nonmember ? IPOIB_JOIN_SENDONLY_NONMEMBER :
						IPOIB_JOIN_SENDONLY_FULL_MEMBER;
	if (!ipoib_is_broadcast(dest))
		mask |= IPOIB_CREATE_COMP_MASK;
	join = ib_sa_join_multicast(&priv->sa_client, priv->ibdev, priv->port, &rec, mask,
				    GFP_KERNEL, ipoib_mcast_join_callback, dest);
	if (IS_ERR(join))
		ipoib_mcast_join_failed(dest, PTR_ERR(join));
	else
		mcast->join = join;
}

/*
 * Join an idle group, or throttle it if its user already has 32 joins pending. Listed and shared
 * groups are exempt from that limit.
 */
static void ipoib_mcast_join_or_throttle(struct ipoib_dest *dest)
{
	unsigned int actions;

	spin_lock_bh(&dest->priv->lock);
	if (dest->mcast.shared || ipoib_mcast_is_listed(dest))
		actions = ipoib_mcast_apply(dest, IPOIB_MCAST_ON_JOIN);
	else if (dest->account->pending_joins == IPOIB_MAX_JOINS)
		actions = ipoib_mcast_apply(dest, IPOIB_MCAST_ON_USER_FULL);
	else
		actions = ipoib_mcast_apply(dest, IPOIB_MCAST_ON_USER_JOIN);
	spin_unlock_bh(&dest->priv->lock);
	if (actions & IPOIB_MCAST_DO_JOIN)
		ipoib_mcast_join(dest);
}

/*
 * Whether to join as a full member. That holds for every listed group, except that with "umcast"
 * set, a group that the port has already joined fully is left to the process that joined it.
 */
static bool ipoib_mcast_needs_full_member(struct ipoib_dest *dest)
{
	union ib_gid gid = ipoib_addr_gid(&dest->addr);
	struct ipoib_priv *priv = dest->priv;
	struct ib_sa_mcmember_rec record;

	if (!ipoib_mcast_is_listed(dest))
		return false;
	if (!READ_ONCE(priv->umcast) || dest->mcast.full_member || ipoib_is_broadcast(dest))
		return true;
	/* ib_core's record has the union of the join states of all the port's members. */
	return ib_sa_get_mcmember_rec(priv->ibdev, priv->port, &gid, &record) ||
	       !(record.join_state & IPOIB_JOIN_FULL_MEMBER);
}

/*
 * Whether to start a join now. A group that is not listed and was never joined needs a queued
 * packet, so its failed join is retried only when another packet is sent.
 */
static bool ipoib_mcast_needs_join(const struct ipoib_dest *dest)
{
	return !ipoib_mcast_has_join(READ_ONCE(dest->mcast.state)) &&
	       ipoib_backoff_expired(&dest->sa_backoff) &&
	       (ipoib_mcast_is_listed(dest) || dest->ah || !skb_queue_empty_lockless(&dest->queue));
}

/*
 * Whether the worker's periodic scan should schedule this group, to leave it or to join it.
 *
 * Context: priv->mutex and priv->lock held.
 */
bool ipoib_mcast_needs_work(const struct ipoib_dest *dest)
{
	if (!ipoib_mcast_is_listed(dest) && (dest->mcast.full_member || ipoib_dest_is_idle(dest)))
		return true;
	return ipoib_mcast_needs_join(dest);
}

/*
 * A group's task. It handles a join's result, leaves or joins as needed, and frees a group that is
 * not listed and has had no packet for 60 s.
 *
 * Context: The worker, with priv->mutex held. Takes priv->lock.
 */
void ipoib_mcast_run(struct ipoib_priv *priv, struct ipoib_task *task)
{
	struct ipoib_dest *dest = container_of(task, struct ipoib_dest, task);
	bool full_member = ipoib_mcast_needs_full_member(dest), wanted, unused;
	struct ipoib_account *account = dest->account;
	struct ipoib_mcast *mcast = &dest->mcast;

	if (full_member != mcast->full_member) {
		ipoib_mcast_leave(dest);
		mcast->full_member = full_member;
	}
	ipoib_mcast_handle_result(dest);

	/* A packet may arrive at any time, so idleness is checked again under the lock below. */
	wanted = full_member || !data_race(ipoib_dest_is_idle(dest));
	if (!wanted)
		ipoib_mcast_leave(dest);
	else if (ipoib_mcast_needs_join(dest) && (priv->bcast_mtu || ipoib_is_broadcast(dest)))
		ipoib_mcast_join_or_throttle(dest);

	spin_lock_bh(&priv->lock);
	/*
	 * Every run releases one throttled group if the account has room. If that group no longer
	 * needs a join, its own run releases the next.
	 */
	if (account->pending_joins < IPOIB_MAX_JOINS && !list_empty(&account->throttled_joins))
		ipoib_mcast_apply(list_first_entry(&account->throttled_joins, struct ipoib_dest,
						   task.node), IPOIB_MCAST_ON_UNTHROTTLE);
	unused = !wanted && ipoib_dest_is_idle(dest) && !ipoib_mcast_is_listed(dest);
	if (unused)
		ipoib_dest_free(dest);
	spin_unlock_bh(&priv->lock);
}

/* Mark the group at @addr as listed, and schedule it unless it has a full-member join already. */
static void ipoib_mc_list_sync_one(struct ipoib_priv *priv, const struct ipoib_addr *addr)
{
	struct ipoib_dest *dest;

	spin_lock(&priv->lock);
	dest = ipoib_dest_lookup_or_alloc(priv, addr, IPOIB_MC_LIST_UID);
	priv->mc_list_failed |= IS_ERR(dest);
	if (!IS_ERR(dest)) {
		dest->mcast.mc_list_seq = priv->mc_list_seq;
		ipoib_mcast_apply(dest, IPOIB_MCAST_ON_UNTHROTTLE);
		if (!ipoib_mcast_has_join(dest->mcast.state) || !dest->mcast.full_member)
			ipoib_task_schedule(priv, &dest->task);
	}
	spin_unlock(&priv->lock);
}

/*
 * Scan the netdev's multicast list: mark the broadcast group and each IP group on the list as
 * listed, and schedule their joins. The next tick leaves the groups that are no longer listed.
 *
 * Context: priv->mutex held. Takes the netdev's address list lock, then priv->lock.
 */
void ipoib_mc_list_sync(struct ipoib_priv *priv)
{
	const struct ipoib_addr *broadcast = &priv->broadcast;
	struct netdev_hw_addr *entry;

	netif_addr_lock_bh(priv->dev);
	priv->mc_list_seq = priv->mc_list_seq + 1 ?: 1;
	priv->mc_list_failed = false;
	ipoib_mc_list_sync_one(priv, broadcast);
	netdev_for_each_mc_addr(entry, priv->dev) {
		if (ipoib_addr_is_ip_mcast((const struct ipoib_addr *)entry->addr, broadcast))
			ipoib_mc_list_sync_one(priv, (const struct ipoib_addr *)entry->addr);
	}
	netif_addr_unlock_bh(priv->dev);
}
