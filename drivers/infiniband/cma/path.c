// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Path queries to the subnet administrator, which a whole fabric shares. Equal
 * questions are asked once, a port has only so many out, and an answer serves
 * until the port reports a change, a connect along it times out or it gets old.
 */
#include <linux/slab.h>

#include "cma.h"

#define CMA_QUERIES_OUT_MAX	32
#define CMA_ANSWERS_MAX		16384

/* A query keeps its place no longer than this, and is asked again if its waiters have time. */
#define CMA_QUERY_MS_MAX	10000U

/* A path for the CM, and one each way for the data. */
#define CMA_ANSWER_RECS		3

/* Nothing tells a port that another one's LID has changed. */
#define CMA_ANSWER_LIFE		(30 * HZ)

enum cma_query_state {
	CMA_QUERY_QUEUED,
	CMA_QUERY_OUT,
	CMA_QUERY_ANSWERED,
};

/* Compared as bytes, so it has no holes. */
struct cma_question {
	union ib_gid sgid;
	union ib_gid dgid;
	__be64 service_id;
	u16 pkey;
	u16 qos_class;
	u16 traffic_class;
	u16 by_qos;
};

/**
 * struct cma_query - one question, under its port's mutex
 * @paths: its port's
 * @node: in the tree
 * @question: its key
 * @state: which list it is on
 * @link: its place there
 * @waiters: ids
 * @timeout_ms: for the next time that it is asked
 * @epoch: the port's when it was
 * @expires: when the answer is too old
 * @asked: what ib_core reads while it is out
 * @sa: ib_core's query then
 * @sa_id: likewise
 * @landing: on the port's landed; ib_core's callback writes this and the rest
 * @status: the outcome
 * @count: how many @recs has
 * @recs: the answer
 */
struct cma_query {
	struct cma_paths *paths;
	struct rb_node node;
	struct cma_question question;
	enum cma_query_state state;
	struct list_head link;
	struct list_head waiters;
	u32 timeout_ms;
	int epoch;
	unsigned long expires;
	struct sa_path_rec asked;
	struct ib_sa_query *sa;
	int sa_id;
	struct list_head landing;
	int status;
	unsigned int count;
	struct sa_path_rec recs[CMA_ANSWER_RECS];
};

/**
 * struct cma_paths - the queries of one port
 * @port: the port
 * @events: counts @epoch up
 * @epoch: changes that may affect a path
 * @work: takes in what has landed, and asks what is queued
 * @idle: woken when nothing is out
 * @landed_lock: guards @landed
 * @landed: queries whose outcome has come
 * @lock: guards the rest
 * @queries: all, by question
 * @lists: by state, oldest first
 * @counts: their lengths
 * @silent: the latest query timed out
 */
struct cma_paths {
	struct cma_port *port;
	struct ib_event_handler events;
	atomic_t epoch;
	struct work_struct work;
	wait_queue_head_t idle;
	spinlock_t landed_lock;	/* see above */
	struct list_head landed;

	struct mutex lock;	/* and below, what it guards */
	struct rb_root queries;
	struct list_head lists[CMA_QUERY_ANSWERED + 1];
	unsigned int counts[CMA_QUERY_ANSWERED + 1];
	bool silent;
};

#define cma_query_of(rb)	rb_entry(rb, struct cma_query, node)

static int cma_query_compare(const void *question, const struct rb_node *node)
{
	return memcmp(question, &cma_query_of(node)->question, sizeof(struct cma_question));
}

static bool cma_query_less(struct rb_node *a, const struct rb_node *b)
{
	return cma_query_compare(&cma_query_of(a)->question, b) < 0;
}

static void cma_question_of(struct cma_id *id, struct cma_question *question)
{
	union cma_addr *src = cma_src(id);

	*question = (struct cma_question) {
		.service_id = rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.pkey = ib_addr_get_pkey(cma_link(id)),
		.by_qos = src->sa.sa_family == AF_INET,
	};
	rdma_read_gids(&id->pub, &question->sgid, &question->dgid);
	if (question->by_qos)
		question->qos_class = max_t(s16, READ_ONCE(id->tos), 0);
	else if (src->sa.sa_family == AF_INET6)
		question->traffic_class = (u8)(ntohl(src->in6.sin6_flowinfo) >> 20);
	else
		question->traffic_class = (u8)(ntohl(src->ib.sib_flowinfo) >> 20);
}

static struct cma_query *cma_query_find(struct cma_paths *paths, struct cma_question *question)
{
	struct rb_node *node = rb_find(question, &paths->queries, cma_query_compare);

	lockdep_assert_held(&paths->lock);
	return node ? cma_query_of(node) : NULL;
}

static struct cma_query *cma_query_oldest(struct cma_paths *paths, enum cma_query_state state)
{
	return list_first_entry_or_null(&paths->lists[state], struct cma_query, link);
}

static void cma_query_move(struct cma_query *query, enum cma_query_state state)
{
	query->paths->counts[query->state]--;
	query->paths->counts[state]++;
	query->state = state;
	list_move_tail(&query->link, &query->paths->lists[state]);
}

