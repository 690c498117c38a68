/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A peer's address, and the address vector through which a MAD reaches it. */
#ifndef CM_AV_H
#define CM_AV_H

#include <rdma/ib_verbs.h>

#include <compat/compat.h>

struct cm_peer;

/**
 * struct cm_addr - the key of a peer; unused fields are 0, so that its bytes can be compared
 * @remote: the peer's GID, on RoCE and for an InfiniBand peer on another subnet
 * @local: our GID, on RoCE
 * @lid: on InfiniBand, the LID of the peer or of the router to its subnet
 */
struct cm_addr {
	union ib_gid remote;
	union ib_gid local;
	u64 lid;
};

/**
 * struct cm_av - an address vector: all that is needed to send a MAD to a peer
 * @peer: the destination, with a reference; NULL if the vector is empty
 * @ah: address handle attributes, with a reference to the source GID if they have one
 * @guid: the lower half of the destination's GID, or 0 if that is not known
 * @netdev: on RoCE, the source GID's netdev; only compared, never followed
 * @net: the low half of the cookie of that netdev's namespace, which it may leave
 * @pkey_index: index of the path's P_Key
 * @gid_type: on RoCE, the source GID's enum ib_gid_type
 * @ack_timeout: local ACK timeout for a QP that uses the path, as a 5-bit timeout field
 */
struct cm_av {
	struct cm_peer *peer;
	struct rdma_ah_attr ah;
	__be64 guid;
	struct net_device *netdev;
	u32 net;
	u16 pkey_index;
	u8 gid_type;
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
