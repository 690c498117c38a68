/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port of an adapter, and the interface that carries it. */
#ifndef SHCA_PORT_H
#define SHCA_PORT_H

#include <linux/jhash.h>
#include <linux/spinlock.h>
#include <rdma/ib_verbs.h>

#include "fabric.h"

struct shca_dev;
struct shca_netdev_binding;
struct shca_qp;
struct shca_stats;

#define SHCA_MAX_PORTS		2
#define SHCA_ROCE_GIDS		1024
#define SHCA_GID_FILTER_BITS	4096
#define SHCA_IB_PKEYS		64
#define SHCA_NR_VIOLATIONS	3
#define SHCA_PMA_FIELDS		15

/* The state of trap 144. */
struct shca_trap {
	bool pending;		/* The subnet manager has not repressed it yet */
	bool desc_changed;	/* The node's description is among the changes */
	u8 burst;		/* Traps sent since the last 11 s without one */
	u32 tid;			/* The transaction ID, new for each change */
	unsigned long last_sent;	/* In jiffies */
};

/* The fields before @lock are constant after setup, unless their comment says otherwise. */
struct shca_port {
	struct shca_dev *dev;
	u8 num;			/* From 1 */
	__be64 guid;
	struct net_device *netdev;
	struct list_head node;	/* In shca_ports, under shca_ports_mutex */
	bool netdev_gone;	/* NETDEV_UNREGISTER was seen. Under shca_ports_mutex. */
	struct shca_stats __percpu *stats;
	struct shca_qp __rcu *special_qps[2];	/* QP0 and QP1, while they exist */

	/*
	 * Guards writes to the fields below, and is taken with interrupts off. The data path reads
	 * single fields without it.
	 */
	spinlock_t lock;
	enum ib_port_state state;
	u8 phys_state;
	enum ib_mtu max_mtu;	/* The largest that the netdev can carry */
	enum ib_mtu neighbour_mtu;	/* As the subnet manager has set it */
	u32 caps;
	__be64 prefix;
	u16 lid;
	u16 sm_lid;
	u8 lmc;
	u8 sm_sl;
	u8 subnet_timeout;
	u8 mkey_protection;
	u16 mkey_lease;
	__be64 mkey;
	time64_t mkey_expiry;	/* When the M_Key lease ends, or 0 */
	u16 pkeys[SHCA_IB_PKEYS];
	struct shca_trap trap;
	/* The total of each counter when a manager last cleared it. */
	u64 violations_cleared[SHCA_NR_VIOLATIONS];
	u64 pma_cleared[SHCA_PMA_FIELDS];

	union {
		struct shca_fabric fabric;	/* InfiniBand */
		struct {
			struct hlist_head joined;	/* RoCE: its attachments. Under RTNL. */
			/* The binding of @netdev, and under RCU that of each GID's netdev. */
			struct shca_netdev_binding *own_binding;
			struct shca_netdev_binding __rcu *bindings[SHCA_ROCE_GIDS];
			/* Has the bit shca_gid_hash() of each GID that the port has ever had. */
			DECLARE_BITMAP(gid_filter, SHCA_GID_FILTER_BITS);
			/* The netdev that each GID has or had. Only compared, never followed. */
			struct net_device *gid_netdevs[SHCA_ROCE_GIDS];
			u32 gid_nets[SHCA_ROCE_GIDS];	/* Its namespace's cookie */
		};
	};
};

void shca_port_report_event(struct shca_port *port, enum ib_event_type type);
void shca_port_set_state(struct shca_port *port, enum ib_port_state state, u8 phys_state);
u32 shca_port_mbps(struct shca_port *port);

static inline enum ib_mtu shca_port_mtu(const struct shca_port *port)
{
	enum ib_mtu ours = READ_ONCE(port->max_mtu), theirs = READ_ONCE(port->neighbour_mtu);

	return min(ours, theirs);
}

static inline u32 shca_port_mtu_bytes(const struct shca_port *port)
{
	return opa_mtu_enum_to_int((enum opa_mtu)shca_port_mtu(port));
}

/* log2 of the MTU in bytes. As on hfi1, a connected QP uses 8,192 of Omni-Path's 10,240. */
static inline u8 shca_mtu_shift(enum ib_mtu mtu)
{
	return min_t(u8, mtu, OPA_MTU_8192) + 7;
}

static inline bool shca_port_has_lid(const struct shca_port *port, u16 lid)
{
	return lid && !((lid ^ READ_ONCE(port->lid)) >> READ_ONCE(port->lmc));
}

static inline u32 shca_gid_hash(const union ib_gid *gid)
{
	return jhash(gid, sizeof(*gid), 0) % SHCA_GID_FILTER_BITS;
}

#endif
