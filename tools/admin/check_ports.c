// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds each port's driver, firmware and IP addresses for "hawser check". It reads sysfs, because
 * the command itself must not open an adapter: its jobs would inherit the context.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <ifaddrs.h>
#include <limits.h>

#include "check.h"

/* Returns the driver that is bound to the adapter's device. A software adapter has none. */
static const char *driver_of(const char *dev, bool is_rnic)
{
	static char target[PATH_MAX];
	char path[PATH_MAX];

	snprintf(path, sizeof(path), ADAPTERS "/%s/device/driver", dev);
	if (realpath(path, target))
		return basename(target);
	if (!strcmp(read_line(ADAPTERS "/%s/device/modalias", dev) ?: "", "platform:shca"))
		return "rdma_shca";
	if (is_rnic)
		return "siw";
	return read_line(ADAPTERS "/%s/parent", dev) ? "rdma_rxe" : NULL;
}

static void put_adapter_file(json_object *port, const char *key, const char *file)
{
	const char *text = read_line(ADAPTERS "/%s/%s", text_of(port, "dev"), file);

	put_text(port, key, text && *text ? text : NULL);
}

/* Returns the table of "hawser status", with what identifies each adapter in a bug report. */
json_object *describe_ports(void)
{
	json_object *ports = find_ports();

	for_each_record(port, ports) {
		const char *dev = text_of(port, "dev");
		bool is_rnic = strstr(read_line(ADAPTERS "/%s/node_type", dev) ?: "", "RNIC");

		if (!is_infiniband(port))
			put_text(port, "link", is_rnic ? "iWARP" : "RoCE");
		put_text(port, "driver", driver_of(dev, is_rnic));
		put_adapter_file(port, "firmware", "fw_ver");
		put_adapter_file(port, "pci_id", "device/device");
		put_adapter_file(port, "board", "board_id");
		put_text(port, "address", NULL);
	}
	return ports;
}

bool is_active(json_object *port)
{
	return !strcmp(text_of(port, "state"), "ACTIVE");
}

bool is_infiniband(json_object *port)
{
	return !strcmp(text_of(port, "link"), "InfiniBand");
}

bool is_iwarp(json_object *port)
{
	return !strcmp(text_of(port, "link"), "iWARP");
}

bool is_link_local(const union address *address)
{
	return address->sa.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->in6.sin6_addr);
}

bool lacks_scope(const union address *address)
{
	return is_link_local(address) && !address->in6.sin6_scope_id;
}

bool same_ip(const union address *a, const union address *b)
{
	if (a->sa.sa_family != b->sa.sa_family)
		return false;
	if (a->sa.sa_family == AF_INET)
		return a->in.sin_addr.s_addr == b->in.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&a->in6.sin6_addr, &b->in6.sin6_addr) &&
	       (!is_link_local(a) || a->in6.sin6_scope_id == b->in6.sin6_scope_id);
}

static struct ifaddrs *interface_addresses(void)
{
	static struct ifaddrs *all;

	if (!all && getifaddrs(&all))
		err(EXIT_FAILURE, "cannot list the interfaces");
	return all;
}

/* Returns false if the entry is not an IP address. */
static bool get_ip(const struct ifaddrs *entry, union address *address)
{
	int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;

	if (family != AF_INET && family != AF_INET6)
		return false;
	memcpy(address, entry->ifa_addr,
	       family == AF_INET ? sizeof(address->in) : sizeof(address->in6));
	return true;
}

