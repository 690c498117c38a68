// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Port spaces: which ids are bound to which IP port, in each network namespace.
 *
 * A port space is an xarray of bind buckets, indexed by port, so a free port is found without
 * scanning. The xarray's lock guards its buckets, and the addresses of the ids in them.
 *
 * The top 1/64 of ip_local_port_range is reserved. A user other than root may hold at most a
 * quarter of the reserved ports, so a user who binds all that it can still leaves ports for
 * others.
 */
#include <linux/random.h>
#include <net/netns/generic.h>

#include "event.h"
#include "id.h"
#include "owner.h"
#include "port_space.h"

#define CMA_RESERVE_DIVISOR	64
#define CMA_USER_QUOTA_DIVISOR	4

static const u16 cma_port_spaces[] = { RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IPOIB };

struct cma_net {
	struct xarray spaces[ARRAY_SIZE(cma_port_spaces)];
};

/**
 * struct cma_bind_bucket - an IP port that at least one id is bound to
 * @space: the port space
 * @port: the port number
 *
 * Under the xa_lock of @space
 *
 * @ids: the bound ids, in two lists that are indexed by cma_id.reuseaddr
 * @listeners: the bound ids that listen
 */
struct cma_bind_bucket {
	struct hlist_head ids[2];
	struct hlist_head listeners;
	struct xarray *space;
	u16 port;
};

static unsigned int cma_net_id;

static struct xarray *cma_ps_lookup(struct net *net, u64 ps)
{
	struct cma_net *spaces = net_generic(net, cma_net_id);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(cma_port_spaces); i++)
		if (cma_port_spaces[i] == ps)
			return &spaces->spaces[i];
	return NULL;
}

/*
 * Return the port space that @id binds in, or NULL if there is none. The service ID of an AF_IB
 * address may specify some or all of the port space's bits, and this fills in the rest.
 */
static struct xarray *cma_ps_select(struct cma_id *id)
{
	struct sockaddr_ib *ib = &cma_src(id)->ib;
	u64 mask = be64_to_cpu(ib->sib_sid_mask) & RDMA_IB_IP_PS_MASK;
	unsigned int i;

	if (ib->sib_family != AF_IB)
		return cma_ps_lookup(cma_dev_addr(id)->net, id->pub.ps);

	for (i = 0; cma_port_spaces[i] != RDMA_PS_IPOIB; i++) {
		u64 base = (u64)cma_port_spaces[i] << 16;

		if ((id->pub.ps != RDMA_PS_IB && id->pub.ps != cma_port_spaces[i]) ||
		    (be64_to_cpu(ib->sib_sid) ^ base) & mask)
			continue;
		ib->sib_sid = cpu_to_be64(base | cma_addr_port(cma_src(id)));
		ib->sib_sid_mask |= cpu_to_be64(RDMA_IB_IP_PS_MASK);
		return cma_ps_lookup(cma_dev_addr(id)->net, cma_port_spaces[i]);
	}
	return NULL;
}

/* Return 0 if the source address of @id overlaps that of none of @ids, or else the bind's error. */
static int cma_bind_conflict(struct hlist_head *ids, struct cma_id *id)
{
	union cma_addr *addr = cma_src(id);
	struct cma_id *other;

	hlist_for_each_entry(other, ids, bucket_node) {
		union cma_addr *other_addr = cma_src(other);

		if (other == id)
			continue;
		if (id->afonly && other->afonly && addr->sa.sa_family != other_addr->sa.sa_family)
			continue;
		if (cma_addr_is_any(addr) || cma_addr_is_any(other_addr))
			return -EADDRNOTAVAIL;
		if (cma_addr_equal(addr, other_addr))
			return -EADDRINUSE;
	}
	return 0;
}

/*
 * The conflict check for a port that @id asks for by number. With @reuse, other ids that have
 * reuseaddr set do not conflict.
 */
