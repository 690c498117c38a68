// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * /proc/net/rds_connections. It has one line for each connection of the network namespace, and
 * writing a connection's id to it resets that connection.
 */
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/seq_file_net.h>

#include "addr.h"
#include "conn.h"
#include "fsm.h"
#include "path.h"
#include "proc.h"
#include "transport.h"

#define RDS_PROC_NAME	"rds_connections"

/* The seq_file position is a connection id. Returns the first connection at or after it. */
static void *rds_proc_lookup(struct seq_file *seq, loff_t *position)
{
	struct rds_conn *conn;
	unsigned long id;

	xa_for_each_start(&rds_conns, id, conn, *position) {
		if (conn->key.net == seq_file_net(seq)) {
			*position = id;
			return conn;
		}
	}
	return NULL;
}

static void *rds_proc_start(struct seq_file *seq, loff_t *position)
{
	mutex_lock(&rds_conns_lock);
	return rds_proc_lookup(seq, position);
}

static void *rds_proc_next(struct seq_file *seq, void *conn, loff_t *position)
{
	++*position;
	return rds_proc_lookup(seq, position);
}

static void rds_proc_stop(struct seq_file *seq, void *conn)
{
	mutex_unlock(&rds_conns_lock);
}

static int rds_proc_show(struct seq_file *seq, void *entry)
{
	struct rds_conn *conn = entry;
	const struct rds_conn_key *key = &conn->key;
	union rds_sockaddr local, peer;
	struct rds_conn_path *path;
	unsigned int up = 0;

	rds_for_each_path(path, conn)
		up += rds_path_is_up(path);
	path = conn->paths;
	rds_sockaddr_build(&local, &key->local, 0, 0);
	rds_sockaddr_build(&peer, &key->peer, 0, 0);
	seq_printf(seq, "id=%u local=%pISc peer=%pISc scope=%u tos=%u transport=%s passive=%u",
		   conn->id, &local, &peer, key->scope, key->tos, conn->transport->name,
		   key->passive);
	seq_printf(seq, " state=%s reason=%s attempt=%s reconnects=%u brownout_ms=%u lanes=%u\n",
		   rds_state_name(READ_ONCE(path->state)),
		   rds_reason_name(READ_ONCE(path->drop_reason)),
		   rds_reason_name(READ_ONCE(path->fail_reason)), READ_ONCE(path->reconnects),
		   jiffies_to_msecs(READ_ONCE(path->brownout)), up);
	return 0;
}

static const struct seq_operations rds_proc_ops = {
	.start = rds_proc_start,
	.next = rds_proc_next,
	.stop = rds_proc_stop,
	.show = rds_proc_show,
};

static int rds_proc_write(struct file *file, char *text, size_t size)
{
	struct net *net = seq_file_net(file->private_data);
	struct rds_conn *conn;
	u32 id;

	if (!file_ns_capable(file, net->user_ns, CAP_NET_ADMIN))
		return -EPERM;
	if (kstrtou32(strim(text), 10, &id))
		return -EINVAL;
	guard(mutex)(&rds_conns_lock);
	conn = xa_load(&rds_conns, id);
	if (!conn || conn->key.net != net)
		return -ENOENT;
	rds_conn_set_pending(conn, RDS_PENDING_RESET);
	return 0;
}

int rds_proc_add(struct net *net)
{
	return proc_create_net_data_write(RDS_PROC_NAME, 0644, net->proc_net, &rds_proc_ops,
					  rds_proc_write, sizeof(struct seq_net_private), NULL) ?
		       0 : -ENOMEM;
}

void rds_proc_remove(struct net *net)
{
	remove_proc_entry(RDS_PROC_NAME, net->proc_net);
}
