// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multicast groups. The broadcast group comes first: it gives the link its Q_Key, its
 * MTU and its carrier. A group that the manager has forgotten serves on while it is
 * joined again, so a new manager costs no packet.
 */
#include "account.h"
#include "ah.h"
#include "backoff.h"
#include "dest.h"
#include "dest_send.h"
#include "multicast.h"
#include "netdev_sync.h"
#include "priv.h"
#include "schedule.h"
#include "stats.h"

enum {
	IPOIB_JOIN_FULL_MEMBER = 1,
	IPOIB_JOIN_SENDONLY_NONMEMBER = 4,
	IPOIB_JOIN_SENDONLY_FULL_MEMBER = 8,
};

/* The most send-only joins that one user has the SA working on. */
#define IPOIB_MAX_JOINS		32

#define IPOIB_JOIN_COMP_MASK	(IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID | \
				 IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_JOIN_STATE)
/* With these the manager can make a group that does not exist: RFC 4391, section 10. */
#define IPOIB_CREATE_COMP_MASK	(IB_SA_MCMEMBER_REC_QKEY | IB_SA_MCMEMBER_REC_MTU_SELECTOR | \
				 IB_SA_MCMEMBER_REC_MTU | IB_SA_MCMEMBER_REC_TRAFFIC_CLASS | \
				 IB_SA_MCMEMBER_REC_RATE_SELECTOR | IB_SA_MCMEMBER_REC_RATE | \
				 IB_SA_MCMEMBER_REC_SL | IB_SA_MCMEMBER_REC_FLOW_LABEL | \
				 IB_SA_MCMEMBER_REC_HOP_LIMIT)

static bool ipoib_is_broadcast(const struct ipoib_dest *dest)
{
	return ipoib_addr_equal(&dest->addr, &dest->priv->broadcast);
}

static bool ipoib_mcast_is_listed(const struct ipoib_dest *dest)
{
	return dest->mcast.mc_list_seq == dest->priv->mc_list_seq;
}

/* The link is locked. */
static void ipoib_mcast_schedule(struct ipoib_dest *dest)
{
	if (dest->mcast.throttled)
		list_del_init(&dest->task.node);
	dest->mcast.throttled = false;
	ipoib_task_schedule(dest->priv, &dest->task);
}

/* A user other than the one who is charged sends to it. The link is locked. */
void ipoib_mcast_mark_shared(struct ipoib_dest *dest)
{
	dest->mcast.shared = true;
	if (dest->mcast.throttled)
		ipoib_mcast_schedule(dest);
}

/* Returns whether the group may be joined now. If not, it waits behind its user's others. */
static bool ipoib_join_charge(struct ipoib_dest *dest)
{
	struct ipoib_account *account = dest->account;
	struct ipoib_mcast *mcast = &dest->mcast;
	bool exempt, throttled;

	spin_lock_bh(&dest->priv->lock);
	exempt = mcast->shared || ipoib_mcast_is_listed(dest);
	throttled = !exempt && account->pending_joins == IPOIB_MAX_JOINS;
	if (throttled)
		list_move_tail(&dest->task.node, &account->throttled_joins);
	mcast->throttled = throttled;
	mcast->charged = !exempt && !throttled;
	account->pending_joins += mcast->charged;
	spin_unlock_bh(&dest->priv->lock);
	return !throttled;
}

static void ipoib_join_uncharge(struct ipoib_dest *dest)
{
	spin_lock_bh(&dest->priv->lock);
	dest->account->pending_joins -= dest->mcast.charged;
	dest->mcast.charged = false;
	spin_unlock_bh(&dest->priv->lock);
}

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
		ib_detach_mcast(dest->priv->ud_sq.qp, &gid, dest->mcast.attached_mlid);
	dest->mcast.attached_mlid = 0;
}

static int ipoib_mcast_attach(struct ipoib_dest *dest, u16 lid)
{
	union ib_gid gid = ipoib_addr_gid(&dest->addr);
	int err;

	if (dest->mcast.attached_mlid == lid)
		return 0;
	ipoib_mcast_detach(dest);
	err = ib_attach_mcast(dest->priv->ud_sq.qp, &gid, lid);
	if (!err)
		dest->mcast.attached_mlid = lid;
	return err;
}

/* Waits for the callback, if it runs, and not for the manager. */
static void ipoib_mcast_free_join(struct ipoib_dest *dest)
{
	if (dest->mcast.join)
		ib_sa_free_multicast(dest->mcast.join);
	dest->mcast.join = NULL;
	dest->mcast.result_pending = false;
	ipoib_join_uncharge(dest);
}

void ipoib_mcast_leave(struct ipoib_dest *dest)
{
	ipoib_mcast_free_join(dest);
	ipoib_mcast_detach(dest);
}

static void ipoib_mcast_join_failed(struct ipoib_dest *dest, int err)
{
	struct ipoib_priv *priv = dest->priv;

	ipoib_mcast_free_join(dest);
	/* The core says this of every group when the manager asks for all to be joined again. */
	if (err == -ENETRESET)
		return;
	ipoib_count(priv, &dest->addr, IPOIB_JOIN_FAILED);
	dest->mcast.use_nonmember ^= err == -EINVAL;
	spin_lock_bh(&priv->lock);
	ipoib_backoff_extend(&dest->sa_backoff, HZ / 2,
			     !dest->mcast.full_member ? HZ :
			     ipoib_is_broadcast(dest) ? 4 * HZ : 16 * HZ);
	ipoib_dest_drop_queued(dest, IPOIB_TX_NO_PATH);
	spin_unlock_bh(&priv->lock);
}

