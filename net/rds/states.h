/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection's states. The hawser command includes this too. */
#ifndef RDS_STATES_H
#define RDS_STATES_H

#define RDS_STATES(S) \
	S(IDLE, "idle", "It has no link, and nothing to connect for.") \
	S(WAITING, "waiting", "It has no link, and is backing off.") \
	S(CONNECTING, "connecting", "The next link is an attempt of ours.") \
	S(ACCEPTING, "accepting", "The next link is the peer's request, which we have accepted.") \
	S(UP, "up", "A link carries its messages.") \
	S(REPLACING, "replacing", "Up and accepting: the old link serves until the new one does.") \
	S(DEAD, "dead", "Its module or namespace is going.")

#endif
