// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdma_cm's event handler, and the events that a program raises itself.
 *
 * The handler waits only for memory. It takes no mutex, touches no user memory and destroys no
 * cm_id, so no program can delay its caller.
 */
#include <linux/slab.h>
#include <rdma/ib_marshall.h>

#include "channel.h"
#include "command.h"
#include "event.h"
#include "group.h"

/* Allocate an event of @id. The caller fills its head and its tail. */
static struct ucm_event *ucm_event_alloc(struct ucm_id *id, const struct rdma_cm_event *cm_event,
					 bool is_ud, u8 private_data_len, gfp_t gfp)
{
	size_t head_size = ucm_private_data_offset(is_ud) + private_data_len;
	struct ucm_event *event = kmalloc(struct_size(event, head, head_size), gfp);

	if (!event)
		return NULL;
	event->id = id;
	event->uid = id->uid;
	event->number = id->number;
	event->status = cm_event->status;
	event->ece = cm_event->ece;
	event->type = cm_event->event;
	event->is_ud = is_ud;
	event->tail = (struct ucm_param_tail) { .private_data_len = private_data_len };
	return event;
}

static void ucm_event_set_conn(struct ucm_event *event, const struct rdma_conn_param *conn)
{
	u32 *words = (u32 *)event->head;

	/* The Q_Key of a connection is not reported. */
	words[0] = conn->qp_num;
	words[1] = 0;
	event->tail.srq = conn->srq;
	event->tail.responder_resources = conn->responder_resources;
	event->tail.initiator_depth = conn->initiator_depth;
	event->tail.flow_control = conn->flow_control;
	event->tail.retry_count = conn->retry_count;
	event->tail.rnr_retry_count = conn->rnr_retry_count;
}

static void ucm_event_set_ud(struct ucm_event *event, struct ib_device *device,
			     struct rdma_ud_param *ud)
{
	struct ib_uverbs_ah_attr ah_attr = {};
	u32 *words = (u32 *)event->head;

	words[0] = ud->qp_num;
	words[1] = ud->qkey;
	ib_copy_ah_attr_to_user(device, &ah_attr, &ud->ah_attr);
	memcpy(event->head + offsetof(struct rdma_ucm_ud_param, ah_attr), &ah_attr,
	       sizeof(ah_attr));
}

/*
 * Make the event of @id for @cm_event, which came on @cm_id. For a connection request @id is the
 * listener, by whose QP type librdmacm reads the parameters.
 */
static struct ucm_event *ucm_event_from_cm(struct ucm_id *id, struct rdma_cm_id *cm_id,
					   struct rdma_cm_event *cm_event, gfp_t gfp)
{
	struct rdma_conn_param *conn = &cm_event->param.conn;
	struct rdma_ud_param *ud = &cm_event->param.ud;
	bool is_ud = id->cm_id->qp_type == IB_QPT_UD;
	u8 len = is_ud ? ud->private_data_len : conn->private_data_len;
	struct ucm_event *event = ucm_event_alloc(id, cm_event, is_ud, len, gfp);

	if (!event)
		return NULL;
	if (is_ud)
		ucm_event_set_ud(event, cm_id->device, ud);
	else
		ucm_event_set_conn(event, conn);
	if (len)
		memcpy(event->head + ucm_private_data_offset(is_ud),
		       is_ud ? ud->private_data : conn->private_data, len);
	return event;
}

/*
 * Queue a connection request. -ENOMEM makes rdma_cm destroy @cm_id without a reject, so that the
 * request is offered or sent again.
 */
static int ucm_report_request(struct ucm_id *listener, struct rdma_cm_id *cm_id,
			      struct rdma_cm_event *cm_event)
{
	struct ucm_event *event;
	struct ucm_id *child;

	if (READ_ONCE(listener->requests) >= READ_ONCE(listener->backlog))
		return -ENOMEM;
	event = ucm_event_from_cm(listener, cm_id, cm_event, GFP_KERNEL_ACCOUNT);
	child = event ? ucm_id_alloc() : NULL;
	if (!child) {
		kfree(event);
		return -ENOMEM;
	}
	child->cm_id = cm_id;
	cm_id->context = child;
	event->child = child;
	event->number = child->number;
	ucm_channel_post(event);
	return 0;
}

/* Queue any other event. Nothing would repeat it, so its allocation must not fail. */
static void ucm_report(struct ucm_id *id, struct rdma_cm_event *cm_event)
{
	struct ucm_event *event = ucm_event_from_cm(id, id->cm_id, cm_event,
						    GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);

	if (ucm_is_group_event(cm_event->event)) {
		event->group = (struct ucm_group *)cm_event->param.ud.private_data;
		event->number = event->group->number;
	}
	ucm_channel_post(event);
}

/**
 * ucm_event_handler() - queue one of rdma_cm's events for the program
 * @cm_id: the id; a request's new id still has its listener's context
 * @cm_event: the event
 *
 * Context: process context, under handler_mutex. May sleep for memory.
 * Return: 0, or -ENOMEM for a request that cannot be queued now.
 */
int ucm_event_handler(struct rdma_cm_id *cm_id, struct rdma_cm_event *cm_event)
{
	struct ucm_id *id = cm_id->context;

	if (cm_event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return ucm_report_request(id, cm_id, cm_event);

	/* librdmacm takes the uid for a pointer, and a request's id has none before its accept. */
	if (id->uid)
		ucm_report(id, cm_event);
	if (cm_event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		ucm_id_device_removed(id);
	return 0;
}

int ucm_get_event(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	return ucm_channel_read(channel, u64_to_user_ptr(cmd->get_event.response), room);
}

#ifdef HAVE_WRITE_CM_EVENT
int ucm_write_cm_event(struct ucm_id *id, union ucm_cmd *cmd)
{
	struct rdma_ucm_write_cm_event *write = &cmd->write_cm_event;
	struct rdma_cm_event cm_event = { .event = write->event, .status = write->status };
	struct ucm_event *event;

	if (!id->uid ||
	    (write->event != RDMA_CM_EVENT_USER && write->event != RDMA_CM_EVENT_INTERNAL))
		return -EINVAL;
	event = ucm_event_alloc(id, &cm_event, false, 0, GFP_KERNEL_ACCOUNT);
	if (!event)
		return -ENOMEM;
	static_assert(sizeof(write->param.arg) ==
		      offsetof(struct rdma_ucm_conn_param, private_data));
	memcpy(event->head, &write->param.arg, sizeof(write->param.arg));
	ucm_channel_post(event);
	return 0;
}
#endif
