// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Records changes in a link's state for the connection worker. These functions only set a field
 * and schedule the worker, so they never close a link or call a transport.
 */
#include "conn.h"
#include "link.h"
#include "uapi/rds_reasons.h"

/*
 * Reports that @link has failed; the worker then closes it. The first reason is kept. Any
 * context.
 */
void rds_link_fail(struct rds_link *link, enum rds_reason reason)
{
	cmpxchg(&link->failure, RDS_OK, reason);
	rds_conn_schedule(link->conn);
}
EXPORT_SYMBOL_NS_GPL(rds_link_fail, HAWSER_NS);

/* Reports that @link is ready to carry messages. Any context. */
void rds_link_established(struct rds_link *link)
{
	/* Pairs with rds_path_link_event(). */
	smp_store_release(&link->established, true);
	rds_conn_schedule(link->conn);
}
EXPORT_SYMBOL_NS_GPL(rds_link_established, HAWSER_NS);

/* Reports that the peer's RDS is reading @link, and not only its TCP. */
void rds_link_confirm(struct rds_link *link)
{
	WRITE_ONCE(link->unconfirmed, false);
	rds_conn_schedule(link->conn);
}
EXPORT_SYMBOL_NS_GPL(rds_link_confirm, HAWSER_NS);

void rds_link_attach(struct rds_link *link, struct rds_conn *conn)
{
	link->conn = conn;
	link->user = conn->user;
	link->lock = &conn->lock;
}