static int cma_bucket_conflict(struct cma_bind_bucket *bucket, struct cma_id *id, bool reuse)
{
	return cma_bind_conflict(&bucket->ids[false], id) ?:
	       reuse ? 0 : cma_bind_conflict(&bucket->ids[true], id);
}

/* Whether two addresses are known to differ. A wildcard may yet become any address. */
static bool cma_addrs_differ(const union cma_addr *a, const union cma_addr *b)
{
	return !cma_addr_is_any(a) && !cma_addr_is_any(b) && !cma_addr_equal(a, b);
}

/*
 * Whether @id may share an ephemeral port with @ids: it must be known to differ from each of
 * them in source address, destination address or destination port.
 */
static bool cma_tuple_is_unique(struct hlist_head *ids, struct cma_id *id)
{
	u16 dst_port = cma_addr_port(cma_dst(id));
	struct cma_id *other;

	hlist_for_each_entry(other, ids, bucket_node) {
		u16 other_port = cma_addr_port(cma_dst(other));

		if ((!dst_port || !other_port || dst_port == other_port) &&
		    !cma_addrs_differ(cma_src(id), cma_src(other)) &&
		    !cma_addrs_differ(cma_dst(id), cma_dst(other)))
			return false;
	}
	return true;
}

static void cma_bucket_add(struct cma_bind_bucket *bucket, struct cma_id *id)
{
	lockdep_assert_held(&bucket->space->xa_lock);
	hlist_add_head(&id->bucket_node, &bucket->ids[id->reuseaddr]);
	id->bucket = bucket;
	cma_addr_set_port(cma_src(id), bucket->port);
}

/*
 * Bind @id to the lowest unused port from @low to @high, with @new as the port's bucket.
 * Returns -EBUSY if all are in use.
 */
static int cma_bind_free_port(struct cma_id *id, struct cma_bind_bucket *new, u32 low, u32 high)
{
	u32 port;
	int err;

	xa_lock(new->space);
	err = __xa_alloc(new->space, &port, new, XA_LIMIT(low, high), GFP_KERNEL);
	if (!err) {
		new->port = port;
		cma_bucket_add(new, id);
	}
	xa_unlock(new->space);
	return err;
}

/*
 * Bind @id to @port, with @new as the bucket if the port is unused. A port in use is shared by
 * the rule for ephemeral ports if @any, and otherwise by the rule for ports that are asked for
 * by number.
 */
static int cma_bind_given_port(struct cma_id *id, struct cma_bind_bucket *new, u16 port, bool any)
{
	struct cma_bind_bucket *bucket;
	int err;

	do {
		xa_lock(new->space);
		bucket = xa_load(new->space, port);
		if (bucket && any)
			err = cma_tuple_is_unique(&bucket->ids[false], id) &&
			      cma_tuple_is_unique(&bucket->ids[true], id) ? 0 : -EADDRNOTAVAIL;
		else if (bucket)
			err = cma_bucket_conflict(bucket, id, id->reuseaddr);
		if (bucket && !err)
			cma_bucket_add(bucket, id);
		xa_unlock(new->space);

		if (!bucket)
			err = cma_bind_free_port(id, new, port, port);
	} while (err == -EBUSY);
	return err;
}

static int cma_first_reserved(int low, int high)
{
	return high + 1 - (high + 1 - low) / CMA_RESERVE_DIVISOR;
}

static bool cma_has_id_of(struct hlist_head *ids, const struct cma_owner *owner)
{
	struct cma_id *id;

	hlist_for_each_entry(id, ids, bucket_node)
		if (id->owner == owner)
			return true;
	return false;
}

static bool cma_is_privileged(const struct cma_owner *owner)
{
	return uid_eq(owner->uid, GLOBAL_ROOT_UID);
}

/*
 * Whether @owner may bind one more of the reserved ports, @first to @last. Unless the owner is
 * root, the caller holds its bind_lock.
 */
