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

/* What SO_RDS_TRANSPORT reads on a socket of a loopback address. */
#define RDS_TRANS_LOOP	RDS_TRANS_COUNT

/**
 * struct rds_transport - a way to carry messages
 * @name: as rds-info shows it
 * @owner: its module, which each of its sockets holds
 * @type: RDS_TRANS_*
 * @mp_capable: it has paths, and each link starts with the handshake that counts them
 * @check: 0 if a socket of this address may use it, -ENODEV if not, or -ENOMEM
 * @alloc: a zeroed link, or NULL
 * @connect: start an attempt
 * @accept: agree to a request from rds_link_queue_request()
 * @start: begin to deliver; nothing is, before this
 * @push: rds_link_next_msg() may have something; called with the link's lock
 * @close: end a link at any stage, rejecting it if it is an unanswered request, and free it.
 *	   It may deliver what the link holds, and ends each operation that it had taken.
 * @get_info: add a carrying link's record to its own rds-info list; called with its lock
 * @check_masked_atomics: 0 if masked atomics work from this address.
 *	Only RDMA has this and the rest
 * @map: let peers use @pins, from their first page's start; returns a handle or an error
 * @unmap: revoke that
 * @flush: free the MRs that are kept for reuse
 *
 * Only a connection's owner calls @alloc to @close, but for @push. All but @push and
 * @get_info may sleep. What goes wrong on a link is told to rds_link_fail().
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
	void (*close)(struct rds_link *link);
	void (*get_info)(struct rds_link *link, struct rds_info *info, bool ipv6);
	int (*check_masked_atomics)(const struct rds_addr *addr);
	void *(*map)(const struct rds_addr *addr, const struct rds_pins *pins, u32 *key);
	void (*unmap)(void *handle);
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
