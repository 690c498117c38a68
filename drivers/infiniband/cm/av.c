// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Copying and releasing address vectors, with their references to a peer and a GID. */
#include <linux/slab.h>

#include "av.h"
#include "peer.h"

/* Copy @from, which must not be empty, into the empty @to, and take new references. */
void cm_av_copy(struct cm_av *to, const struct cm_av *from)
{
	*to = *from;
	cm_peer_get(to->peer);
	rdma_copy_ah_attr(&to->ah, &from->ah);
}

/* Drop the references of @av and make it empty. It may be empty already. */
void cm_av_clear(struct cm_av *av)
{
	rdma_destroy_ah_attr(&av->ah);
	if (av->peer)
		cm_peer_put(av->peer);
	memset(av, 0, sizeof(*av));
}

void cm_alt_free(struct cm_av *alt)
{
	if (!alt)
		return;
	cm_av_clear(alt);
	kfree(alt);
}
