// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The simulator's event queue, timers, work items, random numbers and allocator. Events run in
 * order of time, and then of scheduling, so a seed always gives the same run.
 */
#include "kernel.h"

struct sim sim;

/* A binary min-heap of the scheduled events; the root is at index 1. */
static struct sim_event **queue;
static size_t queued, room;
static u64 orders;

void sim_fail(const char *text, const char *file, int line)
{
	printf("# seed %llu, at %lld ns: %s:%d: %s\n", sim.seed, sim.now, file, line, text);
	fflush(stdout);
	abort();
}

/* Start a run. The previous one must have left no event, allocation or lock behind. */
void sim_begin(u64 seed)
{
	REQUIRE(!queued && !sim.allocations && !sim.locks);
	/* Start the clock above 0, because ib_cm uses a time of 0 for "never". */
	sim = (struct sim) { .now = 1000 * NSEC_PER_SEC, .seed = seed };
	sim.rng_state = jhash(&seed, sizeof(seed), 0) ^ seed << 32;
}

u64 sim_random(u64 below)
{
	sim.rng_state = sim.rng_state * 6364136223846793005 + 1;
	return (__uint128_t)sim.rng_state * below >> 64;
}

u32 jhash(const void *bytes, u32 length, u32 start)
{
	u64 hash = start;

	for (u32 at = 0; at < length; at += sizeof(u32)) {
		hash = (hash + *(const u32 *)(bytes + at) + 1) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash;
}

const void *memchr_inv(const void *bytes, int value, size_t length)
{
	for (; length; length--, bytes++) {
		if (*(const u8 *)bytes != value)
			return bytes;
	}
	return NULL;
}

static bool is_earlier(const struct sim_event *a, const struct sim_event *b)
{
	return a->at != b->at ? a->at < b->at : a->order < b->order;
}

static void heap_sift(struct sim_event *event, size_t heap_pos)
{
	for (;;) {
		size_t other = 2 * heap_pos;

		if (other < queued && is_earlier(queue[other + 1], queue[other]))
			other++;
		if (heap_pos > 1 && is_earlier(event, queue[heap_pos / 2]))
			other = heap_pos / 2;
		else if (other > queued || !is_earlier(queue[other], event))
			break;
		queue[heap_pos] = queue[other];
		queue[heap_pos]->heap_pos = heap_pos;
		heap_pos = other;
	}
	queue[heap_pos] = event;
	event->heap_pos = heap_pos;
}

bool sim_cancel(struct sim_event *event)
{
	size_t heap_pos = event->heap_pos;

	if (!heap_pos)
		return false;
	if (heap_pos != queued--)
		heap_sift(queue[queued + 1], heap_pos);
	event->heap_pos = 0;
	return true;
}

void sim_schedule(struct sim_event *event, ktime_t at)
{
	sim_cancel(event);
	if (++queued >= room) {
		room = 2 * queued;
		queue = reallocarray(queue, room, sizeof(*queue));
	}
	event->at = max(at, sim.now);
	event->order = orders++;
	heap_sift(event, queued);
}

/* Run the next event. Returns false if none is scheduled at or before @until. */
bool sim_step(ktime_t until)
{
	struct sim_event *event = queued ? queue[1] : NULL;

	REQUIRE(!sim.locks);
	if (!event || event->at > until)
		return false;
	sim_cancel(event);
	sim.now = event->at;
	event->fire(event);
	return true;
}

void sim_run(ktime_t until)
{
	while (sim_step(until))
		;
	sim.now = until;
}

static void timer_fire(struct sim_event *event)
{
	struct timer_list *timer = container_of(event, struct timer_list, event);

	timer->function(timer);
}

void timer_setup(struct timer_list *timer, void (*function)(struct timer_list *), int flags)
{
	*timer = (struct timer_list) { { .fire = timer_fire }, function };
}

void mod_timer(struct timer_list *timer, unsigned long at)
{
	if (timer->function)
		sim_schedule(&timer->event, jiffies_to_nsecs(at));
}

void timer_reduce(struct timer_list *timer, unsigned long at)
{
	if (!timer->event.heap_pos || jiffies_to_nsecs(at) < timer->event.at)
		mod_timer(timer, at);
}

void timer_shutdown_sync(struct timer_list *timer)
{
	sim_cancel(&timer->event);
	timer->function = NULL;
}

void sim_hrtimer_fire(struct sim_event *event)
{
	struct hrtimer *timer = container_of(event, struct hrtimer, event);

	timer->function(timer);
}

static void work_fire(struct sim_event *event)
{
	struct work_struct *work = container_of(event, struct work_struct, event);

	work->function(work);
}

void INIT_WORK(struct work_struct *work, void (*function)(struct work_struct *))
{
	*work = (struct work_struct) { { .fire = work_fire }, function };
}

bool sim_queue(struct work_struct *work, unsigned long delay)
{
	ktime_t start = delay ? jiffies_to_nsecs(jiffies + delay) : sim.now;

	if (work->event.heap_pos)
		return false;
	sim_schedule(&work->event, start + sim_random(sim.latency));
	return true;
}

void *kmalloc(size_t size, gfp_t gfp)
{
	REQUIRE(gfp == GFP_ATOMIC || !sim.locks);
	if (sim.failing && sim_random(1000) < sim.failing)
		return NULL;
	sim.allocations++;
	return malloc(size);
}

void *kzalloc(size_t size, gfp_t gfp)
{
	void *memory = kmalloc(size, gfp);

	return memory ? memset(memory, 0, size) : NULL;
}

void *kmemdup(const void *bytes, size_t size, gfp_t gfp)
{
	void *memory = kmalloc(size, gfp);

	return memory ? memcpy(memory, bytes, size) : NULL;
}

void kfree(const void *memory)
{
	sim.allocations -= !!memory;
	free((void *)memory);
}
