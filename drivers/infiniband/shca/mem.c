// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Access to memory through lkeys and rkeys: copies, atomics and FLUSH.
 *
 * Every access looks its key up again, checks it under the region's read lock, and holds that
 * lock while bytes move. No access therefore outlasts a deregistration or an invalidation.
 * Callers hold RCU and have bottom halves off. If they pass keys, they also hold the lock of
 * the QP that uses them.
 */
#include "mem.h"
#include "odp.h"
#include "packet.h"
#include "pfault.h"
#include "pmem.h"
#include "qp.h"
#include "region.h"
#include "table.h"
#include "wire.h"

/*
 * The part of a copy that lies within one SGE. @region is NULL for bytes that need no key: a
 * kernel address, or an offset into an skb.
 */
struct shca_span {
	struct shca_region *region;
	struct shca_qp *qp;
	const struct shca_sge *sge;
	u64 addr;
	u32 length;
};

static bool shca_region_access_ok(const struct shca_region *region, const struct shca_mem *mem,
				  const struct shca_span *span)
{
	const struct shca_sge *sge = span->sge;

	if (!region->valid || region->key != sge->key || region->pd != mem->pd ||
	    mem->access & ~region->access)
		return false;
	/* A window's key is valid only for remote access. */
	if (region->mr && !(mem->access & SHCA_ACCESS_REMOTE))
		return false;
	if (region->type == SHCA_REGION_MW2 && region->qpn != mem->qp->entry.number)
		return false;
	/*
	 * perftest posts receives that reach past their MR. As rxe does, check only the bytes
	 * that are written.
	 */
	if (mem->access == IB_ACCESS_LOCAL_WRITE)
		return shca_region_contains(region, span->addr, span->length);
	return shca_region_contains(region, sge->addr, sge->length);
}

/*
 * Find the SGE and the region that hold the byte at @offset. Returns false for an unknown key.
 * The SGEs must hold @length > 0 bytes from @offset on. No region may be locked, because this
 * waits for writers.
 */
static bool shca_span_lookup(struct shca_span *span, const struct shca_mem *mem, u32 offset,
			     u32 length)
{
	const struct shca_sge *sge = mem->sge;
	struct shca_region *mr;

	offset += mem->offset;
	if (!sge) {
		*span = (struct shca_span) { .addr = (uintptr_t)mem->bytes + offset,
					     .length = length };
		return true;
	}
	while (offset >= sge->length)
		offset -= sge++->length;
	*span = (struct shca_span) {
		.region = shca_region_lookup(mem->qp->dev, sge->key),
		.qp = mem->qp,
		.sge = sge,
		.addr = sge->addr + offset,
		.length = min(length, sge->length - offset),
	};
	if (!span->region)
		return false;
	shca_region_wait_for_writer(span->region);
	mr = READ_ONCE(span->region->mr);
	if (mr)
		shca_region_wait_for_writer(mr);
	return true;
}

/*
 * Read-lock the span's region and check the access. Returns false, with nothing locked, if it is
 * not allowed. A window on an on-demand MR also locks that MR, which keeps its pages present.
 */
static bool shca_span_lock(const struct shca_span *span, const struct shca_mem *mem)
{
	struct shca_region *region = span->region;

	if (!region)
		return true;
	read_lock(&region->lock);
	if (!shca_region_access_ok(region, mem, span)) {
		read_unlock(&region->lock);
		return false;
	}
	/* Sparse cannot follow a lock that only some spans hold. */
	__release(&region->lock);
	if (region->mr && region->odp) {
		read_lock(&region->mr->lock);
		__release(&region->mr->lock);
	}
	return true;
}

static void shca_span_unlock(const struct shca_span *span)
{
	struct shca_region *region = span->region;

	if (!region)
		return;
	if (region->mr && region->odp) {
		__acquire(&region->mr->lock);
		read_unlock(&region->mr->lock);
	}
	__acquire(&region->lock);
	read_unlock(&region->lock);
}

/*
 * Returns the kernel address of the byte at @offset, or NULL if its page is absent. Reduces
 * @length to the bytes that are contiguous from there.
 */
static void *shca_span_addr(const struct shca_span *span, u32 offset, u32 *length, bool write)
{
	const struct shca_region *region = span->region;
	u64 at = span->addr + offset;
	u32 page_size, in_page;
	void *page;

	if (!region)
		return (void *)(uintptr_t)at;
	if (!region->pages && !region->odp)
		return shca_dma_to_virt(region->dma_device, at);
	at += region->start_offset - region->iova;
	page_size = 1U << region->page_shift;
	in_page = at & (page_size - 1);
	*length = min(*length, page_size - in_page);
	if (!region->odp)
		return region->pages[at >> region->page_shift] + in_page;
	page = shca_odp_lookup_page(region->odp, at, write);
	return page ? page + in_page : NULL;
}

/* Start a page fault for the byte at @offset and the rest of its SGE. */
static enum shca_copy_result shca_span_page_fault(const struct shca_span *span, u32 offset,
						  bool write)
{
	struct shca_region *region = span->region;
	u64 at = span->addr + offset, in_region = at - region->iova;
	struct shca_pfault_range range = {
		.mr = region->mr ?: region,
		.addr = region->start_offset + in_region,
		.length = min(span->sge->addr + span->sge->length - at, region->length - in_region),
		.write = write,
	};

	/* Without ODP, a NULL address comes from a DMA MR and address 0, which is an error. */
	if (region->odp && shca_pfault_schedule(span->qp, &range))
		return SHCA_COPY_PAGE_FAULT;
	return write ? SHCA_COPY_BAD_DST : SHCA_COPY_BAD_SRC;
}