static struct cma_query *cma_query_new(struct cma_paths *paths, struct cma_question *question)
{
	struct cma_query *query = kzalloc(sizeof(*query), GFP_KERNEL);

	if (!query)
		return NULL;
	query->paths = paths;
	query->question = *question;
	INIT_LIST_HEAD(&query->waiters);
	INIT_LIST_HEAD(&query->landing);
	rb_add(&query->node, &paths->queries, cma_query_less);
	list_add_tail(&query->link, &paths->lists[CMA_QUERY_QUEUED]);
	paths->counts[CMA_QUERY_QUEUED]++;
	return query;
}

static void cma_query_free(struct cma_query *query)
{
	query->paths->counts[query->state]--;
	list_del(&query->link);
	rb_erase(&query->node, &query->paths->queries);
	kfree(query);
}

/* Copy the answer to @id. Beside the CM's path there may be one each way for the data. */
static int cma_query_give(struct cma_query *query, struct cma_id *id)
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
static void cma_query_settle(struct cma_query *query, int status)
{
	unsigned long now = jiffies;
	struct cma_id *id, *next;

	query->timeout_ms = 0;
	list_for_each_entry_safe(id, next, &query->waiters, member.link) {
		if (status == -ETIMEDOUT && time_before(now, id->deadline)) {
			query->timeout_ms = max(query->timeout_ms,
						jiffies_to_msecs(id->deadline - now));
			continue;
		}
		list_del_init(&id->member.link);
		cma_route_done(id, status ?: cma_query_give(query, id));
	}
}

static void cma_query_land(int status, struct sa_path_rec *recs, compat_path_count_t count,
			   void *context)
{
	struct cma_query *query = context;
	struct cma_paths *paths = query->paths;
	unsigned long flags;

	query->status = status;
	query->count = status ? 0 : min_t(unsigned int, count, ARRAY_SIZE(query->recs));
	if (query->count)
		memcpy(query->recs, recs, query->count * sizeof(*recs));

	spin_lock_irqsave(&paths->landed_lock, flags);
	list_add_tail(&query->landing, &paths->landed);
	queue_work(cma_wq, &paths->work);
	spin_unlock_irqrestore(&paths->landed_lock, flags);
}

static int cma_query_send(struct cma_query *query)
{
	ib_sa_comp_mask given = IB_SA_PATH_REC_SERVICE_ID | IB_SA_PATH_REC_SGID |
				IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
				IB_SA_PATH_REC_REVERSIBLE | IB_SA_PATH_REC_NUMB_PATH;
	struct cma_question *question = &query->question;
	struct cma_port *port = query->paths->port;

	given |= question->by_qos ? IB_SA_PATH_REC_QOS_CLASS : IB_SA_PATH_REC_TRAFFIC_CLASS;
	query->asked = (struct sa_path_rec) {
		.rec_type = rdma_cap_opa_ah(port->dev->ib, port->num) ? SA_PATH_REC_TYPE_OPA :
									SA_PATH_REC_TYPE_IB,
		.service_id = question->service_id,
		.sgid = question->sgid,
		.dgid = question->dgid,
		.pkey = htons(question->pkey),
		.qos_class = htons(question->qos_class),
		.traffic_class = question->traffic_class,
		.reversible = 1,
		.numb_path = 1,
	};
	query->epoch = atomic_read(&query->paths->epoch);
	query->sa_id = ib_sa_path_rec_get(&cma_sa_client, port->dev->ib, port->num, &query->asked,
					  given, min(query->timeout_ms, CMA_QUERY_MS_MAX),
					  GFP_KERNEL, cma_query_land, query, &query->sa);
	return min(query->sa_id, 0);
}

static struct cma_query *cma_paths_next_landed(struct cma_paths *paths)
{
	struct cma_query *query;

	spin_lock_irq(&paths->landed_lock);
	query = list_first_entry_or_null(&paths->landed, struct cma_query, landing);
	if (query)
		list_del_init(&query->landing);
	spin_unlock_irq(&paths->landed_lock);
	return query;
}

static void cma_paths_take_in(struct cma_paths *paths, struct cma_query *query)
{
	paths->silent = query->status == -ETIMEDOUT;
	cma_query_settle(query, query->status);

	if (!list_empty(&query->waiters)) {
		cma_query_move(query, CMA_QUERY_QUEUED);
	} else if (query->status) {
		cma_query_free(query);
	} else {
		query->expires = jiffies + CMA_ANSWER_LIFE;
		cma_query_move(query, CMA_QUERY_ANSWERED);
		if (paths->counts[CMA_QUERY_ANSWERED] > CMA_ANSWERS_MAX)
			cma_query_free(cma_query_oldest(paths, CMA_QUERY_ANSWERED));
	}
}

/* Time in the queue counts only while the administrator is silent. */
static void cma_paths_ask(struct cma_paths *paths, struct cma_query *query)
{
	int err;

	if (paths->silent)
		cma_query_settle(query, -ETIMEDOUT);
	err = list_empty(&query->waiters) ? -ECANCELED : cma_query_send(query);
	if (!err) {
		cma_query_move(query, CMA_QUERY_OUT);
		return;
	}
	/* Nobody may be left waiting, whatever ib_core calls its refusal. */
	cma_query_settle(query, err == -ETIMEDOUT ? -EIO : err);
	cma_query_free(query);
}

