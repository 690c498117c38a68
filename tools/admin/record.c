// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Turns a message of ib_cm into a record. Each kind of message has a fixed set of keys, and one
 * whose attribute is missing is null.
 */
#include <arpa/inet.h>
#include <inttypes.h>

#include "netlink.h"

/* The upper half of the service IDs that Linux uses for IPoIB. */
#define IPOIB_SERVICE_PREFIX	0x10000000

const struct service services[] = {
	{ "IPoIB", "ib_ipoib" }, { "SRP", "ib_srp" }, { "iSER", "ib_iser", 3260 },
	{ "NVMe", "nvme", 4420 }, { "NFS", "rpcrdma", 20049 }, { "RDS", "rds_rdma", 18634 }, {}
};

struct field {
	const char *key;
	enum hawser_attr type;
	/* Called only if the attribute is there. @attrs has all of the message's. */
	json_object *(*value)(const struct nlattr *attr, const struct nlattr **attrs);
};

/* Returns 0 if @attr is NULL. */
static uint64_t integer(const struct nlattr *attr)
{
	if (!attr)
		return 0;
	return mnl_attr_get_payload_len(attr) == 8 ? mnl_attr_get_u64(attr) :
						     mnl_attr_get_u32(attr);
}

static json_object *as_number(const struct nlattr *attr, const struct nlattr **attrs)
{
	return check_alloc(json_object_new_uint64(integer(attr)));
}

static json_object *as_text(const struct nlattr *attr, const struct nlattr **attrs)
{
	return new_text(mnl_attr_get_str(attr));
}

static json_object *as_hex(const struct nlattr *attr, const struct nlattr **attrs)
{
	return new_format("0x%0*" PRIx64, 2 * mnl_attr_get_payload_len(attr), integer(attr));
}

static json_object *as_pkey(const struct nlattr *attr, const struct nlattr **attrs)
{
	return new_format("0x%04" PRIx64, integer(attr));
}

static json_object *as_time(const struct nlattr *attr, const struct nlattr **attrs)
{
	return new_time(integer(attr));
}

