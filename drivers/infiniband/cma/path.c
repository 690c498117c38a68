// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Path queries to the subnet administrator, which a whole fabric shares. Equal
 * questions of one owner's are asked once, each owner has only so many out on a
 * port, and an answer serves for a second unless the port reports a change.
 */
#include <linux/slab.h>

#include <common/ticket.h>

#include "device.h"
#include "event.h"
#include "id.h"
#include "main.h"
#include "path.h"
#include "resolve.h"

#define CMA_QUERIES_SENT_MAX	32
#define CMA_PATH_CACHE_MAX	16384

/* A query keeps its place no longer than this, and is asked again if its waiters have time. */
#define CMA_QUERY_TIMEOUT_MAX_MS	10000U

/* A path for the CM, and one each way for the data. */
#define CMA_PATH_RECS_MAX	3

/* Nothing tells a port that another one's LID has changed. */
#define CMA_PATH_CACHE_TTL	HZ

/* How often waiters are checked against their deadlines. */
#define CMA_DEADLINE_CHECK_INTERVAL	(HZ / 10)

enum cma_query_state {
	CMA_QUERY_QUEUED,
	CMA_QUERY_SENT,
	CMA_QUERY_CACHED,
};

/* Compared as bytes, so it has no holes. */
struct cma_path_key {
	union ib_gid sgid;
	union ib_gid dgid;
	__be64 service_id;
	u64 owner;
	u16 pkey;
	u16 qos_class;
	u16 traffic_class;
	u16 by_qos;
};

/**
 * struct cma_path_queue - one owner's unanswered queries on a port; the work frees an empty one
 * @node: among the port's
 * @owner: as in its questions
 * @queued: those that wait to be asked, oldest first
 * @sent: those that have been
 * @nr_sent: how many
 * @timed_out: the latest timed out
 */
struct cma_path_queue {
	struct list_head node;
	u64 owner;
	struct list_head queued;
	struct list_head sent;
	unsigned int nr_sent;
	bool timed_out;
};

/**
 * struct cma_path_query - one question, under its port's mutex
 * @table: its port's
 * @node: in the tree
 * @key: its key
 * @queue: its owner's, until it is answered
 * @state: which list it is on
 * @list: its place there
 * @waiters: ids
 * @retried: it has been asked before, and timed out
 * @generation: the port's when it was last asked
 * @expires: when the answer is too old
 * @request: what ib_core reads while it is out
 * @sa_query: ib_core's query then
 * @query_id: likewise
 * @done_node: on the port's landed; ib_core's callback writes this and the rest
 * @status: the outcome
 * @count: how many @recs has
 * @recs: the answer
 */
struct cma_path_query {
	struct cma_path_table *table;
	struct rb_node node;
	struct cma_path_key key;
	struct cma_path_queue *queue;
	enum cma_query_state state;
	struct list_head list;
	struct list_head waiters;
	bool retried;
	int generation;
	unsigned long expires;
	struct sa_path_rec request;
	struct ib_sa_query *sa_query;
	int query_id;
	struct list_head done_node;
	int status;
	unsigned int count;
	struct sa_path_rec recs[CMA_PATH_RECS_MAX];
};

/**
 * struct cma_path_table - the queries of one port
 * @port: the port
 * @events: counts @generation up
 * @generation: changes that may affect a path
 * @work: takes in what has landed, and asks what is queued
 * @timeout_work: fails the waiters whose time is up
 * @idle: woken when @queues is empty
 * @done_lock: guards @done
 * @done: queries whose outcome has come
 * @lock: guards the rest
 * @queries: all, by question
 * @queues: of the owners that have unanswered ones
 * @cache: the others, oldest first
 * @nr_cached: how many
 */
struct cma_path_table {
	struct cma_port *port;
	struct ib_event_handler events;
	atomic_t generation;
	struct work_struct work;
	struct delayed_work timeout_work;
	wait_queue_head_t idle;
	spinlock_t done_lock;	/* see above */
	struct list_head done;

	struct mutex lock;	/* and below, what it guards */
	struct rb_root queries;
	struct list_head queues;
	struct list_head cache;
	unsigned int nr_cached;
};

