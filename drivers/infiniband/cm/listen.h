/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The table of listeners. */
#ifndef CM_LISTEN_H
#define CM_LISTEN_H

#include <linux/types.h>

struct cm_dev;
struct cm_id;

struct cm_id *cm_listen_lookup(struct cm_dev *dev, __be64 service_id);
bool cm_listen_unshare(struct cm_id *id);
struct cm_id *cm_listen(struct cm_id *id, __be64 service_id, bool share);

#endif