/* An IPv4 address may have a label, as in "ib0:1". @netdev has IF_NAMESIZE bytes. */
static void get_netdev(const struct ifaddrs *entry, char *netdev)
{
	snprintf(netdev, IF_NAMESIZE, "%.*s", (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
}

/* Returns false if no interface has the address. */
bool find_netdev(const union address *address, char *netdev)
{
	union address own;

	for (struct ifaddrs *each = interface_addresses(); each; each = each->ifa_next) {
		if (get_ip(each, &own) && same_ip(&own, address)) {
			get_netdev(each, netdev);
			return true;
		}
	}
	return false;
}

bool is_own_ip(const union address *address)
{
	char netdev[IF_NAMESIZE];

	return find_netdev(address, netdev);
}

/* An IPoIB link address has 20 bytes, and ends with the port's GUID (RFC 4391, section 9.1.1). */
static void add_ipoib_netdevs(json_object *netdevs, json_object *port)
{
	const char *text = read_line(PORT_FILE "gids/0", text_of(port, "dev"),
				     text_of(port, "port"));
	uint8_t gid[16];
	char guid[32];

	if (!text || inet_pton(AF_INET6, text, gid) != 1)
		return;
	for (int i = 0; i < 8; i++)
		sprintf(guid + 3 * i, ":%02x", gid[8 + i]);
	for (struct ifaddrs *each = interface_addresses(); each; each = each->ifa_next) {
		text = read_line("/sys/class/net/%s/address", each->ifa_name);
		if (text && strlen(text) == 3 * 20 - 1 && !strcmp(text + 3 * 12 - 1, guid))
			put_text(netdevs, each->ifa_name, "");
	}
}

/* Whether the GID at @index of the port's table is an IP address of the interface. */
static bool has_gid(const char *netdev, json_object *port, const char *index)
{
	const char *line = read_line(PORT_FILE "gids/%s", text_of(port, "dev"),
				     text_of(port, "port"), index);
	char wanted[INET6_ADDRSTRLEN], text[INET6_ADDRSTRLEN], name[IF_NAMESIZE];
	union address gid = { .sa.sa_family = AF_INET6 }, own;

	if (!line || inet_pton(AF_INET6, line, &gid.in6.sin6_addr) != 1)
		return false;
	address_text(&gid, wanted);
	for (struct ifaddrs *each = interface_addresses(); each; each = each->ifa_next) {
		get_netdev(each, name);
		if (!strcmp(name, netdev) && get_ip(each, &own) &&
		    !strcmp(address_text(&own, text), wanted))
			return true;
	}
	return false;
}

/*
 * The GID table names every interface that can use the port, with its VLANs and bonds. Another
 * network namespace may use the same name, so on RoCE the GID must match too.
 */
static void add_gid_netdevs(json_object *netdevs, json_object *port)
{
	char path[PATH_MAX];
	struct dirent *entry;
	DIR *table;

	snprintf(path, sizeof(path), PORT_FILE "gid_attrs/ndevs", text_of(port, "dev"),
		 text_of(port, "port"));
	table = opendir(path);
	if (!table)
		return;
	while ((entry = readdir(table))) {
		char netdev[IF_NAMESIZE];

		snprintf(netdev, sizeof(netdev), "%s",
			 read_line("%s/%s", path, entry->d_name) ?: "");
		if (*netdev && !json_object_object_get(netdevs, netdev) &&
		    (is_iwarp(port) || has_gid(netdev, port, entry->d_name)))
			put_text(netdevs, netdev, "");
	}
	closedir(table);
}

/* Returns an object with a key for each interface that can use the port. */
static json_object *netdevs_of(json_object *port)
{
	json_object *netdevs = check_alloc(json_object_new_object());

	(is_infiniband(port) ? add_ipoib_netdevs : add_gid_netdevs)(netdevs, port);
	return netdevs;
}

/* Returns a port that the interface can use, in whatever state; or NULL. */
json_object *port_under(json_object *ports, const char *netdev)
{
	for_each_record(port, ports) {
		json_object *netdevs = netdevs_of(port);
		bool found = json_object_object_get(netdevs, netdev);

		json_object_put(netdevs);
		if (found)
			return port;
	}
	return NULL;
}

static void append(struct port_addresses *all, struct port_address new)
{
	for (struct port_address *old = all->list; old < all->list + all->count; old++) {
		if (old->port != new.port && same_ip(&old->address, &new.address)) {
			old->shared = true;
			new.shared = true;
		}
	}
	all->list = reallocarray(all->list, all->count + 1, sizeof(new));
	if (!all->list)
		errx(EXIT_FAILURE, "out of memory");
	all->list[all->count++] = new;
}

static void add_port(struct port_addresses *all, json_object *port)
{
	json_object *netdevs = netdevs_of(port);

	for (struct ifaddrs *each = interface_addresses(); each; each = each->ifa_next) {
		struct port_address new = { .port = port };

		get_netdev(each, new.netdev);
		if (each->ifa_flags & IFF_UP && get_ip(each, &new.address) &&
		    json_object_object_get(netdevs, new.netdev))
			append(all, new);
	}
	json_object_put(netdevs);
}

/* Returns the addresses of the interfaces that are up on the active ports. */
struct port_addresses find_port_addresses(json_object *ports)
{
	struct port_addresses all = {};

	for_each_record(port, ports)
		if (is_active(port))
			add_port(&all, port);
	return all;
}
