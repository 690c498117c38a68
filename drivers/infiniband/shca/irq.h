/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The interrupt in which a consumer's handlers are called. */
#ifndef SHCA_IRQ_H
#define SHCA_IRQ_H

#include <linux/hrtimer.h>
#include <linux/interrupt.h>

struct shca_dev;

struct shca_irq {
	union {
		struct tasklet_struct tasklet;
		struct hrtimer timer;	/* If @hard */
	};
	void (*handler)(struct shca_irq *irq);
	u32 runs;		/* If @hard: how often @handler has returned */
	bool hard;
};

void shca_irq_init(struct shca_irq *irq, const struct shca_dev *dev,
		   void (*handler)(struct shca_irq *irq));
void shca_irq_raise(struct shca_irq *irq);
void shca_irq_flush(struct shca_irq *irq);
void shca_irq_stop(struct shca_irq *irq);

#endif
