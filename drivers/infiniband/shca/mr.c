// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs of protection domains, memory regions (MRs) and memory windows (IBA 10.6.7.2).
 * Unless the profile has SHCA_QUIRK_DMA_API, a kernel consumer's DMA address is a virtual address.
 * region.c executes the work requests that change a key.
 */
#include <linux/random.h>
#include <rdma/ib_umem.h>

#include "device.h"
#include "odp.h"
#include "pfault.h"
#include "pmem.h"
#include "region.h"
#include "table.h"
#include "user.h"
#include "verbs.h"

struct shca_pd {
	struct ib_pd ib;
	struct shca_charge charge;
};

struct shca_mr {
	struct ib_mr ib;
	struct shca_region *region;
	struct ib_umem *umem;	/* The pinned pages; NULL for ODP and for the kernel's MRs */
	u64 start;		/* The virtual address in the process */
};

struct shca_mw {
	struct ib_mw ib;
	struct shca_region *region;
};

#define to_shca_pd(pd)	container_of(pd, struct shca_pd, ib)
#define to_shca_mr(mr)	container_of(mr, struct shca_mr, ib)

/* Allocate a region with a random key. Lookups find it at once, but it is not valid yet. */
static struct shca_region *shca_region_alloc(struct ib_pd *pd, enum shca_region_type type)
{
	struct shca_dev *dev = to_shca_dev(pd->device);
	struct shca_region *region;
	int err;

	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (!region)
		return ERR_PTR(-ENOMEM);
	spin_lock_init(&region->writer_lock);
	rwlock_init(&region->lock);
	refcount_set(&region->refcount, 1);
	region->type = type;
	err = shca_charge(&region->charge, to_shca_pd(pd)->charge.user->type,
			  type >= SHCA_REGION_MW1 ? SHCA_RES_MW : SHCA_RES_MR, 0);
	if (err)
		goto free;
	err = shca_table_add(&dev->regions, &region->entry);
	if (err)
		goto uncharge;

	shca_region_write_lock(region);
	region->key = region->entry.number << 8 | get_random_u8();
	region->pd = pd;
	shca_region_write_unlock(region);
	return region;

uncharge:
	shca_uncharge(&region->charge);
free:
	kfree(region);
	return ERR_PTR(err);
}

static struct shca_mr *shca_mr_alloc(struct ib_pd *pd, enum shca_region_type type)
{
	struct shca_region *region;
	struct shca_mr *mr;

	shca_firmware_command(to_shca_dev(pd->device));
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	region = shca_region_alloc(pd, type);
	if (IS_ERR(region)) {
		kfree(mr);
		return ERR_CAST(region);
	}
	mr->region = region;
	mr->ib.device = pd->device;
	mr->ib.lkey = region->key;
	mr->ib.rkey = region->key;
	return mr;
}

/*
 * Change an MR's PD and rights, waiting for copies in progress. A NULL @pd makes every later
 * access fail. Returns -EBUSY if a window is bound, since windows rely on the MR's pages and
 * rights.
 */
static int shca_region_set_pd_access(struct shca_region *region, const struct ib_pd *pd, u32 access)
{
	bool has_mws;

	shca_region_write_lock(region);
	has_mws = atomic_read(&region->bound_mws);
	if (!has_mws) {
		region->pd = pd;
		WRITE_ONCE(region->access, access);
	}
	shca_region_write_unlock(region);
	return has_mws ? -EBUSY : 0;
}

static int shca_dereg_mr(struct ib_mr *ib, struct ib_udata *udata)
{
	struct shca_mr *mr = to_shca_mr(ib);
	int err;

	shca_firmware_command(to_shca_dev(ib->device));
	err = shca_region_set_pd_access(mr->region, NULL, 0);
	if (err)
		return err;
	if (mr->region->odp)
		shca_pfault_cancel(mr->region);
	kvfree(mr->region->pages);
	kfree(mr->region->page_list);
	shca_region_remove(to_shca_dev(ib->device), mr->region);
	ib_umem_release(mr->umem);
	kfree(mr);
	return 0;
}

static struct ib_mr *shca_mr_enable(struct shca_mr *mr, u64 iova, u64 length, u32 access)
{
	struct shca_region *region = mr->region;

	shca_region_write_lock(region);
	region->iova = iova;
	region->length = length;
	region->access = access;
	region->valid = true;
	shca_region_write_unlock(region);
	return &mr->ib;
}

