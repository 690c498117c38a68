/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Telling a peer's attempts to connect apart, by their numbers. Pure. */
#ifndef RDS_ATTEMPT_H
#define RDS_ATTEMPT_H

#include <linux/ktime.h>
#include <linux/types.h>

#include "reasons.h"

#define RDS_ATTEMPT_NUMBERED	0x80
#define RDS_ATTEMPT_MASK	0x7f

/**
 * struct rds_attempt - which attempt a request belongs to
 * @number: with RDS_ATTEMPT_NUMBERED if there is one
 * @epoch: changes when its sender starts counting afresh; 0 from a peer that does not say
 */
struct rds_attempt {
	u8 number;
	u16 epoch;
};

/**
 * struct rds_attempts - what is remembered of a peer's
 * @latest: the newest seen; not numbered if there was none
 * @rejected: it was refused or abandoned
 * @expires: when both are forgotten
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
