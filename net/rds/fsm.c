// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The transition table of a path. This file takes no lock, allocates nothing and reads no clock,
 * so the unit tests and the manual's generator run it in user space.
 */
#include "fsm.h"

#define RDS_END_ALL	(RDS_DO_CLOSE | RDS_DO_ABORT_NEXT)
#define RDS_SWAP	(RDS_DO_ABORT_NEXT | RDS_DO_ACCEPT)
#define RDS_RETRY	(RDS_DO_ABORT_NEXT | RDS_DO_BACKOFF)
#define RDS_DROP	(RDS_DO_CLOSE | RDS_DO_BACKOFF)

/*
 * A request replaces a working link only once the new link is established, so a late duplicate
 * request cannot close it. Stock rejects any request that crosses its own attempt, so our attempt
 * always yields to an unnumbered request.
 */
static const struct rds_edge rds_edges[RDS_NR_STATES][RDS_NR_EVENTS] = {
	[RDS_IDLE] = {
		[RDS_ON_DEMAND]      = { RDS_CONNECTING, RDS_DO_CONNECT },
		[RDS_ON_REQUEST]     = { RDS_ACCEPTING, RDS_DO_ACCEPT },
		[RDS_ON_UNNUMBERED]  = { RDS_ACCEPTING, RDS_DO_ACCEPT },
		[RDS_ON_DESTROY]     = { RDS_DEAD },
	},
	[RDS_WAITING] = {
		[RDS_ON_UNWANTED]    = { RDS_IDLE },
		[RDS_ON_BACKOFF_END] = { RDS_CONNECTING, RDS_DO_CONNECT },
		[RDS_ON_RETRY_NOW]   = { RDS_CONNECTING, RDS_DO_CONNECT },
		[RDS_ON_REQUEST]     = { RDS_ACCEPTING, RDS_DO_ACCEPT },
		[RDS_ON_UNNUMBERED]  = { RDS_ACCEPTING, RDS_DO_ACCEPT },
		[RDS_ON_RESET]       = { RDS_CONNECTING, RDS_DO_CONNECT },
		[RDS_ON_DESTROY]     = { RDS_DEAD },
	},
	[RDS_CONNECTING] = {
		[RDS_ON_REQUEST]     = { RDS_ACCEPTING, RDS_SWAP, RDS_WHY_CROSSED },
		[RDS_ON_OUTRANKED]   = { RDS_CONNECTING, RDS_DO_REJECT, RDS_WHY_CROSSED },
		[RDS_ON_UNNUMBERED]  = { RDS_ACCEPTING, RDS_SWAP, RDS_WHY_CROSSED },
		[RDS_ON_ESTABLISHED] = { RDS_UP, RDS_DO_START },
		[RDS_ON_FAILED]      = { RDS_WAITING, RDS_RETRY, RDS_WHY_CONNECT_TIMEOUT },
		[RDS_ON_RESET]       = { RDS_WAITING, RDS_RETRY, RDS_WHY_RESET },
		[RDS_ON_DESTROY]     = { RDS_DEAD, RDS_DO_ABORT_NEXT, RDS_WHY_SHUTDOWN },
	},
	[RDS_ACCEPTING] = {
		[RDS_ON_REQUEST]     = { RDS_ACCEPTING, RDS_SWAP, RDS_WHY_REPLACED },
		[RDS_ON_UNNUMBERED]  = { RDS_ACCEPTING, RDS_DO_REJECT, RDS_WHY_BUSY },
		[RDS_ON_ESTABLISHED] = { RDS_UP, RDS_DO_START },
		[RDS_ON_FAILED]      = { RDS_WAITING, RDS_RETRY, RDS_WHY_CONNECT_TIMEOUT },
		[RDS_ON_RESET]       = { RDS_WAITING, RDS_RETRY, RDS_WHY_RESET },
		[RDS_ON_DESTROY]     = { RDS_DEAD, RDS_DO_ABORT_NEXT, RDS_WHY_SHUTDOWN },
	},
	[RDS_UP] = {
		[RDS_ON_RETRY_NOW]   = { RDS_UP, RDS_DO_PROBE },
		[RDS_ON_REQUEST]     = { RDS_REPLACING, RDS_DO_ACCEPT },
		[RDS_ON_UNNUMBERED]  = { RDS_REPLACING, RDS_DO_ACCEPT },
		[RDS_ON_LOST]        = { RDS_WAITING, RDS_DROP },
		[RDS_ON_RESET]       = { RDS_WAITING, RDS_DROP, RDS_WHY_RESET },
		[RDS_ON_DESTROY]     = { RDS_DEAD, RDS_DO_CLOSE, RDS_WHY_SHUTDOWN },
	},
	[RDS_REPLACING] = {
		[RDS_ON_REQUEST]     = { RDS_REPLACING, RDS_SWAP, RDS_WHY_REPLACED },
		[RDS_ON_UNNUMBERED]  = { RDS_REPLACING, RDS_DO_REJECT, RDS_WHY_BUSY },
		[RDS_ON_ESTABLISHED] = { RDS_UP, RDS_DO_CLOSE | RDS_DO_START, RDS_WHY_REPLACED },
		[RDS_ON_FAILED]      = { RDS_UP, RDS_DO_ABORT_NEXT, RDS_WHY_CONNECT_TIMEOUT },
		[RDS_ON_LOST]        = { RDS_ACCEPTING, RDS_DO_CLOSE },
		[RDS_ON_RESET]       = { RDS_WAITING, RDS_END_ALL | RDS_DO_BACKOFF, RDS_WHY_RESET },
		[RDS_ON_DESTROY]     = { RDS_DEAD, RDS_END_ALL, RDS_WHY_SHUTDOWN },
	},
	[RDS_DEAD] = {
		[RDS_ON_REQUEST]     = { RDS_DEAD, RDS_DO_REJECT, RDS_WHY_SHUTDOWN },
		[RDS_ON_UNNUMBERED]  = { RDS_DEAD, RDS_DO_REJECT, RDS_WHY_SHUTDOWN },
	},
};

const struct rds_edge *rds_fsm_edge(enum rds_state state, enum rds_event event)
{
	return &rds_edges[state][event];
}

#define RDS_NAME(id, name, text) name,

const char *rds_state_name(enum rds_state state)
{
	static const char *const names[] = { "-", RDS_STATES(RDS_NAME) };

	return names[state];
}

const char *rds_event_name(enum rds_event event)
{
	static const char *const names[] = { "-", RDS_EVENTS(RDS_NAME) };

	return names[event];
}

const char *rds_reason_name(enum rds_reason reason)
{
	static const char *const names[] = { "-", RDS_REASONS(RDS_NAME) };

	return names[reason];
}