/* A DMA MR covers all kernel memory. Only kernel PDs have one, so no process can use its key. */
static struct ib_mr *shca_get_dma_mr(struct ib_pd *pd, int access)
{
	struct shca_mr *mr = shca_mr_alloc(pd, SHCA_REGION_DMA);

	if (IS_ERR(mr))
		return ERR_CAST(mr);
	mr->region->dma_device = pd->device->dma_device;
	return shca_mr_enable(mr, 0, U64_MAX, access & SHCA_ACCESS_KERNEL);
}

/*
 * A process's pages are pinned for this device, which has no DMA device. Verbs give a process no
 * way to sync, so the unmapping of a bounce buffer would overwrite its memory with stale bytes.
 */
static struct ib_device shca_no_dma;

static bool shca_umem_is_pmem(struct ib_umem *umem)
{
	struct scatterlist *sg;
	unsigned int i;

	for_each_sgtable_sg(&umem->sgt_append.sgt, sg, i) {
		if (!shca_is_pmem(sg_phys(sg), sg->length))
			return false;
		cond_resched();
	}
	return true;
}

static int shca_mr_pin(struct shca_mr *mr, u64 start, u64 length, int access)
{
	struct ib_umem *umem = ib_umem_get_va(&shca_no_dma, start, length, access);
	struct shca_region *region = mr->region;
	struct sg_page_iter iter;
	size_t count = 0;

	if (IS_ERR(umem))
		return PTR_ERR(umem);
	mr->umem = umem;
	if (access & IB_ACCESS_FLUSH_PERSISTENT && !shca_umem_is_pmem(umem))
		return -EINVAL;
	region->pages = kvmalloc_array(ib_umem_num_pages(umem), sizeof(*region->pages),
				       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!region->pages)
		return -ENOMEM;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		region->pages[count++] = page_address(sg_page_iter_page(&iter));
	region->page_shift = PAGE_SHIFT;
	region->start_offset = ib_umem_offset(umem);
	return 0;
}

#define SHCA_ACCESS_KNOWN (IB_ACCESS_LOCAL_WRITE | SHCA_ACCESS_REMOTE | IB_ACCESS_MW_BIND | \
			   IB_ZERO_BASED | IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL | \
			   IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT | \
			   IB_ACCESS_ON_DEMAND)

static struct ib_mr *shca_mr_alloc_user(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					int access)
{
	struct shca_mr *mr;
	int err;

	if (access & ~SHCA_ACCESS_KNOWN)
		return ERR_PTR(-EOPNOTSUPP);
	mr = shca_mr_alloc(pd, SHCA_REGION_USER);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	mr->start = start;
	err = access & IB_ACCESS_ON_DEMAND ? shca_odp_alloc(mr->region, start, length) :
					     shca_mr_pin(mr, start, length, access);
	if (err) {
		shca_dereg_mr(&mr->ib, NULL);
		return ERR_PTR(err);
	}
	return shca_mr_enable(mr, access & IB_ZERO_BASED ? 0 : iova, length, access);
}

/* ib_core makes no DMA handle for a device that cannot allocate one. */
static struct ib_mr *shca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				      int access, COMPAT_DMAH_AND(struct ib_udata *udata))
{
	return shca_mr_alloc_user(pd, start, length, iova, access);
}

static bool shca_mr_can_reuse_pages(const struct shca_mr *mr, int access)
{
	if (access & IB_ACCESS_ON_DEMAND)
		return !mr->umem;
	return mr->umem && (mr->umem->writable || !ib_access_writable(access));
}

/*
 * A change of PD or rights is made in place. A new range, or rights that need the pages pinned
 * differently, yields a new MR, which ib_core swaps for the old one.
 */
static struct ib_mr *shca_rereg_user_mr(struct ib_mr *ib, int flags, u64 start, u64 length,
					u64 iova, int access, struct ib_pd *pd,
					struct ib_udata *udata)
{
	struct shca_mr *mr = to_shca_mr(ib);

	if (!(flags & IB_MR_REREG_PD))
		pd = ib->pd;
	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->region->access;
	if (flags & ~IB_MR_REREG_SUPPORTED || access & ~SHCA_ACCESS_KNOWN)
		return ERR_PTR(-EOPNOTSUPP);
	/* What was stored without this right has not been written back. */
	if (access & ~mr->region->access & IB_ACCESS_FLUSH_PERSISTENT)
		return ERR_PTR(-EOPNOTSUPP);
	if (atomic_read(&mr->region->bound_mws))
		return ERR_PTR(-EBUSY);

