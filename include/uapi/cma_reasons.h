/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The failure reasons of rdma_cm. This one list yields the enum, the names that cma_init()
 * registers with ib_cm, and the table in the manual. ib_cm counts, traces and lists them with its
 * own, and keeps them by position while it stays loaded. So add new ones at the end, and never
 * rename one.
 */
#ifndef CMA_REASONS_H
#define CMA_REASONS_H

#include "cm_reasons.h"

#define CMA_REASONS(R) \
	/* A bind, a resolution, a connect or a join failed. */ \
	R(NO_ROUTE, "no_route", "No IP route leads to the destination.") \
	R(NO_DEVICE, "no_device", "No RDMA device is behind the interface, in this namespace.") \
	R(NO_GID, "no_gid", "The RDMA device has no GID for the source address.") \
	R(NO_NEIGHBOUR, "no_neighbour", "The next hop did not answer ARP or neighbour discovery.") \
	R(NO_PATH, "no_path", "The subnet administrator gave no path, or the MTU is too small.") \
	R(NO_PORT, "no_port", "The local port is taken, or all of the range is.") \
	R(MAC_CHANGED, "mac_changed", "The peer's MAC address changed while the id used it.") \
	R(JOIN_FAILED, "join_failed", "A multicast group could not be joined, or was lost.") \
	/* A request or a response was rejected. */ \
	R(BAD_IP_HEADER, "bad_ip_header", "The request's IP header is of an unknown version.") \
	R(BAD_ADDRESS, "bad_address", "The request's addresses are not valid, or not ours.") \
	R(WRONG_QP_TYPE, "wrong_qp_type", "The listener is for another type of QP.") \
	R(QP_FAILED, "qp_failed", "The local QP refused the connection's attributes or Q_Key.") \
	/* A service query failed. */ \
	R(NO_SERVICE, "no_service", "The subnet administrator gave no record of the service.") \
	/* A request was reported, but its connection may fail. */ \
	R(MTU_MISMATCH, "mtu_mismatch", "The peer's MTU, given as the code, does not fit here.")

#define CMA_REASON_ENUM(id, name, text) CMA_WHY_##id,

enum cma_reason {
	CMA_WHY_NONE = CM_WHY_NONE,

	/* The reasons of ib_cm that rdma_cm records too, mostly for iWARP. */
	CMA_WHY_DEVICE_GONE = CM_WHY_DEVICE_GONE,
	CMA_WHY_NO_LISTENER = CM_WHY_NO_LISTENER,
	CMA_WHY_NO_MEMORY = CM_WHY_NO_MEMORY,
	CMA_WHY_PEER_CONSUMER = CM_WHY_PEER_CONSUMER,
	CMA_WHY_PEER_NO_LISTENER = CM_WHY_PEER_NO_LISTENER,
	CMA_WHY_PEER_REJECT = CM_WHY_PEER_REJECT,
	CMA_WHY_REQ_TIMEOUT = CM_WHY_REQ_TIMEOUT,
	CMA_WHY_SEND_FAILED = CM_WHY_SEND_FAILED,
	CMA_WHY_WRONG_NETDEV = CM_WHY_WRONG_NETDEV,

	/* Its own reasons are numbered after those of ib_cm. */
	CMA_LAST_CM_REASON = CM_NR_REASONS - 1,
	CMA_REASONS(CMA_REASON_ENUM)
};

#endif