#define cma_query_of(rb)	rb_entry(rb, struct cma_path_query, node)

static int cma_query_compare(const void *key, const struct rb_node *node)
{
	return memcmp(key, &cma_query_of(node)->key, sizeof(struct cma_path_key));
}

static bool cma_query_less(struct rb_node *a, const struct rb_node *b)
{
	return cma_query_compare(&cma_query_of(a)->key, b) < 0;
}

static void cma_path_key_init(struct cma_id *id, struct cma_path_key *key)
{
	union cma_addr *src = cma_src(id);

	*key = (struct cma_path_key) {
		.service_id = rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.owner = (uintptr_t)id->owner,
		.pkey = ib_addr_get_pkey(cma_dev_addr(id)),
		.by_qos = src->sa.sa_family == AF_INET,
	};
	rdma_read_gids(&id->pub, &key->sgid, &key->dgid);
	if (key->by_qos)
		key->qos_class = max_t(s16, READ_ONCE(id->tos), 0);
	else if (src->sa.sa_family == AF_INET6)
		key->traffic_class = (u8)(ntohl(src->in6.sin6_flowinfo) >> 20);
	else
		key->traffic_class = (u8)(ntohl(src->ib.sib_flowinfo) >> 20);
}

static struct cma_path_query *cma_query_lookup(struct cma_path_table *table,
					       struct cma_path_key *key)
{
	struct rb_node *node = rb_find(key, &table->queries, cma_query_compare);

	lockdep_assert_held(&table->lock);
	return node ? cma_query_of(node) : NULL;
}

static struct cma_path_queue *cma_queue_lookup_or_alloc(struct cma_path_table *table, u64 owner)
{
	struct cma_path_queue *queue;

	list_for_each_entry(queue, &table->queues, node)
		if (queue->owner == owner)
			return queue;
	queue = kzalloc(sizeof(*queue), GFP_KERNEL);
	if (!queue)
		return NULL;
	queue->owner = owner;
	INIT_LIST_HEAD(&queue->queued);
	INIT_LIST_HEAD(&queue->sent);
	list_add_tail(&queue->node, &table->queues);
	return queue;
}

static void cma_query_unlink(struct cma_path_query *query)
{
	if (query->state == CMA_QUERY_SENT)
		query->queue->nr_sent--;
	else if (query->state == CMA_QUERY_CACHED)
		query->table->nr_cached--;
	list_del(&query->list);
}

static void cma_query_move(struct cma_path_query *query, enum cma_query_state state)
{
	cma_query_unlink(query);
	query->state = state;
	if (state == CMA_QUERY_QUEUED) {
		list_add_tail(&query->list, &query->queue->queued);
	} else if (state == CMA_QUERY_SENT) {
		list_add_tail(&query->list, &query->queue->sent);
		query->queue->nr_sent++;
	} else {
		list_add_tail(&query->list, &query->table->cache);
		query->table->nr_cached++;
		query->queue = NULL;
	}
}

static struct cma_path_query *cma_query_alloc(struct cma_path_table *table,
					      struct cma_path_key *key)
{
	struct cma_path_query *query = kzalloc(sizeof(*query), GFP_KERNEL);
	struct cma_path_queue *queue = query ? cma_queue_lookup_or_alloc(table, key->owner) : NULL;

	if (!queue) {
		kfree(query);
		return NULL;
	}
	query->table = table;
	query->queue = queue;
	query->key = *key;
	INIT_LIST_HEAD(&query->waiters);
	INIT_LIST_HEAD(&query->done_node);
	rb_add(&query->node, &table->queries, cma_query_less);
	list_add_tail(&query->list, &queue->queued);
	queue_work(cma_wq, &table->work);
	return query;
}

static void cma_query_free(struct cma_path_query *query)
{
	cma_query_unlink(query);
	rb_erase(&query->node, &query->table->queries);
	kfree(query);
}

static bool cma_query_is_stale(const struct cma_path_query *query)
{
	return query->generation != atomic_read(&query->table->generation) ||
	       time_after_eq(jiffies, query->expires);
}

