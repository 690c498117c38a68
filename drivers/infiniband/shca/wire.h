/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Packets as bytes: IBA volume 1, chapters 7 to 9. Pure logic. */
#ifndef SHCA_WIRE_H
#define SHCA_WIRE_H

#include <linux/types.h>

#include <compat/opcodes.h>

#include "counters.h"
#include "uapi/shca_fabric.h"

#define SHCA_OPERATION_BITS	5
/* ib_pack.h has no opcodes for XRC. */
#define SHCA_OPCODE_XRC		0xa0

/* The top three bits of an opcode. */
enum shca_transport {
	SHCA_RC = IB_OPCODE_RC >> SHCA_OPERATION_BITS,
	SHCA_UC = IB_OPCODE_UC >> SHCA_OPERATION_BITS,
	SHCA_UD = IB_OPCODE_UD >> SHCA_OPERATION_BITS,
	SHCA_XRC = SHCA_OPCODE_XRC >> SHCA_OPERATION_BITS,
	SHCA_NR_TRANSPORTS = 8
};

/*
 * The low five bits of an opcode, decoded into flags: one operation, the packet's position in its
 * message, and any immediate data or invalidation.
 */
enum shca_op {
	SHCA_OP_SEND		= 1 << 0,
	SHCA_OP_WRITE		= 1 << 1,
	SHCA_OP_READ		= 1 << 2,
	SHCA_OP_CMP_SWAP	= 1 << 3,
	SHCA_OP_FETCH_ADD	= 1 << 4,
	SHCA_OP_READ_RESPONSE	= 1 << 5,
	SHCA_OP_ATOMIC_ACK	= 1 << 6,
	SHCA_OP_ACK		= 1 << 7,
	SHCA_OP_FIRST		= 1 << 8,
	SHCA_OP_LAST		= 1 << 9,
	SHCA_OP_IMM		= 1 << 10,
	SHCA_OP_INV		= 1 << 11,
	/* Its 8 bytes of data are parsed as a header. The answer is an empty read response. */
	SHCA_OP_ATOMIC_WRITE	= 1 << 12,
	/* The answer is an empty read response. */
	SHCA_OP_FLUSH		= 1 << 13,

	SHCA_OP_ONLY		= SHCA_OP_FIRST | SHCA_OP_LAST,
	SHCA_OP_ATOMIC		= SHCA_OP_CMP_SWAP | SHCA_OP_FETCH_ADD,
	/* Requests with a payload, and requests that need a responder resource. */
	SHCA_OP_SEND_WRITE		= SHCA_OP_SEND | SHCA_OP_WRITE,
	SHCA_OP_RD_ATOMIC		= SHCA_OP_READ | SHCA_OP_ATOMIC | SHCA_OP_ATOMIC_WRITE |
					  SHCA_OP_FLUSH,
	SHCA_OP_RESPONSE	= SHCA_OP_READ_RESPONSE | SHCA_OP_ATOMIC_ACK | SHCA_OP_ACK,
};

/* The syndrome in an AETH. */
enum shca_syndrome {
	SHCA_AETH_ACK		= 0x1f,	/* An ACK with no credit count; lower values are ACKs too */
	SHCA_NAK_RNR		= 0x20,	/* Plus the RNR timer's code */
	SHCA_NAK_PSN_SEQ	= 0x60,
	SHCA_NAK_INVALID_REQ	= 0x61,
	SHCA_NAK_REM_ACCESS	= 0x62,
	SHCA_NAK_REM_OP	= 0x63,
};

/* In a FETH: the placement types, and the selectivity levels other than a range. */
#define SHCA_FETH_GLOBAL	0x01
#define SHCA_FETH_PERSISTENT	0x02
#define SHCA_FETH_PLACEMENT	0x0f
#define SHCA_FETH_WHOLE_MR	0x10
#define SHCA_FETH_LEVEL		0x30

