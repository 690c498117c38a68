// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The names by which an admin may call a peer or an endpoint in a filter: an IP address or a
 * prefix, a GID, lid:N, a GUID, a host name, or a node's description.
 */
#include <arpa/inet.h>
#include <endian.h>
#include <inttypes.h>
#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <netdb.h>

#include "netlink.h"

/* An IPoIB hardware address is flags, a QPN and then a GID. */
#define IPOIB_ADDRESS_SIZE	20
#define IPOIB_GID_OFFSET	4

/* An IPv4 address is stored IPv4-mapped. */
struct prefix {
	uint8_t ip[16];
	int bits;
};

/*
 * struct name - what one word of a filter stands for
 * @next: the next of those that have been parsed
 * @text: the word
 * @prefixes: its addresses, and then the GIDs of the IPoIB neighbours that have those
 * @count: the number of @prefixes
 * @lid: its LID, or 0
 * @guid: its GUID, or 0
 */
struct name {
	struct name *next;
	const char *text;
	struct prefix *prefixes;
	size_t count;
	uint64_t lid;
	uint64_t guid;
};

static struct prefix host_prefix(int family, const void *ip)
{
	struct prefix prefix = { { [10] = 0xff, 0xff }, 128 };
	size_t size = family == AF_INET ? 4 : 16;

	memcpy(prefix.ip + 16 - size, ip, size);
	return prefix;
}

/* Returns the family of the address in the first @length bytes of @text, or 0 if there is none. */
static int parse_ip(const char *text, size_t length, struct prefix *prefix)
{
	char copy[INET6_ADDRSTRLEN] = "";
	uint8_t ip[16];
	int family;

	if (length < sizeof(copy))
		memcpy(copy, text, length);
	family = strchr(copy, ':') ? AF_INET6 : AF_INET;
	if (inet_pton(family, copy, ip) <= 0)
		return 0;
	*prefix = host_prefix(family, ip);
	return family;
}

static void add_prefix(struct name *name, struct prefix prefix)
{
	name->prefixes = reallocarray(name->prefixes, name->count + 1, sizeof(prefix));
	if (!name->prefixes)
		errx(EXIT_FAILURE, "out of memory");
	name->prefixes[name->count++] = prefix;
}

static bool covers(const struct prefix *prefixes, size_t count, struct prefix host)
{
	for (const struct prefix *net = prefixes; net < prefixes + count; net++) {
		int bytes = net->bits / 8, rest = net->bits % 8;

		if (!memcmp(host.ip, net->ip, bytes) &&
		    (!rest || !((host.ip[bytes] ^ net->ip[bytes]) >> (8 - rest))))
			return true;
	}
	return false;
}

/* Accepts 0x0002c90300001234, and 0002:c903:0000:1234 as in sysfs. Returns 0 for anything else. */
static uint64_t parse_guid(const char *text)
{
	uint16_t parts[4];
	uint64_t guid;
	int end = 0;

	if (sscanf(text, "0%*1[xX]%16" SCNx64 "%n", &guid, &end) == 1 && !text[end])
		return guid;
	if (sscanf(text, "%4hx:%4hx:%4hx:%4hx%n", parts, parts + 1, parts + 2, parts + 3,
		   &end) < 4 || text[end])
		return 0;
	return (uint64_t)parts[0] << 48 | (uint64_t)parts[1] << 32 | (uint64_t)parts[2] << 16 |
	       parts[3];
}

static bool has_infiniband(void)
{
	json_object *ports = find_ports();
	bool found = false;

	for_each_record(port, ports)
		found |= !strcmp(text_of(port, "link"), "InfiniBand");
	json_object_put(ports);
	return found;
}

static void resolve_host(struct name *name)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *list;

	if (strchr(name->text, ' ') || getaddrinfo(name->text, NULL, &hints, &list))
		return;
	for (struct addrinfo *each = list; each; each = each->ai_next) {
		union address *address = (union address *)each->ai_addr;

		add_prefix(name, each->ai_family == AF_INET ?
				 host_prefix(AF_INET, &address->in.sin_addr) :
				 host_prefix(AF_INET6, &address->in6.sin6_addr));
	}
	freeaddrinfo(list);
}

struct neighbour_search {
	struct name *name;
	size_t nr_addresses;
};

static int on_neighbour(const struct nlmsghdr *message, void *arg)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *attrs[NDA_LLADDR + 1];
	struct neighbour_search *search = arg;
	const char *hardware;

	netlink_attributes(message, sizeof(*header), attrs, ARRAY_SIZE(attrs));
	if (!attrs[NDA_DST] || !attrs[NDA_LLADDR] ||
	    mnl_attr_get_payload_len(attrs[NDA_LLADDR]) != IPOIB_ADDRESS_SIZE ||
	    (header->ndm_family != AF_INET && header->ndm_family != AF_INET6))
		return MNL_CB_OK;
	hardware = mnl_attr_get_payload(attrs[NDA_LLADDR]);
	if (covers(search->name->prefixes, search->nr_addresses,
		   host_prefix(header->ndm_family, mnl_attr_get_payload(attrs[NDA_DST]))))
		add_prefix(search->name, host_prefix(AF_INET6, hardware + IPOIB_GID_OFFSET));
	return MNL_CB_OK;
}

