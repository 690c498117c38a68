/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The kernel as ib_cm sees it, on one thread and in simulated time. Work items and timers
 * are events in one queue, and all random numbers come from one seed.
 */
#ifndef SIM_KERNEL_H
#define SIM_KERNEL_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "../unit/shim.h"

struct sim_event {
	ktime_t at;
	u64 order;
	size_t heap_pos;	/* Position in the heap, from 1; 0 if not scheduled */
	void (*fire)(struct sim_event *event);
};

/**
 * struct sim - the machine's state
 * @now: the simulated time
 * @seed: the run's seed
 * @rng_state: the state of sim_random()
 * @latency: a work item starts up to this long after it is queued
 * @failing: how many of 1,000 allocations fail
 * @allocations: number of allocations that have not been freed
 * @locks: number of locks that are held
 * @in_interrupt: the caller of ib_cm is an interrupt handler
 * @observer: unless NULL, called wherever a lock is taken or asserted. It stands for another CPU
 *	that reads without the lock.
 */
extern struct sim {
	ktime_t now;
	u64 seed;
	u64 rng_state;
	ktime_t latency;
	unsigned int failing;
	long allocations;
	int locks;
	bool in_interrupt;
	void (*observer)(void);
} sim;

/* If @condition is false, print it with the seed and abort. */
#define REQUIRE(condition)	((condition) ? (void)0 : sim_fail(#condition, __FILE__, __LINE__))
_Noreturn void sim_fail(const char *text, const char *file, int line);

void sim_begin(u64 seed);
u64 sim_random(u64 below);
void sim_schedule(struct sim_event *event, ktime_t at);
bool sim_cancel(struct sim_event *event);
bool sim_step(ktime_t until);
void sim_run(ktime_t until);

struct hlist_head {
	void *first;
};

#define __init
#define fallthrough			__attribute__((__fallthrough__))
#define EXPORT_SYMBOL_NS(symbol, space)	static_assert(sizeof(&(symbol)), #space)
#define WARN_ON_ONCE(condition)		REQUIRE(!(condition))
#define S32_MAX			INT32_MAX
#define READ_ONCE(var)		(var)
#define WRITE_ONCE(var, value)	((var) = (value))
#define smp_mb__before_atomic()		((void)0)
#define smp_load_acquire(var)		(*(var))
#define smp_store_release(var, value)	(*(var) = (value))
#define swap(a, b)			({ __auto_type was = (a); (a) = (b); (b) = was; })
#define clamp(x, least, most)		clamp_t(unsigned long, x, least, most)
#define swab32(value)			__builtin_bswap32(value)
#define min_not_zero(a, b)		((b) ? min(a, b) : (a))
#define struct_size(at, member, count)	(sizeof(*(at)) + (count) * sizeof(*(at)->member))
#define __set_bit(bit, words)		((words)[(bit) / 64] |= 1UL << (bit) % 64)
#define get_random_u32()		((u32)sim_random(1ULL << 32))
#define get_random_u32_below(bound)	((u32)sim_random(bound))
#define in_task()			(!sim.in_interrupt)
#define cond_resched()			REQUIRE(!sim.locks)
#define synchronize_rcu()		cond_resched()
#define rcu_read_lock()			(sim.locks++)
#define rcu_read_unlock()		(sim.locks--)

#define ERR_PTR(error)			((void *)(long)(error))
#define ERR_CAST(pointer)		((void *)(pointer))
#define PTR_ERR(pointer)		((long)(pointer))
#define IS_ERR(pointer)			((unsigned long)(pointer) > -4096UL)
#define PTR_ERR_OR_ZERO(pointer)	({ void *p = (pointer); IS_ERR(p) ? PTR_ERR(p) : 0; })

typedef u32 kuid_t;

#define GLOBAL_ROOT_UID		0
#define current_uid()		GLOBAL_ROOT_UID
#define uid_eq(a, b)		((a) == (b))

u32 jhash(const void *bytes, u32 length, u32 start);
const void *memchr_inv(const void *bytes, int value, size_t length);

/* Memory */

typedef enum { GFP_ATOMIC, GFP_NOIO, GFP_KERNEL } gfp_t;
struct rcu_head {};
struct kmem_cache {
	size_t size;
};

void *kmalloc(size_t size, gfp_t gfp);
void *kzalloc(size_t size, gfp_t gfp);
void *kmemdup(const void *bytes, size_t size, gfp_t gfp);
void kfree(const void *memory);

