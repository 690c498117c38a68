// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fails one allocation in the init function of the next module, and none of the loader's.
 *
 * The debug kernel's failslab does the failing. Debian's kernels lack it, so there kprobes on the
 * slab allocator's entry points return NULL in their place.
 */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/tracepoint.h>

static unsigned int nth;
module_param(nth, uint, 0644);
MODULE_PARM_DESC(nth, "Which allocation fails; afterwards 0, unless there were fewer");

#ifdef CONFIG_FAILSLAB
static void fail_init_start(void *unused, initcall_t function)
{
	WRITE_ONCE(current->fail_nth, READ_ONCE(nth));
}

static void fail_init_finish(void *unused, initcall_t function, int result)
{
	WRITE_ONCE(nth, xchg(&current->fail_nth, 0));
}

static int fail_init_add_kprobes(void)
{
	return 0;
}

static void fail_init_remove_kprobes(void)
{
}
#else
/* Each takes the GFP flags as its second argument. A kernel has only some of them. */
static struct kprobe allocators[] = {
	{ .symbol_name = "__kmalloc" },
	{ .symbol_name = "__kmalloc_cache_node_noprof" },
	{ .symbol_name = "__kmalloc_cache_noprof" },
	{ .symbol_name = "__kmalloc_noprof" },
	{ .symbol_name = "kmalloc_node_trace" },
	{ .symbol_name = "kmalloc_trace" },
	{ .symbol_name = "kmem_cache_alloc" },
	{ .symbol_name = "kmem_cache_alloc_noprof" },
};

/* The task that runs the init function. Only that task counts @nth down. */
static struct task_struct *loader;

static void fail_init_start(void *unused, initcall_t function)
{
	WRITE_ONCE(loader, current);
}

static void fail_init_finish(void *unused, initcall_t function, int result)
{
	WRITE_ONCE(loader, NULL);
}

static void *fail_init_no_memory(void)
{
	return NULL;
}

static int fail_init_enter(struct kprobe *probe, struct pt_regs *regs)
{
	gfp_t flags = (__force gfp_t)regs_get_kernel_argument(regs, 1);

	if (READ_ONCE(loader) != current || !in_task() || flags & __GFP_NOFAIL || !nth || --nth)
		return 0;
	instruction_pointer_set(regs, (unsigned long)fail_init_no_memory);
	return 1;
}

/* A kprobe with no post handler may be optimized, and then cannot divert the call. */
static void fail_init_leave(struct kprobe *probe, struct pt_regs *regs, unsigned long flags)
{
}

static int fail_init_add_kprobes(void)
{
	int added = 0;

	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++) {
		allocators[i].pre_handler = fail_init_enter;
		allocators[i].post_handler = fail_init_leave;
		if (register_kprobe(&allocators[i]))
			allocators[i].pre_handler = NULL;
		else
			added++;
	}
	return added ? 0 : -ENOENT;
}

static void fail_init_remove_kprobes(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++)
		if (allocators[i].pre_handler)
			unregister_kprobe(&allocators[i]);
}
#endif

static void fail_init_hook(struct tracepoint *point, void *hooking)
{
	void *probe = !strcmp(point->name, "initcall_start") ? (void *)fail_init_start :
		      !strcmp(point->name, "initcall_finish") ? (void *)fail_init_finish : NULL;

	if (probe)
		WARN_ON((hooking ? tracepoint_probe_register :
				   tracepoint_probe_unregister)(point, probe, NULL));
}

static int __init fail_init_init(void)
{
	int err = fail_init_add_kprobes();

	if (!err)
		for_each_kernel_tracepoint(fail_init_hook, THIS_MODULE);
	return err;
}

static void __exit fail_init_exit(void)
{
	for_each_kernel_tracepoint(fail_init_hook, NULL);
	tracepoint_synchronize_unregister();
	fail_init_remove_kprobes();
}

module_init(fail_init_init);
module_exit(fail_init_exit);

MODULE_DESCRIPTION("Allocation failures for other modules' loading");
MODULE_LICENSE("Dual BSD/GPL");
