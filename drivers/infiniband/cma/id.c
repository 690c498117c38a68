// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An id's reference count and slab cache, and the exported calls that only read an id.
 *
 * A reference keeps the id's memory and its owner, and nothing else. destroy.c releases the
 * rest.
 */
#include <linux/slab.h>

#include "id.h"
#include "owner.h"

/* Stock ib_core reads these four fields at the offsets that they have in stock's private id. */
#define CMA_ASSERT_OFFSET(field, stock_field) \
	static_assert(offsetof(struct cma_id, field) == offsetof(struct stock_rdma_id, stock_field))

CMA_ASSERT_OFFSET(pub, id);
CMA_ASSERT_OFFSET(stock_state, state);
CMA_ASSERT_OFFSET(qp_num, qp_num);
CMA_ASSERT_OFFSET(res, res);

struct kmem_cache *cma_id_cache;

struct cma_id *cma_id_get(struct cma_id *id)
{
	refcount_inc(&id->ref);
	return id;
}

/* Drop a reference, and free the id's memory if it was the last. Any context. */
void cma_id_put(struct cma_id *id)
{
	if (!refcount_dec_and_test(&id->ref))
		return;
	cma_owner_put(id->owner);
	kmem_cache_free(cma_id_cache, id);
}

/**
 * rdma_get_service_id() - compute the InfiniBand service ID of an address
 * @id: the id, for its port space
 * @addr: an IP address, for its port; or an AF_IB address, which holds the whole service ID
 *
 * Return: the service ID.
 */
__be64 rdma_get_service_id(struct rdma_cm_id *id, struct sockaddr *addr)
{
	union cma_addr *sock_addr = (union cma_addr *)addr;

	if (addr->sa_family == AF_IB)
		return sock_addr->ib.sib_sid;
	return cpu_to_be64((u64)id->ps << 16 | cma_addr_port(sock_addr));
}

/**
 * rdma_read_gids() - read the local and remote GIDs of an id
 * @pub: the id
 * @sgid: receives the local GID, unless NULL
 * @dgid: receives the remote GID, unless NULL
 *
 * Both GIDs are zero while the id has no device.
 */
void rdma_read_gids(struct rdma_cm_id *pub, union ib_gid *sgid, union ib_gid *dgid)
{
	struct cma_id *id = to_cma_id(pub);
	union ib_gid local = {}, remote = {};

	if (pub->device && rdma_protocol_roce(pub->device, pub->port_num)) {
		rdma_ip2gid(&cma_src(id)->sa, &local);
		rdma_ip2gid(&cma_dst(id)->sa, &remote);
	} else if (pub->device) {
		rdma_addr_get_sgid(cma_dev_addr(id), &local);
		rdma_addr_get_dgid(cma_dev_addr(id), &remote);
	}
	if (sgid)
		*sgid = local;
	if (dgid)
		*dgid = remote;
}

#ifndef HAVE_NO_RDMA_RES_TO_ID
/**
 * rdma_res_to_id() - find the id that owns a restrack entry
 * @res: an entry of type CM_ID
 *
 * Return: the id.
 */
struct rdma_cm_id *rdma_res_to_id(struct rdma_restrack_entry *res)
{
	return &container_of(res, struct cma_id, res)->pub;
}
#endif

int __init cma_id_cache_init(void)
{
	cma_id_cache = KMEM_CACHE(cma_id, 0);
	return cma_id_cache ? 0 : -ENOMEM;
}

void cma_id_cache_cleanup(void)
{
	kmem_cache_destroy(cma_id_cache);
}
