/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Events for the netlink family's multicast groups. */
#ifndef CM_MONITOR_H
#define CM_MONITOR_H

#include <linux/types.h>

#include "uapi/hawser_netlink.h"

struct cm_id;
struct cm_record;

void cm_monitor_id(const struct cm_id *id, enum hawser_cmd cmd, bool by_peer);
void cm_monitor_failure(const struct cm_record *failure);
void cm_monitor_flush(void);

#endif
