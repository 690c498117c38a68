/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Port spaces: which ids are bound to which IP port. */
#ifndef CMA_PORT_SPACE_H
#define CMA_PORT_SPACE_H

#include "id.h"

/* space.c */
typedef bool (*cma_match_fn)(struct cma_id *listener, const void *arg);

int cma_ps_bind(struct cma_id *id);
void cma_ps_unbind(struct cma_id *id);
void cma_ps_set_addr(struct cma_id *id, union cma_addr *field, const void *addr);
void cma_ps_set_reuse(struct cma_id *id, bool reuse);
int cma_ps_add_listener(struct cma_id *id);
void cma_ps_remove_listener(struct cma_id *id);
struct cma_id *cma_ps_get_listener(struct net *net, u64 service_id, cma_match_fn match,
				   const void *arg);
int cma_ps_init(void);
void cma_ps_cleanup(void);

#endif
