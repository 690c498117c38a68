// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Building and parsing headers: the BTH and its extensions, the LRH and the GRH. A parser checks
 * each length before it reads, and returns the counter for what is wrong. This file is pure
 * logic, with no lock, allocation or clock, and the unit tests and the fuzzer build it in user
 * space.
 */
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/unaligned.h>

#include "wire.h"

/* RoCEv2's congestion notification packet: IBA annex A17. IB_OPCODE_CNP is InfiniBand's. */
#define SHCA_OPCODE_CNP_ROCE	(IB_OPCODE_CNP + 1)

static const u16 shca_operations[1 << SHCA_OPERATION_BITS] = {
	[IB_OPCODE_SEND_FIRST] = SHCA_OP_SEND | SHCA_OP_FIRST,
	[IB_OPCODE_SEND_MIDDLE] = SHCA_OP_SEND,
	[IB_OPCODE_SEND_LAST] = SHCA_OP_SEND | SHCA_OP_LAST,
	[IB_OPCODE_SEND_LAST_WITH_IMMEDIATE] = SHCA_OP_SEND | SHCA_OP_LAST | SHCA_OP_IMM,
	[IB_OPCODE_SEND_ONLY] = SHCA_OP_SEND | SHCA_OP_ONLY,
	[IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE] = SHCA_OP_SEND | SHCA_OP_ONLY | SHCA_OP_IMM,
	[IB_OPCODE_RDMA_WRITE_FIRST] = SHCA_OP_WRITE | SHCA_OP_FIRST,
	[IB_OPCODE_RDMA_WRITE_MIDDLE] = SHCA_OP_WRITE,
	[IB_OPCODE_RDMA_WRITE_LAST] = SHCA_OP_WRITE | SHCA_OP_LAST,
	[IB_OPCODE_RDMA_WRITE_LAST_WITH_IMMEDIATE] = SHCA_OP_WRITE | SHCA_OP_LAST | SHCA_OP_IMM,
	[IB_OPCODE_RDMA_WRITE_ONLY] = SHCA_OP_WRITE | SHCA_OP_ONLY,
	[IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE] = SHCA_OP_WRITE | SHCA_OP_ONLY | SHCA_OP_IMM,
	[IB_OPCODE_RDMA_READ_REQUEST] = SHCA_OP_READ | SHCA_OP_ONLY,
	[IB_OPCODE_RDMA_READ_RESPONSE_FIRST] = SHCA_OP_READ_RESPONSE | SHCA_OP_FIRST,
	[IB_OPCODE_RDMA_READ_RESPONSE_MIDDLE] = SHCA_OP_READ_RESPONSE,
	[IB_OPCODE_RDMA_READ_RESPONSE_LAST] = SHCA_OP_READ_RESPONSE | SHCA_OP_LAST,
	[IB_OPCODE_RDMA_READ_RESPONSE_ONLY] = SHCA_OP_READ_RESPONSE | SHCA_OP_ONLY,
	[IB_OPCODE_ACKNOWLEDGE] = SHCA_OP_ACK | SHCA_OP_ONLY,
	[IB_OPCODE_ATOMIC_ACKNOWLEDGE] = SHCA_OP_ATOMIC_ACK | SHCA_OP_ONLY,
	[IB_OPCODE_COMPARE_SWAP] = SHCA_OP_CMP_SWAP | SHCA_OP_ONLY,
	[IB_OPCODE_FETCH_ADD] = SHCA_OP_FETCH_ADD | SHCA_OP_ONLY,
	[IB_OPCODE_SEND_LAST_WITH_INVALIDATE] = SHCA_OP_SEND | SHCA_OP_LAST | SHCA_OP_INV,
	[IB_OPCODE_SEND_ONLY_WITH_INVALIDATE] = SHCA_OP_SEND | SHCA_OP_ONLY | SHCA_OP_INV,
	[IB_OPCODE_FLUSH] = SHCA_OP_FLUSH | SHCA_OP_ONLY,
	[IB_OPCODE_ATOMIC_WRITE] = SHCA_OP_ATOMIC_WRITE | SHCA_OP_ONLY,
};

/* A transport supports an operation that has only @allowed bits, and all @required bits. */
static const struct {
	u16 allowed, required;
} shca_transports[SHCA_NR_TRANSPORTS] = {
	[SHCA_RC] = { U16_MAX },
	[SHCA_XRC] = { U16_MAX },
	[SHCA_UC] = { SHCA_OP_SEND_WRITE | SHCA_OP_ONLY | SHCA_OP_IMM },
	[SHCA_UD] = { SHCA_OP_SEND | SHCA_OP_ONLY | SHCA_OP_IMM, SHCA_OP_ONLY },
};