static void cma_paths_work(struct work_struct *work)
{
	struct cma_paths *paths = container_of(work, struct cma_paths, work);
	struct cma_query *query;

	mutex_lock(&paths->lock);
	while ((query = cma_paths_next_landed(paths)))
		cma_paths_take_in(paths, query);
	while (paths->counts[CMA_QUERY_OUT] < CMA_QUERIES_OUT_MAX &&
	       (query = cma_query_oldest(paths, CMA_QUERY_QUEUED)))
		cma_paths_ask(paths, query);
	if (!paths->counts[CMA_QUERY_OUT])
		wake_up(&paths->idle);
	mutex_unlock(&paths->lock);
}

/* As the transport's resolve_route. */
int cma_path_ask(struct cma_id *id)
{
	struct cma_paths *paths = id->port->paths;
	struct cma_question question;
	struct cma_query *query;
	int err;

	cma_question_of(id, &question);
	guard(mutex)(&paths->lock);
	query = cma_query_find(paths, &question) ?: cma_query_new(paths, &question);
	if (!query)
		return cma_fail(id, CM_WHY_NO_MEMORY, -ENOMEM);

	if (query->state == CMA_QUERY_ANSWERED) {
		if (query->epoch == atomic_read(&paths->epoch) &&
		    time_before(jiffies, query->expires)) {
			err = cma_query_give(query, id);
			return err ? cma_fail(id, CM_WHY_NO_PATH, err) : 0;
		}
		cma_query_move(query, CMA_QUERY_QUEUED);
	}
	query->timeout_ms = max(query->timeout_ms, id->timeout_ms);
	list_add_tail(&id->member.link, &query->waiters);
	if (query->state == CMA_QUERY_QUEUED)
		queue_work(cma_wq, &paths->work);
	return -EINPROGRESS;
}

void cma_path_doubt(struct cma_id *id)
{
	struct cma_paths *paths = id->port->paths;
	struct cma_question question;
	struct cma_query *query;

	cma_question_of(id, &question);
	guard(mutex)(&paths->lock);
	query = cma_query_find(paths, &question);
	if (query && query->state == CMA_QUERY_ANSWERED)
		cma_query_free(query);
}

/* A query that is out goes on, since others may want its answer. */
void cma_path_cancel(struct cma_id *id)
{
	struct list_head *link = &id->member.link;
	struct cma_query *alone_in = NULL;

	guard(mutex)(&id->port->paths->lock);
	if (list_is_singular(link))
		alone_in = container_of(link->next, struct cma_query, waiters);
	list_del_init(link);
	if (alone_in && alone_in->state == CMA_QUERY_QUEUED)
		cma_query_free(alone_in);
}

static void cma_paths_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct cma_paths *paths = container_of(handler, struct cma_paths, events);

	switch (event->event) {
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_PORT_ERR:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_GID_CHANGE:
	case IB_EVENT_PKEY_CHANGE:
	case IB_EVENT_SM_CHANGE:
	case IB_EVENT_CLIENT_REREGISTER:
		if (event->element.port_num == paths->port->num)
			atomic_inc(&paths->epoch);
		break;
	default:
		break;
	}
}

int cma_paths_open(struct cma_port *port)
{
	struct cma_paths *paths = kzalloc(sizeof(*paths), GFP_KERNEL);
	unsigned int i;

	if (!paths)
		return -ENOMEM;
	paths->port = port;
	INIT_WORK(&paths->work, cma_paths_work);
	init_waitqueue_head(&paths->idle);
	spin_lock_init(&paths->landed_lock);
	INIT_LIST_HEAD(&paths->landed);
	mutex_init(&paths->lock);
	for (i = 0; i < ARRAY_SIZE(paths->lists); i++)
		INIT_LIST_HEAD(&paths->lists[i]);
	INIT_IB_EVENT_HANDLER(&paths->events, port->dev->ib, cma_paths_event);
	ib_register_event_handler(&paths->events);
	port->paths = paths;
	return 0;
}

/* The port has no ids any more, so nothing new is asked. */
void cma_paths_close(struct cma_port *port)
{
	struct cma_paths *paths = port->paths;
	struct cma_query *query, *next;

	ib_unregister_event_handler(&paths->events);
	mutex_lock(&paths->lock);
	spin_lock_irq(&paths->landed_lock);
	list_for_each_entry(query, &paths->lists[CMA_QUERY_OUT], link)
		if (list_empty(&query->landing))
			ib_sa_cancel_query(query->sa_id, query->sa);
	spin_unlock_irq(&paths->landed_lock);
	mutex_unlock(&paths->lock);

	wait_event(paths->idle, !READ_ONCE(paths->counts[CMA_QUERY_OUT]));
	cancel_work_sync(&paths->work);
	rbtree_postorder_for_each_entry_safe(query, next, &paths->queries, node)
		kfree(query);
	kfree(paths);
}
