/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An IP neighbour's valid link-layer address, and the netevents that bring one. */
#ifndef HAWSER_NEIGHBOUR_H
#define HAWSER_NEIGHBOUR_H

#include <net/neighbour.h>
#include <net/netevent.h>

/* Copy the neighbour's link-layer address to @addr if it is valid. Returns whether it was. */
static inline bool neigh_read_valid(struct neighbour *neigh, u8 *addr)
{
	bool valid;

	read_lock_bh(&neigh->lock);
	valid = neigh->nud_state & NUD_VALID;
	if (valid)
		neigh_ha_snapshot((char *)addr, neigh, neigh->dev);
	read_unlock_bh(&neigh->lock);
	return valid;
}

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
