/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The operations that differ between RoCE, InfiniBand and iWARP. */
#ifndef CMA_TRANSPORT_H
#define CMA_TRANSPORT_H

#include "id.h"

struct cma_multicast;

/**
 * struct cma_cm_ops - the operations of a lower CM, ib_cm or iw_cm
 * @listen: creates the id's cm_id and listens on it
 * @connect: creates the id's cm_id and sends the request; on failure the id has no cm_id. The
 *	caller holds handler_mutex.
 * @accept: accepts a request. The caller holds handler_mutex.
 * @confirm: accepts the peer's REP by sending the RTU; NULL for iw_cm
 * @prepare_mra: the consumer will reply later, so a retransmitted REQ or REP is to get an MRA;
 *	NULL for iw_cm
 * @reject: rejects a request or a REP
 * @disconnect: starts a disconnect, or replies to the peer's
 * @notify: passes on an asynchronous event of the QP; NULL for iw_cm
 * @init_qp_attr: as rdma_init_qp_attr(), without the consumer's timeout overrides
 * @destroy_id: destroys the cm_id, and waits for its running callback
 * @reject_msg: returns the text for the status of a REJECTED event
 * @consumer_reject_status: the status that means that the peer's consumer rejected
 */
struct cma_cm_ops {
	int (*listen)(struct cma_id *id);
	int (*connect)(struct cma_id *id, const struct rdma_conn_param *param,
		       struct rdma_ucm_ece ece);
	int (*accept)(struct cma_id *id, const struct rdma_conn_param *param,
		      struct rdma_ucm_ece ece);
	int (*confirm)(struct cma_id *id);
	void (*prepare_mra)(struct cma_id *id);
	int (*reject)(struct cma_id *id, const void *data, u8 len, u8 reason);
	int (*disconnect)(struct cma_id *id);
	int (*notify)(struct cma_id *id, enum ib_event_type event);
	int (*init_qp_attr)(struct cma_id *id, struct ib_qp_attr *attr, int *mask);
	void (*destroy_id)(struct cma_id *id);
	const char *(*reject_msg)(int status);
	int consumer_reject_status;
};

/**
 * struct cma_transport - the operations of RoCE, InfiniBand or iWARP
 * @cm_ops: the lower CM
 * @find_gid: returns the port's GID entry for a local address on a netdev, referenced, or an
 *	ERR_PTR. The netdev is NULL for AF_IB. Called under RCU.
 * @resolve_route: returns 0 with the path in place, -EINPROGRESS if cma_route_done() will be
 *	called later, or an error
 * @set_path: completes a path that the consumer supplied with rdma_set_ib_path()
 * @refresh_route: updates the path just before the id connects
 * @release_route: releases the route when the id is destroyed
 * @join: starts a multicast join, whose result goes to cma_mc_queue_event()
 * @leave: leaves the group; cma_mc_queue_event() is not called for it afterwards
 *
 * Every member except @cm_ops and @find_gid may be NULL.
 */
struct cma_transport {
	const struct cma_cm_ops *cm_ops;
	const struct ib_gid_attr *(*find_gid)(struct cma_port *port, struct rdma_dev_addr *dev_addr,
					      const union cma_addr *src, struct net_device *ndev);
	int (*resolve_route)(struct cma_id *id);
	int (*set_path)(struct cma_id *id);
	void (*refresh_route)(struct cma_id *id);
	void (*release_route)(struct cma_id *id);
	int (*join)(struct cma_multicast *mc);
	void (*leave)(struct cma_multicast *mc);
};

/* ib.c, iwarp.c, roce.c */
extern const struct cma_transport cma_infiniband, cma_iwarp, cma_roce;

#endif
