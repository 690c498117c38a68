/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Watching the links of an adapter. */
#ifndef CM_LINK_H
#define CM_LINK_H

struct cm_dev;

void cm_links_watch(struct cm_dev *dev);
void cm_links_unwatch(struct cm_dev *dev);

#endif
