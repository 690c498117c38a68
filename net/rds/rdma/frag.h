/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The layout of a fragment, which is one SEND: a header, then the payload in segments. */
#ifndef RDS_RDMA_FRAG_H
#define RDS_RDMA_FRAG_H

#include <linux/sizes.h>

#include <compat/compat.h>

/*
 * A segment is 4 KiB whatever the page size, and takes one SGE. A fragment has one segment to or
 * from a stock peer, and up to four between two Hawser hosts.
 */
#define RDS_SEG_SIZE		SZ_4K
#define RDS_LONG_FRAG_SEGS	4
#define RDS_MAX_SGE		(1 + RDS_LONG_FRAG_SEGS)

#endif
