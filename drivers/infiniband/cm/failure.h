/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Recording drops and failures. Each call counts its reason and fires a tracepoint. Unless the
 * reason is CM_WHY_DUPLICATE, it also adds a line to the failures file in debugfs.
 */
#ifndef CM_FAILURE_H
#define CM_FAILURE_H

#include <linux/ktime.h>
#include <rdma/ib_verbs.h>

#include <common/cm_ext.h>
#include <compat/compat.h>

#include "av.h"
#include "wire.h"

struct cm_id;
struct cm_peer;
struct cm_port;
struct cm_rx;
struct seq_file;

#define CM_STATE_NAME_SIZE	16

/* One recorded failure. A field that is not known is 0, or "-" if it is a string. */
struct cm_failure {
	ktime_t at;
	char device[IB_DEVICE_NAME_MAX];
	struct cm_addr peer;
	struct ip_header ends;
	u64 service_id;
	u32 local_id;
	u32 remote_id;
	u32 port;
	u16 code;
	enum cm_reason reason;
	enum cm_type type;
	char state[CM_STATE_NAME_SIZE];
};

void cm_fail_id(const struct cm_id *id, const union cm_mad *mad, enum cm_reason reason);
void cm_fail_port(const struct cm_port *port, const struct cm_peer *peer, const union cm_mad *mad,
		  enum cm_reason reason);
void cm_drop(const struct cm_rx *rx, const struct cm_id *id, enum cm_reason reason);

int cm_failures_show(struct seq_file *seq, void *unused);
int cm_reasons_show(struct seq_file *seq, void *unused);

#endif
