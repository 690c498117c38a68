// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Binds an id to its local address and IP port, and to the RDMA port that has the address.
 *
 * A wildcard address selects no device. A bind that fails leaves the id IDLE, with no address.
 */
#include <rdma/ib_cache.h>

#include "bind.h"
#include "device.h"
#include "event.h"
#include "id.h"
#include "port_space.h"

/* Fill in the device address for AF_IB, which has no netdev to copy it from. */
void cma_dev_addr_from_ib(struct rdma_dev_addr *dev_addr, const union ib_gid *gid, u16 pkey)
{
	dev_addr->dev_type = ARPHRD_INFINIBAND;
	rdma_addr_set_sgid(dev_addr, (union ib_gid *)gid);
	ib_addr_set_pkey(dev_addr, pkey);
}

/* Return the RDMA port that has the id's source address, with its device referenced, or ERR_PTR. */
static struct cma_port *cma_bind_get_port(struct cma_id *id)
{
	enum cma_reason reason = CMA_WHY_BAD_ADDRESS;
	union cma_addr *src = cma_src(id);
	struct cma_port *port;
	int err = 0;

	if (src->sa.sa_family == AF_IB)
		cma_dev_addr_from_ib(cma_dev_addr(id), (union ib_gid *)&src->ib.sib_addr,
				     ntohs(src->ib.sib_pkey));
	else if (src->sa.sa_family == AF_INET6 && !ipv6_mod_enabled())
		err = -EADDRNOTAVAIL;	/* IPv6 is disabled, and has no tables to search. */
	else
		err = rdma_translate_ip(&src->sa, cma_dev_addr(id));

	port = err ? NULL : cma_port_get_by_addr(id, src, NULL, &reason);
	return port ?: ERR_PTR(cma_fail(id, reason, err ?: -ENODEV));
}

/*
 * Acquire the IP port and, unless the address is a wildcard, the device. The id is attached to
 * the device last, because from then on a device removal may call the consumer.
 */
static int cma_bind_acquire(struct cma_id *id)
{
	struct cma_port *port = NULL;
	int err;

	if (!cma_addr_is_any(cma_src(id)))
		port = cma_bind_get_port(id);
	if (IS_ERR(port))
		return PTR_ERR(port);

	err = cma_ps_bind(id);
	if (!err && port)
		err = cma_attach_dev(id, port);
	else if (port)
		cma_port_release(id, port);
	if (err)
		cma_ps_unbind(id);
	return err;
}

/**
 * cma_bind() - bind an idle id
 * @id: the id; a failure leaves it idle, with no address
 * @src: the local address
 * @dst: the destination, or NULL if it is not known yet. Ids with different destinations can
 *	share an ephemeral port.
 *
 * Context: sleeps.
 * Return: as rdma_bind_addr().
 */
int cma_bind(struct cma_id *id, const union cma_addr *src, const union cma_addr *dst)
{
	struct rdma_addr *addr = &id->pub.route.addr;
	struct net *net = cma_dev_addr(id)->net;
	sa_family_t family = src->sa.sa_family;
	s8 afonly = id->afonly;
	int err;

	if (!rdma_addr_size(&src->sa))
		return -EAFNOSUPPORT;
	if (!cma_allows(id, CMA_IN_BIND))
		return -EINVAL;
	if (cma_addr_is_link_local(src) && !src->in6.sin6_scope_id)
		return -EINVAL;

	cma_addr_copy(cma_src(id), src);
	if (dst)
		cma_addr_copy(cma_dst(id), dst);
	cma_dst(id)->sa.sa_family = family;
	if (cma_addr_is_link_local(src))
		cma_dev_addr(id)->bound_dev_if = src->in6.sin6_scope_id;
	if (afonly == CMA_UNSET)
		id->afonly = family == AF_INET ||
			     (family == AF_INET6 && READ_ONCE(net->ipv6.sysctl.bindv6only));

	err = cma_bind_acquire(id);
	if (err) {
		*addr = (struct rdma_addr) { .dev_addr.net = net };
		id->afonly = afonly;
		return err;
	}
	cma_apply(id, CMA_IN_BIND);
	return 0;
}

/**
 * rdma_bind_addr() - bind an idle id to a local address
 * @id: the id
 * @addr: the address. A zero or loopback address selects no device. With port 0, an ephemeral
 *	port is chosen.
 *
 * Context: sleeps.
 * Return: 0; -EADDRINUSE; -EADDRNOTAVAIL if the address is not local, conflicts with a wildcard
 * bind, or no port is available; -ENODEV if no RDMA device has the address; or another error.
 */
int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	return cma_bind(to_cma_id(id), (union cma_addr *)addr, NULL);
}

/**
 * rdma_set_reuseaddr() - let the id share its address and port with other ids that set this
 * @pub: the id. To set the option it must not be listening; to clear it, it must be idle.
 * @reuse: nonzero to set the option
 *
 * Return: 0, or -EINVAL in the wrong state.
 */
int rdma_set_reuseaddr(struct rdma_cm_id *pub, int reuse)
{
	struct cma_id *id = to_cma_id(pub);

	if (reuse ? cma_state(id) == CMA_LISTEN : cma_state(id) != CMA_IDLE)
		return -EINVAL;
	cma_ps_set_reuse(id, reuse);
	return 0;
}

/**
 * rdma_set_afonly() - make a wildcard address match only its own address family
 * @pub: an id that is idle or bound
 * @afonly: nonzero to set the option
 *
 * Return: 0, or -EINVAL in any other state.
 */
int rdma_set_afonly(struct rdma_cm_id *pub, int afonly)
{
	struct cma_id *id = to_cma_id(pub);

	if (cma_state(id) != CMA_IDLE && cma_state(id) != CMA_BOUND)
		return -EINVAL;
	WRITE_ONCE(id->afonly, !!afonly);
	return 0;
}
