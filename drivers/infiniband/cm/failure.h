/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Recording drops and failures. Each call counts its reason and fires a tracepoint. Unless the
 * reason is CM_WHY_DUPLICATE, it also goes into the history and to the monitors.
 */
#ifndef CM_FAILURE_H
#define CM_FAILURE_H

#include <common/cm_ext.h>
#include <compat/compat.h>

#include "wire.h"

struct cm_id;
struct cm_peer;
struct cm_port;
struct cm_rx;
struct seq_file;

void cm_fail_id(const struct cm_id *id, const union cm_mad *mad, enum cm_reason reason);
void cm_fail_port(const struct cm_port *port, struct cm_peer *peer, const union cm_mad *mad,
		  enum cm_reason reason);
void cm_drop(const struct cm_rx *rx, const struct cm_id *id, enum cm_reason reason);

unsigned long cm_reason_count(unsigned int reason);
int cm_reasons_show(struct seq_file *seq, void *unused);

#endif
