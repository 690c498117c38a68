// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Three debugfs files for each interface, in ipoib/: NAME_mcg lists its groups, NAME_path its peers
 * and NAME_conn its connections. A netdev notifier creates them again when the name changes.
 */
#include <linux/debugfs.h>

#include "backoff.h"
#include "cm_rx.h"
#include "cm_tx.h"
#include "debugfs.h"
#include "dest.h"
#include "netdev.h"
#include "priv.h"

static struct dentry *ipoib_debugfs_root;

/* NAME_mcg and NAME_path keep the stock driver's format, which existing scripts parse. */
static void ipoib_mcast_show(struct seq_file *file, const struct ipoib_dest *dest)
{
	seq_printf(file, "GID: %pI6c\n  created: %10lu\n  queuelen: %9u\n  complete: %9s\n",
		   dest->addr.gid, dest->created, skb_queue_len(&dest->queue),
		   str_yes_no(dest->ah));
	seq_printf(file, "  send_only: %8s\n\n", str_yes_no(!dest->mcast.full_member));
}

static void ipoib_path_show(struct seq_file *file, const struct ipoib_dest *dest)
{
	struct sa_path_rec path = dest->peer.path;
	int rate = ib_rate_to_mbps(path.rate);

	seq_printf(file, "GID: %pI6c\n  complete: %6s\n", dest->addr.gid, str_yes_no(dest->ah));
	if (dest->ah)
		seq_printf(file, "  DLID:     0x%04x\n  SL: %12u\n  rate: %8d.%d Gb/sec\n",
			   be32_to_cpu(sa_path_get_dlid(&path)), path.sl, rate / 1000, rate % 1000);
	seq_putc(file, '\n');
}

/* The line in NAME_conn for a peer that is reached by datagram after a failed connection. */
static void ipoib_ud_fallback_show(struct seq_file *file, const struct ipoib_dest *dest)
{
	const struct ipoib_backoff *backoff = &dest->peer.cm_backoff;

	if (!dest->peer.tx && backoff->delay && dest->peer.ud_fallback)
		seq_printf(file, "way=out peer=%pI6c state=datagram retry_ms=%u\n", dest->addr.gid,
			   ipoib_backoff_expired(backoff) ? 0 :
			   jiffies_to_msecs(backoff->deadline - jiffies));
}

/* Call @show, under priv->lock, for each group if @mcast, or else for each peer. */
static int ipoib_dests_show(struct seq_file *file, bool mcast,
			    void (*show)(struct seq_file *, const struct ipoib_dest *))
{
	struct ipoib_priv *priv = file->private;
	struct ipoib_dest *dest;

	guard(rcu)();
	list_for_each_entry_rcu(dest, &priv->dests, node) {
		spin_lock_bh(&priv->lock);
		if (ipoib_addr_is_mcast(&dest->addr) == mcast)
			show(file, dest);
		spin_unlock_bh(&priv->lock);
	}
	return 0;
}

static int ipoib_mcg_show(struct seq_file *file, void *unused)
{
	return ipoib_dests_show(file, true, ipoib_mcast_show);
}
DEFINE_SHOW_ATTRIBUTE(ipoib_mcg);

static int ipoib_paths_show(struct seq_file *file, void *unused)
{
	return ipoib_dests_show(file, false, ipoib_path_show);
}
DEFINE_SHOW_ATTRIBUTE(ipoib_paths);

static void ipoib_cm_tx_show(struct seq_file *file, const struct ipoib_cm_tx *tx)
{
	spin_lock_bh(&tx->sq.priv->lock);
	seq_printf(file, "way=out peer=%pI6c state=%s qpn=%u mtu=%u sends=%u backlog=%u\n",
		   tx->addr.gid, ipoib_cm_tx_fsm.states[tx->state].name, tx->sq.qp->qp_num,
		   tx->frame_max ? tx->frame_max - IPOIB_ENCAP_LEN : 0, tx->sq.head - tx->sq.tail,
		   skb_queue_len(&tx->sq.backlog));
	spin_unlock_bh(&tx->sq.priv->lock);
}

static int ipoib_conn_show(struct seq_file *file, void *unused)
{
	struct ipoib_priv *priv = file->private;
	struct ipoib_cm_tx *tx;
	struct ipoib_cm_rx *rx;

	/* A connection is removed from its list and freed only under the mutex. */
	guard(mutex)(&priv->mutex);
	list_for_each_entry(tx, &priv->cm_tx_list, node)
		ipoib_cm_tx_show(file, tx);
	list_for_each_entry_rcu(rx, &priv->cm_rx_list, node, true) {
		enum ipoib_cm_rx_state state = READ_ONCE(rx->state);

		if (ipoib_cm_rx_in_setup(state))
			continue;
		seq_printf(file, "way=in peer=%pI6c state=%s srq=%d ring=%u idle_ms=%u\n",
			   rx->addr.gid, state == IPOIB_CM_RX_UP ? "up" : "closing", priv->has_srq,
			   READ_ONCE((priv->has_srq ? &priv->srq_ring : &rx->ring)->size),
			   jiffies_to_msecs(jiffies - READ_ONCE(rx->last_rx)));
	}
	return ipoib_dests_show(file, false, ipoib_ud_fallback_show);
}
DEFINE_SHOW_ATTRIBUTE(ipoib_conn);

static const struct {
	const char *suffix;
	const struct file_operations *fops;
} ipoib_files[] = {
	{ "mcg", &ipoib_mcg_fops }, { "path", &ipoib_paths_fops }, { "conn", &ipoib_conn_fops },
};

/*
 * Returns NULL if the name is taken, as it is by an interface of the same name in another network
 * namespace.
 */
static struct dentry *ipoib_file_create(struct ipoib_priv *priv, int index)
{
	char name[IFNAMSIZ + sizeof("_path")];
	struct dentry *existing;

	snprintf(name, sizeof(name), "%s_%s", priv->dev->name, ipoib_files[index].suffix);
	existing = debugfs_lookup(name, ipoib_debugfs_root);
	dput(existing);
	return existing ? NULL :
	       debugfs_create_file(name, 0444, ipoib_debugfs_root, priv, ipoib_files[index].fops);
}

static int ipoib_debugfs_notify(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct ipoib_priv *priv;
	int i;

	if (!ipoib_is_our_netdev(dev) ||
	    (event != NETDEV_REGISTER && event != NETDEV_CHANGENAME && event != NETDEV_UNREGISTER))
		return NOTIFY_DONE;
	priv = ipoib_priv(dev);
	for (i = 0; i < ARRAY_SIZE(priv->debugfs_files); i++) {
		debugfs_remove(priv->debugfs_files[i]);
		priv->debugfs_files[i] = event == NETDEV_UNREGISTER ? NULL :
					 ipoib_file_create(priv, i);
	}
	return NOTIFY_DONE;
}

static struct notifier_block ipoib_notifier = { .notifier_call = ipoib_debugfs_notify };

int ipoib_debugfs_init(void)
{
	int err = register_netdevice_notifier(&ipoib_notifier);

	if (!err)
		ipoib_debugfs_root = debugfs_create_dir("ipoib", NULL);
	return err;
}

void ipoib_debugfs_cleanup(void)
{
	unregister_netdevice_notifier(&ipoib_notifier);
	debugfs_remove(ipoib_debugfs_root);
}
