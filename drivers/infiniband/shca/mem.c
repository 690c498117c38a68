// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Moving bytes, after their keys have been checked. All of it runs under RCU. */
#include "shca.h"

/* Bytes that lie behind one key, or behind none. An open span's region is locked. */
struct shca_span {
	struct shca_region *region;
	struct shca_qp *qp;
	const struct shca_sge *sge;
	u64 addr;
	u32 length;
};

bool shca_region_spans(const struct shca_region *region, u64 addr, u64 length)
{
	return addr >= region->iova && length <= region->length &&
	       addr - region->iova <= region->length - length;
}

static bool shca_region_allows(const struct shca_region *region, const struct shca_mem *mem,
			       const struct shca_span *span)
{
	const struct shca_sge *sge = span->sge;

	if (!region->valid || region->key != sge->key || region->pd != mem->pd ||
	    mem->access & ~region->access)
		return false;
	/* A window's key is no lkey. */
	if (region->mr && !(mem->access & SHCA_ACCESS_REMOTE))
		return false;
	if (region->type == SHCA_REGION_WINDOW2 && region->qpn != mem->qp->entry.number)
		return false;
	/* perftest posts receives that reach past their MR. As on rxe, what arrives counts. */
	if (mem->access == IB_ACCESS_LOCAL_WRITE)
		return shca_region_spans(region, span->addr, span->length);
	return shca_region_spans(region, sge->addr, sge->length);
}

/*
 * No region may be locked. The caller knows that the SGEs hold @length bytes from
 * @offset on, and that is not none.
 */
static bool shca_span_find(struct shca_span *span, const struct shca_mem *mem, u32 offset,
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
		.region = shca_region_find(mem->qp->dev, sge->key),
		.qp = mem->qp,
		.sge = sge,
		.addr = sge->addr + offset,
		.length = min(length, sge->length - offset),
	};
	if (!span->region)
		return false;
	shca_region_yield(span->region);
	mr = READ_ONCE(span->region->mr);
	if (mr)
		shca_region_yield(mr);
	return true;
}

