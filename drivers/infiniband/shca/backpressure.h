/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A QP's transmit back-pressure. backpressure.c has the rules. */
#ifndef SHCA_BACKPRESSURE_H
#define SHCA_BACKPRESSURE_H

#include <linux/ktime.h>

struct shca_qp;

/* See backpressure.c. Each time is 0 while it does not apply. */
struct shca_backpressure {
	bool throttled;
	u32 backoff_us;
	ktime_t paused_at;
	ktime_t throttle_deadline;
	ktime_t refused_at;
	ktime_t refusal_deadline;
	ktime_t unthrottled_until;
	ktime_t dropping_until;		/* And then until a packet is accepted */
};

int shca_backpressure_init(struct shca_qp *qp);
void shca_backpressure_cleanup(struct shca_qp *qp);
int shca_backpressure_room(struct shca_qp *qp);
void shca_backpressure_throttle(struct shca_qp *qp);
void shca_backpressure_pause(struct shca_qp *qp);
bool shca_backpressure_is_dropping(const struct shca_qp *qp);
bool shca_backpressure_refused(struct shca_qp *qp);
void shca_backpressure_accepted(struct shca_qp *qp);
bool shca_backpressure_is_recent(struct shca_qp *qp);

#endif
