// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The commands that bind an id, and resolve its address and its route.
 *
 * An address comes in one of two forms: in a struct sockaddr_in6, which is too small for AF_IB,
 * or in a struct sockaddr_storage with its size beside it.
 */
#include <rdma/ib_addr.h>

#include "command.h"

/* Whether @addr is of a known family, whose size is @size. */
static bool ucm_addr_has_size(struct __kernel_sockaddr_storage *addr, u16 size)
{
	return size && size == rdma_addr_size_kss(addr);
}

int ucm_bind(struct ucm_id *id, union ucm_cmd *cmd)
{
	struct rdma_ucm_bind *bind = &cmd->bind;

	if (bind->reserved || !ucm_addr_has_size(&bind->addr, bind->addr_size))
		return -EINVAL;
	return rdma_bind_addr(id->cm_id, (struct sockaddr *)&bind->addr);
}

int ucm_bind_ip(struct ucm_id *id, union ucm_cmd *cmd)
{
	struct sockaddr_in6 *addr = &cmd->bind_ip.addr;

	if (!rdma_addr_size_in6(addr))
		return -EINVAL;
	return rdma_bind_addr(id->cm_id, (struct sockaddr *)addr);
}

int ucm_resolve_addr(struct ucm_id *id, union ucm_cmd *cmd)
{
	struct rdma_ucm_resolve_addr *resolve = &cmd->resolve_addr;

	if (resolve->reserved || !ucm_addr_has_size(&resolve->dst_addr, resolve->dst_size))
		return -EINVAL;
	if (resolve->src_size && !ucm_addr_has_size(&resolve->src_addr, resolve->src_size))
		return -EINVAL;
	return rdma_resolve_addr(id->cm_id, (struct sockaddr *)&resolve->src_addr,
				 (struct sockaddr *)&resolve->dst_addr, resolve->timeout_ms);
}

int ucm_resolve_ip(struct ucm_id *id, union ucm_cmd *cmd)
{
	struct rdma_ucm_resolve_ip *resolve = &cmd->resolve_ip;

	if (!rdma_addr_size_in6(&resolve->dst_addr))
		return -EINVAL;
	if (resolve->src_addr.sin6_family && !rdma_addr_size_in6(&resolve->src_addr))
		return -EINVAL;
	return rdma_resolve_addr(id->cm_id, (struct sockaddr *)&resolve->src_addr,
				 (struct sockaddr *)&resolve->dst_addr, resolve->timeout_ms);
}

int ucm_resolve_route(struct ucm_id *id, union ucm_cmd *cmd)
{
	return rdma_resolve_route(id->cm_id, cmd->resolve_route.timeout_ms);
}

#ifdef HAVE_RDMA_RESOLVE_IB_SERVICE
int ucm_resolve_ib_service(struct ucm_id *id, union ucm_cmd *cmd)
{
	return rdma_resolve_ib_service(id->cm_id, &cmd->resolve_ib_service.ibs);
}
#endif