static int ipoib_broadcast_join_finish(struct ipoib_priv *priv,
				       const struct ib_sa_mcmember_rec *record)
{
	struct ib_qp_attr attr = { .qkey = be32_to_cpu(record->qkey) };
	int mtu = ib_mtu_enum_to_int(record->mtu), err;

	err = mtu < 0 ? -EPROTO : ib_modify_qp(priv->ud_sq.qp, &attr, IB_QP_QKEY);
	if (err)
		return err;
	priv->bcast_rec = *record;
	spin_lock_bh(&priv->lock);
	priv->qkey = attr.qkey;
	WRITE_ONCE(priv->bcast_mtu, mtu);
	spin_unlock_bh(&priv->lock);
	ipoib_netdev_sync_schedule(priv);
	ipoib_post_event(priv, IPOIB_EV_MC_LIST);
	return 0;
}

static int ipoib_mcast_join_finish(struct ipoib_dest *dest, struct ib_sa_mcmember_rec *record)
{
	struct ipoib_priv *priv = dest->priv;
	struct rdma_ah_attr attr = {};
	struct ipoib_ah *ah;
	int err;

	/* The record is the group's, and may have come with another member's GID. */
	record->port_gid = priv->port_attrs.gid;
	err = dest->mcast.full_member ? ipoib_mcast_attach(dest, be16_to_cpu(record->mlid)) : 0;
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
	ipoib_dest_set_ah(dest, ah);
	spin_unlock_bh(&priv->lock);
	return 0;
}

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
	ipoib_join_uncharge(dest);
	err = err ?: ipoib_mcast_join_finish(dest, &record);
	if (err)
		ipoib_mcast_join_failed(dest, err);
}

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

/* With "umcast", a group that a process has joined on the port is left to that process. */
static bool ipoib_mcast_needs_full_member(struct ipoib_dest *dest)
{
	union ib_gid gid = ipoib_addr_gid(&dest->addr);
	struct ipoib_priv *priv = dest->priv;
	struct ib_sa_mcmember_rec record;

	if (!ipoib_mcast_is_listed(dest))
		return false;
	if (!READ_ONCE(priv->umcast) || dest->mcast.full_member || ipoib_is_broadcast(dest))
		return true;
	/* The port's record joins the states of all who have joined. */
	return ib_sa_get_mcmember_rec(priv->ibdev, priv->port, &gid, &record) ||
	       !(record.join_state & IPOIB_JOIN_FULL_MEMBER);
}

/* A send-only join that failed is tried again only for a further packet. */
static bool ipoib_mcast_needs_join(const struct ipoib_dest *dest)
{
	return !dest->mcast.join && ipoib_backoff_expired(&dest->sa_backoff) &&
	       (ipoib_mcast_is_listed(dest) || dest->ah || !skb_queue_empty_lockless(&dest->queue));
}

bool ipoib_mcast_needs_work(const struct ipoib_dest *dest)
{
	if (!ipoib_mcast_is_listed(dest) && (dest->mcast.full_member || ipoib_dest_is_idle(dest)))
		return true;
	return ipoib_mcast_needs_join(dest);
}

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

	/* A packet may come meanwhile, so this is checked again below. */
	wanted = full_member || !data_race(ipoib_dest_is_idle(dest));
	if (!wanted)
		ipoib_mcast_leave(dest);
	else if (ipoib_mcast_needs_join(dest) && (priv->bcast_mtu || ipoib_is_broadcast(dest)) &&
		 ipoib_join_charge(dest))
		ipoib_mcast_join(dest);

	spin_lock_bh(&priv->lock);
	/* Each run wakes one group, so one that no longer needs its turn passes it on. */
	if (account->pending_joins < IPOIB_MAX_JOINS && !list_empty(&account->throttled_joins))
		ipoib_mcast_schedule(list_first_entry(&account->throttled_joins, struct ipoib_dest,
						      task.node));
	unused = !wanted && ipoib_dest_is_idle(dest) && !ipoib_mcast_is_listed(dest);
	if (unused)
		ipoib_dest_free(dest);
	spin_unlock_bh(&priv->lock);
}

static void ipoib_mc_list_sync_one(struct ipoib_priv *priv, const struct ipoib_addr *addr)
{
	struct ipoib_dest *dest;

	spin_lock(&priv->lock);
	dest = ipoib_dest_lookup_or_alloc(priv, addr, IPOIB_MC_LIST_UID);
	priv->mc_list_failed |= IS_ERR(dest);
	if (!IS_ERR(dest)) {
		dest->mcast.mc_list_seq = priv->mc_list_seq;
		if (!dest->mcast.join || !dest->mcast.full_member)
			ipoib_mcast_schedule(dest);
	}
	spin_unlock(&priv->lock);
}

/* Read the netdev's list. The next tick leaves the groups that are no longer on it. */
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
