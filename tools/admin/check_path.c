// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The steps of the path to a peer, in the order in which a connection depends on them. The client
 * walks those up to "cm" alone, so they need only the peer's kernel.
 */
#include <arpa/inet.h>

#include "check.h"

/* No listener can have this port, so the REQ disturbs no program and is always rejected. */
#define PROBE_PORT	0

/* The top bit of a P_Key. */
#define FULL_MEMBER	0x8000

static struct rdma_cm_id *probe;

static bool has_gateway(void)
{
	return !same_ip(&job->route.next_hop, &job->peer);
}

static void check_route(void)
{
	char source[INET6_ADDRSTRLEN], hop[INET6_ADDRSTRLEN];
	const struct route *route = &job->route;

	address_text(&route->next_hop, hop);
	address_text(&route->source, source);
	step("looking up %s", hop);
	if (lacks_scope(&job->peer))
		fail("a link-local address needs its interface, as in %s%%eth0", hop);
	/* A blackhole route gives EINVAL, and a prohibit route EACCES. */
	if (route->error == EINVAL || route->error == EACCES)
		fail("a blackhole or prohibit route or rule covers it; see ip route and ip rule");
	if (route->error)
		fail("%s; see ip route, and whether the interface is up", strerror(route->error));
	if (has_gateway())
		detail("from %s on %s, through the router %s", source, route->netdev, hop);
	else
		detail("from %s on %s", source, route->netdev);
}

static const char *port_file(const char *file, unsigned int index)
{
	json_object *port = job->local.port;

	return read_line(PORT_FILE "%s/%u", text_of(port, "dev"), text_of(port, "port"), file,
			 index);
}

/* A RoCE GID is the IP address, with IPv4 mapped into IPv6. It has an entry for each version. */
static void find_roce_gid(const char *source)
{
	char versions[32] = "", text[INET6_ADDRSTRLEN];
	union address gid = { .sa.sa_family = AF_INET6 };
	const char *line;

	for (unsigned int i = 0; (line = port_file("gids", i)); i++) {
		if (inet_pton(AF_INET6, line, &gid.in6.sin6_addr) != 1 ||
		    strcmp(address_text(&gid, text), source) ||
		    strcmp(port_file("gid_attrs/ndevs", i) ?: "", job->route.netdev))
			continue;
		if (strstr(port_file("gid_attrs/types", i) ?: "", "v2")) {
			detail("%sindex %u for RoCE v2", versions, i);
			return;
		}
		snprintf(versions, sizeof(versions), "index %u for RoCE v1, ", i);
	}
	if (!*versions)
		fail("the port's GID table has no entry for it; the table may be full");
	detail("%sand none for RoCE v2", versions);
}

static void check_gid(void)
{
	const char *netdev = job->route.netdev;
	json_object *port = job->local.port;
	union address gid = { .sa.sa_family = AF_INET6 };
	char source[INET6_ADDRSTRLEN], text[INET6_ADDRSTRLEN];

	step("finding the GID of %s", address_text(&job->route.source, source));
	if (!port)
		fail("the route leaves by %s, which is not on an RDMA port; %s", netdev,
		     "name the peer's IPoIB or RoCE address, and see hawser status");
	if (!is_active(port))
		fail("the port of %s is %s; see hawser status", netdev, text_of(port, "state"));
	if (strcmp(job->local.netdev, netdev))
		fail("the route leaves by %s, which does not have that address", netdev);
	if (is_iwarp(port))
		skip("iWARP runs on TCP, and has no GID, CM message or path MTU of its own");
	if (!is_infiniband(port)) {
		find_roce_gid(source);
		return;
	}
	if (!strcmp(read_line("/sys/class/net/%s/carrier", netdev) ?: "", "0"))
		fail("%s has no carrier; the port may lack its P_Key, %s", netdev,
		     "or be unable to join its broadcast group");
	inet_pton(AF_INET6, port_file("gids", 0) ?: "", &gid.in6.sin6_addr);
	detail("%s, LID %s", address_text(&gid, text), text_of(port, "lid"));
}

