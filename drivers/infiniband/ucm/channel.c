// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A channel's ids and its queue of events.
 *
 * An unread event is on two lists, its channel's and its id's. So removing or moving an id
 * visits only that id's events. ib_cm's receive path may wait for a channel's lock, so no holder
 * visits more than UCM_BATCH events.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "channel.h"
#include "group.h"

#define UCM_BATCH	64

static_assert(offsetof(struct rdma_ucm_conn_param, rnr_retry_count) ==
	      offsetofend(struct rdma_ucm_conn_param, private_data) +
	      offsetof(struct ucm_param_tail, rnr_retry_count));

struct ucm_channel *ucm_channel_alloc(struct file *file)
{
	struct ucm_channel *channel = kzalloc(sizeof(*channel), GFP_KERNEL_ACCOUNT);

	if (!channel)
		return NULL;
	channel->file = file;
	init_waitqueue_head(&channel->wait);
	spin_lock_init(&channel->lock);
	INIT_LIST_HEAD(&channel->ids);
	INIT_LIST_HEAD(&channel->events);
	return channel;
}

static void ucm_channel_link_id(struct ucm_channel *channel, struct ucm_id *id)
{
	lockdep_assert_held(&channel->lock);
	list_add_tail(&id->node, &channel->ids);
	WRITE_ONCE(id->channel, channel);
}

/* Take @event off both of its lists. */
static void ucm_channel_unlink_event(struct ucm_channel *channel, struct ucm_event *event)
{
	lockdep_assert_held(&channel->lock);
	if (list_is_first(&event->channel_node, &channel->events))
		channel->head_seq++;
	list_del(&event->channel_node);
	list_del(&event->id_node);
	WRITE_ONCE(event->id->unread, event->id->unread - 1);
}

/*
 * Move the unread events of @id, which can get no new one, to @by_channel and @by_id. The newest
 * go first, so a thread that reads meanwhile skips none. Returns their number. Sleeps.
 */
static u32 ucm_channel_take_events(struct ucm_id *id, struct list_head *by_channel,
				   struct list_head *by_id)
{
	struct ucm_channel *channel = id->channel;
	struct ucm_event *event;
	u32 count = 0;

	lockdep_assert_held(&id->mutex);
	spin_lock(&channel->lock);
	while (!list_empty(&id->events)) {
		event = list_last_entry(&id->events, struct ucm_event, id_node);
		ucm_channel_unlink_event(channel, event);
		list_add(&event->channel_node, by_channel);
		list_add(&event->id_node, by_id);
		if (++count % UCM_BATCH)
			continue;
		spin_unlock(&channel->lock);
		cond_resched();
		spin_lock(&channel->lock);
	}
	spin_unlock(&channel->lock);
	return count;
}

/* Unlock a channel that has new events, and wake its waiters. */
static void ucm_channel_unlock_and_wake(struct ucm_channel *channel)
	__releases(&channel->lock)
{
	/* A waiter joins the wait queue first, and then takes the lock to look for an event. */
	bool has_waiters = waitqueue_active(&channel->wait);

	spin_unlock(&channel->lock);
	if (has_waiters)
		wake_up_interruptible_poll(&channel->wait, EPOLLIN | EPOLLRDNORM);
}

/* Give a new id to @channel. From then on any thread may use or destroy the id. */
void ucm_channel_attach(struct ucm_channel *channel, struct ucm_id *id)
{
	spin_lock(&channel->lock);
	ucm_channel_link_id(channel, id);
	spin_unlock(&channel->lock);
}

/*
 * Take an id that has no cm_id out of its channel, and move its events to @unread, linked by
 * their id_node. Its count of reported events is then final.
 */
void ucm_channel_detach(struct ucm_id *id, struct list_head *unread)
{
	struct ucm_channel *channel = id->channel;
	LIST_HEAD(by_channel);

	ucm_channel_take_events(id, &by_channel, unread);
	spin_lock(&channel->lock);
	list_del(&id->node);
	WRITE_ONCE(id->channel, NULL);
	spin_unlock(&channel->lock);
}

