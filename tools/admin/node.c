// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Names InfiniBand peers. The subnet administrator (SA) has a NodeRecord for each LID, with the
 * node's description and its GUIDs (InfiniBand Architecture, volume 1, section 15.2.5.2).
 *
 * Asking needs ib_umad and the right to open its device, which as a rule only root has. Without
 * them, or without an SA, peers have no description.
 */
#include <arpa/inet.h>
#include <endian.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <inttypes.h>

#include "admin.h"

#define SA_QPN			1
#define SA_TIMEOUT_MS		500
#define SA_RETRIES		1
#define NODE_RECORD_LID_MASK	1

/* A port's answers are kept this long, and so is its failure to get any. */
#define CACHE_SECONDS		60

struct __attribute__((__packed__)) node_record {
	uint16_t lid;
	uint8_t unused[14];
	uint64_t node_guid;
	uint64_t port_guid;
	uint8_t more_unused[12];
	char description[64];
};

/* Asks the SA about @lid. Returns 0, ENOENT if it has no such record, or another errno. */
static int query_sa(int fd, int sm_lid, int sm_sl, uint16_t lid, struct node_record *node)
{
	int agent = umad_register(fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, NULL);
	uint64_t buffer[(sizeof(struct ib_user_mad) + sizeof(struct umad_sa_packet)) / 8] = {};
	struct umad_sa_packet *mad = umad_get_mad(buffer);
	int length = sizeof(*mad), error = 0;

	if (agent < 0)
		return EIO;
	mad->mad_hdr = (struct umad_hdr) {
		UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_METHOD_GET,
		.tid = htobe64(lid), .attr_id = htons(UMAD_SA_ATTR_NODE_REC),
	};
	mad->comp_mask = htobe64(NODE_RECORD_LID_MASK);
	*node = (struct node_record) { .lid = htons(lid) };
	memcpy(mad->data, node, sizeof(*node));
	umad_set_addr(buffer, sm_lid, SA_QPN, sm_sl, UMAD_QKEY);

	/* If no response comes, the kernel returns the request with a status. */
	if (umad_send(fd, agent, buffer, length, SA_TIMEOUT_MS, SA_RETRIES) ||
	    umad_recv(fd, buffer, &length, (SA_RETRIES + 2) * SA_TIMEOUT_MS) < 0 ||
	    umad_status(buffer))
		error = ETIMEDOUT;
	else if (mad->mad_hdr.status)
		error = ENOENT;
	memcpy(node, mad->data, sizeof(*node));
	umad_unregister(fd, agent);
	return error;
}

static const char *port_file(const char *dev, int port, const char *name)
{
	return read_line(ADAPTERS "/%s/ports/%d/%s", dev, port, name) ?: "";
}

/* Returns a record with the keys node, node_guid and gid, which is empty if the SA has none. */
static json_object *describe(const char *dev, int port, int fd, uint16_t lid, bool *is_silent)
{
	json_object *names = check_alloc(json_object_new_object());
	int sm_lid = strtoul(port_file(dev, port, "sm_lid"), NULL, 0);
	char text[INET6_ADDRSTRLEN];
	struct node_record node;
	uint64_t gid[2];
	int error = query_sa(fd, sm_lid, atoi(port_file(dev, port, "sm_sl")), lid, &node);

	*is_silent = error && error != ENOENT;
	if (error)
		return names;
	json_object_object_add(names, "node", new_format("%.64s", node.description));
	json_object_object_add(names, "node_guid",
			       new_format("0x%016" PRIx64, be64toh(node.node_guid)));
	if (inet_pton(AF_INET6, port_file(dev, port, "gids/0"), gid) > 0) {
		gid[1] = node.port_guid;
		put_text(names, "gid", inet_ntop(AF_INET6, gid, text, sizeof(text)));
	}
	return names;
}

/*
 * struct sa_port - a local port through which we ask
 * @next: the next in the list of those that have been used
 * @dev: the adapter
 * @number: the port's number
 * @fd: the umad device; negative if it cannot be opened, or the SA has not responded
 * @nodes: the answers, by LID
 */
struct sa_port {
	struct sa_port *next;
	char *dev;
	int number;
	int fd;
	json_object *nodes;
};

static void forget_ports(struct sa_port **list)
{
	for (struct sa_port *port; (port = *list); free(port)) {
		*list = port->next;
		if (port->fd >= 0)
			umad_close_port(port->fd);
		json_object_put(port->nodes);
		free(port->dev);
	}
}

static struct sa_port *find_port(const char *dev, int number)
{
	static struct sa_port *list;
	static double expiry;
	struct sa_port *port;

	if (now() > expiry) {
		forget_ports(&list);
		expiry = now() + CACHE_SECONDS;
	}
	for (port = list; port; port = port->next) {
		if (port->number == number && !strcmp(port->dev, dev))
			return port;
	}
	port = malloc(sizeof(*port));
	if (!port)
		errx(EXIT_FAILURE, "out of memory");
	*port = (struct sa_port) { list, strdup(dev), number, -1, json_object_new_object() };
	if (!port->dev || !port->nodes)
		errx(EXIT_FAILURE, "out of memory");
	/* libibumad complains on stderr if ib_umad is not loaded. */
	if (!access(IB_UMAD_ABI_DIR "/" IB_UMAD_ABI_FILE, R_OK))
		port->fd = umad_open_port(dev, number);
	list = port;
	return port;
}

/* If the peer of @record is on our InfiniBand subnet, adds the names that the record lacks. */
void name_node(json_object *record)
{
	const char *peer = text_of(record, "peer");
	struct sa_port *port;
	json_object *names;
	bool is_silent;

	if (strncmp(peer, "lid:", 4) || number_of(record, "lid") > UINT16_MAX)
		return;
	port = find_port(text_of(record, "dev"), number_of(record, "port"));
	names = json_object_object_get(port->nodes, peer);
	if (!names && port->fd >= 0) {
		names = describe(port->dev, port->number, port->fd, number_of(record, "lid"),
				 &is_silent);
		json_object_object_add(port->nodes, peer, names);
		if (is_silent) {
			umad_close_port(port->fd);
			port->fd = -1;
		}
	}
	if (!names)
		return;
	json_object_object_foreach(names, key, name) {
		if (!has_value(record, key))
			json_object_object_add(record, key, json_object_get(name));
	}
}