/* Returns the interface's partition if the port is only a limited member of it, and otherwise 0. */
static unsigned int limited_partition(void)
{
	/* A child made through netlink has no pkey file, but the broadcast GID has the P_Key. */
	const char *line = read_line("/sys/class/net/%s/broadcast", job->route.netdev);
	unsigned int high, low, partition, found = 0;

	if (!line || sscanf(line, "%*x:%*x:%*x:%*x:%*x:%*x:%*x:%*x:%x:%x", &high, &low) != 2)
		return 0;
	partition = (high << 8 | low) & ~FULL_MEMBER;
	for (unsigned int i = 0; partition && (line = port_file("pkeys", i)); i++) {
		unsigned int pkey = strtoul(line, NULL, 16);

		if (pkey == (partition | FULL_MEMBER))
			return 0;
		if (pkey == partition)
			found = partition;
	}
	return found;
}

static void begin_resolving(void)
{
	unsigned int limited = limited_partition();
	char hop[INET6_ADDRSTRLEN];

	step("resolving %s%s on %s", has_gateway() ? "the router " : "",
	     address_text(&job->route.next_hop, hop), job->route.netdev);
	if (limited)
		hint("this port is a limited member of partition 0x%04x and reaches only full ones",
		     limited);
	else
		hint("it does not answer %s, so it is down or not on this %s",
		     job->route.next_hop.sa.sa_family == AF_INET ? "ARP" : "neighbour discovery",
		     is_infiniband(job->local.port) ? "partition" : "link or VLAN");
}

static void check_neighbour(void)
{
	const struct ibv_sa_path_rec *path;
	struct neighbour neighbour;
	char gid[INET6_ADDRSTRLEN];

	probe = bind_id(RDMA_PS_TCP);
	begin_resolving();
	resolve_address(probe, PROBE_PORT);
	*job->hint = '\0';
	step(is_infiniband(job->local.port) ? "asking the subnet manager for a path" :
					      "resolving the route");
	if (is_infiniband(job->local.port))
		hint("the subnet manager may have stopped, or allow no such path; see sminfo");
	resolve_route(probe);
	path = probe->route.path_rec;
	neighbour = find_neighbour(&job->route);
	if (is_infiniband(job->local.port) && path)
		detail("%s, LID %u, P_Key 0x%04x",
		       inet_ntop(AF_INET6, &path->dgid, gid, sizeof(gid)), ntohs(path->dlid),
		       ntohs(path->pkey));
	else if (job->route.is_local)
		detail("none: %s is this host's", address_text(&job->peer, gid));
	else
		detail("%s%s", neighbour.address, neighbour.is_static ? ", a static entry" : "");
}

/*
 * A stale neighbour entry resolves at once, and the kernel probes it only some seconds later. If
 * that probe has failed meanwhile, the previous step is the one that fails.
 */
_Noreturn static void fail_for_silence(void)
{
	struct neighbour neighbour = find_neighbour(&job->route);

	if (neighbour.is_silent) {
		job->passed--;
		begin_resolving();
		fail("its entry was stale");
	}
	if (is_infiniband(job->local.port))
		hint("the peer may not have loaded ib_cm, or the fabric may drop the P_Key");
	else
		hint("a firewall may drop UDP port 4791, the peer may have no adapter %s, or %s",
		     "or ib_cm there", neighbour.is_static ? "the static entry may be wrong" :
		     has_gateway() ? "the router may not reach it" :
				     "its wrong interface may have answered for the address");
	fail("no answer within %u s", job->seconds);
}

/* The REQ names a real QP, because a peer ends any older connection that has the same QP number. */
static void check_cm(void)
{
	struct pollfd events = { probe->channel->fd, POLLIN };
	struct rdma_cm_event *event;
	double began;

	create_qp(probe, QUEUE_DEPTH);
	step("sending a REQ");
	began = now();
	if (rdma_connect(probe, &(struct rdma_conn_param) {}))
		fail("rdma_connect: %m");
	if (!poll_in_time(&events, 1, 0))
		fail_for_silence();
	if (rdma_get_cm_event(probe->channel, &event))
		fail("rdma_get_cm_event: %m");
	if (event->event != RDMA_CM_EVENT_REJECTED)
		fail("%s with status %d", rdma_event_str(event->event), event->status);
	detail("the peer's CM answered in %.1f ms", 1000 * (now() - began));
	rdma_ack_cm_event(event);
}

const struct check path_suite[] = {
	{ "route", check_route, .alone = true },
	{ "gid", check_gid, .alone = true },
	{ "neighbour", check_neighbour, .alone = true },
	{ "cm", check_cm, .alone = true },
	{ "responder", check_responder },
	{ "mtu", check_mtu },
	{ "traffic-class", check_traffic_class },
	{}
};