bool shca_transport_has_op(u8 transport, u16 op)
{
	return op && !(op & ~shca_transports[transport].allowed) &&
	       !(~op & shca_transports[transport].required);
}

static u8 shca_opcode(const struct shca_hdr *hdr)
{
	u8 code = 0;

	while (code < ARRAY_SIZE(shca_operations) - 1 && shca_operations[code] != hdr->op)
		code++;
	return hdr->transport << SHCA_OPERATION_BITS | code;
}

static bool shca_has_xrceth(const struct shca_hdr *hdr)
{
	return hdr->transport == SHCA_XRC && !(hdr->op & SHCA_OP_RESPONSE);
}

static bool shca_has_reth(u16 op)
{
	return op & (SHCA_OP_READ | SHCA_OP_WRITE | SHCA_OP_ATOMIC_WRITE | SHCA_OP_FLUSH) &&
	       op & SHCA_OP_FIRST;
}

static bool shca_has_aeth(u16 op)
{
	return op & SHCA_OP_RESPONSE && op & SHCA_OP_ONLY;
}

/* The bytes from the BTH to the payload. */
u32 shca_hdr_len(const struct shca_hdr *hdr)
{
	return SHCA_BTH_SIZE +
	       (hdr->transport == SHCA_UD ? 8 : 0) +
	       (shca_has_xrceth(hdr) ? 4 : 0) +
	       (hdr->op & SHCA_OP_FLUSH ? 4 : 0) +
	       (shca_has_reth(hdr->op) ? 16 : 0) +
	       (hdr->op & SHCA_OP_ATOMIC ? 28 : 0) +
	       (shca_has_aeth(hdr->op) ? 4 : 0) +
	       (hdr->op & (SHCA_OP_ATOMIC_ACK | SHCA_OP_ATOMIC_WRITE) ? 8 : 0) +
	       (hdr->op & (SHCA_OP_IMM | SHCA_OP_INV) ? 4 : 0);
}

/* The bytes from the BTH to the ICRC. */
u32 shca_transport_len(const struct shca_hdr *hdr)
{
	return shca_hdr_len(hdr) + hdr->length + shca_pad(hdr->length);
}

static __always_inline void shca_write32(u8 **at, u32 value)
{
	put_unaligned_be32(value, *at);
	*at += sizeof(value);
}

static __always_inline void shca_write64(u8 **at, u64 value)
{
	put_unaligned_be64(value, *at);
	*at += sizeof(value);
}

static __always_inline u32 shca_read32(const u8 **at)
{
	*at += sizeof(u32);
	return get_unaligned_be32(*at - sizeof(u32));
}

static __always_inline u64 shca_read64(const u8 **at)
{
	*at += sizeof(u64);
	return get_unaligned_be64(*at - sizeof(u64));
}

#define SHCA_BTH_SOLICITED	0x80
/* Set while a QP is in the Migrated state, which with no alternate path is always. */
#define SHCA_BTH_MIGRATED	0x40
#define SHCA_BTH_PAD_SHIFT	4
#define SHCA_BTH_VERSION	0x0f
#define SHCA_BTH_ACK_REQ	0x80000000

/* Write shca_hdr_len() bytes of transport headers at @at. */
void shca_hdr_build(const struct shca_hdr *hdr, u8 *at)
{
	u8 bits = (hdr->solicited ? SHCA_BTH_SOLICITED : 0) | SHCA_BTH_MIGRATED |
		  shca_pad(hdr->length) << SHCA_BTH_PAD_SHIFT;

	shca_write32(&at, (u32)shca_opcode(hdr) << 24 | bits << 16 | hdr->pkey);
	shca_write32(&at, hdr->qpn & SHCA_24_BITS);
	shca_write32(&at, (hdr->ack_req ? SHCA_BTH_ACK_REQ : 0) | (hdr->psn & SHCA_24_BITS));
	if (hdr->transport == SHCA_UD) {
		shca_write32(&at, hdr->qkey);
		shca_write32(&at, hdr->src_qpn);
	}
	if (shca_has_xrceth(hdr))
		shca_write32(&at, hdr->srqn);
	if (hdr->op & SHCA_OP_FLUSH)
		shca_write32(&at, hdr->feth);
	if (shca_has_reth(hdr->op) || hdr->op & SHCA_OP_ATOMIC) {
		shca_write64(&at, hdr->addr);
		shca_write32(&at, hdr->rkey);
	}
	if (shca_has_reth(hdr->op))
		shca_write32(&at, hdr->dma_length);
	if (shca_has_aeth(hdr->op))
		shca_write32(&at, (u32)hdr->syndrome << 24 | (hdr->msn & SHCA_24_BITS));
	if (hdr->op & (SHCA_OP_ATOMIC | SHCA_OP_ATOMIC_ACK | SHCA_OP_ATOMIC_WRITE))
		shca_write64(&at, hdr->operand);
	if (hdr->op & SHCA_OP_ATOMIC)
		shca_write64(&at, hdr->compare);
	if (hdr->op & SHCA_OP_IMM)
		shca_write32(&at, be32_to_cpu(hdr->imm));
	if (hdr->op & SHCA_OP_INV)
		shca_write32(&at, hdr->inv_key);
}

