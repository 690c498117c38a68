/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a netevent says of a peer. */
#ifndef HAWSER_NEIGHBOUR_H
#define HAWSER_NEIGHBOUR_H

#include <net/neighbour.h>
#include <net/netevent.h>

/* The IP neighbour that @event has located, or NULL. A flushed or failed entry says nothing. */
static inline struct neighbour *located_neighbour(unsigned long event, void *subject)
{
	struct neighbour *neigh = subject;

	if (event != NETEVENT_NEIGH_UPDATE || !(READ_ONCE(neigh->nud_state) & NUD_VALID))
		return NULL;
	return neigh->tbl->family == AF_INET || neigh->tbl->family == AF_INET6 ? neigh : NULL;
}

#endif
