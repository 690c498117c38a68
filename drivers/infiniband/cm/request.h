/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The duplicate-request cache. */
#ifndef CM_REQUEST_H
#define CM_REQUEST_H

#include "wire.h"

struct cm_dev;
struct cm_id;
struct cm_rx;

bool cm_request_is_duplicate(struct cm_rx *rx, struct cm_id **live, union cm_mad *response);
int cm_request_add(struct cm_id *id, struct cm_rx *rx);
struct cm_id *cm_request_lookup_id(struct cm_dev *dev, __be64 guid, __be32 remote_id);
void cm_request_remove(struct cm_id *id);
void cm_request_cache(struct cm_id *id);
void cm_requests_init(struct cm_dev *dev);
void cm_requests_cleanup(struct cm_dev *dev);

#endif
