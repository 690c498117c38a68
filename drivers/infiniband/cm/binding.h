/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The listeners of rdma_cm. */
#ifndef CM_BINDING_H
#define CM_BINDING_H

#include <linux/types.h>

struct cm_record;
struct cm_rx;

bool cm_binding_next(unsigned long *index, struct cm_record *r);
bool cm_has_listener_anywhere(const struct cm_rx *rx);

#endif
