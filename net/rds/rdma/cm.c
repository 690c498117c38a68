// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Connects, accepts and closes links through rdma_cm.
 *
 * The event handler runs under the id's handler mutex. It advances the setup of its link and
 * reports the outcome to the connection worker. It never closes a link that the core owns.
 */
#include <linux/rds.h>
#include <rdma/ib_cm.h>

#include "common/cma_ext.h"
#include "../addr.h"
#include "../attempt.h"
#include "../link.h"
#include "../stats.h"
#include "../sysctl.h"
#include "cm.h"
#include "device.h"
#include "frag.h"
#include "link.h"
#include "main.h"
#include "private_data.h"
#include "recv.h"

/*
 * The CM sends a REQ up to 16 times. They are spread evenly over connect_timeout, so that an
 * attempt succeeds soon after the network recovers.
 */
#define RDS_REQ_TRANSMISSIONS	16
#define RDS_RNR_RETRY_INFINITE	7

static struct rdma_cm_id *rds_listeners[2];

static bool rds_rdma_is_ipv6(const struct rds_rdma_link *rl)
{
	return !rds_ip_is_v4(&rl->link.key.local);
}

static int rds_rdma_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);

static struct rdma_cm_id *rds_id_create(struct rds_rdma_link *rl)
{
	return rdma_create_id(&init_net, rds_rdma_cm_handler, rl, RDMA_PS_TCP, IB_QPT_RC);
}

static unsigned int rds_attempt_ms(void)
{
	return jiffies_to_msecs(rds_setting(connect_timeout));
}

/* Address and route resolution get 7/8 of connect_timeout, so that a failure reports no_route. */
static unsigned int rds_resolve_ms(void)
{
	return rds_attempt_ms() - rds_attempt_ms() / 8;
}

/*
 * Sets the interval between REQ retransmissions. Stock's rdma_cm, which may be loaded instead of
 * ours, lacks the symbol, and its own timing then applies.
 */
static void rds_set_req_interval(struct rdma_cm_id *id, u16 ms)
{
	typeof(hawser_cma_set_interval) *set = symbol_get(hawser_cma_set_interval);

	if (!set)
		return;
	set(id, ms);
	symbol_put(hawser_cma_set_interval);
}

/* Starts an attempt by resolving the peer's address. The event handler does the other steps. */
void rds_rdma_connect(struct rds_link *link)
{
	unsigned int interval = DIV_ROUND_UP(rds_attempt_ms(), RDS_REQ_TRANSMISSIONS);
	struct rds_rdma_link *rl = to_rdma_link(link);
	struct rdma_cm_id *id = rds_id_create(rl);
	const struct rds_conn_key *key = &link->key;
	union rds_sockaddr local, peer;

	if (IS_ERR(id)) {
		rds_link_fail(link, RDS_WHY_NO_RESOURCE);
		return;
	}
	rl->id = id;
	rds_sockaddr_build(&local, &key->local, key->scope, 0);
	rds_sockaddr_build(&peer, &key->peer, key->scope,
			   rds_rdma_is_ipv6(rl) ? RDS_RDMA_PORT_IPV6 : RDS_RDMA_PORT_IPV4);
	rdma_set_service_type(id, key->tos);
	rds_set_req_interval(id, min_t(u32, interval, U16_MAX));
	if (rdma_resolve_addr(id, &local.sa, &peer.sa, rds_resolve_ms()))
		rds_link_fail(link, RDS_WHY_NO_ROUTE);
}

/*
 * Fills in @param for a REQ or REP, with the private data in @bytes. An epoch tells the peer that
 * we accept 16 KiB fragments, so it is left out if the device has too few SGEs for them.
 */
static void rds_rdma_fill_conn_param(struct rds_rdma_link *rl, struct rdma_conn_param *param,
				     u8 *bytes, struct rds_private_data pdata)
{
	const struct ib_device_attr *attrs = &rl->dev->ib->attrs;

	memcpy(pdata.from, &rl->link.key.local, sizeof(pdata.from));
	memcpy(pdata.to, &rl->link.key.peer, sizeof(pdata.to));
	pdata.tos = rl->link.key.tos;
	if (rds_dev_max_sge(rl->dev) < RDS_MAX_SGE)
		pdata.attempt.epoch = 0;
	rl->frag_segs = pdata.attempt.epoch ? RDS_LONG_FRAG_SEGS : 1;
	pdata.bundles &= !!pdata.attempt.epoch;
	rl->bundles = pdata.bundles;
	*param = (struct rdma_conn_param) {
		.private_data = bytes,
		.private_data_len = rds_private_data_build(bytes, &pdata, rds_rdma_is_ipv6(rl)),
		.responder_resources = min(attrs->max_qp_rd_atom, (int)U8_MAX),
		.initiator_depth = min(attrs->max_qp_init_rd_atom, (int)U8_MAX),
		.retry_count = min_t(u32, rds_rdma_settings.retry_count, 7),
		.rnr_retry_count = RDS_RNR_RETRY_INFINITE,
	};
	rdma_set_min_rnr_timer(rl->id, IB_RNR_TIMER_000_32);
}