/* A GID that is an IPv4-mapped address is shown as the IPv4 address. */
static json_object *as_gid(const struct nlattr *attr, const struct nlattr **attrs)
{
	const struct in6_addr *gid = mnl_attr_get_payload(attr);
	char text[INET6_ADDRSTRLEN];

	return new_text(IN6_IS_ADDR_V4MAPPED(gid) ?
			inet_ntop(AF_INET, &gid->s6_addr[12], text, sizeof(text)) :
			inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

static json_object *as_peer(const struct nlattr *attr, const struct nlattr **attrs)
{
	if (attrs[HAWSER_A_PEER_ADDR])
		return as_gid(attrs[HAWSER_A_PEER_ADDR], attrs);
	if (attrs[HAWSER_A_PEER_LID])
		return new_format("lid:%" PRIu64, integer(attrs[HAWSER_A_PEER_LID]));
	return NULL;
}

/* @attr is the port. An AF_IB listener, or one of the stock rdma_cm, has no address. */
static json_object *as_endpoint(const struct nlattr *attr, const struct nlattr **attrs)
{
	bool is_src = mnl_attr_get_type(attr) == HAWSER_A_SRC_PORT;
	const struct nlattr *ip = attrs[is_src ? HAWSER_A_SRC_IP : HAWSER_A_DST_IP];
	bool is_ipv6 = ip && mnl_attr_get_payload_len(ip) == sizeof(struct in6_addr);
	char text[INET6_ADDRSTRLEN] = "";

	if (ip)
		inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, mnl_attr_get_payload(ip), text,
			  sizeof(text));
	return new_format(is_ipv6 ? "[%s]:%" PRIu64 : "%s:%" PRIu64, text, integer(attr));
}

static json_object *as_direction(const struct nlattr *attr, const struct nlattr **attrs)
{
	return new_text(integer(attr) == HAWSER_DIR_OUT ? "out" : "in");
}

static json_object *as_ender(const struct nlattr *attr, const struct nlattr **attrs)
{
	return new_text(attrs[HAWSER_A_BY_PEER] ? "peer" : "local");
}

/*
 * A kernel consumer names its protocol, whatever the port; an SRP target even chooses its own
 * service ID. Without one, the service ID or a well-known port does.
 */
static json_object *as_service_name(const struct nlattr *attr, const struct nlattr **attrs)
{
	const char *module = attrs[HAWSER_A_MODULE] ? mnl_attr_get_str(attrs[HAWSER_A_MODULE]) : "";
	uint64_t port = integer(attrs[HAWSER_A_DST_PORT]);

	for (const struct service *service = services; service->name; service++) {
		if (!strncmp(module, service->module_prefix, strlen(service->module_prefix)))
			return new_text(service->name);
	}
	for (const struct service *service = services; port && service->name; service++) {
		if (port == service->port)
			return new_text(service->name);
	}
	return integer(attr) >> 32 == IPOIB_SERVICE_PREFIX ? new_text("IPoIB") : NULL;
}

static json_object *as_histogram(const struct nlattr *attr, const struct nlattr **attrs)
{
	static const char *const names[HAWSER_NR_HISTOGRAMS] = {
		[HAWSER_HIST_CONNECT_OUT] = "out",
		[HAWSER_HIST_CONNECT_IN] = "in",
		[HAWSER_HIST_RTT] = "rtt",
	};

	return integer(attr) < ARRAY_SIZE(names) ? new_text(names[integer(attr)]) : NULL;
}

static json_object *as_buckets(const struct nlattr *attr, const struct nlattr **attrs)
{
	json_object *buckets = check_alloc(json_object_new_array());
	uint64_t count;

	for (size_t at = 0; at < mnl_attr_get_payload_len(attr); at += sizeof(count)) {
		memcpy(&count, (char *)mnl_attr_get_payload(attr) + at, sizeof(count));
		json_object_array_add(buckets, check_alloc(json_object_new_uint64(count)));
	}
	return buckets;
}

#define FIELD(key, type, as)	{ key, HAWSER_A_##type, as_##as }

static const struct field port_fields[] = {
	FIELD("dev", DEV, text), FIELD("port", PORT, number), {}
};

/* name_node() fills in "node", and may fill in "gid" and "node_guid". */
static const struct field address_fields[] = {
	FIELD("peer", PORT, peer), FIELD("lid", PEER_LID, number), FIELD("gid", PEER_GID, gid),
	FIELD("node_guid", NODE_GUID, hex), FIELD("node", UNSPEC, text),
	FIELD("local", LOCAL_ADDR, gid), FIELD("rtt_us", RTT_US, number),
	FIELD("silent_ms", SILENT_MS, number), {}
};

static const struct field id_fields[] = {
	FIELD("service", SERVICE, hex), FIELD("service_name", SERVICE, service_name),
	FIELD("local_id", LOCAL_ID, hex), FIELD("remote_id", REMOTE_ID, hex),
	FIELD("state", STATE, text), FIELD("local_qpn", LOCAL_QPN, number),
	FIELD("remote_qpn", REMOTE_QPN, number), FIELD("awaits", AWAITS, text),
	FIELD("refs", REFS, number), FIELD("src", SRC_PORT, endpoint),
	FIELD("dst", DST_PORT, endpoint), FIELD("direction", DIRECTION, direction),
	FIELD("age_ms", AGE_MS, number), FIELD("mtu", MTU, number), FIELD("sl", SL, number),
	FIELD("traffic_class", TRAFFIC_CLASS, number), FIELD("pkey", PKEY, pkey),
	FIELD("pid", PID, number), FIELD("process", PROCESS, text),
	FIELD("kernel_module", MODULE, text), FIELD("uid", UID, number),
	FIELD("netns", NETNS, number), {}
};

static const struct field time_fields[] = { FIELD("time", TIME_NS, time), {} };
static const struct field end_fields[] = { FIELD("ended_by", PORT, ender), {} };

static const struct field failure_fields[] = {
	FIELD("msg", MSG, text), FIELD("reason", REASON, text), FIELD("code", CODE, number),
	FIELD("count", COUNT, number), {}
};

static const struct field peer_fields[] = {
	FIELD("rto_us", RTO_US, number), FIELD("window", WINDOW, number),
	FIELD("unconfirmed", UNCONFIRMED, number), FIELD("resends", RESENDS, number),
	FIELD("losses", LOSSES, number), FIELD("connections", CONNECTIONS, number),
	FIELD("connects", CONNECTS, number), FIELD("failures", FAILURES, number), {}
};

static const struct field state_fields[] = {
	FIELD("state", STATE, text), FIELD("count", COUNT, number), {}
};

static const struct field reason_fields[] = {
	FIELD("reason", REASON, text), FIELD("count", COUNT, number), {}
};

static const struct field usage_fields[] = {
	FIELD("pending", PENDING, number), FIELD("backlog", BACKLOG, number),
	FIELD("remembered", REMEMBERED, number), FIELD("peers", PEERS, number),
	FIELD("deferred", DEFERRED, number), FIELD("unsent", UNSENT, number),
	FIELD("posted", POSTED, number), FIELD("detached", DETACHED, number), {}
};

static const struct field histogram_fields[] = {
	FIELD("dev", DEV, text), FIELD("histogram", HISTOGRAM, histogram),
	FIELD("buckets", BUCKETS, buckets), FIELD("sum_ns", SUM_NS, number), {}
};

#define ID_FIELDS	port_fields, address_fields, id_fields

static const struct field *const layouts[][6] = {
	[HAWSER_CMD_GET_IDS] = { ID_FIELDS },
	[HAWSER_CMD_GET_FAILURES] = { time_fields, ID_FIELDS, failure_fields },
	[HAWSER_CMD_GET_PEERS] = { port_fields, address_fields, peer_fields },
	[HAWSER_CMD_GET_STATES] = { state_fields },
	[HAWSER_CMD_GET_REASONS] = { reason_fields },
	[HAWSER_CMD_GET_USAGE] = { port_fields, usage_fields },
	[HAWSER_CMD_GET_HISTOGRAMS] = { histogram_fields },
	[HAWSER_CMD_CONNECTED] = { time_fields, ID_FIELDS },
	[HAWSER_CMD_DISCONNECTED] = { time_fields, ID_FIELDS, end_fields },
	[HAWSER_CMD_FAILED] = { time_fields, ID_FIELDS, failure_fields },
};

/* The record is empty if the message's command is from a later release. */
json_object *cm_record(const struct nlmsghdr *message)
{
	const struct genlmsghdr *header = mnl_nlmsg_get_payload(message);
	json_object *record = check_alloc(json_object_new_object());
	const struct nlattr *attrs[HAWSER_NR_ATTRS];

	netlink_attributes(message, GENL_HDRLEN, attrs, ARRAY_SIZE(attrs));
	for (size_t i = 0; header->cmd < ARRAY_SIZE(layouts) && layouts[header->cmd][i]; i++) {
		for (const struct field *field = layouts[header->cmd][i]; field->key; field++) {
			const struct nlattr *attr = attrs[field->type];

			json_object_object_add_ex(record, field->key,
						  attr ? field->value(attr, attrs) : NULL,
						  JSON_C_OBJECT_ADD_KEY_IS_NEW |
						  JSON_C_OBJECT_KEY_IS_CONSTANT);
		}
	}
	return record;
}
