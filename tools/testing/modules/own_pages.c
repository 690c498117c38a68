// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* /dev/own_pages maps zeroed pages, which only the real user who opened it can fault in. */
#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>

static vm_fault_t own_pages_fault(struct vm_fault *fault)
{
	if (!uid_eq(current_uid(), fault->vma->vm_file->f_cred->uid))
		return VM_FAULT_SIGBUS;
	fault->page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	return fault->page ? 0 : VM_FAULT_OOM;
}

static const struct vm_operations_struct own_pages_vm_ops = {
	.fault = own_pages_fault,
};

static int own_pages_mmap(struct file *file, struct vm_area_struct *vma)
{
	vma->vm_ops = &own_pages_vm_ops;
	return 0;
}

static const struct file_operations own_pages_fops = {
	.owner = THIS_MODULE,
	.mmap = own_pages_mmap,
};

static struct miscdevice own_pages_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "own_pages",
	.fops = &own_pages_fops,
};

module_misc_device(own_pages_device);

MODULE_DESCRIPTION("Pages that depend on who faults, for Hawser's tests");
MODULE_LICENSE("Dual BSD/GPL");
