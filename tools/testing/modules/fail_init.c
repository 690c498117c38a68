// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fails one allocation in the init function of the next module, and none of the loader's. */
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/tracepoint.h>

static unsigned int nth;
module_param(nth, uint, 0644);
MODULE_PARM_DESC(nth, "Which allocation fails; afterwards 0, unless there were fewer");

static void fail_init_start(void *unused, initcall_t function)
{
	WRITE_ONCE(current->fail_nth, READ_ONCE(nth));
}

static void fail_init_finish(void *unused, initcall_t function, int result)
{
	WRITE_ONCE(nth, xchg(&current->fail_nth, 0));
}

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
	for_each_kernel_tracepoint(fail_init_hook, THIS_MODULE);
	return 0;
}

static void __exit fail_init_exit(void)
{
	for_each_kernel_tracepoint(fail_init_hook, NULL);
	tracepoint_synchronize_unregister();
}

module_init(fail_init_init);
module_exit(fail_init_exit);

MODULE_DESCRIPTION("Allocation failures for other modules' loading");
MODULE_LICENSE("Dual BSD/GPL");
