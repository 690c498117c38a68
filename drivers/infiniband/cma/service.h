/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Service record queries, on kernels that have rdma_resolve_ib_service(). */
#ifndef CMA_SERVICE_H
#define CMA_SERVICE_H

#include "id.h"

#ifdef HAVE_RDMA_RESOLVE_IB_SERVICE
void cma_service_work(struct cma_id *id);
void cma_service_cancel(struct cma_id *id);
void cma_service_cleanup(struct cma_id *id);
#else
static inline void cma_service_work(struct cma_id *id) {}
static inline void cma_service_cancel(struct cma_id *id) {}
static inline void cma_service_cleanup(struct cma_id *id) {}
#endif

#endif
