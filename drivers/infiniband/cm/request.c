// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Recognising duplicate REQs and SIDR REQs.
 *
 * Every received request has a struct cm_request. While the request has an id, the record leads
 * a duplicate to that id. When the id enters IB_CM_IDLE or IB_CM_TIMEWAIT, the record moves to
 * the duplicate-request cache for 120 s, with the REJ or SIDR REP if one was sent. A late
 * duplicate then gets that response again, or none, and no consumer sees it.
 */
#include <linux/jhash.h>
#include <linux/slab.h>

#include <common/compare.h>

#include "av.h"
#include "device.h"
#include "id.h"
#include "main.h"
#include "peer.h"
#include "port.h"
#include "request.h"
#include "rx.h"
#include "saved_resp.h"
#include "wire.h"

/* Longer than the 74 s for which rdma_cm retransmits a REQ. */
#define CM_DUP_CACHE_TIMEOUT	(120 * HZ)

/* Most cache entries that are freed in one hold of the device's lock. */
#define CM_GC_BATCH	256

/*
 * A REQ's key is its communication ID and CA GUID. A SIDR REQ carries no GUID, so its key is
 * its request ID, the local port and the sender's address.
 */
struct cm_request_key {
	__be32 remote_id;
	u32 sidr_port;
	__be64 guid;
	struct cm_addr sidr_sender;
};

/**
 * struct cm_request - a received REQ or SIDR REQ, under its device's lock
 * @node: in the device's requests
 * @key: identifies the sender's id
 * @digest: hash of the whole MAD, because the sender may reuse its id for another request
 * @id: the id that handles the request; NULL once it is cached
 * @cache_node: in the device's dup_cache
 * @expires: when the cache entry is freed, in jiffies
 * @response: the cached REJ or SIDR REP; NULL if a duplicate gets no response
 */
struct cm_request {
	struct rb_node node;
	struct cm_request_key key;
	u32 digest;
	struct cm_id *id;
	struct list_head cache_node;
	unsigned long expires;
	union cm_mad *response;
};

#define cm_request_of(rb)	rb_entry(rb, struct cm_request, node)

static int cm_request_compare(const void *key, const struct rb_node *node)
{
	return compare_words(key, &cm_request_of(node)->key, sizeof(struct cm_request_key));
}

static int cm_request_order(struct rb_node *a, const struct rb_node *b)
{
	return cm_request_compare(&cm_request_of(a)->key, b);
}

static struct cm_request *cm_request_lookup(struct cm_dev *dev, const struct cm_request_key *key)
{
	struct rb_node *node = rb_find(key, &dev->requests, cm_request_compare);

	return node ? cm_request_of(node) : NULL;
}

static u32 cm_request_digest(const struct cm_rx *rx)
{
	return jhash(&rx->mad, sizeof(rx->mad), 0);
}

static void cm_request_make_key(const struct cm_rx *rx, struct cm_request_key *key)
{
	*key = (struct cm_request_key) { .remote_id = rx->mad.ids.sender };
	if (cm_wire_type(&rx->mad) == CM_REQ) {
		key->guid = cpu_to_be64(IBA_GET(CM_REQ_LOCAL_CA_GUID, &rx->mad.req));
	} else {
		key->sidr_port = rx->port->num;
		key->sidr_sender = rx->av.peer->addr;
	}
}

static void cm_request_free(struct cm_dev *dev, struct cm_request *request)
{
	lockdep_assert_held(&dev->lock);
	if (!request->id) {
		list_del(&request->cache_node);
		WRITE_ONCE(dev->nr_cached, dev->nr_cached - 1);
	}
	rb_erase(&request->node, &dev->requests);
	kfree(request->response);
	kfree(request);
}

/**
 * cm_request_is_duplicate() - check whether a request has been received before
 * @rx: the request
 * @live: set to the id that handles it, with a reference, or to NULL
 * @response: set to the cached response, or to a message of type CM_NO_TYPE
 *
 * A different request under the same key replaces a cached one. If the earlier one still has an
 * id, the new one counts as a duplicate and gets no response.
 *
 * Context: Process context. Takes the device's lock.
 * Return: false if it is a new request.
 */
bool cm_request_is_duplicate(struct cm_rx *rx, struct cm_id **live, union cm_mad *response)
{
	struct cm_dev *dev = rx->port->dev;
	struct cm_request *request;
	struct cm_request_key key;

	cm_request_make_key(rx, &key);
	*live = NULL;
	response->hdr.attr_id = 0;

	spin_lock_irq(&dev->lock);
	request = cm_request_lookup(dev, &key);
	if (request && request->digest == cm_request_digest(rx)) {
		if (request->id)
			*live = cm_id_get(request->id);
		else if (request->response)
			*response = *request->response;
	} else if (request && !request->id) {
		cm_request_free(dev, request);
		request = NULL;
	}
	spin_unlock_irq(&dev->lock);
	return request;
}

