/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A QP's transmit back-pressure. backpressure.c has the rules. */
#ifndef SHCA_BACKPRESSURE_H
#define SHCA_BACKPRESSURE_H

#include <linux/ktime.h>

struct shca_qp;

/* Under the QP's lock. Each time is 0 while it does not apply. */
struct shca_backpressure {
	bool throttled;		/* shca_write_space() reads this without the lock */
	u64 charged;		/* The truesize of all that the QP has passed to the stack */
	u32 backoff_us;		/* The length of the last pause */
	ktime_t paused_at;	/* The start of the last pause */
	ktime_t throttle_deadline;	/* When a throttled UD QP stops waiting */
	ktime_t refused_at;	/* The last refusal */
	ktime_t refusal_deadline;	/* When the QP starts to drop refused packets */
	ktime_t unthrottled_until;	/* Until then, the limit on queued bytes is ignored */
	/* Refused packets are dropped until one is accepted after this time */
	ktime_t dropping_until;
};

int shca_backpressure_init(struct shca_qp *qp);
void shca_backpressure_cleanup(struct shca_qp *qp);
int shca_backpressure_room(struct shca_qp *qp);
void shca_backpressure_throttle(struct shca_qp *qp);
void shca_backpressure_pause(struct shca_qp *qp);
bool shca_backpressure_is_dropping(const struct shca_qp *qp);
void shca_backpressure_stop_dropping(struct shca_qp *qp);
bool shca_backpressure_refused(struct shca_qp *qp);
void shca_backpressure_accepted(struct shca_qp *qp);
bool shca_backpressure_is_recent(struct shca_qp *qp);

#endif
