// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Path record queries to the InfiniBand subnet administrator (SA).
 *
 * One SA serves the whole subnet, so this file limits the load on it in three ways:
 *
 * - The ids of one owner that need the same path share one query.
 * - An owner has at most 32 queries outstanding on a port, and the rest are queued.
 * - A response is cached for 1 s, or until the port reports a change.
 *
 * A query is QUEUED, then SENT, then CACHED. If it times out and a waiter still has time, it is
 * QUEUED again. The SA's callback only stores the result; the port's worker does the rest.
 */
#include <linux/slab.h>

#include <common/ticket.h>

#include "device.h"
#include "event.h"
#include "id.h"
#include "main.h"
#include "path.h"
#include "resolve.h"

/* The limit on outstanding queries for each owner and port, and on cached paths for each port. */
#define CMA_QUERIES_SENT_MAX	32
#define CMA_PATH_CACHE_MAX	16384

/* One send times out after 10 s at most. It is repeated if a waiter's deadline is later. */
#define CMA_QUERY_TIMEOUT_MAX_MS	10000U

/* A response has the primary path, and may have an inbound and an outbound path for the data. */
#define CMA_PATH_RECS_MAX	3

/* A path is cached for only 1 s, because no event reports that a remote port's LID changed. */
#define CMA_PATH_CACHE_TTL	HZ

/* Waiters are checked against their deadlines every 100 ms. */
#define CMA_DEADLINE_CHECK_INTERVAL	(HZ / 10)

enum cma_query_state {
	CMA_QUERY_QUEUED,
	CMA_QUERY_SENT,
	CMA_QUERY_CACHED,
};

/* Ids with equal keys share a query. Keys are compared with memcmp(), so there is no padding. */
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
 * struct cma_path_queue - one owner's queued and outstanding queries on one port
 * @node: entry in cma_path_table.queues
 * @owner: the owner's address, as in struct cma_path_key
 * @queued: the queries that wait to be sent, oldest first
 * @sent: the outstanding queries
 * @nr_sent: the length of @sent
 * @timed_out: the last query that completed timed out, so the SA is taken to be unresponsive
 *
 * The table's mutex guards all fields. cma_path_table_process() frees an empty queue.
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
 * struct cma_path_query - one path query, and later its cached response
 * @table: the port's table
 * @key: what is asked for
 *
 * Under the table's mutex
 *
 * @node: entry in the table's rbtree
 * @queue: the owner's queue; NULL once the query is CACHED
 * @state: says which list @list is on
 * @list: entry in the queue's queued or sent list, or in the table's cache
 * @waiters: the ids that wait for the response
 * @retried: an earlier send of this query timed out
 * @generation: the table's generation when the query was last sent
 * @expires: when the cached response expires, in jiffies
 * @request: the record that was sent, which ib_core reads while the query is SENT
 * @sa_query: ib_core's query, while the query is SENT
 * @query_id: ib_core's id for it, for ib_sa_cancel_query()
 *
 * Under the table's done_lock
 *
 * @done_node: entry in the table's done list
 *
 * Written by cma_query_handler() before it adds the query to the done list
 *
 * @status: 0 or the SA query's error
 * @count: the number of records in @recs
 * @recs: the path records of the response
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
 * struct cma_path_table - the path queries and cached paths of one InfiniBand port
 * @port: the port
 * @events: the handler of port events, which increments @generation
 * @generation: counts the port events that may change a path
 * @work: processes completed queries, and sends queued ones
 * @timeout_work: fails the waiters whose deadline has passed
 * @idle: woken when @queues becomes empty
 *
 * Under @done_lock
 *
 * @done_lock: taken by the SA's callback, with interrupts off
 * @done: the queries whose result has arrived and has not been processed
 *
 * Under @lock
 *
 * @lock: the table's mutex
 * @queries: every query, by key
 * @queues: a queue for each owner that has queued or outstanding queries
 * @cache: the CACHED queries, oldest first
 * @nr_cached: the length of @cache
 */
struct cma_path_table {
	struct cma_port *port;
	struct ib_event_handler events;
	atomic_t generation;
	struct work_struct work;
	struct delayed_work timeout_work;
	wait_queue_head_t idle;
	spinlock_t done_lock;	/* guards done */
	struct list_head done;

	struct mutex lock;	/* guards the fields below, and the queries */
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

/* An IPv4 id asks for a QoS class, its ToS. Any other id asks for a traffic class. */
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

/* Give @id its own copy of the response: the primary path, and any inbound and outbound paths. */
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

/*
 * Complete the route resolution of the query's waiters with @status. For -ETIMEDOUT, a waiter
 * whose own deadline has not passed keeps waiting.
 */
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

/*
 * ib_core's callback. It stores the result and queues the worker, without the table's mutex.
 * ib_core may call it twice for one query, and the ticket makes the second call do nothing.
 */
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

/* Complete the waiters. Then queue the query again if some remain, or else cache or free it. */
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

/*
 * Restart the waiters' timeouts as the query is first sent, so that time in the queue does not
 * count against them. That time does count if the SA is unresponsive. Returns the timeout for
 * the send, in ms: until the latest deadline, but 10 s at most.
 */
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

/* Send a queued query. Free it instead if it has no waiters left, or if the send fails. */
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
	/* Every waiter must complete, and -ETIMEDOUT would skip those that still have time. */
	cma_query_complete_waiters(query, err == -ETIMEDOUT ? -EIO : err);
	cma_query_free(query);
}

/*
 * Process completed queries, expire the cache, and send queued queries up to each owner's
 * limit. The caller holds the table's mutex.
 */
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

/*
 * Fail the waiters whose deadline has passed, since a query may be outstanding for longer than
 * some of its waiters asked for. The waiters of a queued query fail only if the SA is
 * unresponsive.
 */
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

/**
 * cma_path_resolve() - resolve an id's path, from the cache or by a query
 * @id: an id in ROUTE_QUERY, on an InfiniBand port
 *
 * Context: sleeps. Takes the table's mutex.
 * Return: 0 if the path was cached; -EINPROGRESS if cma_route_done() will be called; or an
 * error.
 */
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
			return err ? cma_fail(id, CMA_WHY_NO_PATH, err) : 0;
		}
		cma_query_free(query);
		query = NULL;
	}
	query = query ?: cma_query_alloc(table, &key);
	if (!query)
		return cma_fail(id, CMA_WHY_NO_MEMORY, -ENOMEM);
	list_add_tail(&id->entry.list, &query->waiters);
	return -EINPROGRESS;
}

/*
 * Stop @id from waiting for a path. A queued query with no other waiter is freed. An
 * outstanding query continues, because other ids may want its response. Takes the table's
 * mutex.
 */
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

/* Invalidate the port's cached paths after any event that may change a path. */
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

/*
 * Cancel the port's outstanding queries, wait for them, and free the table. The port has no ids
 * left, so no new query can start. Sleeps.
 */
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
