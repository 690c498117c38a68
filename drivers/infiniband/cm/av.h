/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Addresses and address vectors. */
#ifndef CM_AV_H
#define CM_AV_H

#include <rdma/ib_verbs.h>

#include <compat/compat.h>

struct cm_peer;

/*
 * Who a peer is: on RoCE its GID and ours; on InfiniBand its LID or, on another
 * subnet, its router's LID and its own GID. The rest is 0.
 */
struct cm_addr {
	union ib_gid remote;
	union ib_gid local;
	u64 lid;
};

/**
 * struct cm_av - a way to a peer
 * @peer: held; NULL if there is no way
 * @ah: holds its source GID
 * @pkey_index: of the path's P_Key
 * @ack_timeout: for a QP that uses the path
 */
struct cm_av {
	struct cm_peer *peer;
	struct rdma_ah_attr ah;
	u16 pkey_index;
	u8 ack_timeout;
};

static inline bool cm_same_subnet(const union ib_gid *a, const union ib_gid *b)
{
	return a->global.subnet_prefix == b->global.subnet_prefix;
}

void cm_av_copy(struct cm_av *to, const struct cm_av *from);
void cm_av_clear(struct cm_av *av);
void cm_alt_free(struct cm_av *alt);

#endif
