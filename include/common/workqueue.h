/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The limit for a workqueue whose items peers can queue in any number. */
#ifndef HAWSER_WORKQUEUE_H
#define HAWSER_WORKQUEUE_H

/*
 * Each item that sleeps holds a thread, which takes about 30 KiB. The kernel's default for
 * max_active is no fixed bound on that: it is 256 on Linux 6.12, and 1,024 on 7.2.
 */
#define HAWSER_MAX_ACTIVE	256

#endif
