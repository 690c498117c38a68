/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The timewait timer. */
#ifndef CM_TIMEWAIT_H
#define CM_TIMEWAIT_H

struct cm_dev;
struct cm_id;

void cm_timewait_enter(struct cm_id *id);
void cm_timewait_cancel(struct cm_id *id);
void cm_timewait_init(struct cm_dev *dev);

#endif
