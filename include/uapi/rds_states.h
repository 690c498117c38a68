/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The states of a path. The hawser command also includes this list, for their names. */
#ifndef RDS_STATES_H
#define RDS_STATES_H

#define RDS_STATES(S) \
	S(IDLE, "idle", "The path has no link, and no reason to connect.") \
	S(WAITING, "waiting", "The path has no link, and is backing off.") \
	S(CONNECTING, "connecting", "The next link is an attempt of ours.") \
	S(ACCEPTING, "accepting", "The next link is the peer's request, which we have accepted.") \
	S(UP, "up", "A link carries the path's messages.") \
	S(REPLACING, "replacing", "The path is up, and is accepting a replacement link.") \
	S(DEAD, "dead", "The module or the namespace is going away.")

#endif
