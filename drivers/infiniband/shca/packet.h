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
	/* Handed from QP to QP. It may then stand for many packets, and their PSNs. */
	bool direct;
	/* The sender's keys failed the receiver, which acts as if nothing had come. */
	bool copy_aborted;
	/* The same for an absent page, at either end. */
	bool page_fault;
};

bool shca_packet_copy_payload(struct shca_packet *packet, const struct shca_mem *to);
struct sk_buff *shca_packet_dup(struct shca_packet *packet);
bool shca_backlog_add(struct shca_qp *qp, struct sk_buff_head *queue, struct shca_packet *packet);
bool shca_backlog_run_one(struct shca_qp *qp, struct sk_buff_head *queue,
			  void (*handler)(struct shca_qp *qp, struct shca_packet *packet));
void shca_backlog_purge(struct shca_qp *qp);

#endif
