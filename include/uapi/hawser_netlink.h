/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The generic netlink family of Hawser's ib_cm. Documentation/reference/netlink.md says who may
 * see and do what.
 *
 * Numbers here never change, and new ones are added at the end. Integers are in host byte order.
 * An attribute whose value is not known is left out. States, reasons and message types are sent
 * by name.
 */
#ifndef UAPI_HAWSER_NETLINK_H
#define UAPI_HAWSER_NETLINK_H

#define HAWSER_GENL_NAME		"hawser"
#define HAWSER_GENL_VERSION		1

/* Multicast groups. The last two have every namespace's events, and are for the initial one. */
#define HAWSER_GROUP_CONNS		"conns"
#define HAWSER_GROUP_FAILURES		"failures"
#define HAWSER_GROUP_ALL_CONNS		"all_conns"
#define HAWSER_GROUP_ALL_FAILURES	"all_failures"

enum hawser_cmd {
	HAWSER_CMD_UNSPEC,

	/* Dumps. Each reply has the command of its request. */
	HAWSER_CMD_GET_IDS,		/* connections, listeners and idle ids */
	HAWSER_CMD_GET_FAILURES,	/* the history of failures, oldest first */
	HAWSER_CMD_GET_PEERS,
	HAWSER_CMD_GET_STATES,		/* STATE and COUNT: the number of ids in each state */
	HAWSER_CMD_GET_REASONS,		/* REASON and COUNT: failures since ib_cm was loaded */
	HAWSER_CMD_GET_USAGE,		/* each port's use of the limits */
	HAWSER_CMD_GET_HISTOGRAMS,	/* one for each adapter and enum hawser_histogram */

	/* End the connection LOCAL_ID. Fails with ESRCH, or with EBUSY in the wrong state. */
	HAWSER_CMD_KILL,

	/* Events. */
	HAWSER_CMD_CONNECTED,
	HAWSER_CMD_DISCONNECTED,
	HAWSER_CMD_FAILED,
};

enum hawser_attr {
	HAWSER_A_UNSPEC,
	HAWSER_A_ALL_NETNS,	/* flag, in a request: cover every network namespace */
	HAWSER_A_LOCAL_ID,	/* u32: the local communication ID */
	HAWSER_A_PAD,

	/* The two ends */
	HAWSER_A_DEV,		/* string: the adapter */
	HAWSER_A_PORT,		/* u32 */
	HAWSER_A_LOCAL_ADDR,	/* 16 bytes: our GID, on RoCE */
	HAWSER_A_PEER_ADDR,	/* 16 bytes: the peer's GID, on RoCE or on another subnet */
	HAWSER_A_PEER_LID,	/* u32: the LID of the peer, or of the router to it */
	HAWSER_A_PEER_GID,	/* 16 bytes: the GID in the connection's path, on InfiniBand */
	HAWSER_A_NODE_GUID,	/* u64: the GUID of the peer's adapter */
	HAWSER_A_SERVICE,	/* u64: the service ID */
	HAWSER_A_SRC_IP,	/* 4 or 16 bytes: the initiator's address */
	HAWSER_A_SRC_PORT,	/* u32 */
	HAWSER_A_DST_IP,	/* 4 or 16 bytes: the listener's address */
	HAWSER_A_DST_PORT,	/* u32 */

	/* An id */
	HAWSER_A_REMOTE_ID,	/* u32 */
	HAWSER_A_STATE,		/* string: a name from cm_states.h, or a state of rdma_cm */
	HAWSER_A_DIRECTION,	/* u32: enum hawser_direction */
	HAWSER_A_LOCAL_QPN,	/* u32 */
	HAWSER_A_REMOTE_QPN,	/* u32 */
	HAWSER_A_AWAITS,	/* string: the message that waits for a response */
	HAWSER_A_REFS,		/* u32: the id's reference count */
	HAWSER_A_AGE_MS,	/* u64: since the id's request was sent or received */
	HAWSER_A_SILENT_MS,	/* u64: since the peer's last CM message, or since it was added */
	HAWSER_A_MTU,		/* u32: the path MTU in bytes */
	HAWSER_A_SL,		/* u32 */
	HAWSER_A_TRAFFIC_CLASS,	/* u32 */
	HAWSER_A_PKEY,		/* u32 */

	/* Its owner */
	HAWSER_A_NETNS,		/* u32: the inode number of the network namespace */
	HAWSER_A_UID,		/* u32 */
	HAWSER_A_PID,		/* u32 */
	HAWSER_A_PROCESS,	/* string */
	HAWSER_A_MODULE,	/* string: the first 15 bytes of a kernel consumer's name */

	/* A failure or an event */
	HAWSER_A_TIME_NS,	/* u64: CLOCK_REALTIME */
	HAWSER_A_REASON,	/* string: a name from cm_reasons.h or cma_reasons.h */
	HAWSER_A_MSG,		/* string: the message that was involved */
	HAWSER_A_CODE,		/* u32: a REJ's reason, a SIDR REP's status, or an errno */
	HAWSER_A_COUNT,		/* u64: how many failures, or ids, the record stands for */
	HAWSER_A_BY_PEER,	/* flag: a message from the peer ended the connection */

	/* A peer */
	HAWSER_A_RTT_US,	/* u64: the smoothed RTT, or 0; an id has it too */
	HAWSER_A_RTO_US,	/* u64 */
	HAWSER_A_WINDOW,	/* u32 */
	HAWSER_A_UNCONFIRMED,	/* u64 */
	HAWSER_A_RESENDS,	/* u64 */
	HAWSER_A_LOSSES,	/* u64 */
	HAWSER_A_CONNECTIONS,	/* u32: established now */
	HAWSER_A_CONNECTS,	/* u64: ever established */
	HAWSER_A_FAILURES,	/* u64 */

	/* Usage, all u32. The first three are the adapter's, and the rest the port's. */
	HAWSER_A_PENDING,
	HAWSER_A_BACKLOG,
	HAWSER_A_REMEMBERED,
	HAWSER_A_PEERS,
	HAWSER_A_DEFERRED,
	HAWSER_A_UNSENT,
	HAWSER_A_POSTED,
	HAWSER_A_DETACHED,

	/* A histogram */
	HAWSER_A_HISTOGRAM,	/* u32: enum hawser_histogram */
	HAWSER_A_BUCKETS,	/* HAWSER_NR_BUCKETS of u64; not cumulative */
	HAWSER_A_SUM_NS,	/* u64: the sum of the samples */

	HAWSER_NR_ATTRS
};

enum hawser_direction {
	HAWSER_DIR_NONE,
	HAWSER_DIR_OUT,		/* this host sent the request */
	HAWSER_DIR_IN,		/* this host received it, or listens */
};

enum hawser_histogram {
	HAWSER_HIST_CONNECT_OUT,	/* from sending a REQ to sending the RTU */
	HAWSER_HIST_CONNECT_IN,		/* from receiving a REQ to being established */
	HAWSER_HIST_RTT,		/* from a message that was sent once to its response */
	HAWSER_NR_HISTOGRAMS
};

/* Bucket n holds times up to HAWSER_BUCKET0_NS << n. The last one has no upper bound. */
#define HAWSER_BUCKET0_NS	32000ULL
#define HAWSER_NR_BUCKETS	23

#endif