static void shca_hdr_parse_extended(struct shca_hdr *hdr, const u8 *at)
{
	if (hdr->transport == SHCA_UD) {
		hdr->qkey = shca_read32(&at);
		hdr->src_qpn = shca_read32(&at) & SHCA_24_BITS;
	}
	if (shca_has_xrceth(hdr))
		hdr->srqn = shca_read32(&at) & SHCA_24_BITS;
	if (hdr->op & SHCA_OP_FLUSH)
		hdr->feth = shca_read32(&at) & (SHCA_FETH_PLACEMENT | SHCA_FETH_LEVEL);
	if (shca_has_reth(hdr->op) || hdr->op & SHCA_OP_ATOMIC) {
		hdr->addr = shca_read64(&at);
		hdr->rkey = shca_read32(&at);
	}
	if (shca_has_reth(hdr->op))
		hdr->dma_length = shca_read32(&at);
	if (shca_has_aeth(hdr->op)) {
		hdr->syndrome = *at;
		hdr->msn = shca_read32(&at) & SHCA_24_BITS;
	}
	if (hdr->op & (SHCA_OP_ATOMIC | SHCA_OP_ATOMIC_ACK | SHCA_OP_ATOMIC_WRITE))
		hdr->operand = shca_read64(&at);
	if (hdr->op & SHCA_OP_ATOMIC)
		hdr->compare = shca_read64(&at);
	if (hdr->op & SHCA_OP_IMM)
		hdr->imm = cpu_to_be32(shca_read32(&at));
	if (hdr->op & SHCA_OP_INV)
		hdr->inv_key = shca_read32(&at);
}

/*
 * Parse a packet that has @total bytes from its BTH to its ICRC. This reads at most
 * SHCA_MAX_HEADERS of them from @at.
 */
enum shca_counter shca_hdr_parse(struct shca_hdr *hdr, const u8 *at, u32 total)
{
	u32 overhead;

	if (total < SHCA_BTH_SIZE || shca_pad(total))
		return SHCA_BAD_LENGTH;
	if (at[1] & SHCA_BTH_VERSION)
		return SHCA_BAD_HEADER;
	if (at[0] == IB_OPCODE_CNP || at[0] == SHCA_OPCODE_CNP_ROCE)
		return SHCA_RX_CNP;

	*hdr = (struct shca_hdr) {
		.op = shca_operations[at[0] % ARRAY_SIZE(shca_operations)],
		.transport = at[0] >> SHCA_OPERATION_BITS,
		.solicited = at[1] & SHCA_BTH_SOLICITED,
		.pkey = get_unaligned_be16(at + 2),
		.qpn = get_unaligned_be32(at + 4) & SHCA_24_BITS,
		.ack_req = get_unaligned_be32(at + 8) & SHCA_BTH_ACK_REQ,
		.psn = get_unaligned_be32(at + 8) & SHCA_24_BITS,
	};
	if (!shca_transport_has_op(hdr->transport, hdr->op))
		return SHCA_BAD_OPCODE;

	overhead = shca_hdr_len(hdr) + (at[1] >> SHCA_BTH_PAD_SHIFT & 3);
	if (total < overhead)
		return SHCA_BAD_LENGTH;
	hdr->length = total - overhead;
	if (hdr->length && !(hdr->op & (SHCA_OP_SEND_WRITE | SHCA_OP_READ_RESPONSE)))
		return SHCA_BAD_LENGTH;

	shca_hdr_parse_extended(hdr, at + SHCA_BTH_SIZE);
	return SHCA_OK;
}

/*
 * Decode an RNR NAK's timer, IBA 9.7.5.2.8: codes 1 to 31 are 10, 20, 30, 40, 60, 80, 120 us and
 * so on, and code 0 is the longest, 655 ms.
 */
