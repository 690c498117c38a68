/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The history of failures. */
#ifndef CM_HISTORY_H
#define CM_HISTORY_H

#include "record.h"

struct seq_file;

/* A copy of the history, oldest first. */
struct cm_history {
	unsigned int count;
	struct cm_record records[];
};

void cm_history_add(const struct cm_record *r);
struct cm_history *cm_history_copy(void);
int cm_failures_show(struct seq_file *seq, void *unused);
int cm_history_init(void);
void cm_history_exit(void);

#endif
