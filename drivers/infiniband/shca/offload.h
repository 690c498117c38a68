/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* IPoIB's offloads on a UD QP. */
#ifndef SHCA_OFFLOAD_H
#define SHCA_OFFLOAD_H

#include <linux/types.h>

struct shca_packet;
struct shca_qp;
struct shca_wqe;

/* Each IPoIB frame starts with an EtherType and two bytes of zero. */
#define SHCA_IPOIB_ENCAP_LEN	4

/* What an IB_WR_LSO adds to a send entry. */
struct shca_lso {
	u16 mss;
	u16 header_len;
	u8 header[SHCA_IPOIB_ENCAP_LEN + 60 + 60];	/* Up to the end of TCP's options */
};

u32 shca_offload_packets(const struct shca_qp *qp, const struct shca_wqe *wqe);
bool shca_offload_tx(struct shca_qp *qp, struct shca_wqe *wqe, u32 index,
		     struct shca_packet *packet);
bool shca_offload_rx_csum_ok(struct shca_qp *qp, struct shca_packet *packet);

#endif