/* Record that the new @id handles @rx. Sleeps. Returns 0, -ENOMEM or -EEXIST. */
int cm_request_add(struct cm_id *id, struct cm_rx *rx)
{
	struct cm_request *request = kzalloc(sizeof(*request), GFP_KERNEL);
	struct cm_dev *dev = id->dev;
	int err = 0;

	if (!request)
		return -ENOMEM;
	cm_request_make_key(rx, &request->key);
	request->digest = cm_request_digest(rx);
	request->id = id;

	spin_lock_irq(&id->lock);
	spin_lock(&dev->lock);
	/* Only a duplicate that is handled concurrently, as on another port, can be there. */
	if (rb_find_add(&request->node, &dev->requests, cm_request_order))
		err = -EEXIST;
	else
		id->request = request;
	spin_unlock(&dev->lock);
	spin_unlock_irq(&id->lock);

	if (err)
		kfree(request);
	return err;
}

/* The id that handles the REQ from @guid and @remote_id, with a reference; or NULL. */
struct cm_id *cm_request_lookup_id(struct cm_dev *dev, __be64 guid, __be32 remote_id)
{
	struct cm_request_key key = { .remote_id = remote_id, .guid = guid };
	struct cm_request *request;
	struct cm_id *id;

	spin_lock_irq(&dev->lock);
	request = cm_request_lookup(dev, &key);
	id = request && request->id ? cm_id_get(request->id) : NULL;
	spin_unlock_irq(&dev->lock);
	return id;
}

/* Free the id's request without caching it, so that a duplicate counts as a new request. */
void cm_request_remove(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);
	if (!id->request)
		return;

	spin_lock(&id->dev->lock);
	cm_request_free(id->dev, id->request);
	id->request = NULL;
	spin_unlock(&id->dev->lock);
}

static struct cm_request *cm_dup_cache_oldest(struct cm_dev *dev)
{
	return list_first_entry_or_null(&dev->dup_cache, struct cm_request, cache_node);
}

/*
 * Add @request to the cache, or free it if the cache may hold none. A full cache evicts its oldest
 * entry first, because debugfs reads nr_cached without the lock and must not see it over the limit.
 */
static void cm_dup_cache_add(struct cm_dev *dev, struct cm_request *request)
{
	struct cm_request *oldest = cm_dup_cache_oldest(dev);

	lockdep_assert_held(&dev->lock);
	if (dev->nr_cached >= cm_param(max_remembered)) {
		cm_request_free(dev, oldest ?: request);
		if (!oldest)
			return;
	}
	request->id = NULL;
	request->expires = jiffies + CM_DUP_CACHE_TIMEOUT;
	list_add_tail(&request->cache_node, &dev->dup_cache);
	WRITE_ONCE(dev->nr_cached, dev->nr_cached + 1);
	queue_delayed_work(system_dfl_wq, &dev->gc_work, CM_DUP_CACHE_TIMEOUT);
}

/* Move the request of @id, which is locked, to the cache with its saved REJ or SIDR REP. */
void cm_request_cache(struct cm_id *id)
{
	bool rejected = cm_saved_resp_is(&id->saved_resp, CM_REJ_ATTR_ID);
	struct cm_request *request = id->request;
	struct cm_dev *dev = id->dev;
	union cm_mad *response = NULL;

	lockdep_assert_held(&id->lock);
	if (!request)
		return;

	if (rejected || cm_saved_resp_is(&id->saved_resp, CM_SIDR_REP_ATTR_ID)) {
		response = kmalloc(sizeof(*response), GFP_ATOMIC);
		/* Reporting a duplicate as new is better than never responding to it. */
		if (!response) {
			cm_request_remove(id);
			return;
		}
		cm_saved_resp_read(&id->saved_resp, response);
		/* A peer that retransmits its REQ has not seen our REP, so reject the REQ. */
		if (rejected)
			cm_wire_put_rej_subject(response, CM_ABOUT_REQ);
	}

	spin_lock(&dev->lock);
	id->request = NULL;
	request->response = response;
	cm_dup_cache_add(dev, request);
	spin_unlock(&dev->lock);
}

/* Free one batch of expired entries, or of any if @all. Returns true if more may remain. */
static bool cm_dup_cache_gc(struct cm_dev *dev, bool all)
{
	unsigned int budget = CM_GC_BATCH;
	struct cm_request *oldest;

	spin_lock_irq(&dev->lock);
	for (; budget && (oldest = cm_dup_cache_oldest(dev)); budget--) {
		if (!all && time_before(jiffies, oldest->expires)) {
			queue_delayed_work(system_dfl_wq, &dev->gc_work,
					   oldest->expires - jiffies + HZ);
			break;
		}
		cm_request_free(dev, oldest);
	}
	spin_unlock_irq(&dev->lock);
	return !budget;
}

static void cm_dup_cache_gc_work(struct work_struct *work)
{
	struct cm_dev *dev = container_of(work, struct cm_dev, gc_work.work);

	while (cm_dup_cache_gc(dev, false))
		cond_resched();
}

void cm_requests_init(struct cm_dev *dev)
{
	INIT_LIST_HEAD(&dev->dup_cache);
	INIT_DELAYED_WORK(&dev->gc_work, cm_dup_cache_gc_work);
}

void cm_requests_cleanup(struct cm_dev *dev)
{
	cancel_delayed_work_sync(&dev->gc_work);
	while (cm_dup_cache_gc(dev, true))
		cond_resched();
}