static enum rds_reason rds_rdma_send_req(struct rds_rdma_link *rl)
{
	struct rds_private_data pdata = {
		.version = RDS_VERSION_3_1, .attempt = rl->link.attempt, .bundles = true,
	};
	struct rdma_conn_param param;
	u8 bytes[RDS_PRIVATE_DATA_MAX];

	if (rl->link.key.tos)
		rl->id->route.path_rec->sl = rl->link.key.tos & 0xf;
	if (rds_rdma_setup_qp(rl))
		return RDS_WHY_NO_RESOURCE;
	rds_rdma_fill_conn_param(rl, &param, bytes, pdata);
	WRITE_ONCE(rl->link.req_sent, true);
	return rdma_connect_locked(rl->id, &param) ? RDS_WHY_NO_RESOURCE : RDS_OK;
}

/* Parses the peer's private data. Its addresses must match those that the CM has checked. */
static enum rds_reason rds_rdma_parse_pdata(struct rds_rdma_link *rl,
					    struct rds_private_data *pdata,
					    const struct rdma_conn_param *param)
{
	enum rds_reason reason = rds_private_data_parse(pdata, param->private_data,
							param->private_data_len,
							rds_rdma_is_ipv6(rl));

	if (!reason && (memcmp(pdata->from, &rl->link.key.peer, sizeof(pdata->from)) ||
			memcmp(pdata->to, &rl->link.key.local, sizeof(pdata->to))))
		return RDS_WHY_BAD_TERMS;
	return reason;
}

/* The active side posts its receives only now, because the REP decides the fragment size. */
static enum rds_reason rds_rdma_handle_rep(struct rds_rdma_link *rl,
					   const struct rdma_conn_param *rep)
{
	struct rds_private_data pdata;
	enum rds_reason reason = rds_rdma_parse_pdata(rl, &pdata, rep);

	if (reason || pdata.version < RDS_VERSION_3_1)
		return reason ?: RDS_WHY_BAD_VERSION;
	if (!pdata.attempt.epoch)
		rl->frag_segs = 1;
	rl->bundles &= pdata.bundles;
	return rds_rx_fill(rl) ? RDS_WHY_NO_RESOURCE : RDS_OK;
}

/* Handles an event on a link's id. Returns RDS_OK, or the reason to fail the link. */
static enum rds_reason rds_rdma_handle_event(struct rds_rdma_link *rl,
					     const struct rdma_cm_event *event)
{
	enum rds_reason reason = RDS_OK;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return rdma_resolve_route(rl->id, rds_resolve_ms()) ? RDS_WHY_NO_ROUTE : RDS_OK;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return rds_rdma_send_req(rl);
	case RDMA_CM_EVENT_ESTABLISHED:
		if (rl->link.req_sent)
			reason = rds_rdma_handle_rep(rl, &event->param.conn);
		if (!reason)
			rds_link_established(&rl->link);
		return reason;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return RDS_WHY_NO_ROUTE;
	case RDMA_CM_EVENT_UNREACHABLE:
		return RDS_WHY_CONNECT_TIMEOUT;
	case RDMA_CM_EVENT_REJECTED:
		return RDS_WHY_REJECTED;
	case RDMA_CM_EVENT_DISCONNECTED:
		return event->status ? RDS_WHY_SEND_TIMEOUT : RDS_WHY_PEER_CLOSED;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return RDS_WHY_DEVICE_GONE;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return RDS_WHY_ADDR_CHANGED;
	default:
		return RDS_WHY_BROKEN;
	}
}

/*
 * Stock reads the REJ's private data in its own byte order. It retries after a 1, and never after
 * a higher value.
 */
static void rds_rdma_reject(struct rdma_cm_id *id)
{
	u32 try_again = 1;

	rdma_reject(id, &try_again, sizeof(try_again), IB_CM_REJ_CONSUMER_DEFINED);
}

/* Fills in the link's key and attempt from a REQ, and prepares the private data of the REP. */
static enum rds_reason rds_rdma_parse_req(struct rds_rdma_link *rl,
					  const struct rdma_conn_param *req)
{
	struct rdma_addr *ends = &rl->id->route.addr;
	struct rds_conn_key *key = &rl->link.key;
	enum rds_reason reason;

	key->net = &init_net;
	key->transport = RDS_TRANS_IB;
	key->local = rds_sockaddr_parse((union rds_sockaddr *)&ends->src_addr).ip;
	key->peer = rds_sockaddr_parse((union rds_sockaddr *)&ends->dst_addr).ip;
	if (rds_ip_is_scoped(&key->local) || rds_ip_is_scoped(&key->peer))
		key->scope = ends->dev_addr.bound_dev_if;
	key->passive = ipv6_addr_equal(&key->local, &key->peer);
	if (rds_ip_is_v4(&key->local) != rds_ip_is_v4(&key->peer))
		return RDS_WHY_BAD_TERMS;

	reason = rds_rdma_parse_pdata(rl, &rl->request, req);
	if (reason)
		return reason;
	key->tos = rl->request.tos;
	rl->link.attempt = rl->request.attempt;
	rl->peer = *req;
	rl->request.version = rds_negotiate_version(&rl->request);
	rl->request.attempt.number = rds_attempt_is_numbered(rl->link.attempt) ?
				     rl->link.attempt.number & RDS_ATTEMPT_MASK : 0;
	return rl->request.version ? RDS_OK : RDS_WHY_BAD_VERSION;
}

