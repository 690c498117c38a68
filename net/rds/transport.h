/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The operations that a transport provides, and the calls that it makes on all of its
 * connections. A transport never sees inside a connection, a path or a socket. The core's exports
 * are in the symbol namespace HAWSER.
 */
#ifndef RDS_TRANSPORT_H
#define RDS_TRANSPORT_H

#include <linux/rds.h>

#include <compat/compat.h>

struct rds_addr;
struct rds_conn_key;
struct rds_info;
struct rds_link;
struct rds_pins;

/* The value of SO_RDS_TRANSPORT on a socket that is bound to a loopback address. */
#define RDS_TRANS_LOOP	RDS_TRANS_COUNT

/**
 * struct rds_transport - the operations of a transport
 * @name: the name that rds-info shows
 * @owner: the module; each socket that uses the transport holds a reference
 * @type: RDS_TRANS_*
 * @mp_capable: a connection has up to 8 paths, and each link starts with a handshake
 * @check: returns 0 if a socket bound to this address can use the transport, -ENODEV if it
 *     cannot, or -ENOMEM
 * @alloc: returns a new link, or NULL
 * @connect: starts an attempt to connect
 * @accept: accepts a request that was passed to rds_link_queue_request()
 * @start: starts receiving on an established link. Until then, only @close may deliver from it
 * @push: rds_link_next_msg() may have a message to send
 * @claim_tx: optional, for a transport whose @push defers to a work item. Returns true if the
 *     caller is now the link's only writer. It must then call @send, and @close waits for that
 * @send: sends what is queued, in the caller's context, and ends its claim
 * @close: closes and frees a link at any stage, and rejects it if it is an unanswered request. It
 *     may deliver the messages that the link has received, and it completes every operation that
 *     the link has taken
 * @get_info: adds the record of a current link to the transport's rds-info list
 * @check_masked_atomics: returns 0 if the device of this address has masked atomics
 * @map: registers @pins for remote access and sets *@key. Remote addresses count from the start
 *     of the first page. Returns a handle, or an ERR_PTR()
 * @sync: passes the memory of a handle to the device, or with @to_cpu back to the process. That
 *     matters where DMA is bounced or not coherent. Any context except a hard interrupt
 * @unmap: invalidates the registration of a handle. With @sync, the device's writes are passed to
 *     the process first
 * @flush: frees the MRs that are pooled for reuse
 *
 * Only the connection worker calls @alloc, @connect, @accept, @start and @close. @push, @claim_tx
 * and @get_info are called with rds_link.lock held; all others but @sync may sleep. A transport
 * reports errors on a link through rds_link_fail(). Only RDMA has @check_masked_atomics and those
 * after it.
 */
struct rds_transport {
	const char *name;
	struct module *owner;
	u8 type;
	bool mp_capable;
	int (*check)(struct net *net, const struct rds_addr *addr);
	struct rds_link *(*alloc)(void);
	void (*connect)(struct rds_link *link);
	void (*accept)(struct rds_link *link);
	void (*start)(struct rds_link *link);
	void (*push)(struct rds_link *link);
	bool (*claim_tx)(struct rds_link *link);
	void (*send)(struct rds_link *link);
	void (*close)(struct rds_link *link);
	void (*get_info)(struct rds_link *link, struct rds_info *info, bool ipv6);
	int (*check_masked_atomics)(const struct rds_addr *addr);
	void *(*map)(const struct rds_addr *addr, const struct rds_pins *pins, u32 *key);
	void (*sync)(void *handle, bool to_cpu);
	void (*unmap)(void *handle, bool sync);
	void (*flush)(void);
};

/* transport.c */
void rds_transport_add(const struct rds_transport *transport);
void rds_transport_remove(const struct rds_transport *transport);
bool rds_transport_is_loaded(unsigned int type);
const struct rds_transport *rds_transport_get(unsigned int type);
const struct rds_transport *rds_transport_get_preferred(struct net *net,
							const struct rds_addr *addr);

/* conn.c */
void rds_conns_reset(struct net *net, const struct rds_transport *transport);
void rds_conns_destroy(struct net *net, const struct rds_transport *transport);

/* conn_create.c */
void rds_conn_peer_wants_connect(const struct rds_conn_key *key,
				 const struct rds_transport *transport);

#endif
