// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checks the number of a peer's request against its latest attempt. This file takes no lock,
 * allocates nothing and reads no clock, so the unit tests run it in user space.
 */
#include "attempt.h"

/*
 * An attempt is remembered for 10 s. That is longer than a duplicate REQ can wait for ARP or for
 * stock's next retransmission, and shorter than a reboot.
 */
#define RDS_ATTEMPT_LIFETIME	(10 * NSEC_PER_SEC)

/* A number up to 16 behind the latest is stale. One further behind has wrapped, and is new. */
#define RDS_ATTEMPT_WINDOW	16

/*
 * Returns RDS_WHY_REPEATED or RDS_WHY_STALE if the request must be rejected with no effect on the
 * path. Otherwise returns RDS_OK, and records a new number as the peer's latest.
 */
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

/* Records that @attempt passed rds_attempts_check() and was then rejected or aborted. */
void rds_attempts_reject(struct rds_attempts *seen, struct rds_attempt attempt, ktime_t now)
{
	if (attempt.number != seen->latest.number || attempt.epoch != seen->latest.epoch)
		return;
	seen->rejected = true;
	seen->expires = now + RDS_ATTEMPT_LIFETIME;
}