/* Copy the answer to @id. Beside the CM's path there may be one each way for the data. */
static int cma_query_copy_path(struct cma_path_query *query, struct cma_id *id)
{
	struct sa_path_rec *rec, *primary = NULL, *in = NULL, *out = NULL;
	struct rdma_route *route = &id->pub.route;

	for (rec = query->recs; rec < query->recs + query->count; rec++) {
		if (!rec->flags || rec->flags & IB_PATH_GMP)
			primary = rec;
		else if (rec->flags & IB_PATH_INBOUND)
			in = rec;
		else if (rec->flags & IB_PATH_OUTBOUND)
			out = rec;
	}
	if (!primary)
		return -EINVAL;

	if (in)
		route->path_rec_inbound = kmemdup(in, sizeof(*in), GFP_KERNEL);
	if (out)
		route->path_rec_outbound = kmemdup(out, sizeof(*out), GFP_KERNEL);
	if ((in && !route->path_rec_inbound) || (out && !route->path_rec_outbound)) {
		kfree(no_free_ptr(route->path_rec_inbound));
		kfree(no_free_ptr(route->path_rec_outbound));
		return -ENOMEM;
	}
	id->path = *primary;
	cma_route_publish(id);
	return 0;
}

/* Tell the waiters of @status; of a timeout, only those whose own time is up. */
static void cma_query_complete_waiters(struct cma_path_query *query, int status)
{
	unsigned long now = jiffies;
	struct cma_id *id, *next;

	list_for_each_entry_safe(id, next, &query->waiters, entry.list) {
		if (status == -ETIMEDOUT && time_before(now, id->deadline))
			continue;
		list_del_init(&id->entry.list);
		cma_route_done(id, status ?: cma_query_copy_path(query, id));
	}
}

static DEFINE_TICKETS(cma_query_tickets);

static void cma_query_handler(int status, struct sa_path_rec *recs, compat_path_count_t count,
			      void *ticket)
{
	struct cma_path_query *query = ticket_redeem(&cma_query_tickets, ticket);
	struct cma_path_table *table;
	unsigned long flags;

	if (!query)
		return;
	table = query->table;
	query->status = status;
	query->count = status ? 0 : min_t(unsigned int, count, ARRAY_SIZE(query->recs));
	if (query->count)
		memcpy(query->recs, recs, query->count * sizeof(*recs));

	spin_lock_irqsave(&table->done_lock, flags);
	list_add_tail(&query->done_node, &table->done);
	queue_work(cma_wq, &table->work);
	spin_unlock_irqrestore(&table->done_lock, flags);
}

static int cma_query_send(struct cma_path_query *query, unsigned int timeout_ms)
{
	ib_sa_comp_mask comp_mask = IB_SA_PATH_REC_SERVICE_ID | IB_SA_PATH_REC_SGID |
				    IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
				    IB_SA_PATH_REC_REVERSIBLE | IB_SA_PATH_REC_NUMB_PATH;
	struct cma_path_key *key = &query->key;
	struct cma_port *port = query->table->port;
	void *ticket = ticket_issue(&cma_query_tickets, query);

	if (!ticket)
		return -ENOMEM;
	comp_mask |= key->by_qos ? IB_SA_PATH_REC_QOS_CLASS : IB_SA_PATH_REC_TRAFFIC_CLASS;
	query->request = (struct sa_path_rec) {
		.rec_type = rdma_cap_opa_ah(port->dev->ib, port->num) ? SA_PATH_REC_TYPE_OPA :
									SA_PATH_REC_TYPE_IB,
		.service_id = key->service_id,
		.sgid = key->sgid,
		.dgid = key->dgid,
		.pkey = htons(key->pkey),
		.qos_class = htons(key->qos_class),
		.traffic_class = key->traffic_class,
		.reversible = 1,
		.numb_path = 1,
	};
	query->generation = atomic_read(&query->table->generation);
	query->query_id = ib_sa_path_rec_get(&cma_sa_client, port->dev->ib, port->num,
					     &query->request, comp_mask, timeout_ms, GFP_KERNEL,
					     cma_query_handler, ticket, &query->sa_query);
	if (query->query_id < 0)
		ticket_redeem(&cma_query_tickets, ticket);
	return min(query->query_id, 0);
}