static bool cma_may_bind_reserved(struct cma_owner *owner, struct xarray *space, int first,
				  int last)
{
	int left = DIV_ROUND_UP(last + 1 - first, CMA_USER_QUOTA_DIVISOR);
	struct cma_bind_bucket *bucket;
	unsigned long port;

	if (cma_is_privileged(owner))
		return true;
	lockdep_assert_held(&owner->bind_lock);
	xa_lock(space);
	xa_for_each_range(space, port, bucket, first, last)
		left -= cma_has_id_of(&bucket->ids[false], owner) ||
			cma_has_id_of(&bucket->ids[true], owner);
	xa_unlock(space);
	return left > 0;
}

/*
 * Bind @id to an ephemeral port. Try an unused port outside the reserve, from a random start;
 * then an unused reserved port, if the owner may have one. Only then share a port, again from a
 * random start, which keeps every bucket short.
 */
static int cma_bind_any_port(struct cma_id *id, struct cma_bind_bucket *new, int low, int high)
{
	int reserved = cma_first_reserved(low, high), i, err;
	int start = get_random_u32_inclusive(low, reserved - 1);

	err = cma_bind_free_port(id, new, start, reserved - 1);
	if (err == -EBUSY)
		err = cma_bind_free_port(id, new, low, start);
	if (err != -EBUSY)
		return err;

	if (cma_may_bind_reserved(id->owner, new->space, reserved, high))
		err = cma_bind_free_port(id, new, low, high);
	else
		high = reserved - 1;
	if (err != -EBUSY)
		return err;

	/*
	 * The stride is a prime larger than any range, so the loop visits each port once, and
	 * does not crawl through a run of crowded ports.
	 */
	for (i = 0; i <= high - low; i++) {
		u16 port = low + (start + (u64)i * 0x9e3779b1) % (high - low + 1);

		err = cma_bind_given_port(id, new, port, true);
		if (err != -EADDRNOTAVAIL)
			break;
		cond_resched();
	}
	return err;
}

static int cma_bind_port(struct cma_id *id, struct cma_bind_bucket *new, u16 port)
{
	int low, high, reserved;

	inet_get_local_port_range(cma_dev_addr(id)->net, &low, &high);
	if (!port)
		return cma_bind_any_port(id, new, low, high);
	reserved = cma_first_reserved(low, high);
	if (port >= reserved && port <= high &&
	    !cma_may_bind_reserved(id->owner, new->space, reserved, high))
		return -EADDRNOTAVAIL;
	return cma_bind_given_port(id, new, port, false);
}

/**
 * cma_ps_bind() - bind an id to the IP port in its source address
 * @id: the id. If the port is 0, an ephemeral port is chosen and stored in the address.
 *
 * Context: sleeps. Takes the owner's bind_lock, unless the owner is root, and the port space's
 * xa_lock.
 * Return: 0; -EADDRINUSE or -EADDRNOTAVAIL; -EACCES for a port below 1024 without
 * CAP_NET_BIND_SERVICE; -EPROTONOSUPPORT for an unknown port space; or -ENOMEM.
 */
int cma_ps_bind(struct cma_id *id)
{
	struct xarray *space = cma_ps_select(id);
	u16 port = cma_addr_port(cma_src(id));
	struct cma_bind_bucket *new;
	int err;

	if (!space)
		return -EPROTONOSUPPORT;
	if (port && port < PROT_SOCK && !capable(CAP_NET_BIND_SERVICE))
		return -EACCES;

	new = kzalloc(sizeof(*new), GFP_KERNEL);
	if (!new)
		return -ENOMEM;
	new->space = space;
	if (cma_is_privileged(id->owner)) {
		err = cma_bind_port(id, new, port);
	} else {
		mutex_lock(&id->owner->bind_lock);
		err = cma_bind_port(id, new, port);
		mutex_unlock(&id->owner->bind_lock);
	}
	if (id->bucket != new)
		kfree(new);
	return err ? cma_fail(id, CMA_WHY_NO_PORT, err) : 0;
}