/* Check the keys and ranges of the first @length bytes, without touching any page. */
bool shca_mem_access_ok(const struct shca_mem *mem, u32 length)
{
	struct shca_span span;
	u32 done;

	for (done = 0; done < length; done += span.length) {
		if (!shca_span_lookup(&span, mem, done, length - done) ||
		    !shca_span_lock(&span, mem))
			return false;
		shca_span_unlock(&span);
	}
	return true;
}

/*
 * Copy @length > 0 bytes from @source, or else from @offset in @skb. Programs poll the last byte of
 * a message, and memcpy() may store its bytes in any order, so that byte is stored last.
 */
static void shca_copy_in_order(u8 *target, const u8 *source, const struct sk_buff *skb, u32 offset,
			       u32 length)
{
	u8 last;

	if (skb) {
		skb_copy_bits(skb, offset + --length, &last, 1);
		skb_copy_bits(skb, offset, target, length);
	} else {
		last = source[--length];
		memmove(target, source, length);
	}
	/* Pairs with the poller's own barrier. */
	smp_store_release(&target[length], last);
}

static enum shca_copy_result shca_span_copy(const struct shca_span *to,
					    const struct shca_span *from,
					    const struct sk_buff *skb)
{
	u32 done, piece;

	for (done = 0; done < from->length; done += piece) {
		void *target, *source = NULL;

		piece = from->length - done;
		target = shca_span_addr(to, done, &piece, true);
		if (!target)
			return shca_span_page_fault(to, done, true);
		if (!skb) {
			source = shca_span_addr(from, done, &piece, false);
			if (!source)
				return shca_span_page_fault(from, done, false);
		}
		shca_copy_in_order(target, source, skb, from->addr + done, piece);
		shca_pmem_write_back(to->region, target, piece);
	}
	return SHCA_COPY_OK;
}

/*
 * Copy @length bytes, checking each key on both sides. After a failure or a page fault, some
 * bytes may have been copied.
 *
 * Context: RCU is held and bottom halves are off. Takes the regions' read locks.
 */
enum shca_copy_result shca_mem_copy(const struct shca_mem *to, const struct shca_mem *from,
				    u32 length)
{
	enum shca_copy_result result = SHCA_COPY_OK;
	struct shca_span target, source;
	u32 done;

	for (done = 0; done < length && !result; done += source.length) {
		if (!shca_span_lookup(&target, to, done, length - done))
			return SHCA_COPY_BAD_DST;
		if (!shca_span_lookup(&source, from, done, target.length))
			return SHCA_COPY_BAD_SRC;
		if (!shca_span_lock(&target, to))
			return SHCA_COPY_BAD_DST;
		if (!shca_span_lock(&source, from)) {
			shca_span_unlock(&target);
			return SHCA_COPY_BAD_SRC;
		}
		result = shca_span_copy(&target, &source, from->skb);
		shca_span_unlock(&source);
		shca_span_unlock(&target);
	}
	return result;
}

static void shca_atomic_execute(atomic64_t *word, const struct shca_hdr *request, u64 *orig)
{
	if (request->op & SHCA_OP_CMP_SWAP)
		*orig = atomic64_cmpxchg(word, request->compare, request->operand);
	else if (request->op & SHCA_OP_ATOMIC_WRITE)
		atomic64_set_release(word, (__force u64)cpu_to_be64(request->operand));
	else
		*orig = atomic64_fetch_add(request->operand, word);
}

/*
 * Execute an atomic or an atomic write, and return the old value in @orig. An aligned IOVA can
 * map to an unaligned kernel address, which fails like a bad key. On an absent page, this fails
 * and sets request->page_fault.
 */
bool shca_mem_atomic(const struct shca_mem *mem, struct shca_packet *request, u64 *orig)
{
	u32 length = sizeof(*orig);
	struct shca_span span;
	atomic64_t *word;
	bool done;

	if (!shca_span_lookup(&span, mem, 0, length) || !shca_span_lock(&span, mem))
		return false;
	word = shca_span_addr(&span, 0, &length, true);
	done = word && IS_ALIGNED((uintptr_t)word, sizeof(*word));
	if (done) {
		shca_atomic_execute(word, &request->hdr, orig);
		shca_pmem_write_back(span.region, word, sizeof(*word));
	} else if (!word) {
		request->page_fault = shca_span_page_fault(&span, 0, true) == SHCA_COPY_PAGE_FAULT;
	}
	request->copy_aborted = request->page_fault;
	shca_span_unlock(&span);
	return done;
}

/* Execute a FLUSH: of the range, or with @whole of its entire region. */
bool shca_mem_flush(const struct shca_mem *mem, bool whole)
{
	struct shca_sge range = *mem->sge;
	struct shca_span span = { .sge = &range };

	span.region = shca_region_lookup(mem->qp->dev, range.key);
	if (!span.region)
		return false;
	if (whole)
		range = (struct shca_sge) { READ_ONCE(span.region->iova), 0, range.key };
	if (!shca_span_lock(&span, mem))
		return false;
	shca_span_unlock(&span);
	/*
	 * Earlier RDMA writes were CPU stores, and those to persistent memory have been written
	 * back. So it is enough to order them before the response.
	 */
	smp_mb();
	return true;
}

/* Describe the memory that a peer's request names by its rkey. */
struct shca_mem shca_remote_mem(struct shca_qp *qp, const struct shca_sge *range, u32 access)
{
	return (struct shca_mem) { .sge = range, .qp = qp, .pd = qp->pd, .access = access };
}