static struct cma_path_query *cma_path_table_pop_done(struct cma_path_table *table)
{
	struct cma_path_query *query;

	spin_lock_irq(&table->done_lock);
	query = list_first_entry_or_null(&table->done, struct cma_path_query, done_node);
	if (query)
		list_del_init(&query->done_node);
	spin_unlock_irq(&table->done_lock);
	return query;
}

static void cma_query_process_result(struct cma_path_query *query)
{
	query->queue->timed_out = query->status == -ETIMEDOUT;
	cma_query_complete_waiters(query, query->status);

	if (!list_empty(&query->waiters)) {
		query->retried = true;
		cma_query_move(query, CMA_QUERY_QUEUED);
	} else if (query->status) {
		cma_query_free(query);
	} else {
		query->expires = jiffies + CMA_PATH_CACHE_TTL;
		cma_query_move(query, CMA_QUERY_CACHED);
	}
}

/* Returns how long to ask for. Time in the queue counts only while the administrator is silent. */
static unsigned int cma_query_set_deadlines(struct cma_path_query *query)
{
	unsigned long now = jiffies, end = now + 1;
	struct cma_id *id;

	list_for_each_entry(id, &query->waiters, entry.list) {
		if (!query->queue->timed_out && !query->retried)
			id->deadline = now + msecs_to_jiffies(id->timeout_ms);
		if (time_after(id->deadline, end))
			end = id->deadline;
	}
	return min(jiffies_to_msecs(end - now), CMA_QUERY_TIMEOUT_MAX_MS);
}

static void cma_query_start(struct cma_path_query *query)
{
	int err = -ECANCELED;

	if (query->queue->timed_out)
		cma_query_complete_waiters(query, -ETIMEDOUT);
	if (!list_empty(&query->waiters))
		err = cma_query_send(query, cma_query_set_deadlines(query));
	if (!err) {
		cma_query_move(query, CMA_QUERY_SENT);
		return;
	}
	/* Nobody may be left waiting, whatever ib_core calls its refusal. */
	cma_query_complete_waiters(query, err == -ETIMEDOUT ? -EIO : err);
	cma_query_free(query);
}

static void cma_path_table_process(struct cma_path_table *table)
{
	struct cma_path_queue *queue, *next_queue;
	struct cma_path_query *query, *next;

	lockdep_assert_held(&table->lock);
	while ((query = cma_path_table_pop_done(table)))
		cma_query_process_result(query);
	list_for_each_entry_safe(query, next, &table->cache, list) {
		if (table->nr_cached <= CMA_PATH_CACHE_MAX && !cma_query_is_stale(query))
			break;
		cma_query_free(query);
	}
	list_for_each_entry_safe(queue, next_queue, &table->queues, node) {
		while (queue->nr_sent < CMA_QUERIES_SENT_MAX && !list_empty(&queue->queued))
			cma_query_start(list_first_entry(&queue->queued, struct cma_path_query,
							 list));
		if (!queue->nr_sent) {
			list_del(&queue->node);
			kfree(queue);
		}
	}
	if (list_empty(&table->queues))
		wake_up(&table->idle);
	else
		queue_delayed_work(cma_wq, &table->timeout_work, CMA_DEADLINE_CHECK_INTERVAL);
}

static void cma_path_worker(struct work_struct *work)
{
	struct cma_path_table *table = container_of(work, struct cma_path_table, work);

	guard(mutex)(&table->lock);
	cma_path_table_process(table);
}

/* A query may be out for longer than some of its waiters asked for. */
static void cma_path_timeout_worker(struct work_struct *work)
{
	struct cma_path_table *table = container_of(work, struct cma_path_table, timeout_work.work);
	struct cma_path_query *query, *next;
	struct cma_path_queue *queue;

	guard(mutex)(&table->lock);
	cma_path_table_process(table);
	list_for_each_entry(queue, &table->queues, node) {
		list_for_each_entry(query, &queue->sent, list)
			cma_query_complete_waiters(query, -ETIMEDOUT);
		if (!queue->timed_out)
			continue;
		list_for_each_entry_safe(query, next, &queue->queued, list) {
			cma_query_complete_waiters(query, -ETIMEDOUT);
			if (list_empty(&query->waiters))
				cma_query_free(query);
		}
	}
}

