/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What older kernels lack outside networking and RDMA. */
#ifndef HAWSER_COMPAT_CORE_H
#define HAWSER_COMPAT_CORE_H

#include <linux/bvec.h>
#include <linux/cleanup.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include <compat/namespace.h>

#ifdef HAVE_ASSIGN_STR_OF_FIELD
#define compat_assign_str(field, source)	__assign_str(field)
#else
#define compat_assign_str(field, source)	__assign_str(field, source)
#endif

/* What a sysctl's handler gets, and what ends a table. */
#ifdef HAVE_CONST_SYSCTL_TABLE
#define compat_sysctl_row			const struct ctl_table
#else
#define compat_sysctl_row			struct ctl_table
#endif

#ifdef HAVE_REGISTER_SYSCTL_SZ
#define COMPAT_SYSCTL_END
#define COMPAT_SYSCTL_END_ROWS			0
#else
#define COMPAT_SYSCTL_END			{}
#define COMPAT_SYSCTL_END_ROWS			1
#endif

#ifndef HAVE_BVEC_SET_VIRT
static inline void bvec_set_virt(struct bio_vec *vec, void *bytes, unsigned int length)
{
	*vec = (struct bio_vec) { virt_to_page(bytes), length, offset_in_page(bytes) };
}
#endif

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*ring)(struct hrtimer *timer),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = ring;
}
#endif

#ifndef HAVE_LIST_COUNT_NODES
static inline size_t list_count_nodes(const struct list_head *list)
{
	const struct list_head *node;
	size_t nodes = 0;

	list_for_each(node, list)
		nodes++;
	return nodes;
}
#endif

#ifndef HAVE_SPINLOCK_BH_GUARD
DEFINE_LOCK_GUARD_1(spinlock_bh, spinlock_t, spin_lock_bh(_T->lock), spin_unlock_bh(_T->lock))
#endif

#ifndef HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq				system_unbound_wq
#endif
#ifndef HAVE_VM_FLAGS_SET
#define vm_flags_set(vma, flags)		((vma)->vm_flags |= (flags))
#endif
#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU				0
#endif

#ifndef __counted_by
#define __counted_by(member)
#endif
#ifndef __uninitialized
#define __uninitialized
#endif
#ifndef struct_size_t
#define struct_size_t(type, member, count)	struct_size((type *)NULL, member, count)
#endif
#ifndef timer_container_of
#define timer_container_of			from_timer
#endif

#ifndef HAVE_GUP_WITHOUT_VMAS
#define get_user_pages_remote(mm, start, count, flags, pages, locked) \
	get_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

#endif
