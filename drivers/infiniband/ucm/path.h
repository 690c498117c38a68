/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A path as a program gives and gets it: a PathRecord in the subnet administrator's format. */
#ifndef UCM_PATH_H
#define UCM_PATH_H

#include <rdma/ib_sa.h>
#include <rdma/ib_user_sa.h>

/* A primary path that serves the CM's messages and the data, in both directions. */
#define UCM_PATH_FLAGS	(IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL)

/* A selector and the 6-bit value that it qualifies, which share a byte. */
static inline u32 ucm_path_selected(u8 selector, u8 value)
{
	return (selector & 0x3) << 6 | (value & 0x3f);
}

/*
 * Write @rec, which is not of type OPA, to @data (IBTA 15.2.5.16). The result is that of
 * ib_sa_pack_path(), which interprets a table of fields and takes 1,200 instructions.
 */
static inline void ucm_path_pack(const struct sa_path_rec *rec, struct ib_path_rec_data *data)
{
	__be32 *words = (__force __be32 *)data->path_rec;

	data->flags = UCM_PATH_FLAGS;
	data->reserved = 0;
	memcpy(&words[0], &rec->service_id, sizeof(rec->service_id));
	memcpy(&words[2], &rec->dgid, sizeof(rec->dgid));
	memcpy(&words[6], &rec->sgid, sizeof(rec->sgid));
	words[10] = htonl((u32)ntohs(rec->ib.dlid) << 16 | ntohs(rec->ib.slid));
	words[11] = htonl((u32)rec->ib.raw_traffic << 31 |
			  (ntohl(rec->flow_label) & IB_GRH_FLOWLABEL_MASK) << 8 | rec->hop_limit);
	words[12] = htonl((u32)rec->traffic_class << 24 | (rec->reversible & 0x1) << 23 |
			  (rec->numb_path & 0x7f) << 16 | ntohs(rec->pkey));
	words[13] = htonl((u32)ntohs(rec->qos_class) << 20 | (rec->sl & 0xf) << 16 |
			  ucm_path_selected(rec->mtu_selector, rec->mtu) << 8 |
			  ucm_path_selected(rec->rate_selector, rec->rate));
	words[14] = htonl(ucm_path_selected(rec->packet_life_time_selector,
					    rec->packet_life_time) << 24 | rec->preference << 16);
	words[15] = 0;
}

#endif
