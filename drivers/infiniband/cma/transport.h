/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The operations that differ between RoCE, InfiniBand and iWARP. */
#ifndef CMA_TRANSPORT_H
#define CMA_TRANSPORT_H

#include "id.h"

struct cma_multicast;

/**
 * struct cma_cm_ops - a lower connection manager, ib_cm or iw_cm
 * @listen: makes the id's lower id a listener
 * @connect: makes its lower id, unless it fails; with the handler lock
 * @accept: answers a request; with the handler lock
 * @confirm: answers a response; NULL if there are none
 * @prepare_mra: the consumer will answer either later; NULL if the peer need not know
 * @reject: refuses either
 * @disconnect: begins or completes that
 * @notify: passes on an event of the QP; NULL if none matters
 * @init_qp_attr: as rdma_init_qp_attr(), but for the id's overrides
 * @destroy_id: destroys the lower id, and waits for its callback
 * @reject_msg: describes the status of a rejection
 * @consumer_reject_status: that status if the peer's consumer refused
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
 * struct cma_transport - RoCE, InfiniBand or iWARP; all but the first two may be NULL
 * @cm_ops: how it connects
 * @find_gid: the port's GID for a local address on an interface (NULL for AF_IB), held,
 *	or an error; under RCU
 * @resolve_route: returns 0 with the path in place, an error, or -EINPROGRESS if
 *	cma_route_done() will follow
 * @set_path: completes a path that the consumer brought
 * @refresh_route: the id is about to connect
 * @release_route: the id is being destroyed
 * @join: starts to join a group, and later calls cma_mc_queue_event()
 * @leave: undoes that, after which no news comes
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
