/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An event channel, which is one open file, and the events in its queue. */
#ifndef UCM_CHANNEL_H
#define UCM_CHANNEL_H

#include <linux/poll.h>
#include <rdma/rdma_user_cm.h>

#include "id.h"

struct ucm_group;

/*
 * An id with this many unread events is refused the commands that would raise another. That
 * bounds its memory.
 */
#define UCM_MAX_UNREAD	65536

/**
 * struct ucm_channel - an open file of /dev/infiniband/rdma_cm
 * @file: that file
 * @wait: the threads that wait for an event
 * @lock: guards the fields below, and those of the channel's ids that id.h lists
 * @ids: the channel's ids, oldest first
 * @events: the unread events of all of them, oldest first
 * @head_seq: changes whenever the first event leaves @events
 */
struct ucm_channel {
	struct file *file;
	wait_queue_head_t wait;
	spinlock_t lock;	/* guards ids, events and head_seq */
	struct list_head ids;
	struct list_head events;
	u64 head_seq;
};

/* The fields of struct rdma_ucm_conn_param after the private data. UD has only the first. */
struct ucm_param_tail {
	u8 private_data_len;
	u8 srq;
	u8 responder_resources;
	u8 initiator_depth;
	u8 flow_control;
	u8 retry_count;
	u8 rnr_retry_count;
};

/**
 * struct ucm_event - an unread event: struct rdma_ucm_event_resp without its unused private data
 * @channel_node: entry in ucm_channel.events
 * @id_node: entry in ucm_id.events
 * @id: the id that counts the event; for a connection request, the listener
 * @child: for a connection request, the new id. The event owns it until the event is read.
 * @group: for a multicast event, the group
 * @uid: the cookie of @id
 * @next_of_group: in place of @uid, the next unread event of @group
 * @number: the number of @id, @child or @group
 * @status: the event's status
 * @ece: the peer's options for enhanced connection establishment
 * @type: an enum rdma_cm_event_type
 * @is_ud: the parameters are a struct rdma_ucm_ud_param
 * @tail: the parameters that follow the private data
 * @head: the parameters up to the end of the private data that is in use
 */
struct ucm_event {
	struct list_head channel_node;
	struct list_head id_node;
	struct ucm_id *id;
	union {
		struct ucm_id *child;
		struct ucm_group *group;
	};
	union {
		u64 uid;
		struct ucm_event *next_of_group;
	};
	u32 number;
	u32 status;
	struct rdma_ucm_ece ece;
	u8 type;
	bool is_ud;
	struct ucm_param_tail tail;
	u8 head[] __aligned(4);
};

/* The offset of the private data in an event's parameters. */
static inline size_t ucm_private_data_offset(bool is_ud)
{
	return is_ud ? offsetof(struct rdma_ucm_ud_param, private_data) :
		       offsetof(struct rdma_ucm_conn_param, private_data);
}

static inline bool ucm_is_group_event(unsigned int type)
{
	return type == RDMA_CM_EVENT_MULTICAST_JOIN || type == RDMA_CM_EVENT_MULTICAST_ERROR;
}

static inline bool ucm_id_is_flooded(struct ucm_id *id)
{
	return READ_ONCE(id->unread) >= UCM_MAX_UNREAD;
}

struct ucm_channel *ucm_channel_alloc(struct file *file);
void ucm_channel_attach(struct ucm_channel *channel, struct ucm_id *id);
void ucm_channel_detach(struct ucm_id *id, struct list_head *unread);
u32 ucm_channel_move(struct ucm_id *id, struct ucm_channel *to);
struct ucm_id *ucm_channel_first_id(struct ucm_channel *channel);
struct ucm_id *ucm_id_lock_any(struct ucm_channel *channel, u32 number);
struct ucm_id *ucm_id_lock(struct ucm_channel *channel, u32 number);
void ucm_id_unlock(struct ucm_id *id);

void ucm_channel_post(struct ucm_event *event);
void ucm_channel_drop_group_events(struct ucm_id *id, struct ucm_group *group);
int ucm_channel_read(struct ucm_channel *channel, void __user *response, size_t size);
__poll_t ucm_channel_poll(struct file *file, poll_table *table);

#endif
