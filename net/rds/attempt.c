// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A peer's attempts to connect. Pure: no locks, allocation, clock or I/O. */
#include "attempt.h"

/* Longer than a copy can wait for ARP or for stock's next resend, and shorter than a reboot. */
#define RDS_ATTEMPT_LIFETIME	(10 * NSEC_PER_SEC)

/* A number this far behind the latest is a late copy. Further back, it has gone round. */
#define RDS_ATTEMPT_WINDOW	16

/* Returns why a request must be refused with no other effect; or RDS_OK, and remembers it. */
enum rds_reason rds_attempts_check(struct rds_attempts *seen, struct rds_attempt attempt,
				   ktime_t now)
{
	u8 behind = (seen->latest.number - attempt.number) & RDS_ATTEMPT_MASK;

	if (!rds_attempt_is_numbered(attempt))
		return RDS_OK;
	if (rds_attempt_is_numbered(seen->latest) && now < seen->expires &&
	    attempt.epoch == seen->latest.epoch) {
		if (!behind)
			return seen->rejected ? RDS_WHY_REPEATED : RDS_OK;
		if (behind <= RDS_ATTEMPT_WINDOW)
			return RDS_WHY_STALE;
	}
	*seen = (struct rds_attempts) { .latest = attempt, .expires = now + RDS_ATTEMPT_LIFETIME };
	return RDS_OK;
}

/* For a request that was judged good, and then came to nothing. */
void rds_attempts_reject(struct rds_attempts *seen, struct rds_attempt attempt, ktime_t now)
{
	if (attempt.number != seen->latest.number || attempt.epoch != seen->latest.epoch)
		return;
	seen->rejected = true;
	seen->expires = now + RDS_ATTEMPT_LIFETIME;
}
