// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The memory regions that a socket registers for its peers to read and write (RDS_GET_MR).
 * Whoever removes an MR from rs->mrs frees it. Its rkey is always invalidated before its pages
 * are unpinned.
 *
 * As on stock, an MR's memory passes to the device when its cookie is sent, and back to the process
 * when a message says that a peer has used it, or when it is freed.
 */
#include <linux/mm.h>
#include <linux/rds.h>

#include "main.h"
#include "mr.h"
#include "pins.h"
#include "socket.h"
#include "transport.h"
#include "wire.h"

#define RDS_MR_MAX_PAGES	(RDS_MAX_MESSAGE / PAGE_SIZE + 1)

struct rds_mr {
	const struct rds_transport *transport;
	void *handle;
	u32 key;
	bool once;
	bool spent;	/* A use-once MR whose memory the process has got back */
	struct rds_pins pins;
	struct work_struct work;
};

/* The low byte of an rkey changes with each registration. The upper 24 bits identify the MR. */
static unsigned long rds_mr_index(u32 key)
{
	return key >> 8;
}

static void rds_mr_free(struct rds_mr *mr)
{
	if (!IS_ERR(mr->handle))
		mr->transport->unmap(mr->handle, !mr->spent);
	rds_unpin_pages(&mr->pins);
	kfree(mr);
}

static void rds_mr_free_work(struct work_struct *work)
{
	rds_mr_free(container_of(work, struct rds_mr, work));
}

static struct rds_mr *rds_mr_lookup(struct rds_sock *rs, u32 key)
{
	struct rds_mr *mr = xa_load(&rs->mrs, rds_mr_index(key));

	return mr && mr->key == key ? mr : NULL;
}

/* The socket is about to send @key to a peer. Returns false if it has no such MR. */
bool rds_mr_offer(struct rds_sock *rs, u32 key)
{
	struct rds_mr *mr;

	xa_lock_bh(&rs->mrs);
	mr = rds_mr_lookup(rs, key);
	if (mr)
		mr->transport->sync(mr->handle, false);
	xa_unlock_bh(&rs->mrs);
	return mr;
}

int rds_mr_remove(struct rds_sock *rs, u32 key)
{
	struct rds_mr *mr;

	xa_lock_bh(&rs->mrs);
	mr = rds_mr_lookup(rs, key) ? __xa_erase(&rs->mrs, rds_mr_index(key)) : NULL;
	xa_unlock_bh(&rs->mrs);
	if (!mr)
		return -EINVAL;
	rds_mr_free(mr);
	return 0;
}

/*
 * A received message says that its sender has used the rkey @key. If the MR was registered with
 * RDS_RDMA_USE_ONCE, a work item frees it. The caller holds rs->lock and the RCU read lock.
 */
void rds_mr_used(struct rds_sock *rs, u32 key)
{
	struct rds_mr *mr;

	xa_lock_bh(&rs->mrs);
	mr = rds_mr_lookup(rs, key);
	if (mr)
		mr->transport->sync(mr->handle, true);
	mr = mr && mr->once ? __xa_erase(&rs->mrs, rds_mr_index(key)) : NULL;
	xa_unlock_bh(&rs->mrs);
	if (!mr)
		return;
	mr->spent = true;
	rds_pins_unaccount_memlock(&mr->pins);
	queue_work(rds_wq, &mr->work);
}

static int rds_mr_check(struct rds_sock *rs, const struct rds_iovec *range)
{
	long pages = rds_pages_spanned(range);

	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (!rs->transport->map)
		return -EOPNOTSUPP;
	if (pages < 0)
		return pages;
	if (!can_do_mlock())
		return -EPERM;
	return pages > RDS_MR_MAX_PAGES ? -EMSGSIZE : 0;
}

/*
 * Pins and registers the range in @args, and returns its RDMA cookie in *@cookie. As on stock,
 * peers may both read and write the MR, whatever the flags say. It covers only the bytes asked
 * for. May sleep.
 */
int rds_mr_add(struct rds_sock *rs, const struct rds_get_mr_args *args, u64 *cookie)
{
	int err = rds_mr_check(rs, &args->vec);
	struct rds_mr *mr, *old;
	u32 key = 0;

	if (err)
		return err;
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	err = mr ? rds_pin_pages(&mr->pins, rs->user, &args->vec, 1, true) : -ENOMEM;
	if (err) {
		kfree(mr);
		return err;
	}
	mr->transport = rs->transport;
	mr->once = args->flags & RDS_RDMA_USE_ONCE;
	INIT_WORK(&mr->work, rds_mr_free_work);
	mr->handle = mr->transport->map(&rs->bound, &mr->pins, &key);
	mr->key = key;
	*cookie = key | (u64)offset_in_page(args->vec.addr) << 32;

	err = PTR_ERR_OR_ZERO(mr->handle);
	if (!err && args->cookie_addr)
		err = put_user(*cookie, (u64 __user *)u64_to_user_ptr(args->cookie_addr));
	/* An older MR with the same index belongs to a device that has been removed. */
	old = err ? NULL : xa_store_bh(&rs->mrs, rds_mr_index(key), mr, GFP_KERNEL);
	err = err ?: xa_err(old);
	if (err || old)
		rds_mr_free(err ? mr : old);
	return err;
}

void rds_mr_remove_all(struct rds_sock *rs)
{
	unsigned long index;
	struct rds_mr *mr;

	xa_for_each(&rs->mrs, index, mr)
		if (xa_erase_bh(&rs->mrs, index))
			rds_mr_free(mr);
}
