// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The interrupt in which a consumer's handlers are called. It is a tasklet, or with
 * SHCA_QUIRK_HARD_IRQ an hrtimer, whose function runs in a hard interrupt. In both cases the
 * handler runs on one CPU at a time, and with no lock held.
 */
#include <linux/delay.h>

#include "device.h"
#include "irq.h"

/* A hard interrupt comes this late, as with interrupt moderation. */
#define SHCA_IRQ_DELAY_US	20

static void shca_irq_tasklet(struct tasklet_struct *tasklet)
{
	struct shca_irq *irq = from_tasklet(irq, tasklet, tasklet);

	irq->handler(irq);
}

static enum hrtimer_restart shca_irq_timer(struct hrtimer *timer)
{
	struct shca_irq *irq = container_of(timer, struct shca_irq, timer);

	irq->handler(irq);
	/* Pairs with shca_irq_flush(). */
	smp_store_release(&irq->runs, irq->runs + 1);
	return HRTIMER_NORESTART;
}

void shca_irq_init(struct shca_irq *irq, const struct shca_dev *dev,
		   void (*handler)(struct shca_irq *irq))
{
	irq->handler = handler;
	irq->hard = shca_has_quirk(dev, SHCA_QUIRK_HARD_IRQ);
	if (irq->hard)
		hrtimer_setup(&irq->timer, shca_irq_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	else
		tasklet_setup(&irq->tasklet, shca_irq_tasklet);
}

/* Have the handler called, once for any number of calls until then. Any context. */
void shca_irq_raise(struct shca_irq *irq)
{
	if (!irq->hard) {
		tasklet_schedule(&irq->tasklet);
		return;
	}
	/* Pairs with the handler's xchg() of its events: a timer that is queued will find ours. */
	smp_mb();
	if (!hrtimer_is_queued(&irq->timer))
		hrtimer_start(&irq->timer, SHCA_IRQ_DELAY_US * NSEC_PER_USEC, HRTIMER_MODE_REL);
}

/*
 * Wait for the handler, if the interrupt has been raised. A shca_irq_raise() during the wait may
 * be lost. Sleeps.
 */
void shca_irq_flush(struct shca_irq *irq)
{
	u32 before = READ_ONCE(irq->runs);

	if (!irq->hard) {
		tasklet_kill(&irq->tasklet);
		return;
	}
	/* One run may have begun too early. The acquire pairs with shca_irq_timer(). */
	while (hrtimer_active(&irq->timer) && smp_load_acquire(&irq->runs) - before < 2)
		fsleep(SHCA_IRQ_DELAY_US);
}

/* After this, the handler is not called. Nothing may raise the interrupt any more. Sleeps. */
void shca_irq_stop(struct shca_irq *irq)
{
	if (irq->hard)
		hrtimer_cancel(&irq->timer);
	else
		tasklet_kill(&irq->tasklet);
}
