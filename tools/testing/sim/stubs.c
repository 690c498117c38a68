// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Simple replacements for av.c, binding.c, path.c, route.c, stats.c, metrics.c and failure.c. */
#include "av.h"
#include "binding.h"
#include "fabric.h"
#include "failure.h"
#include "link.h"
#include "path.h"
#include "route.h"
#include "rx.h"
#include "stats.h"

struct cm_params cm_params;

int cm_route_source_addr(const struct cm_rx *rx, struct cm_addr *addr)
{
	*addr = (struct cm_addr) { .lid = rx->wc.slid };
	return 0;
}

/* As on RoCE, 10% of messages miss the route cache and are deferred. */
int cm_route_resolve(struct cm_rx *rx, bool may_block)
{
	rx->av.ah.dlid = rx->wc.slid;
	return !may_block && chance(10) ? -EAGAIN : 0;
}

enum cm_reason cm_route_failure(const struct cm_rx *rx)
{
	return CM_WHY_NO_RETURN_PATH;
}

bool cm_has_listener_anywhere(const struct cm_rx *rx)
{
	return false;
}

void cm_links_watch(struct cm_dev *dev)
{
}

void cm_links_unwatch(struct cm_dev *dev)
{
}

void cm_route_put_sgid(struct cm_av *to)
{
}

bool cm_route_get(const struct cm_av *to, struct rdma_ah_attr *ah)
{
	memcpy(ah, &to->ah, sizeof(*ah));
	return true;
}

int cm_av_from_path(struct cm_av *av, struct cm_dev *dev, struct sa_path_rec *path,
		    const struct ib_gid_attr *sgid, struct cm_peer *peer)
{
	struct cm_addr addr = { .lid = be16_to_cpu(path->ib.dlid) };

	peer = peer ? cm_peer_get(peer) : cm_peer_lookup_or_add(&dev->ports[0], &addr, false);
	if (IS_ERR(peer))
		return PTR_ERR(peer);
	*av = (struct cm_av) { peer, { .dlid = addr.lid },
			       .ack_timeout = path->packet_life_time + 1 };
	return 0;
}

void cm_av_copy(struct cm_av *to, const struct cm_av *from)
{
	*to = *from;
	cm_peer_get(to->peer);
}

void cm_av_clear(struct cm_av *av)
{
	if (av->peer)
		cm_peer_put(av->peer);
	*av = (struct cm_av) {};
}

/* The simulator has no alternate paths. */
int cm_alt_from_path(struct cm_av **alt, struct cm_dev *dev, struct sa_path_rec *path)
{
	return -EINVAL;
}

void cm_alt_free(struct cm_av *alt)
{
	REQUIRE(!alt);
}

void cm_path_to_wire(struct cm_wire_path *wire, struct sa_path_rec *path, u8 ack_delay)
{
	*wire = (struct cm_wire_path) { .ack_timeout = path->packet_life_time + 1 };
}

static struct sa_path_rec path_back(const struct cm_rx *rx, const struct cm_wire_path *wire)
{
	return (struct sa_path_rec) { { cpu_to_be16(rx->wc.slid) },
				      .packet_life_time = max(wire->ack_timeout, 1) - 1 };
}

bool cm_paths_from_req(struct sa_path_rec paths[2], const struct cm_rx *rx,
		       struct cm_qp_params *qp_params)
{
	struct cm_wire_req req;

	cm_wire_get_req_paths(&rx->mad, &req);
	paths[0] = path_back(rx, &req.primary);
	paths[1] = path_back(rx, &req.alternate);
	return req.alternate.local_lid;
}

void cm_path_from_lap(struct sa_path_rec *path, const struct cm_rx *rx,
		      const struct cm_qp_params *qp_params)
{
	struct cm_wire_path wire;

	cm_wire_get_lap_path(&rx->mad, &wire);
	*path = path_back(rx, &wire);
}

int cm_stats_register(struct cm_port *port)
{
	return 0;
}

void cm_stats_unregister(struct cm_port *port)
{
}

void cm_metrics_response(const struct cm_id *id, const struct cm_rx *rx)
{
	REQUIRE(id->outstanding);
}

void cm_metrics_transition(struct cm_id *id, enum ib_cm_state from, bool by_peer)
{
	if (id->pub.state == IB_CM_ESTABLISHED)
		atomic_inc(&id->av.peer->connections);
	else if (from == IB_CM_ESTABLISHED)
		atomic_dec(&id->av.peer->connections);
}

void cm_fail_id(const struct cm_id *id, const union cm_mad *mad, enum cm_reason reason)
{
	fabric.reasons[reason]++;
}

void cm_fail_port(const struct cm_port *port, struct cm_peer *peer, const union cm_mad *mad,
		  enum cm_reason reason)
{
	fabric.reasons[reason]++;
}

void cm_drop(const struct cm_rx *rx, const struct cm_id *id, enum cm_reason reason)
{
	fabric.reasons[reason]++;
}
