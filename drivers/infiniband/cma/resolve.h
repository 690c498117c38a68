/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Address and route resolution. */
#ifndef CMA_RESOLVE_H
#define CMA_RESOLVE_H

#include "id.h"

void cma_addr_work(struct cma_id *id);
void cma_route_publish(struct cma_id *id);
void cma_route_cleanup(struct cma_id *id);
void cma_route_done(struct cma_id *id, int status);
void cma_route_work(struct cma_id *id);

#endif
