/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The layout of a fragment, which is one SEND: a header, then the payload in segments. */
#ifndef RDS_RDMA_FRAG_H
#define RDS_RDMA_FRAG_H

#include <linux/sizes.h>

#include <compat/compat.h>

/* Stock's fragment is one piece, whatever the size of a page. Two of ours use several. */
#define RDS_SEG_SIZE		SZ_4K
#define RDS_LONG_FRAG_SEGS	4
#define RDS_MAX_SGE		(1 + RDS_LONG_FRAG_SEGS)

#endif
