/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Path record queries, on InfiniBand. */
#ifndef CMA_PATH_H
#define CMA_PATH_H

#include "id.h"

int cma_path_resolve(struct cma_id *id);
void cma_path_cancel(struct cma_id *id);
int cma_path_table_alloc(struct cma_port *port);
void cma_path_table_free(struct cma_port *port);

#endif
