// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The invariant CRC (ICRC) of InfiniBand (IBA 7.8.1) and of RoCEv2 (annex A17.3.3), and the CRC
 * of the fabric's own frames. All are Ethernet's CRC-32. Computing one needs no lock and never
 * sleeps.
 */
#include <crypto/hash.h>
#include <linux/crc32.h>
#include <linux/ip.h>
#include <linux/udp.h>
#include <net/ipv6.h>

#include <compat/compat.h>

#include "icrc.h"
#include "wire.h"

/* The CRC's state after the 8 bytes of ones that replace the LRH in RoCEv2's ICRC. */
#define SHCA_ICRC_SEED		0xdebb20e3
/* Below this many bytes, saving the vector registers costs more than PCLMULQDQ gains. */
#define SHCA_CRYPTO_MIN		256

/*
 * crc32_le() uses the CPU's CRC instructions, except on x86 kernels that still have the option
 * CRYPTO_CRC32_PCLMUL, such as 6.1 and 6.12. Those offer PCLMULQDQ only through the crypto API.
 */
#define SHCA_CRC_NEEDS_CRYPTO	IS_ENABLED(CONFIG_CRYPTO_CRC32_PCLMUL)

/* NULL if it is not needed, or if the CPU has no PCLMULQDQ. Constant while adapters exist. */
static struct crypto_shash *shca_crypto;

static u32 shca_crc(u32 crc, const u8 *bytes, u32 length)
{
	SHASH_DESC_ON_STACK(desc, shca_crypto);

	if (!SHCA_CRC_NEEDS_CRYPTO || !shca_crypto || length < SHCA_CRYPTO_MIN)
		return crc32_le(crc, bytes, length);
	desc->tfm = shca_crypto;
	crypto_shash_import(desc, &crc);
	crypto_shash_update(desc, bytes, length);
	crypto_shash_export(desc, &crc);
	return crc;
}

void shca_icrc_init(void)
{
	struct crypto_shash *crypto;

	if (!SHCA_CRC_NEEDS_CRYPTO)
		return;
	/* Name the driver: the generic "crc32" only wraps crc32_le(). Its state is the CRC. */
	crypto = crypto_alloc_shash("crc32-pclmul", 0, 0);
	shca_crypto = IS_ERR(crypto) ? NULL : crypto;
}

void shca_icrc_cleanup(void)
{
	if (SHCA_CRC_NEEDS_CRYPTO)
		crypto_free_shash(shca_crypto);
}

/* Set to ones what routers may change. @headers runs from the IP header through the BTH. */
static void shca_icrc_mask(u8 *headers, u32 ip_size)
{
	struct udphdr *udp = (struct udphdr *)(headers + ip_size);
	struct ipv6hdr *ip6 = (struct ipv6hdr *)headers;
	struct iphdr *ip4 = (struct iphdr *)headers;
	u8 *bth = (u8 *)(udp + 1);

	if (ip_size == sizeof(*ip4)) {
		ip4->tos = U8_MAX;
		ip4->ttl = U8_MAX;
		ip4->check = CSUM_MANGLED_0;
	} else {
		*(__be32 *)ip6 |= IPV6_FLOWINFO_MASK;
		ip6->hop_limit = U8_MAX;
	}
	udp->check = CSUM_MANGLED_0;
	bth[4] = U8_MAX;
}

static u32 shca_crc_skb(u32 crc, struct sk_buff *skb, u32 from, u32 to)
{
	struct skb_seq_state walk;
	const u8 *bytes;
	u32 done, piece;

	if (to <= skb_headlen(skb))
		return shca_crc(crc, skb->data + from, to - from);
	skb_prepare_seq_read(skb, from, to, &walk);
	for (done = 0; (piece = skb_seq_read(done, &bytes, &walk)); done += piece)
		crc = shca_crc(crc, bytes, min(piece, to - from - done));
	return crc;
}

/*
 * The ICRC of a RoCEv2 packet. The BTH is at offset @bth in @skb, and @length bytes, at least a
 * BTH's 12, lie between there and the ICRC. @ip points to the IP and UDP headers, which must be
 * contiguous.
 */
__le32 shca_roce_icrc(struct sk_buff *skb, const u8 *ip, u32 ip_size, u32 bth, u32 length)
{
	u8 headers[sizeof(struct ipv6hdr) + sizeof(struct udphdr) + SHCA_BTH_SIZE] __aligned(8);
	u32 outer = ip_size + sizeof(struct udphdr), crc;

	/* Copies of constant sizes are inlined. */
	if (ip_size == sizeof(struct iphdr) && ip + outer == skb->data + bth &&
	    bth + SHCA_BTH_SIZE <= skb_headlen(skb)) {
		memcpy(headers, ip, sizeof(struct iphdr) + sizeof(struct udphdr) + SHCA_BTH_SIZE);
	} else {
		memcpy(headers, ip, outer);
		skb_copy_bits(skb, bth, headers + outer, SHCA_BTH_SIZE);
	}
	shca_icrc_mask(headers, ip_size);
	crc = crc32_le(SHCA_ICRC_SEED, headers, outer + SHCA_BTH_SIZE);
	return cpu_to_le32(~shca_crc_skb(crc, skb, bth + SHCA_BTH_SIZE, bth + length));
}

/* The ICRC of the first @length bytes of @skb, which start with a GRH and a BTH: IBA A16.3. */
__le32 shca_roce_v1_icrc(struct sk_buff *skb, u32 length)
{
	u8 masked[SHCA_MAX_VARIANT] = { [offsetof(struct shca_lrh, sl_next)] = SHCA_LRH_NEXT_GRH };
	u32 size = SHCA_GRH_SIZE + SHCA_BTH_SIZE;

	skb_copy_bits(skb, 0, masked + sizeof(struct shca_lrh), size);
	shca_headers_mask(masked);
	return cpu_to_le32(~shca_crc_skb(crc32_le(~0, masked, sizeof(masked)), skb, size, length));
}

/*
 * The ICRC of the first @length bytes of @skb. @headers is a linear copy of its LRH, GRH and BTH.
 */
__le32 shca_ib_icrc(struct sk_buff *skb, const u8 *headers, u32 length)
{
	u32 size = shca_headers_size(headers);
	u8 masked[SHCA_MAX_VARIANT];

	shca_headers_mask(memcpy(masked, headers, size));
	return cpu_to_le32(~shca_crc_skb(crc32_le(~0, masked, size), skb, size, length));
}

/*
 * The CRC of a frame's two MACs and @bytes. Over a control frame's body it is that frame's CRC.
 * Over a packet's headers, its first 2 bytes are the VCRC.
 */
__le32 shca_frame_crc(const struct ethhdr *eth, const u8 *bytes, u32 length)
{
	return cpu_to_le32(~crc32_le(crc32_le(~0, (const u8 *)eth, 2 * ETH_ALEN), bytes, length));
}
