/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The adapter, the limits of its objects, and the interface to its link layer.
 * Documentation/design/shca-design.md describes the driver, and qp.h has the lock order.
 */
#ifndef SHCA_DEVICE_H
#define SHCA_DEVICE_H

#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/netdevice.h>
#include <linux/rhashtable.h>
#include <net/ipv6.h>
#include <net/sock.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include <compat/compat.h>

#include "port.h"
#include "profile.h"

struct shca_attachment;
struct shca_packet;
struct shca_tx;

/* The limits with no profile. */
#define SHCA_MAX_WR		SZ_1M
#define SHCA_MAX_SGE		32
#define SHCA_MAX_INLINE		1024
#define SHCA_MAX_CQE		SZ_2M
/* A resize copies the waiting completions with interrupts off, so their number is limited. */
#define SHCA_MAX_CQE_RESIZE	SZ_64K
#define SHCA_MAX_RD_ATOMIC	128
#define SHCA_MAX_FAST_PAGES	512
#define SHCA_MAX_GROUP_QPS	256

/* The operations of a link layer: RoCEv2 (link_roce.c) or InfiniBand (link_ib.c). */
struct shca_link_ops {
	/* Called before the device is registered, and after it is unregistered. */
	int (*init)(struct shca_port *port);
	void (*cleanup)(struct shca_port *port);
	/* The interface's state or MTU may have changed. */
	void (*netdev_changed)(struct shca_port *port);
	/*
	 * Send a packet, in a tx pass. Returns as shca_tx_send() does, with -EAGAIN if the link
	 * refuses the packet for now.
	 */
	int (*send)(struct shca_tx *tx, struct shca_packet *packet);
	/* Optional: the tx pass is over, so send what has been batched. */
	void (*end_pass)(struct shca_tx *tx);
	/* Write the 40 bytes of GRH that precede a datagram in its receive buffer. */
	void (*build_grh)(const struct shca_packet *packet, u8 *bytes);
	/* Optional: join or leave a multicast group on the netdev. May sleep. */
	int (*set_mcast)(struct shca_attachment *member, bool join);
	/* Optional: a VLAN above the port's interface has been registered. Called under RTNL. */
	void (*vlan_added)(struct shca_port *port, struct net_device *vlan);
	const struct ib_device_ops *verbs;
};

/* The faults that root can inject, as bit numbers. See fault.c. */
enum shca_fault {
	SHCA_FAULT_FATAL,	/* No QP works again */
	SHCA_FAULT_UD_SEND,	/* The next send of a UD QP fails, and clears this */
};

/* An adapter. A field is constant after setup unless its comment names a lock. */
struct shca_dev {
	struct ib_device ib;
	const struct shca_link_ops *link;
	bool is_ib;
	struct shca_profile profile;
	struct platform_device *parent;
	unsigned long faults;	/* A bit for each enum shca_fault; atomic */

	/* Each of these tables has its own lock. */
	struct rhashtable qps;	/* By QPN, without QP0 and QP1; read under RCU */
	struct rhashtable regions;	/* By the top 24 bits of the key; read under RCU */
	struct xarray ahs;	/* Processes' address handles, by number */
	struct xarray xrc_srqs;	/* By SRQ number */
	u32 next_srqn;		/* Under the lock of xrc_srqs */
	struct rhltable attachments;	/* Multicast attachments, by MGID; read under RCU */
	struct mutex attach_mutex;	/* Guards changes to attachments */

	struct shca_port ports[SHCA_MAX_PORTS];
};

#define to_shca_dev(device)	container_of(device, struct shca_dev, ib)

extern const struct shca_link_ops shca_roce_link, shca_ib_link;

int shca_netdev_event(struct notifier_block *block, unsigned long event, void *info);
int shca_dev_add(const char *name, struct net_device *netdevs[SHCA_MAX_PORTS],
		 const struct shca_link_ops *link, bool with_srq);

/* @number must be valid. */
static inline struct shca_port *to_shca_port(struct ib_device *device, u32 number)
{
	return &to_shca_dev(device)->ports[number - 1];
}

#define shca_for_each_port(dev, port) \
	for (port = (dev)->ports; port < (dev)->ports + (dev)->ib.phys_port_cnt; port++)

static inline bool shca_has_quirk(const struct shca_dev *dev, enum shca_quirk quirk)
{
	return unlikely(dev->profile.quirks & quirk);
}

static inline bool shca_has_feature(const struct shca_dev *dev, enum shca_feature feature)
{
	return unlikely(dev->profile.features & feature);
}

/* Wait for as long as the profile's firmware takes for a command. */
static inline void shca_firmware_command(const struct shca_dev *dev)
{
	might_sleep();
	if (dev->profile.command_us)
		fsleep(dev->profile.command_us);
}

static inline bool shca_has_fault(const struct shca_dev *dev, enum shca_fault fault)
{
	return unlikely(test_bit(fault, &dev->faults));
}

/* The largest MTU of a port, as an enum ib_mtu or an enum opa_mtu. */
static inline enum ib_mtu shca_dev_max_mtu(const struct shca_dev *dev)
{
	return shca_has_feature(dev, SHCA_FEATURE_OPA) ? (enum ib_mtu)OPA_MTU_10240 : IB_MTU_4096;
}

static inline u16 shca_pkey_tbl_len(const struct shca_dev *dev)
{
	return dev->is_ib ? SHCA_IB_PKEYS : 1;
}

/* Whether a packet may leave. RoCE leaves that to the network stack. */
static inline bool shca_port_can_send(const struct shca_port *port, bool vl15)
{
	return !port->dev->is_ib ||
	       READ_ONCE(port->state) >= (vl15 ? IB_PORT_INIT : IB_PORT_ACTIVE);
}

#endif
