/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The module's parameters and globals, and the init and cleanup calls of three small files. */
#ifndef CMA_MAIN_H
#define CMA_MAIN_H

#include <linux/compiler.h>

struct ib_sa_client;
struct workqueue_struct;

/* The module parameters. They may change at any time, so read them with cma_param(). */
struct cma_params {
	unsigned int response_timeout_ms;
	unsigned int retries;
};

extern struct cma_params cma_params;

#define cma_param(name)	READ_ONCE(cma_params.name)

/* Runs path queries and frees owners. It never runs a consumer's event handler. */
extern struct workqueue_struct *cma_wq;
extern struct ib_sa_client cma_sa_client;

/* configfs.c */
int cma_configfs_init(void);
void cma_configfs_cleanup(void);

/* debugfs.c */
void cma_debugfs_init(void);
void cma_debugfs_cleanup(void);

/* netevent.c */
int cma_netevents_init(void);
void cma_netevents_cleanup(void);

#endif
