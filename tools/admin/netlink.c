// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests to ib_cm's generic netlink family. */
#include "netlink.h"

bool all_netns;

static struct mnl_socket *cm_socket;
static uint16_t cm_family;

struct mnl_socket *netlink_open(int bus)
{
	struct mnl_socket *socket = mnl_socket_open2(bus, SOCK_CLOEXEC);

	if (!socket || mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID))
		err(EXIT_FAILURE, "cannot open a netlink socket");
	return socket;
}

/* A dump that fails half way says so in its last message, which libmnl does not read. */
static int on_end(const struct nlmsghdr *message, void *arg)
{
	errno = -*(int *)mnl_nlmsg_get_payload(message);
	return errno ? MNL_CB_ERROR : MNL_CB_STOP;
}

/* Sends a dump or a request with NLM_F_ACK, and calls @each for the replies. Returns an errno. */
int netlink_request(struct mnl_socket *socket, struct nlmsghdr *request, mnl_cb_t each, void *arg)
{
	static mnl_cb_t ends[] = { [NLMSG_ERROR] = on_end, [NLMSG_DONE] = on_end };
	uint32_t buffer[NETLINK_BUFFER_SIZE / sizeof(uint32_t)];
	ssize_t result;

	request->nlmsg_flags |= NLM_F_REQUEST;
	result = mnl_socket_sendto(socket, request, request->nlmsg_len);
	while (result > 0) {
		result = TEMP_FAILURE_RETRY(mnl_socket_recvfrom(socket, buffer, sizeof(buffer)));
		if (result > 0)
			result = mnl_cb_run2(buffer, result, 0, 0, each, arg, ends,
					     ARRAY_SIZE(ends));
	}
	return result ? errno : 0;
}

/* Indexes the attributes by type. Those of a type from @count up are from a later release. */
void netlink_attributes(const struct nlmsghdr *message, size_t header_size,
			const struct nlattr **found, size_t count)
{
	const struct nlattr *attr;

	memset(found, 0, count * sizeof(*found));
	mnl_attr_for_each(attr, message, header_size) {
		if (mnl_attr_get_type(attr) < count)
			found[mnl_attr_get_type(attr)] = attr;
	}
}

static struct nlmsghdr *start_request(void *buffer, uint16_t family, uint8_t cmd, uint16_t flags)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	request->nlmsg_type = family;
	request->nlmsg_flags = flags;
	header->cmd = cmd;
	header->version = HAWSER_GENL_VERSION;
	return request;
}

/* One multicast group's name and, once the kernel has been asked, its number. */
struct group {
	const char *name;
	uint32_t id;
};

static int on_family(const struct nlmsghdr *message, void *arg)
{
	const struct nlattr *attrs[CTRL_ATTR_MAX + 1], *entry, *attr;
	struct group *wanted = arg;

	netlink_attributes(message, GENL_HDRLEN, attrs, ARRAY_SIZE(attrs));
	cm_family = mnl_attr_get_u16(attrs[CTRL_ATTR_FAMILY_ID]);
	if (!wanted || !attrs[CTRL_ATTR_MCAST_GROUPS])
		return MNL_CB_OK;
	mnl_attr_for_each_nested(entry, attrs[CTRL_ATTR_MCAST_GROUPS]) {
		struct group group = { "" };

		mnl_attr_for_each_nested(attr, entry) {
			if (mnl_attr_get_type(attr) == CTRL_ATTR_MCAST_GRP_NAME)
				group.name = mnl_attr_get_str(attr);
			else if (mnl_attr_get_type(attr) == CTRL_ATTR_MCAST_GRP_ID)
				group.id = mnl_attr_get_u32(attr);
		}
		if (!strcmp(group.name, wanted->name))
			wanted->id = group.id;
	}
	return MNL_CB_OK;
}

static void query_family(struct group *group)
{
	uint32_t buffer[REQUEST_SIZE / sizeof(uint32_t)] = {};
	struct nlmsghdr *request = start_request(buffer, GENL_ID_CTRL, CTRL_CMD_GETFAMILY,
						 NLM_F_ACK);

	cm_socket = cm_socket ?: netlink_open(NETLINK_GENERIC);
	cm_family = 0;
	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, HAWSER_GENL_NAME);
	errno = netlink_request(cm_socket, request, on_family, group);
	if (errno && errno != ENOENT)
		err(EXIT_FAILURE, "cannot look up ib_cm's netlink family");
}