/* Creates a link for a REQ, and queues it for the worker. After an error, rdma_cm destroys @id. */
static int rds_rdma_handle_req(struct rdma_cm_id *id, const struct rdma_conn_param *req)
{
	struct rds_link *link = rds_rdma_alloc();
	struct rds_rdma_link *rl;
	enum rds_reason reason;

	if (!link)
		return -ENOMEM;
	rl = to_rdma_link(link);
	rl->id = id;
	rl->reply_pending = true;
	id->context = rl;
	reason = rds_rdma_parse_req(rl, req);
	if (reason)
		rds_count_drop(&link->key, reason);
	else if (rds_link_queue_request(link, &rds_rdma_transport))
		return 0;
	rds_rdma_reject(id);
	kfree(rl);
	return -ECONNREFUSED;
}

/* The event handler of links and listeners. A listener's id has no context. */
static int rds_rdma_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rds_rdma_link *rl = id->context;
	enum rds_reason reason;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return rds_rdma_handle_req(id, &event->param.conn);
	if (!rl || rl->closing)
		return 0;
	reason = rds_rdma_handle_event(rl, event);
	if (reason)
		rds_link_fail(&rl->link, reason);
	return 0;
}

static int rds_rdma_send_rep(struct rds_rdma_link *rl)
{
	struct rdma_conn_param param;
	u8 bytes[RDS_PRIVATE_DATA_MAX];
	int err = rds_rdma_setup_qp(rl);

	if (err)
		return err;
	rds_rdma_fill_conn_param(rl, &param, bytes, rl->request);
	param.responder_resources = min(param.responder_resources, rl->peer.responder_resources);
	param.initiator_depth = min(param.initiator_depth, rl->peer.initiator_depth);
	err = rds_rx_fill(rl);
	if (err)
		return err;
	rl->reply_pending = false;
	return rdma_accept(rl->id, &param);
}

/* Sets up the QP and sends the REP. Called by the worker; takes the id's handler mutex. */
void rds_rdma_accept(struct rds_link *link)
{
	struct rds_rdma_link *rl = to_rdma_link(link);

	rdma_lock_handler(rl->id);
	if (!READ_ONCE(link->failure) && rds_rdma_send_rep(rl))
		rds_link_fail(link, RDS_WHY_NO_RESOURCE);
	rdma_unlock_handler(rl->id);
}

/*
 * Closes and frees a link. It waits for completions only if an RDMA or atomic operation is
 * outstanding, or a NAK may be unsent; see rds_rdma_stop().
 */
void rds_rdma_close(struct rds_link *link)
{
	struct rds_rdma_link *rl = to_rdma_link(link);

	if (rl->id) {
		rdma_lock_handler(rl->id);
		rl->closing = true;
		rdma_unlock_handler(rl->id);
		if (rl->reply_pending)
			rds_rdma_reject(rl->id);
		rds_rdma_cleanup_qp(rl);
		rdma_destroy_id(rl->id);
	}
	kfree_rcu(rl, rcu);
}

static int rds_listen_on(struct rdma_cm_id **listener, union rds_sockaddr *any_addr)
{
	struct rdma_cm_id *id = rds_id_create(NULL);

	if (IS_ERR(id))
		return PTR_ERR(id);
	*listener = id;
	return rdma_set_afonly(id, true) ?: rdma_bind_addr(id, &any_addr->sa) ?: rdma_listen(id, 0);
}

/* Listens on IPv4 and IPv6. The caller must call rds_rdma_unlisten() after a failure too. */
int __init rds_rdma_listen(void)
{
	union rds_sockaddr ipv4 = { .in = { AF_INET, htons(RDS_RDMA_PORT_IPV4) } };
	union rds_sockaddr ipv6 = { .in6 = { AF_INET6, htons(RDS_RDMA_PORT_IPV6) } };
	int err = rds_listen_on(&rds_listeners[0], &ipv4);

	return err || !ipv6_mod_enabled() ? err : rds_listen_on(&rds_listeners[1], &ipv6);
}

void rds_rdma_unlisten(void)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(rds_listeners); i++)
		if (rds_listeners[i])
			rdma_destroy_id(rds_listeners[i]);
}
