// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The likely cause of each reason, and what to check. If a module gains a reason that has no
 * advice here, this file does not compile.
 */
#include "admin.h"
#include "uapi/cm_reasons.h"
#include "uapi/cma_reasons.h"
#include "uapi/rds_reasons.h"

#define BAD_PEER	"The sender has a bug, or is no RDMA stack.", \
			"Which host and software the peer is; capture with tshark."
#define LATE		"A late or repeated message, as after a loss. It does no harm.", \
			"Only if there are many: the losses in hawser peers."
#define FLOOD		"More peers or requests than the limit allows, or a flood.", \
			"hawser stats for the use, and /sys/module/ib_cm/parameters for the limit."
#define MEMORY		"This host is short of memory, or its adapter of QPs.", \
			"free; dmesg; rdma resource show."
#define SILENT		"A firewall drops UDP port 4791, a link is down, or the peer is.", \
			"hawser check PEER; hawser why there; on RoCE, firewalls for UDP port 4791."
#define ADAPTER		"The adapter, its driver or its link has failed.", \
			"dmesg; the port's state in hawser status."
#define REMOVED		"The adapter was deleted or reset, or its driver unloaded.", \
			"dmesg; rdma link."
#define NO_SERVER	"The server is not running, or listens on another port or address.", \
			"hawser conns -l and hawser why on the server."
#define APPLICATION	"The application here chose to.", "Its log."
#define PARTITION	"The two ends differ on an address or a partition.", \
			"The ports' gids and pkeys in /sys/class/infiniband, at both ends."
#define RESTARTED	"One end restarted, or lost a disconnect. The next try works.", \
			"Both hosts' uptime. Set dead_peer_ms to find this sooner."
#define MISMATCH	"Client and server ask for different things.", \
			"The QP type and the MTU that each uses."
#define RACE		"Both ends connected at once, or a request came late. It does no harm.", \
			"Only if it stays down: hawser why on the peer."

#define CM_UNKNOWN_ATTR		BAD_PEER
#define CM_SHORT_MAD		BAD_PEER
#define CM_MALFORMED		BAD_PEER
#define CM_UNKNOWN_ID		LATE
#define CM_WRONG_QPN		RESTARTED
#define CM_BAD_STATE		LATE
#define CM_DUPLICATE		LATE
#define CM_LAP_ON_ROCE		BAD_PEER
#define CM_NO_RETURN_PATH	"This host has no way back to the sender.", \
				"ip route get PEER; ip neighbour."
#define CM_PEER_LIMIT		FLOOD
#define CM_INBOX_LIMIT		"A sender that does not answer ARP, or a flood.", "ip neighbour."
#define CM_KILLED		"Someone ran hawser kill.", "Nothing."
#define CM_NO_MEMORY		MEMORY
#define CM_NO_LISTENER		NO_SERVER
#define CM_LISTENER_ELSEWHERE	"The address has moved, or the wrong port answered ARP.", \
				"hawser conns -l; ip address; sysctl net.ipv4.conf.all.arp_ignore."
#define CM_CROSSED		"MPI libraries do that, and keep the other. It does no harm.", \
				"Only if the job fails: its log."
#define CM_NO_ANSWER		SILENT
#define CM_PORT_DOWN		CM_LINK_DOWN
#define CM_SLOW_ACCEPT		"The server is overloaded, stopped or blocked.", \
				"Its process in hawser conns; its log."
#define CM_PEER_SLOW_ACCEPT	"The server is overloaded or stopped. The network works.", \
				"hawser why there; the server's log."
#define CM_PEER_RESTARTED	"The peer rebooted, and has lost its older connections.", \
				"Its uptime. Set dead_peer_ms to end those connections."
#define CM_BAD_TRANSPORT	MISMATCH
#define CM_BAD_MTU		BAD_PEER
#define CM_BAD_PATH		PARTITION
#define CM_BAD_ALT_PATH		PARTITION
#define CM_STALE		RESTARTED
#define CM_PENDING_LIMIT	FLOOD
#define CM_ORPHAN_REP		"The client gave up before the server answered.", \
				"The client's timeout, and the server's load."
#define CM_CONSUMER_REJECT	APPLICATION
#define CM_CONSUMER_BUSY	"The server accepts more slowly than clients come.", \
				"Its backlog, and sysctl net.rdma_ucm.max_backlog."
#define CM_ABANDONED		"The application here gave up, or exited.", "Its log and timeouts."
#define CM_PEER_NO_LISTENER	NO_SERVER
#define CM_PEER_CONSUMER	"The application there refused, or our addresses did not suit.", \
				"Its log; hawser why there, which has the true reason."
#define CM_PEER_STALE		RESTARTED
#define CM_PEER_GAVE_UP		"The client timed out, or exited.", \
				"Its log; how fast the server here accepts."
#define CM_PEER_REJECT		"The peer's connection manager refused.", \
				"hawser why there; the code in enum ib_cm_rej_reason."
#define CM_REQ_TIMEOUT		SILENT
#define CM_REP_TIMEOUT		SILENT
#define CM_DREQ_TIMEOUT		SILENT
#define CM_SIDR_TIMEOUT		SILENT
#define CM_SEND_FAILED		ADAPTER
#define CM_SEND_STALLED		ADAPTER
#define CM_DEVICE_GONE		REMOVED
#define CM_PEER_SILENT		SILENT
#define CM_LINK_DOWN		"A cable, a switch or an admin took the port down.", \
				"hawser status; ip link."
