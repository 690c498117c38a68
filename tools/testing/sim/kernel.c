// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Time, chance and memory. */
#include "kernel.h"

struct sim sim;

/* A heap, from 1. */
static struct sim_event **queue;
static size_t queued, room;
static u64 orders;

void sim_fail(const char *text, const char *file, int line)
{
	printf("# seed %llu, at %lld ns: %s:%d: %s\n", sim.seed, sim.now, file, line, text);
	fflush(stdout);
	abort();
}

/* All of the last run must be gone. */
void sim_begin(u64 seed)
{
	REQUIRE(!queued && !sim.allocations && !sim.locks);
	/* The modules take a time of 0 for none. */
	sim = (struct sim) { .now = 1000 * NSEC_PER_SEC, .seed = seed };
	sim.dice = jhash(&seed, sizeof(seed), 0) ^ seed << 32;
}

u64 sim_random(u64 below)
{
	sim.dice = sim.dice * 6364136223846793005 + 1;
	return (__uint128_t)sim.dice * below >> 64;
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

static void settle(struct sim_event *event, size_t place)
{
	for (;;) {
		size_t other = 2 * place;

		if (other < queued && is_earlier(queue[other + 1], queue[other]))
			other++;
		if (place > 1 && is_earlier(event, queue[place / 2]))
			other = place / 2;
		else if (other > queued || !is_earlier(queue[other], event))
			break;
		queue[place] = queue[other];
		queue[place]->place = place;
		place = other;
	}
	queue[place] = event;
	event->place = place;
}

bool sim_cancel(struct sim_event *event)
{
	size_t place = event->place;

	if (!place)
		return false;
	if (place != queued--)
		settle(queue[queued + 1], place);
	event->place = 0;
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
	settle(event, queued);
}

/* Returns false if nothing is due by then. */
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
	if (!timer->event.place || jiffies_to_nsecs(at) < timer->event.at)
		mod_timer(timer, at);
}

void timer_shutdown_sync(struct timer_list *timer)
{
	sim_cancel(&timer->event);
	timer->function = NULL;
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
	ktime_t due = delay ? jiffies_to_nsecs(jiffies + delay) : sim.now;

	if (work->event.place)
		return false;
	sim_schedule(&work->event, due + sim_random(sim.latency));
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
