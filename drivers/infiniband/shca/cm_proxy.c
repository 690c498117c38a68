// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * With SR-IOV on InfiniBand, mlx4's functions share one LID and one QP1, and a proxy in the
 * physical function tells their CM messages apart: see mlx4_ib_multiplex_cm_handler() and
 * mlx4_ib_demux_cm_handler(). This file does to a port's CM messages what that proxy does:
 *
 * - Each local communication ID gets another on the wire, and those count from 0.
 * - A REQ or a SIDR REQ is dropped unless it has the port's GUID where a REQ has its destination.
 * - Any other message for an ID that the proxy does not know is dropped, with no response.
 *
 * The real proxy forgets an ID 30 s after its DREQ or REJ. This one keeps the latest 262,144.
 * QP1's lock guards it.
 */
#include <linux/xarray.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_mad.h>

#include "cm_proxy.h"
#include "mem.h"
#include "packet.h"

#define SHCA_PROXY_IDS		SZ_256K

#define SHCA_CM_REQ		cpu_to_be16(0x10)
#define SHCA_CM_MRA		cpu_to_be16(0x11)
#define SHCA_CM_REJ		cpu_to_be16(0x12)
#define SHCA_CM_REP		cpu_to_be16(0x13)
#define SHCA_CM_SIDR_REQ	cpu_to_be16(0x17)
#define SHCA_CM_SIDR_REP	cpu_to_be16(0x18)

/* The fields of a CM message that the proxy reads. Each is valid only in some messages. */
struct shca_cm_mad {
	struct ib_mad_hdr hdr;
	__be32 sender_id;	/* In a SIDR REP, the receiver's */
	__be32 receiver_id;
	__be16 reserved;
	__be16 rej_reason;
	u8 unused[60];
	union ib_gid dgid;
	u8 rest[144];
};

static_assert(sizeof(struct shca_cm_mad) == IB_MGMT_MAD_SIZE);
static_assert(offsetof(struct shca_cm_mad, dgid) == 0x60);

struct shca_cm_proxy {
	struct xarray wire_ids;		/* By local ID */
	struct xarray local_ids;	/* By the ID on the wire */
	u32 next_id;
	struct shca_cm_mad mad;		/* The message that is passing through */
};

struct shca_cm_proxy *shca_cm_proxy_alloc(void)
{
	struct shca_cm_proxy *proxy = kzalloc(sizeof(*proxy), GFP_KERNEL);

	if (proxy) {
		xa_init(&proxy->wire_ids);
		xa_init(&proxy->local_ids);
	}
	return proxy;
}

/* @proxy may be NULL. */
void shca_cm_proxy_free(struct shca_cm_proxy *proxy)
{
	if (!proxy)
		return;
	xa_destroy(&proxy->wire_ids);
	xa_destroy(&proxy->local_ids);
	kfree(proxy);
}

/* If @packet is a CM message, make proxy->mad its payload and return true. */
static bool shca_cm_proxy_take(struct shca_cm_proxy *proxy, struct shca_packet *packet)
{
	struct shca_mem copy = { .bytes = &proxy->mad };

	if (packet->hdr.length != sizeof(proxy->mad) ||
	    shca_mem_copy(&copy, &packet->payload, sizeof(proxy->mad)) ||
	    proxy->mad.hdr.mgmt_class != IB_MGMT_CLASS_CM)
		return false;
	packet->payload = copy;
	return true;
}

/* Replace *@id by its counterpart in @ids. Returns false if it has none. */
static bool shca_id_translate(struct xarray *ids, __be32 *id)
{
	void *other = xa_load(ids, be32_to_cpu(*id));

	if (other)
		*id = cpu_to_be32(xa_to_value(other));
	return other;
}

/* Give the local *@id the next ID on the wire, and replace it by that. */
static bool shca_id_add(struct shca_cm_proxy *proxy, __be32 *id)
{
	u32 local = be32_to_cpu(*id), wire = proxy->next_id;
	void *oldest = xa_erase(&proxy->local_ids, wire - SHCA_PROXY_IDS);
	gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;

	if (oldest)
		xa_erase(&proxy->wire_ids, xa_to_value(oldest));
	if (xa_is_err(xa_store(&proxy->local_ids, wire, xa_mk_value(local), gfp)) ||
	    xa_is_err(xa_store(&proxy->wire_ids, local, xa_mk_value(wire), gfp)))
		return false;
	*id = cpu_to_be32(proxy->next_id++);
	return true;
}

/* Pass a MAD that QP1 sends through the proxy. Returns false if the proxy drops it. */
bool shca_cm_proxy_tx(struct shca_cm_proxy *proxy, struct shca_packet *packet)
{
	struct shca_cm_mad *mad = &proxy->mad;
	__be16 type;

	if (!shca_cm_proxy_take(proxy, packet))
		return true;
	type = mad->hdr.attr_id;
	if (type == SHCA_CM_SIDR_REP || shca_id_translate(&proxy->wire_ids, &mad->sender_id))
		return true;
	if (type == SHCA_CM_REQ || type == SHCA_CM_REP || type == SHCA_CM_MRA ||
	    type == SHCA_CM_SIDR_REQ)
		return shca_id_add(proxy, &mad->sender_id);
	return type == SHCA_CM_REJ;
}

/* The same for a MAD that QP1 receives, on the port that has @guid. */
bool shca_cm_proxy_rx(struct shca_cm_proxy *proxy, struct shca_packet *packet, __be64 guid)
{
	struct shca_cm_mad *mad = &proxy->mad;
	__be16 type;

	if (!shca_cm_proxy_take(proxy, packet))
		return true;
	type = mad->hdr.attr_id;
	if (type == SHCA_CM_REQ || type == SHCA_CM_SIDR_REQ)
		return mad->dgid.global.interface_id == guid;
	if (shca_id_translate(&proxy->local_ids,
			      type == SHCA_CM_SIDR_REP ? &mad->sender_id : &mad->receiver_id))
		return true;
	return type == SHCA_CM_REJ && mad->rej_reason == cpu_to_be16(IB_CM_REJ_TIMEOUT);
}
