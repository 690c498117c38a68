// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The commands that read an id's addresses, paths, service records and QP attributes.
 *
 * Each fills a zeroed response under the id's mutex, and copies it out after unlocking.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <rdma/ib.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_marshall.h>

#include "channel.h"
#include "command.h"
#include "path.h"

/* A primary path and an alternate one. */
#define UCM_MAX_PATHS	2

static int ucm_respond(u64 response, const void *resp, size_t size)
{
	return copy_to_user(u64_to_user_ptr(response), resp, size) ? -EFAULT : 0;
}

static unsigned int ucm_nr_paths(struct rdma_cm_id *cm_id)
{
	/* Pairs with the release in cma_route_publish(), after which the records are valid. */
	return min(smp_load_acquire(&cm_id->route.num_pri_alt_paths), UCM_MAX_PATHS);
}

/* Copy @addr to @to, and return its size. */
static u16 ucm_fill_addr(struct sockaddr_storage *to, struct sockaddr_storage *addr)
{
	int size = rdma_addr_size((struct sockaddr *)addr);

	memcpy(to, addr, size);
	return size;
}

/* Write one end of the id in AF_IB's form to @to, and return its size. */
static u16 ucm_fill_gid(struct sockaddr_storage *to, struct rdma_cm_id *cm_id,
			struct sockaddr_storage *addr, const union ib_gid *gid, __be16 pkey)
{
	struct sockaddr_ib *ib = (struct sockaddr_ib *)to;

	if (addr->ss_family == AF_IB)
		return ucm_fill_addr(to, addr);
	ib->sib_family = AF_IB;
	ib->sib_pkey = pkey;
	ib->sib_sid = rdma_get_service_id(cm_id, (struct sockaddr *)addr);
	memcpy(&ib->sib_addr, gid, sizeof(*gid));
	return sizeof(*ib);
}

/* RDMA_USER_CM_QUERY_ADDR and RDMA_USER_CM_QUERY_GID. */
static int ucm_query_ends(struct ucm_channel *channel, struct rdma_ucm_query *query, size_t room)
{
	struct rdma_ucm_query_addr_resp resp = {};
	struct ib_device *device;
	struct rdma_addr *addr;
	union ib_gid sgid, dgid;
	struct ucm_id *id;
	__be16 pkey = 0;

	if (room < offsetof(struct rdma_ucm_query_addr_resp, ibdev_index))
		return -ENOSPC;
	id = ucm_id_lock(channel, query->id);
	if (IS_ERR(id))
		return PTR_ERR(id);

	addr = &id->cm_id->route.addr;
	device = ucm_id_device(id);
	if (device) {
		pkey = htons(ib_addr_get_pkey(&addr->dev_addr));
		resp.node_guid = (__force u64)device->node_guid;
		resp.ibdev_index = device->index;
		resp.port_num = id->cm_id->port_num;
		resp.pkey = (__force u16)pkey;
	}
	if (query->option == RDMA_USER_CM_QUERY_GID) {
		rdma_read_gids(id->cm_id, &sgid, &dgid);
		resp.src_size = ucm_fill_gid(&resp.src_addr, id->cm_id, &addr->src_addr, &sgid,
					     pkey);
		resp.dst_size = ucm_fill_gid(&resp.dst_addr, id->cm_id, &addr->dst_addr, &dgid,
					     pkey);
	} else {
		resp.src_size = ucm_fill_addr(&resp.src_addr, &addr->src_addr);
		resp.dst_size = ucm_fill_addr(&resp.dst_addr, &addr->dst_addr);
	}
	ucm_id_unlock(id);
	return ucm_respond(query->response, &resp, min(room, sizeof(resp)));
}

static noinline void ucm_path_pack_opa(struct sa_path_rec *opa, struct ib_path_rec_data *data)
{
	struct sa_path_rec ib;

	sa_convert_path_opa_to_ib(&ib, opa);
	ucm_path_pack(&ib, data);
}

/* RDMA_USER_CM_QUERY_PATH. The response counts every path, and holds those that fit. */
static int ucm_query_paths(struct ucm_channel *channel, struct rdma_ucm_query *query, size_t room)
{
	struct {
		u32 num_paths;
		u32 reserved;
		struct ib_path_rec_data paths[UCM_MAX_PATHS];
	} resp = {};
	const size_t header = sizeof(struct rdma_ucm_query_path_resp);
	struct sa_path_rec *rec;
	struct ucm_id *id;
	size_t i, count;

	if (room < header)
		return -ENOSPC;
	id = ucm_id_lock(channel, query->id);
	if (IS_ERR(id))
		return PTR_ERR(id);

	resp.num_paths = ucm_nr_paths(id->cm_id);
	count = min_t(size_t, resp.num_paths, (room - header) / sizeof(*resp.paths));
	for (i = 0; i < count; i++) {
		rec = &id->cm_id->route.path_rec[i];
		if (rec->rec_type == SA_PATH_REC_TYPE_OPA)
			ucm_path_pack_opa(rec, &resp.paths[i]);
		else
			ucm_path_pack(rec, &resp.paths[i]);
	}
	ucm_id_unlock(id);
	return ucm_respond(query->response, &resp, header + count * sizeof(*resp.paths));
}

#ifdef HAVE_RDMA_RESOLVE_IB_SERVICE
static_assert(sizeof(struct sa_service_rec) == sizeof(struct ib_user_service_rec));