/* As the transport's resolve_route. */
int cma_path_resolve(struct cma_id *id)
{
	struct cma_path_table *table = id->port->path_table;
	struct cma_path_key key;
	struct cma_path_query *query;
	int err;

	cma_path_key_init(id, &key);
	guard(mutex)(&table->lock);
	query = cma_query_lookup(table, &key);
	if (query && query->state == CMA_QUERY_CACHED) {
		if (!cma_query_is_stale(query)) {
			err = cma_query_copy_path(query, id);
			return err ? cma_fail(id, CM_WHY_NO_PATH, err) : 0;
		}
		cma_query_free(query);
		query = NULL;
	}
	query = query ?: cma_query_alloc(table, &key);
	if (!query)
		return cma_fail(id, CM_WHY_NO_MEMORY, -ENOMEM);
	list_add_tail(&id->entry.list, &query->waiters);
	return -EINPROGRESS;
}

/* A query that is out goes on, since others may want its answer. */
void cma_path_cancel(struct cma_id *id)
{
	struct list_head *entry = &id->entry.list;
	struct cma_path_query *query = NULL;

	guard(mutex)(&id->port->path_table->lock);
	if (list_is_singular(entry))
		query = container_of(entry->next, struct cma_path_query, waiters);
	list_del_init(entry);
	if (query && query->state == CMA_QUERY_QUEUED)
		cma_query_free(query);
}

static void cma_path_port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct cma_path_table *table = container_of(handler, struct cma_path_table, events);

	switch (event->event) {
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_PORT_ERR:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_GID_CHANGE:
	case IB_EVENT_PKEY_CHANGE:
	case IB_EVENT_SM_CHANGE:
	case IB_EVENT_CLIENT_REREGISTER:
		if (event->element.port_num == table->port->num)
			atomic_inc(&table->generation);
		break;
	default:
		break;
	}
}

int cma_path_table_alloc(struct cma_port *port)
{
	struct cma_path_table *table = kzalloc(sizeof(*table), GFP_KERNEL);

	if (!table)
		return -ENOMEM;
	table->port = port;
	INIT_WORK(&table->work, cma_path_worker);
	INIT_DELAYED_WORK(&table->timeout_work, cma_path_timeout_worker);
	init_waitqueue_head(&table->idle);
	spin_lock_init(&table->done_lock);
	INIT_LIST_HEAD(&table->done);
	mutex_init(&table->lock);
	INIT_LIST_HEAD(&table->queues);
	INIT_LIST_HEAD(&table->cache);
	INIT_IB_EVENT_HANDLER(&table->events, port->dev->ib, cma_path_port_event);
	ib_register_event_handler(&table->events);
	port->path_table = table;
	return 0;
}

/* The port has no ids any more, so nothing new is asked. */
void cma_path_table_free(struct cma_port *port)
{
	struct cma_path_table *table = port->path_table;
	struct cma_path_query *query, *next;
	struct cma_path_queue *queue;

	ib_unregister_event_handler(&table->events);
	mutex_lock(&table->lock);
	spin_lock_irq(&table->done_lock);
	list_for_each_entry(queue, &table->queues, node)
		list_for_each_entry(query, &queue->sent, list)
			if (list_empty(&query->done_node))
				ib_sa_cancel_query(query->query_id, query->sa_query);
	spin_unlock_irq(&table->done_lock);
	mutex_unlock(&table->lock);

	wait_event(table->idle, list_empty(&table->queues));
	cancel_work_sync(&table->work);
	cancel_delayed_work_sync(&table->timeout_work);
	rbtree_postorder_for_each_entry_safe(query, next, &table->queries, node)
		kfree(query);
	kfree(table);
}
