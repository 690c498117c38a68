/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Multicast attachments. */
#ifndef SHCA_MCAST_H
#define SHCA_MCAST_H

#include <linux/rhashtable.h>
#include <rdma/ib_verbs.h>

struct shca_dev;
struct shca_path;
struct shca_port;
struct shca_qp;

/* One QP's attachment to one group. Constant while it is in the table, and freed through RCU. */
struct shca_attachment {
	struct rhlist_head node;	/* In dev->attachments */
	union ib_gid group;
	u16 lid;
	struct shca_qp *qp;
	struct shca_port *port;	/* On whose link the group was joined */
	struct list_head qp_node;	/* In qp->attachments */
	struct hlist_node port_node;	/* RoCE: in port->joined */
	struct rcu_head rcu;
};

int shca_mcast_init(struct shca_dev *dev);
struct rhlist_head *shca_mcast_lookup(struct shca_dev *dev, const void *gid);
bool shca_mcast_has_members(struct shca_dev *dev, const struct shca_path *path);
void shca_mcast_detach_all(struct shca_qp *qp);

#endif