/* Returns the family's number, which changes when ib_cm is reloaded; or 0 if there is none. */
uint16_t cm_family_find(void)
{
	query_family(NULL);
	return cm_family;
}

/* Returns the number of a multicast group, or 0. */
uint32_t cm_group(const char *name)
{
	struct group group = { name };

	query_family(&group);
	return group.id;
}

_Noreturn void cm_family_missing(void)
{
	errx(EXIT_FAILURE, "%s: see hawser status",
	     is_ours("ib_cm") ? "an older release of our ib_cm is still loaded" :
	     is_loaded("ib_cm") ? "the ib_cm that is loaded is not Hawser's" :
				  "ib_cm is not loaded");
}

static struct nlmsghdr *start_cm_request(void *buffer, enum hawser_cmd cmd, uint16_t flags)
{
	struct nlmsghdr *request = start_request(buffer, cm_family, cmd, flags);

	if (all_netns)
		mnl_attr_put(request, HAWSER_A_ALL_NETNS, 0, "");
	return request;
}

/* Asks ib_cm to end a connection. Returns an errno. */
int cm_kill(uint32_t local_id)
{
	uint32_t buffer[REQUEST_SIZE / sizeof(uint32_t)] = {};
	struct nlmsghdr *request;

	if (!cm_family && !cm_family_find())
		cm_family_missing();
	request = start_cm_request(buffer, HAWSER_CMD_KILL, NLM_F_ACK);
	mnl_attr_put_u32(request, HAWSER_A_LOCAL_ID, local_id);
	return netlink_request(cm_socket, request, NULL, NULL);
}

struct visitor {
	void (*visit)(json_object *record, void *arg);
	void *arg;
};

static int on_record(const struct nlmsghdr *message, void *arg)
{
	json_object *record = cm_record(message);
	struct visitor *visitor = arg;

	visitor->visit(record, visitor->arg);
	json_object_put(record);
	return MNL_CB_OK;
}

/* Calls @visit for each record of a table. It may keep one with json_object_get(). */
void cm_for_each(const char *table, void (*visit)(json_object *record, void *arg), void *arg)
{
	static const char *const tables[] = {
		[HAWSER_CMD_GET_IDS] = "ids",
		[HAWSER_CMD_GET_FAILURES] = "failures",
		[HAWSER_CMD_GET_PEERS] = "peers",
		[HAWSER_CMD_GET_STATES] = "states",
		[HAWSER_CMD_GET_REASONS] = "reasons",
		[HAWSER_CMD_GET_USAGE] = "usage",
		[HAWSER_CMD_GET_HISTOGRAMS] = "histograms",
	};
	uint32_t buffer[REQUEST_SIZE / sizeof(uint32_t)] = {};
	struct visitor visitor = { visit, arg };
	size_t cmd = HAWSER_CMD_GET_IDS;

	while (cmd + 1 < ARRAY_SIZE(tables) && strcmp(tables[cmd], table))
		cmd++;
	if (strcmp(tables[cmd], table))
		errx(EXIT_FAILURE, "ib_cm has no table of %s", table);
	if (!cm_family_find())
		cm_family_missing();
	errno = netlink_request(cm_socket, start_cm_request(buffer, cmd, NLM_F_DUMP),
				visit ? on_record : NULL, &visitor);
	if (errno == EPERM)
		errx(EXIT_FAILURE, "--all-netns needs CAP_NET_ADMIN, in the host's own namespace");
	if (errno)
		err(EXIT_FAILURE, "cannot read ib_cm's %s", table);
}

static void collect(json_object *record, void *table)
{
	name_node(record);
	json_object_array_add(table, json_object_get(record));
}

/* Returns all the records of a table, with the names of InfiniBand peers. */
json_object *cm_table(const char *name)
{
	json_object *table = check_alloc(json_object_new_array());

	cm_for_each(name, collect, table);
	return table;
}
