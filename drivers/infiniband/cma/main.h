/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The module's parameters and globals, and the parts that only main.c calls. */
#ifndef CMA_MAIN_H
#define CMA_MAIN_H

#include <linux/compiler.h>

struct ib_sa_client;
struct workqueue_struct;

/* The module's parameters, which may change at any time. */
struct cma_params {
	unsigned int response_timeout_ms;
	unsigned int retries;
};

extern struct cma_params cma_params;

#define cma_param(name)	READ_ONCE(cma_params.name)

/* For the module's own work, which never waits for a consumer. */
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
