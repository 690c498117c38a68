/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A packet inside the driver: parsed headers, a path, and a reference to the payload. */
#ifndef SHCA_PACKET_H
#define SHCA_PACKET_H

#include <linux/skbuff.h>

#include "mem.h"
#include "wire.h"

struct shca_qp;

struct shca_packet {
	struct shca_hdr hdr;
	struct shca_path path;
	struct shca_mem payload;
	/*
	 * Passed straight to a peer QP on this adapter. It may then carry up to 64 KiB, and so
	 * take many PSNs.
	 */
	bool direct;
	/*
	 * The payload was not copied, through no fault of the receiver: a key of the sender
	 * failed, or a page was absent. The receiver ignores the packet.
	 */
	bool copy_aborted;
	/* A page was absent, at either end. The packet must be tried again. */
	bool page_fault;
};

bool shca_packet_copy_payload(struct shca_packet *packet, const struct shca_mem *to);
struct sk_buff *shca_packet_dup(struct shca_packet *packet);
bool shca_backlog_add(struct shca_qp *qp, struct sk_buff_head *queue, struct shca_packet *packet);
bool shca_backlog_run_one(struct shca_qp *qp, struct sk_buff_head *queue,
			  void (*handler)(struct shca_qp *qp, struct shca_packet *packet));
void shca_backlog_purge(struct shca_qp *qp);

#endif