#define call_rcu(head, function)	function(head)
#define rcu_barrier()			cond_resched()
#define KMEM_CACHE(name, flags)	({ static struct kmem_cache c = { sizeof(struct name) }; &c; })
#define kmem_cache_zalloc(cache, gfp)	kzalloc((cache)->size, gfp)
#define kmem_cache_free(cache, object)	kfree(object)
#define kmem_cache_destroy(cache)	((cache) = NULL)

/* Locks and counts */

typedef bool spinlock_t;
typedef long atomic_t, atomic_long_t, atomic64_t, refcount_t;
typedef int wait_queue_head_t;

static inline void sim_observe(void)
{
	if (sim.observer)
		sim.observer();
}

static inline void spin_lock(spinlock_t *lock)
{
	sim_observe();
	REQUIRE(!*lock);
	*lock = true;
	sim.locks++;
}

static inline void spin_unlock(spinlock_t *lock)
{
	REQUIRE(*lock);
	*lock = false;
	sim.locks--;
}

#define spin_lock_init(lock)			(*(lock) = false)
#define spin_lock_irq				spin_lock
#define spin_unlock_irq				spin_unlock
#define spin_lock_irqsave(lock, flags)		((flags) = 0, spin_lock(lock))
#define spin_unlock_irqrestore(lock, flags)	((void)(flags), spin_unlock(lock))
#define scoped_guard(kind, lock)		for (spin_lock(lock); *(lock); spin_unlock(lock))
#define lockdep_assert_held(lock)		(sim_observe(), REQUIRE(*(lock)))
#define DEFINE_SPINLOCK(name)			spinlock_t name
#define DEFINE_MUTEX				DEFINE_SPINLOCK
#define mutex_lock				spin_lock
#define mutex_unlock				spin_unlock

#define atomic_read(count)		(*(count))
#define atomic_set(count, value)	(*(count) = (value))
#define atomic_inc(count)		(++*(count))
#define atomic_dec(count)		REQUIRE(--*(count) >= 0)
#define atomic_dec_and_test(count)	(atomic_dec(count), !*(count))
#define atomic_try_cmpxchg(count, old, new) \
	(REQUIRE(*(count) == *(old)), *(count) = (new), true)
#define atomic_long_inc			atomic_inc
#define atomic64_fetch_inc(count)	((*(count))++)
#define refcount_read			atomic_read
#define refcount_set			atomic_set
#define refcount_inc(count)		REQUIRE(++*(count) > 1)
#define refcount_inc_not_zero(count)	(*(count) && ++*(count))
#define refcount_dec_not_one(count)	(*(count) != 1 && (atomic_dec(count), true))
#define refcount_dec_and_test		atomic_dec_and_test

struct kref {
	refcount_t count;
};

#define kref_init(ref)		refcount_set(&(ref)->count, 1)
#define kref_get(ref)		refcount_inc(&(ref)->count)
#define kref_put(ref, release)	(refcount_dec_and_test(&(ref)->count) ? release(ref) : (void)0)

/* There is one thread, so the condition of a wait without a timeout must already be true. */
#define init_waitqueue_head(queue)	(*(queue) = 0)
#define wq_has_sleeper(queue)		false
#define wake_up(queue)			((void)(queue))
#define wake_up_var(var)		((void)(var))
#define wait_var_event(var, over)	REQUIRE(over)
#define wait_event_timeout(queue, over, ticks) \
	for (ktime_t end = sim.now + jiffies_to_nsecs(ticks); !(over) && sim_step(end);)

/* Time */

#define HZ				250
#define TICK				(NSEC_PER_SEC / HZ)
#define jiffies				((unsigned long)(sim.now / TICK))
#define jiffies_to_nsecs(ticks)		((ktime_t)(ticks) * TICK)
#define nsecs_to_jiffies(time)		((unsigned long)((time) / TICK))
#define msecs_to_jiffies(ms)		nsecs_to_jiffies(ms_to_ktime(ms) + TICK - 1)
#define ms_to_ktime(ms)			((ktime_t)(ms) * NSEC_PER_MSEC)
#define ktime_add_ms(time, ms)		((time) + ms_to_ktime(ms))
#define ktime_get()			(sim.now)
#define time_before(a, b)		((long)((a) - (b)) < 0)
#define time_after_eq(a, b)		(!time_before(a, b))

struct ratelimit_state {
	unsigned long interval, begun;
	int burst, used;
};

#define ratelimit_state_init(state, ticks, most) \
	(*(state) = (struct ratelimit_state) { .interval = (ticks), .burst = (most) })
#define ratelimit_set_flags(state, flags)	((void)(state))