/* Move @id and its unread events to @to. Returns how many events were read before the move. */
u32 ucm_channel_move(struct ucm_id *id, struct ucm_channel *to)
{
	struct ucm_channel *from = id->channel;
	LIST_HEAD(by_channel);
	LIST_HEAD(by_id);
	u32 reported, count;

	lockdep_assert_held(&id->mutex);
	if (from == to)
		return READ_ONCE(id->reported);

	rdma_lock_handler(id->cm_id);
	count = ucm_channel_take_events(id, &by_channel, &by_id);
	spin_lock(from < to ? &from->lock : &to->lock);
	spin_lock_nested(from < to ? &to->lock : &from->lock, SINGLE_DEPTH_NESTING);
	list_splice_tail(&by_channel, &to->events);
	list_splice(&by_id, &id->events);
	WRITE_ONCE(id->unread, count);
	list_del(&id->node);
	ucm_channel_link_id(to, id);
	reported = id->reported;
	spin_unlock(&from->lock);
	if (count)
		ucm_channel_unlock_and_wake(to);
	else
		spin_unlock(&to->lock);
	rdma_unlock_handler(id->cm_id);
	return reported;
}

/* The oldest id of a channel whose file is being released, or NULL. */
struct ucm_id *ucm_channel_first_id(struct ucm_channel *channel)
{
	struct ucm_id *id;

	spin_lock(&channel->lock);
	id = list_first_entry_or_null(&channel->ids, struct ucm_id, node);
	spin_unlock(&channel->lock);
	return id;
}

/* Returns the channel's id of that number, referenced, or an error as ucm_id_lock_any(). */
static struct ucm_id *ucm_id_get(struct ucm_channel *channel, u32 number)
{
	struct ucm_channel *owner;
	struct ucm_id *id;

	guard(rcu)();
	spin_lock(&channel->lock);
	id = ucm_id_peek(number);
	owner = id ? READ_ONCE(id->channel) : NULL;
	/* No id joins or leaves the channel while its lock is held, so a match is the right id. */
	if (owner == channel)
		refcount_inc(&id->ref);
	else
		id = ERR_PTR(owner ? -EINVAL : -ENOENT);
	spin_unlock(&channel->lock);
	return id;
}

/**
 * ucm_id_lock_any() - find an id of a channel, and take its mutex
 * @channel: the channel
 * @number: the id's number
 *
 * Context: sleeps.
 * Return: the id, which may have lost its cm_id; ERR_PTR(-EINVAL) if it is another channel's; or
 * ERR_PTR(-ENOENT).
 */
struct ucm_id *ucm_id_lock_any(struct ucm_channel *channel, u32 number)
{
	struct ucm_id *id = ucm_id_get(channel, number);
	int err;

	if (IS_ERR(id))
		return id;
	mutex_lock(&id->mutex);
	if (likely(id->channel == channel))
		return id;
	err = id->channel ? -EINVAL : -ENOENT;
	ucm_id_unlock(id);
	return ERR_PTR(err);
}

/* As ucm_id_lock_any(), but returns ERR_PTR(-ENXIO) if the id's device has been removed. */
struct ucm_id *ucm_id_lock(struct ucm_channel *channel, u32 number)
{
	struct ucm_id *id = ucm_id_lock_any(channel, number);

	if (IS_ERR(id) || likely(id->cm_id))
		return id;
	ucm_id_unlock(id);
	return ERR_PTR(-ENXIO);
}

void ucm_id_unlock(struct ucm_id *id)
{
	mutex_unlock(&id->mutex);
	ucm_id_put(id);
}

/* A group has few events: the result of its join, and perhaps a later error. */
static void ucm_group_add_event(struct ucm_group *group, struct ucm_event *event)
{
	struct ucm_event **link = &group->unread;

	while (*link)
		link = &(*link)->next_of_group;
	*link = event;
	event->next_of_group = NULL;
}

/* Queue @event. The caller holds its id's mutex or handler_mutex, so the id cannot migrate. */
void ucm_channel_post(struct ucm_event *event)
{
	struct ucm_id *id = event->id;
	struct ucm_channel *channel = READ_ONCE(id->channel);

	spin_lock(&channel->lock);
	list_add_tail(&event->channel_node, &channel->events);
	list_add_tail(&event->id_node, &id->events);
	WRITE_ONCE(id->unread, id->unread + 1);
	if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST)
		WRITE_ONCE(id->requests, id->requests + 1);
	else if (ucm_is_group_event(event->type))
		ucm_group_add_event(event->group, event);
	ucm_channel_unlock_and_wake(channel);
}

