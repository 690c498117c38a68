// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * write(): checks a command's header, copies its body, and runs it. The table of commands has
 * every rule that does not depend on a command's arguments.
 */
#include <linux/nospec.h>
#include <linux/uaccess.h>
#include <rdma/ib.h>

#include "channel.h"
#include "command.h"

enum {
	/* The command fails with EINVAL on an id that has no device. */
	UCM_NEEDS_DEVICE = BIT(0),
	/* The command leads to an event, so it fails with ENOBUFS on an id that is flooded. */
	UCM_RAISES_EVENT = BIT(1),
	/* The body ends with a struct rdma_ucm_ece, which older versions of librdmacm omit. */
	UCM_OPTIONAL_ECE = BIT(2),
};

/**
 * struct ucm_command - how to run one command
 * @on_id: its function, if it is of this type
 * @on_channel: its function otherwise
 * @size: the size of its body
 * @min_room: the least room for its response
 * @id_offset: for @on_id, where the body has the id's number
 * @flags: for @on_id, a mask of the flags above
 */
struct ucm_command {
	ucm_id_command *on_id;
	ucm_channel_command *on_channel;
	u16 size;
	u16 min_room;
	u16 id_offset;
	u16 flags;
};

#define ON_ID(name, flag_mask) { \
	.on_id = ucm_##name, .size = sizeof_field(union ucm_cmd, name), \
	.id_offset = offsetof(union ucm_cmd, name.id), .flags = (flag_mask) }
#define ON_CHANNEL(name, room) { \
	.on_channel = ucm_##name, .size = sizeof_field(union ucm_cmd, name), .min_room = (room) }

/* Older versions of librdmacm know these responses without their last fields. */
#define UCM_MIN_EVENT	offsetof(struct rdma_ucm_event_resp, reserved)
#define UCM_MIN_ROUTE	offsetof(struct rdma_ucm_query_route_resp, ibdev_index)

static const struct ucm_command ucm_commands[] = {
	[RDMA_USER_CM_CMD_CREATE_ID]	 = ON_CHANNEL(create_id, sizeof(u32)),
	[RDMA_USER_CM_CMD_DESTROY_ID]	 = ON_CHANNEL(destroy_id, sizeof(u32)),
	[RDMA_USER_CM_CMD_MIGRATE_ID]	 = ON_CHANNEL(migrate_id, 0),
	[RDMA_USER_CM_CMD_GET_EVENT]	 = ON_CHANNEL(get_event, UCM_MIN_EVENT),
	[RDMA_USER_CM_CMD_SET_OPTION]	 = ON_CHANNEL(set_option, 0),
	[RDMA_USER_CM_CMD_QUERY]	 = ON_CHANNEL(query, 0),
	[RDMA_USER_CM_CMD_QUERY_ROUTE]	 = ON_CHANNEL(query_route, UCM_MIN_ROUTE),
	[RDMA_USER_CM_CMD_INIT_QP_ATTR]	 = ON_CHANNEL(init_qp_attr,
						      sizeof(struct ib_uverbs_qp_attr)),
	[RDMA_USER_CM_CMD_JOIN_MCAST]	 = ON_CHANNEL(join_mcast, sizeof(u32)),
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = ON_CHANNEL(join_ip_mcast, sizeof(u32)),
	[RDMA_USER_CM_CMD_LEAVE_MCAST]	 = ON_CHANNEL(leave_mcast, sizeof(u32)),

	[RDMA_USER_CM_CMD_BIND]		 = ON_ID(bind, 0),
	[RDMA_USER_CM_CMD_BIND_IP]	 = ON_ID(bind_ip, 0),
	[RDMA_USER_CM_CMD_RESOLVE_ADDR]	 = ON_ID(resolve_addr, UCM_RAISES_EVENT),
	[RDMA_USER_CM_CMD_RESOLVE_IP]	 = ON_ID(resolve_ip, UCM_RAISES_EVENT),
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = ON_ID(resolve_route,
						 UCM_NEEDS_DEVICE | UCM_RAISES_EVENT),
	[RDMA_USER_CM_CMD_LISTEN]	 = ON_ID(listen, 0),
	[RDMA_USER_CM_CMD_CONNECT]	 = ON_ID(connect, UCM_NEEDS_DEVICE | UCM_OPTIONAL_ECE),
	[RDMA_USER_CM_CMD_ACCEPT]	 = ON_ID(accept, UCM_NEEDS_DEVICE | UCM_OPTIONAL_ECE),
	[RDMA_USER_CM_CMD_REJECT]	 = ON_ID(reject, UCM_NEEDS_DEVICE),
	[RDMA_USER_CM_CMD_DISCONNECT]	 = ON_ID(disconnect, UCM_NEEDS_DEVICE),
	[RDMA_USER_CM_CMD_NOTIFY]	 = ON_ID(notify, UCM_NEEDS_DEVICE),
#ifdef HAVE_RDMA_RESOLVE_IB_SERVICE
	[RDMA_USER_CM_CMD_RESOLVE_IB_SERVICE] = ON_ID(resolve_ib_service, UCM_RAISES_EVENT),
#endif
#ifdef HAVE_WRITE_CM_EVENT
	[RDMA_USER_CM_CMD_WRITE_CM_EVENT] = ON_ID(write_cm_event, UCM_RAISES_EVENT),
#endif
};

