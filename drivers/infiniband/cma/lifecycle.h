/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An id's creation, work item and destruction. */
#ifndef CMA_LIFECYCLE_H
#define CMA_LIFECYCLE_H

#include "id.h"

struct cma_dev;

/* create.c */
struct cma_id *cma_id_alloc_child(struct cma_id *parent, enum ib_qp_type qp_type);

/* worker.c */
void cma_id_worker(struct work_struct *work);

/* destroy.c */
void cma_listen_dev_removed(struct cma_dev *dev);
void cma_listen_stop(struct cma_id *id);
void cma_id_cleanup(struct cma_id *id);

#endif
