// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The active side: ib_send_cm_req() and ib_send_cm_sidr_req(). Both resolve their paths first,
 * which sleeps, and then take the id's lock to install the paths and send.
 */
#include <common/cm_ext.h>

#include "apply.h"
#include "av.h"
#include "failure.h"
#include "fsm.h"
#include "id.h"
#include "path.h"
#include "peer.h"
#include "qp_attr.h"
#include "timing.h"
#include "tx.h"
#include "wire.h"

/* The longest wait that a timeout field can stand for. */
#define CM_INTERVAL_MAX_MS	cm_exponent_ms(31)

/* What an id needs for a new request, prepared before its lock is taken. */
struct cm_start {
	struct cm_av av;
	struct cm_av *alt_av;
	struct cm_qp_params qp_params;
	u32 interval_ms;
	u8 retries;
	union cm_mad mad;
};

/* Build the address vectors, and record the failure if there is one. @alt may be NULL. */
static int cm_start_paths(struct cm_id *id, struct cm_start *start, struct sa_path_rec *path,
			  const struct ib_gid_attr *sgid, struct sa_path_rec *alt)
{
	int err = cm_av_from_path(&start->av, id->dev, path, sgid, NULL);
	enum cm_reason reason = err ? CM_WHY_BAD_PATH : CM_WHY_BAD_ALT_PATH;

	if (!err && alt)
		err = cm_alt_from_path(&start->alt_av, id->dev, alt);
	if (err) {
		spin_lock_irq(&id->lock);
		cm_fail_id(id, &start->mad, cm_errno_reason(err, reason));
		spin_unlock_irq(&id->lock);
	}
	return err;
}

/*
 * Install @start in @id and send its request. The caller must release the paths that are left
 * in @start: the id's previous ones, or the new ones if @input is not allowed.
 */
static int cm_start(struct cm_id *id, enum cm_input input, struct cm_start *start)
{
	struct cm_input_args args = { .mad = &start->mad, .prealloc = cm_msg_alloc(GFP_KERNEL) };
	int err = -EINVAL;

	spin_lock_irq(&id->lock);
	if (cm_edge_of(id, input)) {
		swap(id->av, start->av);
		swap(id->alt_av, start->alt_av);
		id->qp_params = start->qp_params;
		id->interval_ms = start->interval_ms;
		id->retries = start->retries;
		id->pub.service_id = cm_wire_service_id(&start->mad);
		cm_wire_get_ends(&start->mad, &id->ends);
		id->started = ktime_get();
		id->pub.remote_id = 0;
		id->has_remote_id = false;
		cm_lap_apply(id, CM_LAP_IN_RESET);
		err = cm_apply(id, input, &args);
	}
	spin_unlock_irq(&id->lock);

	if (args.prealloc)
		cm_msg_free(args.prealloc);
	return err;
}

static bool cm_req_is_valid(const struct ib_cm_req_param *param)
{
	const struct sa_path_rec *path = param->primary_path, *alt = param->alternate_path;

	if (!path || (alt && (alt->pkey != path->pkey || alt->mtu != path->mtu)))
		return false;
	return param->qp_type == IB_QPT_RC || param->qp_type == IB_QPT_UC ||
	       param->qp_type == IB_QPT_XRC_INI;
}