u32 shca_rnr_delay_us(u8 timer)
{
	u32 step = timer ?: 32;

	return step == 1 ? 10 : (step % 2 ? 15 : 10) << step / 2;
}

/* The bytes from the LRH to the BTH. */
u32 shca_link_hdr_len(const struct shca_path *path)
{
	return sizeof(struct shca_lrh) + (path->global ? SHCA_GRH_SIZE : 0);
}

#define SHCA_GRH_VERSION	6U
#define SHCA_FLOW_LABEL_MASK	0xfffff

/* A GRH, or an IPv6 header, which has the same layout. @length bytes follow it. */
void shca_grh_build(const struct shca_path *path, u8 next_header, u32 length, u8 *at)
{
	shca_write32(&at, SHCA_GRH_VERSION << 28 | path->tclass << 20 |
			  (path->flow_label & SHCA_FLOW_LABEL_MASK));
	shca_write32(&at, length << 16 | next_header << 8 | path->hop_limit);
	memcpy(at, path->sgid, sizeof(path->sgid));
	memcpy(at + sizeof(path->sgid), path->dgid, sizeof(path->dgid));
}

void shca_grh_parse(struct shca_path *path, const u8 *at)
{
	u32 word = shca_read32(&at);

	path->global = true;
	path->tclass = word >> 20;
	path->flow_label = word & SHCA_FLOW_LABEL_MASK;
	path->hop_limit = shca_read32(&at);
	memcpy(path->sgid, at, sizeof(path->sgid));
	memcpy(path->dgid, at + sizeof(path->sgid), sizeof(path->dgid));
}

/* The LRH and any GRH, before @length bytes of transport. */
void shca_link_hdr_build(const struct shca_path *path, bool vl15, u32 length, u8 *at)
{
	struct shca_lrh *lrh = (struct shca_lrh *)at;

	lrh->vl_version = vl15 ? SHCA_VL_MANAGEMENT << 4 : 0;
	lrh->sl_next = path->sl << 4 | (path->global ? SHCA_LRH_NEXT_GRH : SHCA_LRH_NEXT_BTH);
	lrh->dlid = cpu_to_be16(path->dlid);
	lrh->words = cpu_to_be16((shca_link_hdr_len(path) + length + SHCA_ICRC_SIZE) / 4);
	lrh->slid = cpu_to_be16(path->slid);
	if (path->global)
		shca_grh_build(path, SHCA_GRH_NEXT_BTH, length + SHCA_ICRC_SIZE, at + sizeof(*lrh));
}

/*
 * Parse an LRH and any GRH, and return the @length from the BTH to the ICRC. The frame has
 * @available bytes, which may include Ethernet's padding. This reads at most
 * SHCA_MAX_LINK_HEADERS of them from @at.
 */
enum shca_counter shca_link_hdr_parse(struct shca_path *path, bool *vl15, u32 *length,
				      const u8 *at, u32 available)
{
	const struct shca_lrh *lrh = (const struct shca_lrh *)at;
	const u8 *grh = at + sizeof(*lrh);
	u32 total;
	u8 next;

	if (available < sizeof(*lrh))
		return SHCA_BAD_LENGTH;
	next = lrh->sl_next & SHCA_LRH_NEXT_MASK;
	if (lrh->vl_version & 0xf || next < SHCA_LRH_NEXT_BTH)
		return SHCA_BAD_HEADER;

	*vl15 = lrh->vl_version >> 4 == SHCA_VL_MANAGEMENT;
	*path = (struct shca_path) {
		.slid = be16_to_cpu(lrh->slid),
		.dlid = be16_to_cpu(lrh->dlid),
		.sl = lrh->sl_next >> 4,
		.vlan = SHCA_NO_VLAN,
		.global = next == SHCA_LRH_NEXT_GRH,
	};
	total = (be16_to_cpu(lrh->words) & SHCA_LRH_WORDS_MASK) * 4;
	if (total + SHCA_VCRC_SIZE > available ||
	    total < shca_link_hdr_len(path) + SHCA_BTH_SIZE + SHCA_ICRC_SIZE)
		return SHCA_BAD_LENGTH;
	*length = total - shca_link_hdr_len(path) - SHCA_ICRC_SIZE;
	if (!path->global)
		return SHCA_OK;

	if (grh[0] >> 4 != SHCA_GRH_VERSION || grh[6] != SHCA_GRH_NEXT_BTH)
		return SHCA_BAD_HEADER;
	if (get_unaligned_be16(grh + 4) != *length + SHCA_ICRC_SIZE)
		return SHCA_BAD_LENGTH;
	shca_grh_parse(path, grh);
	return SHCA_OK;
}