/* Free the unread events of a group that @id has left. Its count of reported events is final. */
void ucm_channel_drop_group_events(struct ucm_id *id, struct ucm_group *group)
{
	struct ucm_event *event;

	lockdep_assert_held(&id->mutex);
	spin_lock(&id->channel->lock);
	while ((event = group->unread)) {
		group->unread = event->next_of_group;
		ucm_channel_unlink_event(id->channel, event);
		kfree(event);
	}
	spin_unlock(&id->channel->lock);
}

static bool ucm_channel_has_events(struct ucm_channel *channel)
{
	bool has_events;

	spin_lock(&channel->lock);
	has_events = !list_empty(&channel->events);
	spin_unlock(&channel->lock);
	return has_events;
}

/* Write @event to @resp, which is all zeros. */
static void ucm_event_expand(const struct ucm_event *event, struct rdma_ucm_event_resp *resp)
{
	size_t offset = ucm_private_data_offset(event->is_ud);
	u8 *param = (u8 *)&resp->param;

	resp->uid = ucm_is_group_event(event->type) ? event->group->uid : event->uid;
	resp->id = event->number;
	resp->event = event->type;
	resp->status = event->status;
	resp->ece = event->ece;
	memcpy(param, event->head, offset + event->tail.private_data_len);
	memcpy(param + offset + RDMA_MAX_PRIVATE_DATA, &event->tail, sizeof(event->tail));
}

/* Count the first event as read, and free it. Returns false if it is no longer that of @seq. */
static bool ucm_channel_consume(struct ucm_channel *channel, u64 seq)
{
	struct ucm_event *event;
	struct ucm_id *id;

	spin_lock(&channel->lock);
	if (unlikely(channel->head_seq != seq)) {
		spin_unlock(&channel->lock);
		return false;
	}
	event = list_first_entry(&channel->events, struct ucm_event, channel_node);
	id = event->id;
	ucm_channel_unlink_event(channel, event);
	WRITE_ONCE(id->reported, id->reported + 1);
	if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		WRITE_ONCE(id->requests, id->requests - 1);
		ucm_channel_link_id(channel, event->child);
	} else if (ucm_is_group_event(event->type)) {
		event->group->unread = event->next_of_group;
		event->group->reported++;
	}
	spin_unlock(&channel->lock);
	kfree(event);
	return true;
}

/* Returns 0, an error, -EAGAIN if there is no event, or -ESTALE if another thread took it. */
static int ucm_channel_try_read(struct ucm_channel *channel, void __user *response, size_t size)
{
	struct rdma_ucm_event_resp resp = {};
	struct ucm_event *event;
	u64 seq;

	spin_lock(&channel->lock);
	seq = channel->head_seq;
	event = list_first_entry_or_null(&channel->events, struct ucm_event, channel_node);
	if (event)
		ucm_event_expand(event, &resp);
	spin_unlock(&channel->lock);

	if (!event)
		return -EAGAIN;
	if (copy_to_user(response, &resp, min(size, sizeof(resp))))
		return -EFAULT;
	return ucm_channel_consume(channel, seq) ? 0 : -ESTALE;
}

/**
 * ucm_channel_read() - give the oldest event to the program
 * @channel: the channel
 * @response: receives a struct rdma_ucm_event_resp
 * @size: the room at @response
 *
 * The event stays queued while it is copied, so a fault loses nothing. If another thread reads,
 * destroys or migrates it meanwhile, the next event is copied over it.
 *
 * Context: sleeps until there is an event, unless the file is non-blocking.
 * Return: 0 or an error.
 */
int ucm_channel_read(struct ucm_channel *channel, void __user *response, size_t size)
{
	int err;

	for (;;) {
		err = ucm_channel_try_read(channel, response, size);
		if (err == -ESTALE) {
			if (fatal_signal_pending(current))
				return -EINTR;
			cond_resched();
		} else if (err != -EAGAIN || channel->file->f_flags & O_NONBLOCK) {
			return err;
		} else if (wait_event_interruptible(channel->wait,
						    ucm_channel_has_events(channel))) {
			return -ERESTARTSYS;
		}
	}
}

__poll_t ucm_channel_poll(struct file *file, poll_table *table)
{
	struct ucm_channel *channel = file->private_data;

	poll_wait(file, &channel->wait, table);
	return ucm_channel_has_events(channel) ? EPOLLIN | EPOLLRDNORM : 0;
}
