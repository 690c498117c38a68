// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The command that sets an id's option, or its path. The value is read before the id is locked. */
#include <linux/nospec.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <rdma/rdma_cm_ib.h>

#include "channel.h"
#include "command.h"
#include "event.h"
#include "path.h"

static const u8 ucm_option_sizes[] = {
	[RDMA_OPTION_ID_TOS]		= sizeof(u8),
	[RDMA_OPTION_ID_REUSEADDR]	= sizeof(int),
	[RDMA_OPTION_ID_AFONLY]		= sizeof(int),
	[RDMA_OPTION_ID_ACK_TIMEOUT]	= sizeof(u8),
};

static int ucm_set_id_option(struct ucm_channel *channel, const struct rdma_ucm_set_option *option)
{
	union { u8 byte; int flag; } value;
	struct ucm_id *id;
	u32 name;
	int err = 0;

	if (option->optname >= ARRAY_SIZE(ucm_option_sizes))
		return -ENOSYS;
	name = array_index_nospec(option->optname, ARRAY_SIZE(ucm_option_sizes));
	if (option->optlen != ucm_option_sizes[name])
		return -EINVAL;
	if (copy_from_user(&value, u64_to_user_ptr(option->optval), ucm_option_sizes[name]))
		return -EFAULT;

	id = ucm_id_lock(channel, option->id);
	if (IS_ERR(id))
		return PTR_ERR(id);
	if (name == RDMA_OPTION_ID_TOS)
		rdma_set_service_type(id->cm_id, value.byte);
	else if (name == RDMA_OPTION_ID_ACK_TIMEOUT)
		err = rdma_set_ack_timeout(id->cm_id, value.byte);
	else if (name == RDMA_OPTION_ID_REUSEADDR)
		err = rdma_set_reuseaddr(id->cm_id, !!value.flag);
	else
		err = rdma_set_afonly(id->cm_id, !!value.flag);
	ucm_id_unlock(id);
	return err;
}

/* The value is an array of paths. Read the first one that a connection can use by itself. */
static int ucm_read_path(const struct rdma_ucm_set_option *option, struct ib_path_rec_data *data)
{
	struct ib_path_rec_data __user *paths = u64_to_user_ptr(option->optval);
	u32 i;

	if (option->optlen % sizeof(*data))
		return -EINVAL;
	for (i = 0; i < option->optlen / sizeof(*data); i++) {
		if (copy_from_user(data, paths + i, sizeof(*data)))
			return -EFAULT;
		if (data->flags == UCM_PATH_FLAGS)
			return 0;
		cond_resched();
	}
	return -EINVAL;
}

/* rdma_cm reports no event for a path that it is given, but librdmacm waits for one. */
static int ucm_id_set_path(struct ucm_id *id, struct ib_path_rec_data *data)
{
	struct rdma_cm_event resolved = { .event = RDMA_CM_EVENT_ROUTE_RESOLVED };
	struct sa_path_rec ib = { .rec_type = SA_PATH_REC_TYPE_IB }, opa;
	struct ib_device *device = ucm_id_device(id);
	struct sa_path_rec *path = &ib;
	int err;

	if (!device)
		return -EINVAL;
	ib_sa_unpack_path(data->path_rec, &ib);
	if (rdma_cap_opa_ah(device, id->cm_id->port_num)) {
		sa_convert_path_ib_to_opa(&opa, &ib);
		path = &opa;
	}

	/* With the handler locked, DEVICE_REMOVAL cannot come between the call and its event. */
	rdma_lock_handler(id->cm_id);
	err = rdma_set_ib_path(id->cm_id, path) ?: ucm_event_handler(id->cm_id, &resolved);
	rdma_unlock_handler(id->cm_id);
	return err;
}

static int ucm_set_path(struct ucm_channel *channel, const struct rdma_ucm_set_option *option)
{
	struct ib_path_rec_data data;
	struct ucm_id *id;
	int err = ucm_read_path(option, &data);

	if (err)
		return err;
	id = ucm_id_lock(channel, option->id);
	if (IS_ERR(id))
		return PTR_ERR(id);
	err = ucm_id_set_path(id, &data);
	ucm_id_unlock(id);
	return err;
}

int ucm_set_option(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	struct rdma_ucm_set_option *option = &cmd->set_option;

	/* Stock's limit, which here bounds the search for a path. */
	if (option->optlen > KMALLOC_MAX_SIZE)
		return -EINVAL;
	if (option->level == RDMA_OPTION_ID)
		return ucm_set_id_option(channel, option);
	if (option->level == RDMA_OPTION_IB && option->optname == RDMA_OPTION_IB_PATH)
		return ucm_set_path(channel, option);
	return -ENOSYS;
}
