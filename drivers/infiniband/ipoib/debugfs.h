/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The debugfs files. */
#ifndef IPOIB_DEBUGFS_H
#define IPOIB_DEBUGFS_H

int ipoib_debugfs_init(void);
void ipoib_debugfs_cleanup(void);

#endif
