/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Omni-Path's MTUs in the multicast groups of an InfiniBand subnet manager. */
#ifndef SHCA_OPA_SA_H
#define SHCA_OPA_SA_H

#include <linux/types.h>

struct shca_packet;
struct shca_qp;

void shca_opa_sa_translate(const struct shca_qp *qp, struct shca_packet *packet, bool sending);

#endif
