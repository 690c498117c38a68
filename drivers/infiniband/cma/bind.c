// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Giving an id its local address, and with that its port and perhaps its device. */
#include <rdma/ib_cache.h>

#include "bind.h"
#include "device.h"
#include "event.h"
#include "id.h"
#include "port_space.h"

/* For AF_IB, which has no interface to take these from. */
void cma_dev_addr_from_ib(struct rdma_dev_addr *dev_addr, const union ib_gid *gid, u16 pkey)
{
	dev_addr->dev_type = ARPHRD_INFINIBAND;
	rdma_addr_set_sgid(dev_addr, (union ib_gid *)gid);
	ib_addr_set_pkey(dev_addr, pkey);
}

/* The port that has the id's address, with its device held; or an error. */
static struct cma_port *cma_bind_get_port(struct cma_id *id)
{
	enum cm_reason reason = CM_WHY_BAD_ADDRESS;
	union cma_addr *src = cma_src(id);
	struct cma_port *port;
	int err = 0;

	if (src->sa.sa_family == AF_IB)
		cma_dev_addr_from_ib(cma_dev_addr(id), (union ib_gid *)&src->ib.sib_addr,
				     ntohs(src->ib.sib_pkey));
	else if (src->sa.sa_family == AF_INET6 && !ipv6_mod_enabled())
		err = -EADDRNOTAVAIL;	/* Its tables do not even exist then. */
	else
		err = rdma_translate_ip(&src->sa, cma_dev_addr(id));

	port = err ? NULL : cma_port_get_by_addr(id, src, NULL, &reason);
	return port ?: ERR_PTR(cma_fail(id, reason, err ?: -ENODEV));
}

/* The device comes last: from then on its removal may call the consumer. */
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
 * @id: the id, which is as good as new if this fails
 * @src: its address
 * @dst: where it will connect to, which lets it share a port; NULL if unknown
 *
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
 * rdma_bind_addr() - give an idle id its local address
 * @id: the id
 * @addr: a zero or loopback address chooses no device, and port 0 has one chosen
 *
 * Context: sleeps.
 * Return: 0; -EADDRINUSE; -EADDRNOTAVAIL if the address is not local, clashes with
 * a wildcard or finds no port; -ENODEV if no RDMA device has it; or another error.
 */
int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	return cma_bind(to_cma_id(id), (union cma_addr *)addr, NULL);
}

/**
 * rdma_set_reuseaddr() - let ids that do not listen share an address
 * @pub: an id that does not listen; to clear it, an idle one
 * @reuse: whether to
 *
 * Return: 0 or -EINVAL.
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
 * rdma_set_afonly() - keep a wildcard address to its own family
 * @pub: an id that is idle, or no more than bound
 * @afonly: whether to
 *
 * Return: 0 or -EINVAL.
 */
int rdma_set_afonly(struct rdma_cm_id *pub, int afonly)
{
	struct cma_id *id = to_cma_id(pub);

	if (cma_state(id) != CMA_IDLE && cma_state(id) != CMA_BOUND)
		return -EINVAL;
	WRITE_ONCE(id->afonly, !!afonly);
	return 0;
}
