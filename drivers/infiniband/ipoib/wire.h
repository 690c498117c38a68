/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Addresses, frames and private data: RFC 4391 and RFC 4755. Pure logic. */
#ifndef IPOIB_WIRE_H
#define IPOIB_WIRE_H

#include <linux/string.h>
#include <linux/types.h>
#include <linux/unaligned.h>

#define IPOIB_GRH_SIZE		40
/* An EtherType and two bytes of zero. */
#define IPOIB_ENCAP_LEN		4
#define IPOIB_MTU_MIN		72
#define IPOIB_UD_FRAME_MAX	4096
#define IPOIB_CM_FRAME_MAX	65524

#define IPOIB_FLAGS_RC		0x80
#define IPOIB_QPN_MULTICAST	0xffffff
#define IPOIB_PKEY_FULL		0x8000
#define IPOIB_SCOPE_LINK	2
/* Plus the listener's UD QPN. This is Linux's value, which is what peers use. */
#define IPOIB_CM_SERVICE_ID	0x1000000000000000ULL

struct ipoib_addr {
	u8 flags;
	u8 qpn[3];
	u8 gid[16];
};

static inline u32 ipoib_addr_qpn(const struct ipoib_addr *addr)
{
	return get_unaligned_be32(&addr->flags) & IPOIB_QPN_MULTICAST;
}

static inline bool ipoib_addr_equal(const struct ipoib_addr *a, const struct ipoib_addr *b)
{
	return get_unaligned_be32(&a->flags) == get_unaligned_be32(&b->flags) &&
	       get_unaligned_be64(a->gid) == get_unaligned_be64(b->gid) &&
	       get_unaligned_be64(a->gid + 8) == get_unaligned_be64(b->gid + 8);
}

static inline bool ipoib_addr_is_mcast(const struct ipoib_addr *addr)
{
	return addr->gid[0] == 0xff;
}

/* An address of a group that IPv4 or IPv6 maps to, in the scope of @broadcast. */
static inline bool ipoib_addr_is_ip_mcast(const struct ipoib_addr *addr,
					  const struct ipoib_addr *broadcast)
{
	return !memcmp(addr, broadcast, offsetof(struct ipoib_addr, gid[2])) &&
	       (addr->gid[2] == 0x40 || addr->gid[2] == 0x60) && addr->gid[3] == 0x1b;
}

/* A group's address belongs to whichever partition it is used in. */
static inline void ipoib_mcast_addr_set_pkey(struct ipoib_addr *addr, u16 pkey)
{
	put_unaligned_be32(IPOIB_QPN_MULTICAST, &addr->flags);
	put_unaligned_be16(pkey, &addr->gid[4]);
}

static inline u8 ipoib_addr_scope(const struct ipoib_addr *mcast)
{
	return mcast->gid[1] & 0xf;
}

static inline struct ipoib_addr ipoib_broadcast_addr(u16 pkey, u8 scope)
{
	struct ipoib_addr addr = {
		.gid = { 0xff, 0x10 | scope, 0x40, 0x1b, [12] = 0xff, 0xff, 0xff, 0xff },
	};

	ipoib_mcast_addr_set_pkey(&addr, pkey);
	return addr;
}

/* The private data of a REQ and of a REP. */
struct ipoib_cm_data {
	__be32 qpn;		/* Of the sender's UD QP */
	__be32 frame_max;	/* What the sender can receive, with the header */
};

/* The CM's private data is always longer than the terms. */
static inline bool ipoib_cm_data_parse(const u8 *bytes, u32 *qpn, u32 *frame_max)
{
	*qpn = get_unaligned_be32(bytes) & IPOIB_QPN_MULTICAST;
	*frame_max = get_unaligned_be32(bytes + offsetof(struct ipoib_cm_data, frame_max));
	return *qpn > 1 && *qpn != IPOIB_QPN_MULTICAST &&
	       *frame_max >= IPOIB_MTU_MIN + IPOIB_ENCAP_LEN;
}

#endif
