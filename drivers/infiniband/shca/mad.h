/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An adapter's management agents: the SMA (sma.c), its trap (trap.c) and the PMA (pma.c). */
#ifndef SHCA_MAD_H
#define SHCA_MAD_H

#include <rdma/ib_mad.h>

struct ib_smp;
struct shca_port;

/* sma.c */
int shca_sma_process_mad(struct shca_port *port, int mad_flags, const struct ib_mad *in,
			 struct ib_mad *out);

/* pma.c */
int shca_pma_process_mad(struct shca_port *port, const struct ib_mad *request,
			 struct ib_mad *reply);

/* trap.c */
void shca_trap_schedule(struct shca_port *port, bool desc_changed);
bool shca_trap_repress(struct shca_port *port, const struct ib_smp *smp);
void shca_trap_send(struct shca_port *port);

#endif