#define SHCA_RNR_TIMER_MASK	0x1f
#define SHCA_24_BITS		0xffffff
#define SHCA_QPN_MULTICAST	SHCA_24_BITS
#define SHCA_MAX_MESSAGE	0x80000000U
#define SHCA_MAX_MTU		4096
#define SHCA_PKEY_FULL		0x8000

/* The transport headers of an XRC atomic, which has the longest. */
#define SHCA_MAX_HEADERS	44
#define SHCA_MAX_LINK_HEADERS	(sizeof(struct shca_lrh) + SHCA_GRH_SIZE)

/* The transport headers. A field means nothing unless the opcode has its header. */
struct shca_hdr {
	u16 op;			/* SHCA_OP_* */
	u8 transport;
	u8 syndrome;
	bool solicited;
	bool ack_req;
	u16 pkey;
	u32 qpn;
	u32 psn;
	u32 length;		/* Of the payload, without padding */
	u32 qkey;
	u32 src_qpn;
	u32 srqn;		/* 0 if there is no XRCETH */
	u32 msn;
	u32 rkey;
	u32 dma_length;
	u64 addr;
	u64 operand;		/* An atomic's swap or add value; in its ACK, the original value */
	u64 compare;
	__be32 imm;
	u32 inv_key;
	u32 feth;
};

/* A packet's addresses. The source is always the packet's sender, also in a received packet. */
struct shca_path {
	u8 sgid[16] __aligned(8);
	u8 dgid[16];
	u32 flow_label;
	u16 slid;		/* In an address handle, only the path bits */
	u16 dlid;
	u16 vlan;
	u16 sgid_index;
	u8 sl;
	u8 tclass;
	u8 hop_limit;
	bool global;		/* The packet has a GRH, or on RoCE an IP header */
	bool local;		/* RoCE: the destination is the sending port */
	bool roce_v1;
	u8 dmac[6];		/* Only RoCE v1 uses it */
};

#define SHCA_NO_VLAN	0xffff

/* Extend a 24-bit @psn to the 32-bit sequence number that is nearest to @near. */
static inline u32 shca_psn_extend(u32 psn, u32 near)
{
	return near + ((s32)((psn - near) << 8) >> 8);
}

static inline bool shca_psn_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

/* How many PSNs @length bytes take. */
static inline u32 shca_psn_count(u32 length, u8 mtu_shift)
{
	return length ? ((length - 1) >> mtu_shift) + 1 : 1;
}

static inline u32 shca_pad(u32 length)
{
	return -length & 3;
}

/* The partition is the same, and at least one side is a full member: IBA 10.9.3. */
static inline bool shca_pkey_match(u16 a, u16 b)
{
	return (a & ~SHCA_PKEY_FULL) && !((a ^ b) & ~SHCA_PKEY_FULL) && (a | b) & SHCA_PKEY_FULL;
}

static inline bool shca_lid_is_multicast(u16 lid)
{
	return lid >= SHCA_LID_MULTICAST && lid != SHCA_LID_PERMISSIVE;
}

bool shca_transport_has_op(u8 transport, u16 op);
u32 shca_hdr_len(const struct shca_hdr *hdr);
u32 shca_transport_len(const struct shca_hdr *hdr);
void shca_hdr_build(const struct shca_hdr *hdr, u8 *bytes);
enum shca_counter shca_hdr_parse(struct shca_hdr *hdr, const u8 *bytes, u32 total);
u32 shca_rnr_delay_us(u8 timer);

u32 shca_link_hdr_len(const struct shca_path *path);
void shca_grh_build(const struct shca_path *path, u8 next_header, u32 length, u8 *bytes);
void shca_grh_parse(struct shca_path *path, const u8 *bytes);
void shca_link_hdr_build(const struct shca_path *path, bool vl15, u32 length, u8 *bytes);
enum shca_counter shca_link_hdr_parse(struct shca_path *path, bool *vl15, u32 *length,
				      const u8 *bytes, u32 available);

#define SHCA_GRH_NEXT_BTH	0x1b

#endif