/* Release the id's IP port, if it has one. The last id of a bucket frees it. */
void cma_ps_unbind(struct cma_id *id)
{
	struct cma_bind_bucket *bucket = id->bucket;
	struct xarray *space;

	if (!bucket)
		return;

	space = bucket->space;
	xa_lock(space);
	hlist_del(&id->bucket_node);
	if (hlist_empty(&bucket->ids[false]) && hlist_empty(&bucket->ids[true]))
		kfree(__xa_erase(space, bucket->port));
	xa_unlock(space);
	id->bucket = NULL;
}

/*
 * Change the source or destination address of a bound id. Other binds compare these addresses,
 * so the copy takes the port space's lock.
 */
void cma_ps_set_addr(struct cma_id *id, union cma_addr *field, const void *addr)
{
	xa_lock(id->bucket->space);
	cma_addr_copy(field, addr);
	xa_unlock(id->bucket->space);
}

static void cma_bucket_set_reuse(struct cma_id *id, bool reuse)
{
	id->reuseaddr = reuse;
	hlist_del(&id->bucket_node);
	hlist_add_head(&id->bucket_node, &id->bucket->ids[reuse]);
}

void cma_ps_set_reuse(struct cma_id *id, bool reuse)
{
	struct cma_bind_bucket *bucket = id->bucket;

	if (!bucket) {
		id->reuseaddr = reuse;
		return;
	}
	xa_lock(bucket->space);
	cma_bucket_set_reuse(id, reuse);
	xa_unlock(bucket->space);
}

/*
 * Make @id a listener that incoming requests can find. A listener cannot share its address, so
 * an id with reuseaddr set loses that option, or fails if another id is bound to an overlapping
 * address.
 */
int cma_ps_add_listener(struct cma_id *id)
{
	struct cma_bind_bucket *bucket = id->bucket;
	int err;

	xa_lock(bucket->space);
	err = id->reuseaddr ? cma_bucket_conflict(bucket, id, false) : 0;
	if (!err) {
		cma_bucket_set_reuse(id, false);
		id->listener = true;
		hlist_add_head(&id->listen.bucket_node, &bucket->listeners);
	}
	xa_unlock(bucket->space);
	return err ? cma_fail(id, CMA_WHY_NO_PORT, err) : 0;
}

void cma_ps_remove_listener(struct cma_id *id)
{
	xa_lock(id->bucket->space);
	hlist_del(&id->listen.bucket_node);
	id->listener = false;
	xa_unlock(id->bucket->space);
}

/*
 * Return the first listener on @service_id that @match accepts, referenced, or NULL. @match
 * runs under the port space's xa_lock. The caller keeps @net alive.
 */
struct cma_id *cma_ps_get_listener(struct net *net, u64 service_id, cma_match_fn match,
				   const void *arg)
{
	struct xarray *space = cma_ps_lookup(net, service_id >> 16);
	struct cma_bind_bucket *bucket;
	struct cma_id *id = NULL;

	if (!space)
		return NULL;

	xa_lock(space);
	bucket = xa_load(space, (u16)service_id);
	if (bucket)
		hlist_for_each_entry(id, &bucket->listeners, listen.bucket_node)
			if (match(id, arg))
				break;
	if (id)
		cma_id_get(id);
	xa_unlock(space);
	return id;
}

/*
 * There is no exit function: every id references its namespace, so the port spaces of a dying
 * namespace are empty.
 */
static int __net_init cma_net_init(struct net *net)
{
	struct cma_net *spaces = net_generic(net, cma_net_id);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(spaces->spaces); i++)
		xa_init_flags(&spaces->spaces[i], XA_FLAGS_ALLOC);
	return 0;
}

static struct pernet_operations cma_net_ops = {
	.init = cma_net_init,
	.id = &cma_net_id,
	.size = sizeof(struct cma_net),
};

int __init cma_ps_init(void)
{
	return register_pernet_subsys(&cma_net_ops);
}

void cma_ps_cleanup(void)
{
	unregister_pernet_subsys(&cma_net_ops);
}
