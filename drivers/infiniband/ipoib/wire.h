/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The wire formats of RFC 4391 and RFC 4755: link addresses, frames and CM private data. These
 * functions use no kernel state, so the fuzz target builds them in user space.
 */
#ifndef IPOIB_WIRE_H
#define IPOIB_WIRE_H

#include <linux/string.h>
#include <linux/types.h>
#include <linux/unaligned.h>

/* Every UD receive buffer starts with room for a Global Route Header. */
#define IPOIB_GRH_SIZE		40
/* The encapsulation header that starts each frame: an EtherType and two bytes of zero. */
#define IPOIB_ENCAP_LEN		4
#define IPOIB_MTU_MIN		72
/*
 * The longest frames, header included: the largest MTU of InfiniBand and of Omni-Path, and an IP
 * MTU of 65,520.
 */
#define IPOIB_IB_FRAME_MAX	4096
#define IPOIB_OPA_FRAME_MAX	10240
#define IPOIB_CM_FRAME_MAX	65524

/* In a link address's flags: the interface accepts RC connections (RFC 4755, section 3.1). */
#define IPOIB_FLAGS_RC		0x80
/* The QPN in every multicast address, and also the mask of a QPN's 24 bits. */
#define IPOIB_QPN_MULTICAST	0xffffff
/* The full-membership bit of a P_Key. */
#define IPOIB_PKEY_FULL		0x8000
/* The link-local scope of an MGID. */
#define IPOIB_SCOPE_LINK	2
/* A listener's service ID is this plus its UD QPN. Peers use Linux's value, so we do too. */
#define IPOIB_CM_SERVICE_ID	0x1000000000000000ULL

/**
 * struct ipoib_addr - A 20-byte IPoIB link address
 * @flags: IPOIB_FLAGS_RC or 0
 * @qpn: the interface's UD QPN, big-endian, or IPOIB_QPN_MULTICAST
 * @gid: the port's GID, or the group's MGID
 */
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

/*
 * Whether @addr is a group that an IPv4 or IPv6 address maps to, in the scope of @broadcast. Such
 * an MGID has the signature 0x401b or 0x601b.
 */
static inline bool ipoib_addr_is_ip_mcast(const struct ipoib_addr *addr,
					  const struct ipoib_addr *broadcast)
{
	return !memcmp(addr, broadcast, offsetof(struct ipoib_addr, gid[2])) &&
	       (addr->gid[2] == 0x40 || addr->gid[2] == 0x60) && addr->gid[3] == 0x1b;
}

/*
 * Put a multicast address in the form used in the partition @pkey: no flags, the multicast QPN, and
 * @pkey in bytes 4 and 5 of the MGID.
 */
static inline void ipoib_mcast_addr_set_pkey(struct ipoib_addr *addr, u16 pkey)
{
	put_unaligned_be32(IPOIB_QPN_MULTICAST, &addr->flags);
	put_unaligned_be16(pkey, &addr->gid[4]);
}

static inline u8 ipoib_addr_scope(const struct ipoib_addr *mcast)
{
	return mcast->gid[1] & 0xf;
}

/* The address of a partition's IPv4 broadcast group. */
static inline struct ipoib_addr ipoib_broadcast_addr(u16 pkey, u8 scope)
{
	struct ipoib_addr addr = {
		.gid = { 0xff, 0x10 | scope, 0x40, 0x1b, [12] = 0xff, 0xff, 0xff, 0xff },
	};

	ipoib_mcast_addr_set_pkey(&addr, pkey);
	return addr;
}

/**
 * struct ipoib_cm_data - The private data of a REQ or a REP (RFC 4755, section 6)
 * @qpn: the sender's UD QPN, in the low 24 bits
 * @frame_max: the Receive MTU: the longest frame that the sender can receive, header included
 */
struct ipoib_cm_data {
	__be32 qpn;
	__be32 frame_max;
};

/*
 * Parse a peer's private data. The CM always supplies more than the 8 bytes that are read.
 *
 * Return: False if the QPN is 0, 1 or the multicast QPN, or if the MTU is below IPOIB_MTU_MIN. Both
 *   outputs are set in either case.
 */
static inline bool ipoib_cm_data_parse(const u8 *bytes, u32 *qpn, u32 *frame_max)
{
	*qpn = get_unaligned_be32(bytes) & IPOIB_QPN_MULTICAST;
	*frame_max = get_unaligned_be32(bytes + offsetof(struct ipoib_cm_data, frame_max));
	return *qpn > 1 && *qpn != IPOIB_QPN_MULTICAST &&
	       *frame_max >= IPOIB_MTU_MIN + IPOIB_ENCAP_LEN;
}

#endif