/* The connections of SRP and IPoIB carry no IP address, but the neighbour table has the GID. */
static void add_neighbours(struct name *name)
{
	uint32_t buffer[REQUEST_SIZE / sizeof(uint32_t)] = {};
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct mnl_socket *socket = netlink_open(NETLINK_ROUTE);
	struct neighbour_search search = { name, name->count };

	request->nlmsg_type = RTM_GETNEIGH;
	request->nlmsg_flags = NLM_F_DUMP;
	mnl_nlmsg_put_extra_header(request, sizeof(struct ndmsg));
	errno = netlink_request(socket, request, on_neighbour, &search);
	if (errno)
		err(EXIT_FAILURE, "cannot read the neighbour table");
	mnl_socket_close(socket);
}

static void parse_name(struct name *name, bool is_peer)
{
	const char *text = name->text, *slash = strchrnul(text, '/');
	bool on_infiniband = is_peer && has_infiniband();
	struct prefix prefix;
	int family = parse_ip(text, slash - text, &prefix), most = family == AF_INET ? 32 : 128;

	name->guid = is_peer ? parse_guid(text) : 0;
	if (family) {
		prefix.bits -= *slash ? most - parse_uint(slash + 1, 0, most) : 0;
		add_prefix(name, prefix);
	} else if (!strncasecmp(text, "lid:", 4)) {
		name->lid = parse_uint(text + 4, 1, 0xffffff);
	} else if (!name->guid) {
		/* getaddrinfo() would take a mistyped 1.2.3 for 1.2.0.3. */
		bool is_word = text[strspn(text, "0123456789./")] && !strstr(text, "::");

		if (is_word)
			resolve_host(name);
		if (!name->count && !(is_word && on_infiniband))
			errx(EXIT_USAGE, "'%s' is not an IP address, a prefix%s or a known host",
			     text, is_peer ? ", lid:N, a GUID" : "");
	}
	if (name->count && on_infiniband)
		add_neighbours(name);
}

/* A filter is applied to many records, so each word of the command line is parsed only once. */
static const struct name *find_name(const char *text, bool is_peer)
{
	static struct name *list;
	struct name *name;

	for (name = list; name; name = name->next) {
		if (name->text == text)
			return name;
	}
	name = malloc(sizeof(*name));
	if (!name)
		errx(EXIT_FAILURE, "out of memory");
	*name = (struct name) { list, text };
	parse_name(name, is_peer);
	list = name;
	return name;
}

/* @text is an address, which may end in a port. */
static bool has_address(const struct name *name, const char *text)
{
	struct prefix host;

	text += *text == '[';
	return (parse_ip(text, strcspn(text, "]"), &host) ||
		parse_ip(text, strcspn(text, ":"), &host)) &&
	       covers(name->prefixes, name->count, host);
}

/* @wanted must stay unchanged for as long as the program runs, as the command line does. */
bool endpoint_is(const char *endpoint, const char *wanted)
{
	return has_address(find_name(wanted, false), endpoint);
}

static bool has_guid(json_object *record, uint64_t guid)
{
	uint64_t gid[2];

	return guid == strtoull(text_of(record, "node_guid"), NULL, 16) ||
	       (inet_pton(AF_INET6, text_of(record, "gid"), gid) > 0 && be64toh(gid[1]) == guid);
}

/* A description is as a rule the host's name and then the adapter's, so its first word will do. */
static bool has_description(json_object *record, const char *wanted)
{
	const char *node = text_of(record, "node");
	size_t length = strlen(wanted);

	return has_value(record, "node") && !strncasecmp(node, wanted, length) &&
	       (!node[length] || node[length] == ' ');
}

/* Whether @wanted is a name of the peer of @record. It must stay as for endpoint_is(). */
bool peer_is(json_object *record, const char *wanted)
{
	const struct name *name = find_name(wanted, true);
	const char *direction = text_of(record, "direction");

	if (name->lid)
		return name->lid == number_of(record, "lid");
	if (name->guid)
		return has_guid(record, name->guid);
	if (has_description(record, wanted) || has_address(name, text_of(record, "peer")) ||
	    has_address(name, text_of(record, "gid")))
		return true;
	/* A failure to resolve an address has neither a direction nor a peer. */
	if (!strcmp(direction, "in"))
		return has_address(name, text_of(record, "src"));
	return (!strcmp(direction, "out") || !has_value(record, "peer")) &&
	       has_address(name, text_of(record, "dst"));
}
