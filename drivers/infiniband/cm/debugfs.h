/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The debugfs files. */
#ifndef CM_DEBUGFS_H
#define CM_DEBUGFS_H

void cm_debugfs_init(void);
void cm_debugfs_exit(void);

#endif