	if (flags & IB_MR_REREG_TRANS)
		return shca_mr_alloc_user(pd, start, length, iova, access);
	if (!shca_mr_can_reuse_pages(mr, access))
		return shca_mr_alloc_user(pd, mr->start, mr->region->length, mr->region->iova,
					  access);
	return ERR_PTR(shca_region_set_pd_access(mr->region, pd, access));
}

static struct ib_mr *shca_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct shca_region *region;
	struct shca_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!max_pages || max_pages > to_shca_dev(pd->device)->profile.max_fast_pages)
		return ERR_PTR(-EINVAL);
	mr = shca_mr_alloc(pd, SHCA_REGION_FAST_REG);
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	region = mr->region;
	region->pages = kcalloc(max_pages, sizeof(*region->pages), GFP_KERNEL);
	region->page_list = kzalloc(struct_size(region->page_list, pages, max_pages), GFP_KERNEL);
	if (!region->pages || !region->page_list) {
		shca_dereg_mr(&mr->ib, NULL);
		return ERR_PTR(-ENOMEM);
	}
	region->page_list->capacity = max_pages;
	return &mr->ib;
}

static int shca_set_page(struct ib_mr *ib, u64 addr)
{
	struct shca_page_list *page_list = to_shca_mr(ib)->region->page_list;

	if (page_list->count == page_list->capacity)
		return -ENOMEM;
	page_list->pages[page_list->count++] = shca_dma_to_virt(ib->device->dma_device, addr);
	return 0;
}

/* Fill a fast MR's page list. It takes effect when an IB_WR_REG_MR is executed. */
static int shca_map_mr_sg(struct ib_mr *ib, struct scatterlist *sg, int entries,
			  unsigned int *offset)
{
	struct shca_page_list *page_list = to_shca_mr(ib)->region->page_list;
	int mapped;

	if (!page_list || !is_power_of_2(ib->page_size) ||
	    !(ib->page_size & to_shca_dev(ib->device)->profile.page_sizes))
		return -EINVAL;
	page_list->count = 0;
	mapped = ib_sg_to_pages(ib, sg, entries, offset, shca_set_page);
	page_list->page_shift = ilog2(ib->page_size);
	/* Take the offset now, because the consumer may change the iova before it registers. */
	page_list->start_offset = ib->iova & (ib->page_size - 1);
	return mapped;
}

static int shca_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return shca_charge(&to_shca_pd(pd)->charge, shca_user_type(udata), SHCA_RES_PD, 0);
}

static int shca_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	shca_uncharge(&to_shca_pd(pd)->charge);
	return 0;
}

const struct ib_device_ops shca_mr_ops = {
	.alloc_mr = shca_alloc_mr,
	.alloc_pd = shca_alloc_pd,
	.dealloc_pd = shca_dealloc_pd,
	.dereg_mr = shca_dereg_mr,
	.get_dma_mr = shca_get_dma_mr,
	.map_mr_sg = shca_map_mr_sg,
	.reg_user_mr = shca_reg_user_mr,
	.rereg_user_mr = shca_rereg_user_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, shca_pd, ib),
};

static int shca_alloc_mw(struct ib_mw *ib, struct ib_udata *udata)
{
	struct shca_mw *mw = container_of(ib, struct shca_mw, ib);

	mw->region = shca_region_alloc(ib->pd, ib->type == IB_MW_TYPE_1 ? SHCA_REGION_MW1 :
									  SHCA_REGION_MW2);
	if (IS_ERR(mw->region))
		return PTR_ERR(mw->region);
	ib->rkey = mw->region->key;
	return 0;
}

static int shca_dealloc_mw(struct ib_mw *ib)
{
	struct shca_region *window = container_of(ib, struct shca_mw, ib)->region;

	shca_region_write_lock(window);
	shca_region_invalidate(window);
	window->pd = NULL;
	shca_region_write_unlock(window);
	shca_region_remove(to_shca_dev(ib->device), window);
	return 0;
}

const struct ib_device_ops shca_mw_ops = {
	.alloc_mw = shca_alloc_mw,
	.dealloc_mw = shca_dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, shca_mw, ib),
};
