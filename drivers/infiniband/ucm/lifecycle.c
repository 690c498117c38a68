// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens and closes channels, and creates, migrates and destroys ids. */
#include <linux/file.h>
#include <linux/slab.h>

#include <common/cma_ext.h>

#include "channel.h"
#include "command.h"
#include "event.h"
#include "group.h"

/* Destroy an id that has never been in a channel, and so has no events and no groups. */
static void ucm_id_discard(struct ucm_id *id)
{
	mutex_lock(&id->mutex);
	ucm_id_destroy_cm_id(id);
	mutex_unlock(&id->mutex);
	ucm_id_free(id);
}

/*
 * Destroy a channel's id, with the connection requests that the program has not read. Releases
 * the id's mutex, which the caller holds. Returns how many events the program has read.
 */
static u32 ucm_id_destroy_and_unlock(struct ucm_id *id)
{
	struct ucm_event *event, *next;
	LIST_HEAD(unread);
	u32 reported;

	ucm_id_destroy_cm_id(id);
	ucm_channel_detach(id, &unread);
	ucm_groups_free(id);
	reported = id->reported;
	mutex_unlock(&id->mutex);
	ucm_id_free(id);

	list_for_each_entry_safe(event, next, &unread, id_node) {
		if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST)
			ucm_id_discard(event->child);
		kfree(event);
		cond_resched();
	}
	return reported;
}

/* The QP type of a new id, or -EINVAL. Only the InfiniBand port space leaves a choice. */
static int ucm_qp_type(const struct rdma_ucm_create_id *create)
{
	if (create->ps == RDMA_PS_IB)
		return create->qp_type;
	if (create->ps == RDMA_PS_TCP)
		return IB_QPT_RC;
	return create->ps == RDMA_PS_UDP || create->ps == RDMA_PS_IPOIB ? IB_QPT_UD : -EINVAL;
}

int ucm_create_id(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	struct rdma_ucm_create_id *create = &cmd->create_id;
	int qp_type = ucm_qp_type(create);
	struct rdma_cm_id *cm_id;
	struct ucm_id *id;
	int err;

	if (qp_type < 0)
		return qp_type;
	id = ucm_id_alloc();
	if (!id)
		return -ENOMEM;
	cm_id = rdma_create_user_id(ucm_event_handler, id, create->ps, qp_type);
	if (IS_ERR(cm_id)) {
		ucm_id_free(id);
		return PTR_ERR(cm_id);
	}
	hawser_cma_set_direct(cm_id);
	id->cm_id = cm_id;
	id->uid = create->uid;

	err = ucm_respond_u32(create->response, id->number);
	if (err)
		ucm_id_discard(id);
	else
		ucm_channel_attach(channel, id);
	return err;
}

int ucm_destroy_id(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	struct ucm_id *id = ucm_id_lock_any(channel, cmd->destroy_id.id);
	u32 reported;

	if (IS_ERR(id))
		return PTR_ERR(id);
	reported = ucm_id_destroy_and_unlock(id);
	ucm_id_put(id);
	return ucm_respond_u32(cmd->destroy_id.response, reported);
}

/* The command is written to the id's new channel, and names the file of its present one. */
int ucm_migrate_id(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	struct rdma_ucm_migrate_id *migrate = &cmd->migrate_id;
	struct file *from = fget(migrate->fd);
	struct ucm_id *id = ERR_PTR(-EINVAL);
	u32 reported = 0;

	if (!from)
		return -ENOENT;
	if (from->f_op == channel->file->f_op)
		id = ucm_id_lock(from->private_data, migrate->id);
	if (!IS_ERR(id)) {
		reported = ucm_channel_move(id, channel);
		ucm_id_unlock(id);
	}
	fput(from);
	return IS_ERR(id) ? PTR_ERR(id) : ucm_respond_u32(migrate->response, reported);
}

int ucm_open(struct inode *inode, struct file *file)
{
	file->private_data = ucm_channel_alloc(file);
	return file->private_data ? stream_open(inode, file) : -ENOMEM;
}

/* No command can run on the channel any more, so no id joins it, and only this removes one. */
int ucm_release(struct inode *inode, struct file *file)
{
	struct ucm_channel *channel = file->private_data;
	struct ucm_id *id;

	while ((id = ucm_channel_first_id(channel))) {
		mutex_lock(&id->mutex);
		ucm_id_destroy_and_unlock(id);
		cond_resched();
	}
	kfree(channel);
	return 0;
}
