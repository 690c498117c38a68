// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * IPoIB's offloads on a UD QP that was created with IB_QP_CREATE_IPOIB_UD_LSO: the checksums of
 * TCP and UDP over IPv4, and TCP segmentation. They make nothing faster, and exist to test
 * IPoIB. Each frame is assembled in qp->offload_frame, under the QP's lock.
 */
#include <linux/tcp.h>
#include <linux/udp.h>
#include <linux/unaligned.h>
#include <net/ip.h>

#include "mem.h"
#include "offload.h"
#include "packet.h"
#include "qp.h"
#include "sq.h"

/* Returns the IPv4 header of a frame that holds one whole TCP or UDP packet, or NULL. */
static struct iphdr *shca_frame_ip(u8 *frame, u32 length)
{
	struct iphdr *ip = (struct iphdr *)(frame + SHCA_IPOIB_ENCAP_LEN);
	u32 transport;

	if (length < SHCA_IPOIB_ENCAP_LEN + sizeof(*ip) || get_unaligned_be16(frame) != ETH_P_IP ||
	    ip->version != IPVERSION || ip->ihl * 4 < sizeof(*ip) || ip_is_fragment(ip))
		return NULL;
	if (ip->protocol != IPPROTO_TCP && ip->protocol != IPPROTO_UDP)
		return NULL;
	transport = ip->protocol == IPPROTO_TCP ? sizeof(struct tcphdr) : sizeof(struct udphdr);
	return length >= SHCA_IPOIB_ENCAP_LEN + ip->ihl * 4 + transport ? ip : NULL;
}

static void *shca_ip_payload(struct iphdr *ip)
{
	return (u8 *)ip + ip->ihl * 4;
}

/* The checksum of the transport's part of a frame of @length bytes. It is 0 if that is intact. */
static __sum16 shca_transport_csum(struct iphdr *ip, u32 length)
{
	length -= SHCA_IPOIB_ENCAP_LEN + ip->ihl * 4;
	return csum_tcpudp_magic(ip->saddr, ip->daddr, length, ip->protocol,
				 csum_partial(shca_ip_payload(ip), length, 0));
}

static void shca_frame_set_csums(struct iphdr *ip, u32 length)
{
	struct tcphdr *tcp = shca_ip_payload(ip);
	struct udphdr *udp = shca_ip_payload(ip);

	ip_send_check(ip);
	if (ip->protocol == IPPROTO_TCP) {
		tcp->check = 0;
		tcp->check = shca_transport_csum(ip, length);
	} else {
		udp->check = 0;
		udp->check = shca_transport_csum(ip, length) ?: CSUM_MANGLED_0;
	}
}

/* Turn a copy of an LSO's headers into those of its segment number @index. */
static void shca_frame_set_segment(struct iphdr *ip, u32 length, u32 index, u32 mss, bool last)
{
	struct tcphdr *tcp = shca_ip_payload(ip);

	ip->tot_len = htons(length - SHCA_IPOIB_ENCAP_LEN);
	be16_add_cpu(&ip->id, index);
	be32_add_cpu(&tcp->seq, index * mss);
	tcp->cwr &= !index;
	tcp->psh &= last;
	tcp->fin &= last;
}

/* How many datagrams a UD QP's send becomes. */
u32 shca_offload_packets(const struct shca_qp *qp, const struct shca_wqe *wqe)
{
	if (wqe->entry.opcode != IB_WR_LSO || !wqe->length)
		return 1;
	return DIV_ROUND_UP(wqe->length, shca_send_entry_lso(&qp->sq, &wqe->entry)->mss);
}

/*
 * If @wqe asks for an offload, make @packet its datagram number @index. Returns false if the send
 * is not one that an adapter could offload.
 */
bool shca_offload_tx(struct shca_qp *qp, struct shca_wqe *wqe, u32 index,
		     struct shca_packet *packet)
{
	const struct shca_lso *lso = shca_send_entry_lso(&qp->sq, &wqe->entry);
	bool is_lso = wqe->entry.opcode == IB_WR_LSO;
	u32 mss = is_lso ? lso->mss : wqe->length, header_len = is_lso ? lso->header_len : 0;
	u32 payload = min(wqe->length - index * mss, mss), length = header_len + payload;
	struct shca_mem from = shca_wqe_mem(qp, wqe, index * mss);
	struct shca_mem to = { .bytes = qp->offload_frame, .offset = header_len };
	struct iphdr *ip;

	if (!is_lso && !(wqe->entry.flags & IB_SEND_IP_CSUM))
		return true;
	if (length > SHCA_MAX_MTU || shca_mem_copy(&to, &from, payload))
		return false;
	memcpy(qp->offload_frame, lso->header, header_len);
	ip = shca_frame_ip(qp->offload_frame, length);
	if (!ip || (is_lso && ip->protocol != IPPROTO_TCP))
		return false;
	if (is_lso)
		shca_frame_set_segment(ip, length, index, mss, index == wqe->psns - 1);
	shca_frame_set_csums(ip, length);
	packet->hdr.op = SHCA_OP_SEND | SHCA_OP_ONLY;
	packet->hdr.length = length;
	packet->payload = (struct shca_mem) { .bytes = qp->offload_frame };
	return true;
}

/* Whether a received datagram is TCP or UDP over IPv4, with both checksums right. */
bool shca_offload_rx_csum_ok(struct shca_qp *qp, struct shca_packet *packet)
{
	struct shca_mem to = { .bytes = qp->offload_frame };
	u32 length = packet->hdr.length;
	struct iphdr *ip;

	if (length > SHCA_MAX_MTU || shca_mem_copy(&to, &packet->payload, length))
		return false;
	ip = shca_frame_ip(qp->offload_frame, length);
	return ip && !ip_fast_csum(ip, ip->ihl) && !shca_transport_csum(ip, length);
}