/* Pages that come on demand stay only while their MR is locked, also for a window on it. */
static bool shca_span_open(const struct shca_span *span, const struct shca_mem *mem)
{
	struct shca_region *region = span->region;

	if (!region)
		return true;
	read_lock(&region->lock);
	if (!shca_region_allows(region, mem, span)) {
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

static void shca_span_close(const struct shca_span *span)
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
 * Where the byte at @offset is, or NULL if its page is absent. Cuts @length down to what
 * follows it in one piece.
 */
static void *shca_span_at(const struct shca_span *span, u32 offset, u32 *length, bool write)
{
	const struct shca_region *region = span->region;
	u64 at = span->addr + offset;
	u32 page_size, in_page;
	void *page;

	if (!region || (!region->pages && !region->odp))
		return (void *)(uintptr_t)at;
	at += region->skew - region->iova;
	page_size = 1U << region->page_shift;
	in_page = at & (page_size - 1);
	*length = min(*length, page_size - in_page);
	if (!region->odp)
		return region->pages[at >> region->page_shift] + in_page;
	page = shca_odp_page(region->odp, at, write);
	return page ? page + in_page : NULL;
}

/* Have the QP fault in the byte at @offset, and what follows it in its SGE. */
static enum shca_copy_result shca_span_miss(const struct shca_span *span, u32 offset, bool write)
{
	struct shca_region *region = span->region;
	u64 at = span->addr + offset, in_region = at - region->iova;
	struct shca_miss miss = {
		.mr = region->mr ?: region,
		.addr = region->skew + in_region,
		.length = min(span->sge->addr + span->sge->length - at, region->length - in_region),
		.write = write,
	};

	/* A DMA MR has address 0 too. */
	if (region->odp && shca_paging_wait(span->qp, &miss))
		return SHCA_ABSENT;
	return write ? SHCA_BAD_TARGET : SHCA_BAD_SOURCE;
}

bool shca_mem_allows(const struct shca_mem *mem, u32 length)
{
	struct shca_span span;
	u32 done;

	for (done = 0; done < length; done += span.length) {
		if (!shca_span_find(&span, mem, done, length - done) || !shca_span_open(&span, mem))
			return false;
		shca_span_close(&span);
	}
	return true;
}

static enum shca_copy_result shca_span_copy(const struct shca_span *to,
					    const struct shca_span *from,
					    const struct sk_buff *skb)
{
	u32 done, piece;

	for (done = 0; done < from->length; done += piece) {
		void *target, *source;

		piece = from->length - done;
		target = shca_span_at(to, done, &piece, true);
		if (!target)
			return shca_span_miss(to, done, true);
		if (skb) {
			skb_copy_bits(skb, from->addr + done, target, piece);
			continue;
		}
		source = shca_span_at(from, done, &piece, false);
		if (!source)
			return shca_span_miss(from, done, false);
		memmove(target, source, piece);
	}
	return SHCA_COPIED;
}

/* After SHCA_ABSENT, some bytes may have moved, and the page's QP gets a turn when it has come. */
enum shca_copy_result shca_mem_copy(const struct shca_mem *to, const struct shca_mem *from,
				    u32 length)
{
	enum shca_copy_result result = SHCA_COPIED;
	struct shca_span target, source;
	u32 done;

	for (done = 0; done < length && !result; done += source.length) {
		if (!shca_span_find(&target, to, done, length - done))
			return SHCA_BAD_TARGET;
		if (!shca_span_find(&source, from, done, target.length))
			return SHCA_BAD_SOURCE;
		if (!shca_span_open(&target, to))
			return SHCA_BAD_TARGET;
		if (!shca_span_open(&source, from)) {
			shca_span_close(&target);
			return SHCA_BAD_SOURCE;
		}
		result = shca_span_copy(&target, &source, from->skb);
		shca_span_close(&source);
		shca_span_close(&target);
	}
	return result;
}

static void shca_word_apply(atomic64_t *word, const struct shca_hdr *request, u64 *found)
{
	if (request->op & SHCA_OP_CMP_SWAP)
		*found = atomic64_cmpxchg(word, request->compare, request->operand);
	else if (request->op & SHCA_OP_ATOMIC_WRITE)
		atomic64_set_release(word, (__force u64)cpu_to_be64(request->operand));
	else
		*found = atomic64_fetch_add(request->operand, word);
}

/* An aligned address may stand for an unaligned one of ours, which is refused too. */
bool shca_mem_atomic(const struct shca_mem *mem, struct shca_packet *request, u64 *found)
{
	u32 length = sizeof(*found);
	struct shca_span span;
	atomic64_t *word;
	bool done;

	if (!shca_span_find(&span, mem, 0, length) || !shca_span_open(&span, mem))
		return false;
	word = shca_span_at(&span, 0, &length, true);
	done = word && IS_ALIGNED((uintptr_t)word, sizeof(*word));
	if (done)
		shca_word_apply(word, &request->hdr, found);
	else if (!word)
		request->absent = shca_span_miss(&span, 0, true) == SHCA_ABSENT;
	request->unreadable = request->absent;
	shca_span_close(&span);
	return done;
}

/* Make what was written to the range, or with @whole to its region, visible to all. */
bool shca_mem_flush(const struct shca_mem *mem, bool whole)
{
	struct shca_sge range = *mem->sge;
	struct shca_span span = { .sge = &range };

	span.region = shca_region_find(mem->qp->dev, range.key);
	if (!span.region)
		return false;
	if (whole)
		range = (struct shca_sge) { READ_ONCE(span.region->iova), 0, range.key };
	if (!shca_span_open(&span, mem))
		return false;
	shca_span_close(&span);
	/* The writes were a CPU's stores, and so need only come before the response. */
	smp_mb();
	return true;
}

struct shca_mem shca_remote_mem(struct shca_qp *qp, const struct shca_sge *range, u32 access)
{
	return (struct shca_mem) { .sge = range, .qp = qp, .pd = qp->pd, .access = access };
}