/* Returns a response with at most *@count of the id's service records, and sets *@count. */
static struct rdma_ucm_query_ib_service_resp *ucm_copy_services(struct rdma_route *route,
								size_t *count)
{
	/* Pairs with the release in cma_service_save_recs(), after which the count is valid. */
	struct sa_service_rec *recs = smp_load_acquire(&route->service_recs);
	struct rdma_ucm_query_ib_service_resp *resp;
	size_t i;

	if (!recs)
		return ERR_PTR(-ENODATA);
	*count = min_t(size_t, *count, route->num_service_recs);
	resp = kvzalloc(struct_size(resp, recs, *count), GFP_KERNEL_ACCOUNT);
	if (!resp)
		return ERR_PTR(-ENOMEM);
	resp->num_service_recs = route->num_service_recs;
	for (i = 0; i < *count; i++) {
		memcpy(&resp->recs[i], &recs[i], sizeof(*recs));
		/* ib_core does not initialize these bytes when it unpacks a record. */
		memset(resp->recs[i].reserved, 0, sizeof(resp->recs[i].reserved));
	}
	return resp;
}

/* RDMA_USER_CM_QUERY_IB_SERVICE. The response counts every record, and holds those that fit. */
static int ucm_query_services(struct ucm_channel *channel, struct rdma_ucm_query *query,
			      size_t room)
{
	struct rdma_ucm_query_ib_service_resp *resp;
	struct ucm_id *id;
	size_t count;
	int err;

	if (room < sizeof(*resp))
		return -ENOSPC;
	id = ucm_id_lock(channel, query->id);
	if (IS_ERR(id))
		return PTR_ERR(id);
	count = (room - sizeof(*resp)) / sizeof(*resp->recs);
	resp = ucm_copy_services(&id->cm_id->route, &count);
	ucm_id_unlock(id);
	if (IS_ERR(resp))
		return PTR_ERR(resp);
	err = ucm_respond(query->response, resp, struct_size(resp, recs, count));
	kvfree(resp);
	return err;
}
#endif

int ucm_query(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	switch (cmd->query.option) {
	case RDMA_USER_CM_QUERY_ADDR:
	case RDMA_USER_CM_QUERY_GID:
		return ucm_query_ends(channel, &cmd->query, room);
	case RDMA_USER_CM_QUERY_PATH:
		return ucm_query_paths(channel, &cmd->query, room);
#ifdef HAVE_RDMA_RESOLVE_IB_SERVICE
	case RDMA_USER_CM_QUERY_IB_SERVICE:
		return ucm_query_services(channel, &cmd->query, room);
#endif
	default:
		return -ENOSYS;
	}
}

/* An AF_IB address does not fit, and is cut short. */
static void ucm_fill_ip(struct sockaddr_in6 *to, const struct sockaddr_storage *addr)
{
	memcpy(to, addr, addr->ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(*to));
}

/* Without a path, the first record still has the GIDs and, except on iWARP, the P_Key. */
static void ucm_fill_route(struct rdma_ucm_query_route_resp *resp, struct rdma_cm_id *cm_id)
{
	struct ib_user_path_rec *first = &resp->ib_route[0];
	bool is_roce = rdma_protocol_roce(cm_id->device, cm_id->port_num);
	bool has_paths = is_roce || rdma_cap_ib_sa(cm_id->device, cm_id->port_num);
	union ib_gid sgid, dgid;
	unsigned int i;

	resp->num_paths = has_paths ? ucm_nr_paths(cm_id) : 0;
	for (i = 0; i < resp->num_paths; i++)
		ib_copy_path_rec_to_user(&resp->ib_route[i], &cm_id->route.path_rec[i]);
	if (resp->num_paths)
		return;

	rdma_read_gids(cm_id, &sgid, &dgid);
	memcpy(first->sgid, &sgid, sizeof(sgid));
	memcpy(first->dgid, &dgid, sizeof(dgid));
	if (has_paths)
		first->pkey = htons(is_roce ? IB_DEFAULT_PKEY_FULL :
					      ib_addr_get_pkey(&cm_id->route.addr.dev_addr));
}

/* The one query of librdmacm before AF_IB. */
int ucm_query_route(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	struct ucm_id *id = ucm_id_lock(channel, cmd->query_route.id);
	struct rdma_ucm_query_route_resp resp = {};
	struct ib_device *device;

	if (IS_ERR(id))
		return PTR_ERR(id);
	device = ucm_id_device(id);
	ucm_fill_ip(&resp.src_addr, &id->cm_id->route.addr.src_addr);
	ucm_fill_ip(&resp.dst_addr, &id->cm_id->route.addr.dst_addr);
	if (device) {
		resp.node_guid = (__force u64)device->node_guid;
		resp.ibdev_index = device->index;
		resp.port_num = id->cm_id->port_num;
		ucm_fill_route(&resp, id->cm_id);
	}
	ucm_id_unlock(id);
	return ucm_respond(cmd->query_route.response, &resp, min(room, sizeof(resp)));
}

int ucm_init_qp_attr(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	struct rdma_ucm_init_qp_attr *init = &cmd->init_qp_attr;
	struct ib_qp_attr attr = { .qp_state = init->qp_state };
	struct ib_uverbs_qp_attr resp = {};
	struct ib_device *device;
	struct ucm_id *id;
	int mask = 0, err;

	if (init->qp_state > IB_QPS_ERR)
		return -EINVAL;
	id = ucm_id_lock(channel, init->id);
	if (IS_ERR(id))
		return PTR_ERR(id);
	device = ucm_id_device(id);
	err = device ? rdma_init_qp_attr(id->cm_id, &attr, &mask) : -EINVAL;
	if (!err)
		ib_copy_qp_attr_to_user(device, &resp, &attr);
	ucm_id_unlock(id);
	resp.qp_attr_mask = mask;
	return err ?: ucm_respond(init->response, &resp, sizeof(resp));
}
