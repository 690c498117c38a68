// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Asks rtnetlink for the route and the neighbour entry that lead to the peer of "hawser check". */
#include <libmnl/libmnl.h>
#include <sys/ioctl.h>

#include <linux/rtnetlink.h>

#include "check.h"

#define MESSAGE_SIZE	8192

static void *ip_bytes(union address *address)
{
	return address->sa.sa_family == AF_INET ? (void *)&address->in.sin_addr :
						  &address->in6.sin6_addr;
}

static size_t ip_size(const union address *address)
{
	return address->sa.sa_family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static void put_ip(struct nlmsghdr *message, uint16_t type, union address address)
{
	mnl_attr_put(message, type, ip_size(&address), ip_bytes(&address));
}

static void set_ip(union address *address, sa_family_t family, const void *bytes)
{
	*address = (union address) { .sa.sa_family = family };
	memcpy(ip_bytes(address), bytes, ip_size(address));
}

/* Passes the kernel's reply to @parse. The reply overwrites @request. Returns 0 or an errno. */
static int ask_kernel(struct nlmsghdr *request, uint16_t type, mnl_cb_t parse, void *result)
{
	struct mnl_socket *rtnl = mnl_socket_open(NETLINK_ROUTE);
	ssize_t size = -1;
	int error;

	if (!rtnl)
		return errno;
	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST;
	if (mnl_socket_sendto(rtnl, request, request->nlmsg_len) >= 0)
		size = mnl_socket_recvfrom(rtnl, request, MESSAGE_SIZE);
	error = size < 0 || mnl_cb_run(request, size, 0, 0, parse, result) < 0 ? errno : 0;
	mnl_socket_close(rtnl);
	return error;
}

static int parse_metric(const struct nlattr *attr, void *result)
{
	if (mnl_attr_get_type(attr) == RTAX_MTU)
		((struct route *)result)->mtu = mnl_attr_get_u32(attr);
	return MNL_CB_OK;
}

static int parse_route_attr(const struct nlattr *attr, void *result)
{
	const void *payload = mnl_attr_get_payload(attr);
	struct route *route = result;
	sa_family_t family = route->source.sa.sa_family;
	const struct rtvia *via = payload;

	switch (mnl_attr_get_type(attr)) {
	case RTA_OIF:
		route->ifindex = mnl_attr_get_u32(attr);
		break;
	case RTA_PREFSRC:
		set_ip(&route->source, family, payload);
		break;
	case RTA_GATEWAY:
		set_ip(&route->next_hop, family, payload);
		break;
	case RTA_VIA:
		set_ip(&route->next_hop, via->rtvia_family, via->rtvia_addr);
		break;
	case RTA_CACHEINFO:
		route->expires = ((const struct rta_cacheinfo *)payload)->rta_expires;
		break;
	case RTA_METRICS:
		return mnl_attr_parse_nested(attr, parse_metric, route);
	}
	return MNL_CB_OK;
}

static int parse_route(const struct nlmsghdr *reply, void *result)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(reply);

	((struct route *)result)->is_local = header->rtm_type == RTN_LOCAL;
	return mnl_attr_parse(reply, sizeof(*header), parse_route_attr, result);
}

/* Returns the interface that has the address, or 0. */
static unsigned int ifindex_of(const union address *address)
{
	char netdev[IF_NAMESIZE];

	return find_netdev(address, netdev) ? if_nametoindex(netdev) : 0;
}

static int look_up(struct route *route, const union address *peer, const union address *local)
{
	uint32_t buffer[MESSAGE_SIZE / sizeof(uint32_t)];
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct rtmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	header->rtm_family = peer->sa.sa_family;
	header->rtm_dst_len = 8 * ip_size(peer);
	put_ip(request, RTA_DST, *peer);
	if (local) {
		header->rtm_src_len = header->rtm_dst_len;
		put_ip(request, RTA_SRC, *local);
	}
	mnl_attr_put_u32(request, RTA_OIF, route->ifindex);
	return ask_kernel(request, RTM_GETROUTE, parse_route, route);
}

/*
 * Returns the route that rdma_cm takes to @peer. An id that is bound to @local keeps to that
 * address's interface. Otherwise only a link-local scope or "ip vrf exec" restricts the interface.
 */
struct route find_route(const union address *peer, const union address *local)
{
	struct route route = { .source.sa.sa_family = peer->sa.sa_family, .next_hop = *peer };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq request = {};

	if (local)
		route.ifindex = ifindex_of(local);
	else if (is_link_local(peer))
		route.ifindex = peer->in6.sin6_scope_id;
	else
		getsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &route.ifindex,
			   &(socklen_t) { sizeof(route.ifindex) });
	route.error = lacks_scope(peer) ? EINVAL : look_up(&route, peer, local);
	if (local)
		route.source = *local;
	if (route.is_local)
		route.ifindex = ifindex_of(local ?: peer) ?: route.ifindex;
	if (!local && is_link_local(&route.source))
		route.source.in6.sin6_scope_id = route.ifindex;
	if (!route.error && if_indextoname(route.ifindex, request.ifr_name) &&
	    !ioctl(fd, SIOCGIFMTU, &request)) {
		strcpy(route.netdev, request.ifr_name);
		route.netdev_mtu = request.ifr_mtu;
	}
	close(fd);
	return route;
}

static int parse_neighbour_attr(const struct nlattr *attr, void *result)
{
	const uint8_t *bytes = mnl_attr_get_payload(attr);
	char *text = ((struct neighbour *)result)->address;
	size_t size = mnl_attr_get_payload_len(attr);

	if (mnl_attr_get_type(attr) == NDA_LLADDR && size <= MAX_LINK_ADDRESS)
		for (size_t i = 0; i < size; i++)
			text += sprintf(text, "%s%02x", i ? ":" : "", bytes[i]);
	return MNL_CB_OK;
}

static int parse_neighbour(const struct nlmsghdr *reply, void *result)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(reply);
	struct neighbour *neighbour = result;

	neighbour->is_static = header->ndm_state & NUD_PERMANENT;
	neighbour->is_silent = header->ndm_state & (NUD_INCOMPLETE | NUD_FAILED);
	return mnl_attr_parse(reply, sizeof(*header), parse_neighbour_attr, result);
}

/* Returns the entry of the route's next hop, which is all zeros if there is none. */
struct neighbour find_neighbour(const struct route *route)
{
	uint32_t buffer[MESSAGE_SIZE / sizeof(uint32_t)];
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct ndmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	struct neighbour neighbour = {};

	header->ndm_family = route->next_hop.sa.sa_family;
	header->ndm_ifindex = route->ifindex;
	put_ip(request, NDA_DST, route->next_hop);
	ask_kernel(request, RTM_GETNEIGH, parse_neighbour, &neighbour);
	return neighbour;
}
