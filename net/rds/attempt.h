/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Numbers on connection attempts, which tell a fresh request from a late duplicate. */
#ifndef RDS_ATTEMPT_H
#define RDS_ATTEMPT_H

#include <linux/ktime.h>
#include <linux/types.h>

#include "uapi/rds_reasons.h"

#define RDS_ATTEMPT_NUMBERED	0x80
#define RDS_ATTEMPT_MASK	0x7f

/**
 * struct rds_attempt - identifies the connection attempt that a request belongs to
 * @number: a 7-bit counter; RDS_ATTEMPT_NUMBERED is set if the sender numbers its attempts
 * @epoch: changes when the sender restarts its counter; 0 if the sender has no epochs
 */
struct rds_attempt {
	u8 number;
	u16 epoch;
};

/**
 * struct rds_attempts - the record of a peer's latest attempt
 * @latest: the newest attempt seen; not numbered if there has been none
 * @rejected: we rejected or aborted @latest
 * @expires: the time after which the record is ignored
 */
struct rds_attempts {
	struct rds_attempt latest;
	bool rejected;
	ktime_t expires;
};

static inline bool rds_attempt_is_numbered(struct rds_attempt attempt)
{
	return attempt.number & RDS_ATTEMPT_NUMBERED;
}

static inline void rds_attempt_advance(struct rds_attempt *attempt)
{
	attempt->number = (attempt->number + 1) | RDS_ATTEMPT_NUMBERED;
}

enum rds_reason rds_attempts_check(struct rds_attempts *seen, struct rds_attempt attempt,
				   ktime_t now);
void rds_attempts_reject(struct rds_attempts *seen, struct rds_attempt attempt, ktime_t now);

#endif
