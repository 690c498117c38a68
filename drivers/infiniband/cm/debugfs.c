// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The read-only files under ib_cm/ in debugfs: one record on each line, as key=value. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "av.h"
#include "debugfs.h"
#include "device.h"
#include "failure.h"
#include "fsm.h"
#include "history.h"
#include "id.h"
#include "main.h"
#include "names.h"
#include "pace.h"
#include "peer.h"
#include "port.h"
#include "qp_attr.h"
#include "tx.h"
#include "wire.h"

static struct dentry *cm_debugfs_dir;

/*
 * The ids and peers files walk an xarray one page of output at a time, under its lock. The
 * seq_file position is the xarray index.
 */
static void *cm_table_seek(struct xarray *table, loff_t *pos)
{
	unsigned long index = *pos;
	void *entry = *pos <= U32_MAX ? xa_find(table, &index, U32_MAX, XA_PRESENT) : NULL;

	if (entry)
		*pos = index;
	return entry;
}

static void *cm_table_start(struct seq_file *seq, loff_t *pos)
	__acquires(&table->xa_lock)
{
	struct xarray *table = seq->private;

	xa_lock(table);
	return cm_table_seek(table, pos);
}

static void *cm_table_next(struct seq_file *seq, void *entry, loff_t *pos)
{
	++*pos;
	return cm_table_seek(seq->private, pos);
}

static void cm_table_stop(struct seq_file *seq, void *entry)
	__releases(&table->xa_lock)
{
	struct xarray *table = seq->private;

	xa_unlock(table);
}

static int cm_id_show(struct seq_file *seq, void *entry)
{
	static const struct cm_addr no_addr;
	char name[CM_ADDR_NAME_SIZE], src[CM_END_NAME_SIZE], dst[CM_END_NAME_SIZE];
	struct cm_id *id = entry;
	struct cm_peer *peer;
	u64 service_id;

	spin_lock_irq(&id->lock);
	peer = id->av.peer;
	service_id = be64_to_cpu(id->pub.service_id);
	cm_show_adapter(seq, id->pub.device->name);
	seq_printf(seq, "port=%u peer=%s service=0x%016llx ", peer ? peer->port->num : 0,
		   cm_addr_name(peer ? &peer->addr : &no_addr, name), service_id);
	seq_printf(seq, "local_id=0x%08x remote_id=0x%08x state=%s local_qpn=%u remote_qpn=%u ",
		   be32_to_cpu(id->pub.local_id), be32_to_cpu(id->pub.remote_id),
		   cm_state_name(id->pub.state), id->qp_params.local_qpn, id->qp_params.remote_qpn);
	seq_printf(seq, "awaits=%s refs=%u src=%s dst=%s\n",
		   cm_type_name(id->outstanding ? cm_wire_type(&id->outstanding->mad) : CM_NO_TYPE),
		   refcount_read(&id->ref), cm_end_name(&id->ends, service_id, true, src),
		   cm_end_name(&id->ends, service_id, false, dst));
	spin_unlock_irq(&id->lock);
	return 0;
}

static int cm_peer_show(struct seq_file *seq, void *entry)
{
	struct cm_peer *peer = entry;
	struct cm_pace *pace = &peer->pace;
	char name[CM_ADDR_NAME_SIZE];

	spin_lock_irq(&peer->lock);
	pace->margin = ms_to_ktime(cm_param(resend_margin_ms));
	cm_show_adapter(seq, peer->port->dev->ib->name);
	seq_printf(seq, "port=%u peer=%s rtt_us=%lld rto_us=%lld ",
		   peer->port->num, cm_addr_name(&peer->addr, name),
		   ktime_to_us(pace->rtt.srtt), ktime_to_us(cm_pace_connect_rto(pace)));
	seq_printf(seq, "window=%u unconfirmed=%llu resends=%llu losses=%llu\n",
		   pace->cwnd, pace->sent - pace->acked, pace->retransmits, pace->losses);
	spin_unlock_irq(&peer->lock);
	return 0;
}

#define CM_TABLE_FILE(name, show_one)				\
	static const struct seq_operations name##_sops = {	\
		.start = cm_table_start,			\
		.next = cm_table_next,				\
		.stop = cm_table_stop,				\
		.show = show_one,				\
	};							\
	DEFINE_SEQ_ATTRIBUTE(name)

CM_TABLE_FILE(cm_ids, cm_id_show);
CM_TABLE_FILE(cm_peers, cm_peer_show);

static void cm_usage_show_dev(struct cm_dev *dev, void *seq)
{
	u32 num;

	for (num = 1; num <= dev->nr_ports; num++) {
		struct cm_port *port = cm_dev_port(dev, num);

		if (!port)
			continue;
		cm_show_adapter(seq, dev->ib->name);
		seq_printf(seq, "port=%u pending=%d backlog=%d remembered=%u ", num,
			   atomic_read(&dev->pending), atomic_read(&dev->backlog),
			   READ_ONCE(dev->nr_cached));
		seq_printf(seq, "peers=%u deferred=%d unsent=%d posted=%d detached=%d\n",
			   READ_ONCE(port->nr_peers), atomic_read(&port->deferred),
			   atomic_read(&port->unsent), atomic_read(&port->posted),
			   atomic_read(&port->detached));
	}
}

static int cm_usage_show(struct seq_file *seq, void *unused)
{
	cm_dev_for_each(cm_usage_show_dev, seq);
	return 0;
}

DEFINE_SHOW_ATTRIBUTE(cm_usage);
DEFINE_SHOW_ATTRIBUTE(cm_failures);
DEFINE_SHOW_ATTRIBUTE(cm_reasons);

void __init cm_debugfs_init(void)
{
	cm_debugfs_dir = debugfs_create_dir("ib_cm", NULL);
	debugfs_create_file("ids", 0400, cm_debugfs_dir, &cm_ids, &cm_ids_fops);
	debugfs_create_file("peers", 0400, cm_debugfs_dir, &cm_peers, &cm_peers_fops);
	debugfs_create_file("failures", 0400, cm_debugfs_dir, NULL, &cm_failures_fops);
	debugfs_create_file("reasons", 0400, cm_debugfs_dir, NULL, &cm_reasons_fops);
	debugfs_create_file("usage", 0400, cm_debugfs_dir, NULL, &cm_usage_fops);
}

void cm_debugfs_exit(void)
{
	debugfs_remove_recursive(cm_debugfs_dir);
}