static inline bool __ratelimit(struct ratelimit_state *state)
{
	if (jiffies - state->begun > state->interval) {
		state->begun = jiffies;
		state->used = 0;
	}
	return state->used++ < state->burst;
}

struct timer_list {
	struct sim_event event;
	void (*function)(struct timer_list *timer);
};

void timer_setup(struct timer_list *timer, void (*function)(struct timer_list *), int flags);
void mod_timer(struct timer_list *timer, unsigned long at);
void timer_reduce(struct timer_list *timer, unsigned long at);
void timer_shutdown_sync(struct timer_list *timer);
#define timer_delete(timer)	sim_cancel(&(timer)->event)

#define timer_container_of(object, timer, member) \
	container_of(timer, typeof(*(object)), member)

enum hrtimer_restart { HRTIMER_NORESTART };

struct hrtimer {
	struct sim_event event;
	enum hrtimer_restart (*function)(struct hrtimer *timer);
};

void sim_hrtimer_fire(struct sim_event *event);

#define hrtimer_setup(timer, function, clock, mode) \
	(*(timer) = (struct hrtimer) { { .fire = sim_hrtimer_fire }, function })
#define hrtimer_start(timer, at, mode)	sim_schedule(&(timer)->event, at)
#define hrtimer_try_to_cancel(timer)	sim_cancel(&(timer)->event)
#define hrtimer_cancel			hrtimer_try_to_cancel

struct work_struct {
	struct sim_event event;
	void (*function)(struct work_struct *work);
};

struct delayed_work {
	struct work_struct work;
};

void INIT_WORK(struct work_struct *work, void (*function)(struct work_struct *));
bool sim_queue(struct work_struct *work, unsigned long delay);

#define INIT_DELAYED_WORK(item, function)	INIT_WORK(&(item)->work, function)
#define queue_work(queue, item)			sim_queue(item, 0)
#define queue_delayed_work(queue, item, delay)	sim_queue(&(item)->work, delay)
#define mod_delayed_work(queue, item, delay) \
	(sim_cancel(&(item)->work.event), sim_queue(&(item)->work, delay))
#define cancel_work_sync(item)			(cond_resched(), sim_cancel(&(item)->event))
#define cancel_delayed_work_sync(item)		cancel_work_sync(&(item)->work)
#define flush_work(item)	(cancel_work_sync(item) ? (item)->function(item) : (void)0)
#define flush_workqueue(queue)			cond_resched()

/* Containers */

#define LIST_HEAD(name)			struct list_head name = { &(name), &(name) }
#define list_del			list_del_init
#define list_del_rcu			list_del_init
#define list_add_tail_rcu		list_add_tail
#define list_for_each_entry_rcu		list_for_each_entry
#define list_first_entry		list_first_entry_or_null
#define list_after(link, item, member)	container_of((link)->next, typeof(*(item)), member)
#define list_for_each_entry(item, list, member) \
	for (item = list_after(list, item, member); &(item)->member != (list); \
	     item = list_after(&(item)->member, item, member))
#define list_for_each_entry_safe(item, then, list, member) \
	for (item = list_after(list, item, member); \
	     &(item)->member != (list) && (then = list_after(&(item)->member, item, member)); \
	     item = then)

void list_splice_init(struct list_head *from, struct list_head *to);

#define rbtree_postorder_for_each_entry_safe(item, then, root, member) \
	while ((root)->top && (item = then = rb_entry((root)->top, typeof(*(item)), member), \
			       rb_erase((root)->top, root), true))

struct xarray {
	struct rb_root entries;
	spinlock_t lock;
	u32 next;
};

int sim_xa_alloc(struct xarray *array, u32 *index, void *value, u32 *next, gfp_t gfp);
void *xa_load(struct xarray *array, u32 index);
void xa_erase(struct xarray *array, u32 index);

#define DEFINE_XARRAY_ALLOC(name)	struct xarray name
#define DEFINE_XARRAY_ALLOC1		DEFINE_XARRAY_ALLOC
#define xa_alloc_cyclic(array, index, value, limit, next, gfp) \
	sim_xa_alloc(array, index, value, next, gfp)
#define xa_alloc(array, index, value, limit, gfp) \
	sim_xa_alloc(array, index, value, &(array)->next, gfp)
#define xa_lock(array)			spin_lock(&(array)->lock)
#define xa_unlock(array)		spin_unlock(&(array)->lock)
#define xa_for_each(array, index, value) \
	for (index = 0; index < (array)->next; index++) \
		for (value = xa_load(array, index); value; value = NULL)

#endif