static void cm_req_fill(struct cm_start *start, struct ib_device *ib,
			const struct ib_cm_req_param *param)
{
	struct sa_path_rec *path = param->primary_path;
	u8 ack_delay = ib->attrs.local_ca_ack_delay;
	struct cm_wire_req req = {
		.ca_guid = ib->node_guid,
		.pkey = be16_to_cpu(path->pkey),
		.mtu = path->mtu,
	};

	cm_path_to_wire(&req.primary, path, ack_delay);
	if (param->alternate_path)
		cm_path_to_wire(&req.alternate, param->alternate_path, ack_delay);
	/* On a routed path, the inbound path record has the LID by which the peer reaches us. */
	if (param->primary_path_inbound && !req.primary.subnet_local)
		req.primary.local_lid = be16_to_cpu(param->primary_path_inbound->ib.dlid);
	cm_wire_put_req(&start->mad, param, &req);

	start->qp_params = (struct cm_qp_params) {
		.qp_type = param->qp_type,
		.mtu = path->mtu,
		.pkey = req.pkey,
		.local_qpn = IBA_GET(CM_REQ_LOCAL_QPN, &start->mad.req),
		.rq_psn = IBA_GET(CM_REQ_STARTING_PSN, &start->mad.req),
		.initiator_depth = param->initiator_depth,
		.responder_resources = param->responder_resources,
		.retry_count = param->retry_count,
	};
	if (param->primary_path_outbound)
		start->qp_params.data_dlid = be16_to_cpu(param->primary_path_outbound->ib.dlid);
	start->interval_ms = 2 * cm_exponent_ms(path->packet_life_time) +
			     cm_exponent_ms(param->remote_cm_response_timeout);
	start->retries = param->max_cm_retries;
}

/**
 * hawser_cm_set_interval() - shorten the retry interval of an id's REQs
 * @cm_id: an idle id
 * @ms: upper bound on the interval, or 0 for none; the number of retries stays the same
 *
 * Context: Process context. Takes the id's lock.
 */
void hawser_cm_set_interval(struct ib_cm_id *cm_id, u16 ms)
{
	struct cm_id *id = to_cm_id(cm_id);

	scoped_guard(spinlock_irq, &id->lock)
		id->req_interval_ms = ms;
}
EXPORT_SYMBOL_NS(hawser_cm_set_interval, HAWSER_NS);

/**
 * ib_send_cm_req() - send a REQ to start a connection
 * @cm_id: an idle id, which may have been used before
 * @param: the paths, the QP and the timeouts
 *
 * Context: Sleeps.
 * Return: 0, after which an event reports the result; or an error.
 */
int ib_send_cm_req(struct ib_cm_id *cm_id, struct ib_cm_req_param *param)
{
	struct cm_id *id = to_cm_id(cm_id);
	struct cm_start start = {};
	int err;

	if (!cm_req_is_valid(param))
		return -EINVAL;
	err = cm_wire_start(&start.mad, CM_REQ, param->private_data, param->private_data_len);
	if (err)
		return err;
	cm_req_fill(&start, cm_id->device, param);

	err = cm_start_paths(id, &start, param->primary_path, param->ppath_sgid_attr,
			     param->alternate_path) ?:
	      cm_start(id, CM_IN_SEND_REQ, &start);

	cm_av_clear(&start.av);
	cm_alt_free(start.alt_av);
	return err;
}

/**
 * ib_send_cm_sidr_req() - send a SIDR REQ to find the UD QP of a service
 * @cm_id: an idle id, which may have been used before
 * @param: the path, the service and the timeouts
 *
 * Context: Sleeps.
 * Return: 0, after which an event reports the result; or an error.
 */
int ib_send_cm_sidr_req(struct ib_cm_id *cm_id, struct ib_cm_sidr_req_param *param)
{
	struct cm_id *id = to_cm_id(cm_id);
	struct cm_start start = {
		.qp_params.qp_type = IB_QPT_UD,
		.interval_ms = clamp_t(unsigned long, param->timeout_ms, 1, CM_INTERVAL_MAX_MS),
		.retries = param->max_cm_retries,
	};
	int err;

	if (!param->path)
		return -EINVAL;
	err = cm_wire_start(&start.mad, CM_SIDR_REQ, param->private_data, param->private_data_len);
	if (err)
		return err;
	cm_wire_put_sidr_req(&start.mad, param->service_id, be16_to_cpu(param->path->pkey));

	err = cm_start_paths(id, &start, param->path, param->sgid_attr, NULL) ?:
	      cm_start(id, CM_IN_SEND_SIDR_REQ, &start);

	cm_av_clear(&start.av);
	cm_alt_free(start.alt_av);
	return err;
}
