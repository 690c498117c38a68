// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Allocating the memory of rings, and mapping it into a process. ib_core tracks the mmap
 * entries of each user context, so the driver's own context is empty.
 */
#include <linux/vmalloc.h>
#include <rdma/uverbs_ioctl.h>

#include <compat/compat.h>

#include "mmap.h"
#include "ring.h"
#include "user.h"
#include "verbs.h"
#include "uapi/shca_abi.h"

static void shca_buf_free(struct shca_buf *buf)
{
	kvfree(buf->memory);
	shca_uncharge(&buf->charge);
	kfree(buf);
}

static int shca_buf_add_mmap_entry(struct shca_buf *buf, struct shca_queues_resp *resp,
				   struct ib_udata *udata)
{
	struct uverbs_attr_bundle *call = rdma_udata_to_uverbs_attr_bundle(udata);
	int err;

	if (udata->outlen < sizeof(*resp))
		return -EINVAL;
	err = rdma_user_mmap_entry_insert(call->context, &buf->entry, buf->size);
	if (err)
		return err;
	buf->is_user = true;
	resp->mmap_offset = rdma_user_mmap_get_offset(&buf->entry);
	resp->mmap_size = buf->size;
	return ib_copy_to_udata(udata, resp, sizeof(*resp));
}

/*
 * Allocate and charge the memory of one or two rings that shca_ring_init() has sized. With
 * @udata, also tell the process where to map it. May sleep.
 */
struct shca_buf *shca_buf_alloc(struct shca_ring *first, struct shca_ring *second,
				struct ib_udata *udata)
{
	struct shca_ring *rings[SHCA_MAX_RINGS] = { first, second };
	struct shca_queues_resp resp = {};
	struct shca_buf *buf;
	int err = -ENOMEM, i;

	buf = kzalloc(sizeof(*buf), GFP_KERNEL);
	if (!buf)
		return ERR_PTR(-ENOMEM);
	for (i = 0; i < SHCA_MAX_RINGS && rings[i]; i++) {
		resp.ring[i].offset = buf->size;
		resp.ring[i].slots = rings[i]->slots;
		resp.ring[i].stride = rings[i]->stride;
		buf->size += ALIGN(sizeof(struct shca_ring_header) +
				   (size_t)rings[i]->slots * rings[i]->stride, SMP_CACHE_BYTES);
	}

	if (udata)
		buf->size = PAGE_ALIGN(buf->size);
	if (shca_charge(&buf->charge, shca_user_type(udata), SHCA_RES_MEMORY, buf->size)) {
		kfree(buf);
		return ERR_PTR(-ENOMEM);
	}
	if (udata)
		buf->memory = __vmalloc(buf->size, GFP_KERNEL_ACCOUNT | __GFP_ZERO |
						   __GFP_NOWARN);
	else
		buf->memory = kvzalloc(buf->size, GFP_KERNEL);
	if (buf->memory)
		err = udata ? shca_buf_add_mmap_entry(buf, &resp, udata) : 0;
	if (err) {
		shca_buf_release(buf);
		return ERR_PTR(err);
	}

	for (i = 0; i < SHCA_MAX_RINGS && rings[i]; i++)
		rings[i]->header = buf->memory + resp.ring[i].offset;
	return buf;
}

/* Free the memory. If a process may map it, ib_core does so when the mmap entry is unused. */
void shca_buf_release(struct shca_buf *buf)
{
	if (buf->is_user)
		rdma_user_mmap_entry_remove(&buf->entry);
	else
		shca_buf_free(buf);
}

/* The mapping takes its own references to the pages, so it may outlive the rings. */
static int shca_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(context, vma);
	struct shca_buf *buf;
	size_t at;
	int err = 0;

	if (!entry)
		return -EINVAL;
	buf = container_of(entry, struct shca_buf, entry);
	vm_flags_set(vma, VM_DONTEXPAND);
	for (at = 0; at < buf->size && !err; at += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + at, vmalloc_to_page(buf->memory + at));
	rdma_user_mmap_entry_put(entry);
	return err;
}

static void shca_mmap_free(struct rdma_user_mmap_entry *entry)
{
	shca_buf_free(container_of(entry, struct shca_buf, entry));
}

static int shca_alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	return 0;
}

static void shca_dealloc_ucontext(struct ib_ucontext *context)
{
}

/* The core's context keeps the mappings, and we need nothing more. */
struct shca_ucontext {
	struct ib_ucontext ib;
};

const struct ib_device_ops shca_mmap_ops = {
	.alloc_ucontext = shca_alloc_ucontext,
	.dealloc_ucontext = shca_dealloc_ucontext,
	.mmap = shca_mmap,
	.mmap_free = shca_mmap_free,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, shca_ucontext, ib),
};
