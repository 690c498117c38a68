/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Picking out the netevents that give a valid link-layer address for an IP neighbour. */
#ifndef HAWSER_NEIGHBOUR_H
#define HAWSER_NEIGHBOUR_H

#include <net/neighbour.h>
#include <net/netevent.h>

/*
 * Returns the IPv4 or IPv6 neighbour that @event has updated, if its entry is now valid. Returns
 * NULL for any other event, and for an entry that was flushed or has failed. Any context.
 */
static inline struct neighbour *netevent_valid_neigh(unsigned long event, void *subject)
{
	struct neighbour *neigh = subject;

	if (event != NETEVENT_NEIGH_UPDATE || !(READ_ONCE(neigh->nud_state) & NUD_VALID))
		return NULL;
	return neigh->tbl->family == AF_INET || neigh->tbl->family == AF_INET6 ? neigh : NULL;
}

#endif