/*
 * Copy a command's body. As on stock, the length in the header matters only where the body has
 * an optional part; every other body is read whole.
 */
static int ucm_copy_body(const struct ucm_command *command, union ucm_cmd *cmd,
			 const char __user *body, size_t stated_len)
{
	size_t size = command->size;

	if (command->flags & UCM_OPTIONAL_ECE && stated_len < size) {
		size -= sizeof(struct rdma_ucm_ece);
		if (stated_len < size)
			return -EINVAL;
		memset((u8 *)cmd + size, 0, sizeof(struct rdma_ucm_ece));
	}
	return copy_from_user(cmd, body, size) ? -EFAULT : 0;
}

static int ucm_run_on_id(const struct ucm_command *command, struct ucm_channel *channel,
			 union ucm_cmd *cmd)
{
	struct ucm_id *id = ucm_id_lock(channel, *(u32 *)((u8 *)cmd + command->id_offset));
	int err;

	if (IS_ERR(id))
		return PTR_ERR(id);
	if (command->flags & UCM_NEEDS_DEVICE && !ucm_id_device(id))
		err = -EINVAL;
	else if (command->flags & UCM_RAISES_EVENT && ucm_id_is_flooded(id))
		err = -ENOBUFS;
	else
		err = command->on_id(id, cmd);
	ucm_id_unlock(id);
	return err;
}

ssize_t ucm_write(struct file *file, const char __user *buf, size_t len, loff_t *pos)
{
	const struct ucm_command *command;
	union ucm_cmd cmd __uninitialized;
	struct rdma_ucm_cmd_hdr hdr;
	int err;

	/* A command holds pointers, so a setuid program must not be tricked into writing one. */
	if (!ib_safe_file_access(file)) {
		pr_notice_once("rdma_ucm: %s (pid %d) is refused: it did not open the channel with its present credentials\n",
			       current->comm, task_tgid_nr(current));
		return -EACCES;
	}
	if (len < sizeof(hdr))
		return -EINVAL;
	if (copy_from_user(&hdr, buf, sizeof(hdr)))
		return -EFAULT;
	if (hdr.cmd >= ARRAY_SIZE(ucm_commands) || hdr.in > len - sizeof(hdr))
		return -EINVAL;

	command = &ucm_commands[array_index_nospec(hdr.cmd, ARRAY_SIZE(ucm_commands))];
	if (!command->size)
		return -ENOSYS;
	if (hdr.out < command->min_room)
		return -ENOSPC;
	err = ucm_copy_body(command, &cmd, buf + sizeof(hdr), hdr.in);
	if (err)
		return err;

	if (command->on_id)
		err = ucm_run_on_id(command, file->private_data, &cmd);
	else
		err = command->on_channel(file->private_data, &cmd, hdr.out);
	if (err)
		return err;
	return len;
}
