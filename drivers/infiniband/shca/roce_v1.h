/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* RoCE v1. */
#ifndef SHCA_ROCE_V1_H
#define SHCA_ROCE_V1_H

struct shca_packet;
struct shca_tx;

int shca_roce_v1_send(struct shca_tx *tx, struct shca_packet *packet);
void shca_roce_v1_init(void);
void shca_roce_v1_cleanup(void);

#endif