#define CM_PEER_FORGOT		"The peer rebooted, or reloaded its modules.", "Its uptime."
#define CM_NO_ROUTE		"The address is wrong, or a route is missing.", "ip route get DST."
#define CM_NO_DEVICE		"The route leaves by an interface with no RDMA.", \
				"ip route get DST; rdma link; rdma system, in a namespace."
#define CM_NO_GID		"The source address is not on the RDMA interface.", \
				"ip address; the port's gids in /sys/class/infiniband."
#define CM_NO_NEIGHBOUR		"The peer is down, or in another VLAN or partition.", \
				"hawser check DST; ip neighbour."
#define CM_NO_PATH		"No subnet manager runs, or a port is not in the partition.", \
				"sminfo; both ports' pkeys; on RoCE, the interface's MTU."
#define CM_NO_PORT		"Another program has the port, or there are too many ids.", \
				"rdma resource show cm_id; sysctl net.ipv4.ip_local_port_range."
#define CM_MAC_CHANGED		"The peer failed over, or two hosts have its address.", \
				"ip neighbour; arping."
#define CM_JOIN_FAILED		"No subnet manager runs, or the group's MTU or rate is too high.", \
				"saquery -g; the manager's log."
#define CM_BAD_IP_HEADER	BAD_PEER
#define CM_BAD_ADDRESS		"The client has an old address, or a NAT is in between.", \
				"ip address; the address that the client uses."
#define CM_WRONG_NETDEV		"Two ports share a subnet, and the wrong one answered ARP.", \
				"sysctl net.ipv4.conf.all.arp_ignore=1; ip route get SRC from DST."
#define CM_WRONG_QP_TYPE	MISMATCH
#define CM_QP_FAILED		"The peer asks more than the adapter has, or the QP had failed.", \
				"The initiator depth and responder resources; ibv_devinfo -v."
#define CM_NO_SERVICE		"The service is not registered, or no subnet manager runs.", \
				"saquery ServiceRecord; sminfo."
#define CM_MTU_MISMATCH		"The MTUs differ and the peer is stock, so long sends fail.", \
				"ip link and ip route get PEER, at both ends."

#define RDS_RESET		"Someone ran hawser rds reset, or set a net.rds.tcp sysctl.", \
				"Nothing: no message is lost."
#define RDS_SHUTDOWN		"An admin chose to.", "Nothing."
#define RDS_DEVICE_GONE		REMOVED
#define RDS_ADDR_CHANGED	"A bond failed over.", "ip link; dmesg."
#define RDS_NO_RESOURCE		MEMORY
#define RDS_CONN_LIMIT		"Too many peers, or a flood.", "sysctl net.rds.max_connections."
#define RDS_OVERRUN		"An application here does not read its socket.", \
				"hawser rds info -kq."
#define RDS_MAP_REFRESH		RACE
#define RDS_NO_ROUTE		"The peer is down, or a route is missing.", \
				"ping PEER; ip route get PEER."
#define RDS_CONNECT_TIMEOUT	SILENT
#define RDS_REJECTED		"The peer has not loaded this transport.", \
				"hawser status or lsmod there."
#define RDS_SEND_TIMEOUT	SILENT
#define RDS_HEARTBEAT		SILENT
#define RDS_PEER_CLOSED		"The peer reset the connection, or unloaded RDS.", \
				"hawser why there."
#define RDS_REMOTE_ACCESS	"An application used an MR that was freed, or is too short.", \
				"The applications' logs, at both ends."
#define RDS_BROKEN		ADAPTER
#define RDS_REPLACED		"The peer saw the connection fail first, or restarted.", \
				"hawser why there."
#define RDS_CROSSED		RACE
#define RDS_BUSY		RACE
#define RDS_REPEATED		RACE
#define RDS_STALE		RACE
#define RDS_PRODDED		"That is how RDS over TCP starts.", \
				"Only if it stays down: that the peer reaches our TCP port 16385."
#define RDS_BAD_VERSION		"The peer has another RDS, such as a vendor's.", "Its kernel."
#define RDS_BAD_TERMS		BAD_PEER
#define RDS_BAD_CHECKSUM	BAD_PEER
#define RDS_BAD_HEADER		BAD_PEER
#define RDS_BAD_EXTENSION	BAD_PEER
#define RDS_BAD_FRAGMENT	BAD_PEER
#define RDS_BAD_MAP		BAD_PEER

#define CM_ADVICE(id, name, text)	{ "ib_cm", name, text, CM_##id },
#define RDS_ADVICE(id, name, text)	{ "rds", name, text, RDS_##id },

/* The failures of rdma_cm are in the list of ib_cm. */
static const struct advice advice[] = {
	CM_REASONS(CM_ADVICE) CMA_REASONS(CM_ADVICE) RDS_REASONS(RDS_ADVICE)
};

const struct advice *advice_for(const char *module, const char *reason)
{
	static const struct advice none = { NULL, NULL, "This command does not know the reason.",
					    "The modules are newer than it.", "Update it." };

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++) {
		if (!strcmp(advice[i].module, module) && !strcmp(advice[i].reason, reason))
			return &advice[i];
	}
	return &none;
}
