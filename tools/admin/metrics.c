// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Collects the modules' counters. Each becomes a record with a name, labels and a value. */
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include "admin.h"
#include "uapi/ipoib_reasons.h"

#define REASON_NAME(id, name, text)	name,

static void put_count(json_object *record, const char *text)
{
	put_number(record, "value", strtoull(text ?: "", NULL, 10));
}

static void add_port_counters(json_object *table, const char *pattern)
{
	char device[64], group[32], name[64];
	unsigned int port;
	glob_t files;

	find_paths(pattern, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		json_object *record;
		bool is_cm;

		if (sscanf(files.gl_pathv[i], ADAPTERS "/%63[^/]/ports/%u/%31[^/]/%63s", device,
			   &port, group, name) != 4)
			continue;
		is_cm = strcmp(group, "hw_counters");
		if (!is_cm && (!strcmp(name, "lifespan") ||
			       !read_line(ADAPTERS "/%s/ports/1/hw_counters/bad_mkey", device)))
			continue;
		record = add_metric(table, is_cm ? "" : "shca_", is_cm ? group : name, "_total");
		put_text(record, "dev", device);
		put_number(record, "port", port);
		if (is_cm)
			put_text(record, "msg", name);
		put_count(record, read_line("%s", files.gl_pathv[i]));
	}
	globfree(&files);
}

static void add_rds(json_object *table)
{
	json_object *counters = rds_counters(), *connections = rds_connections();
	size_t up = 0;

	for_each_record(line, counters) {
		json_object_object_foreach(line, name, count)
			put_count(add_metric(table, "rds_", name, "_total"),
				  json_object_get_string(count));
	}
	for_each_record(connection, connections)
		up += !strcmp(text_of(connection, "state"), "up");
	put_number(add_metric(table, "rds_", "connections_up", ""), "value", up);
	put_number(add_metric(table, "rds_", "connections_down", ""), "value",
		   json_object_array_length(connections) - up);
	json_object_put(counters);
	json_object_put(connections);
}

static bool ethtool_ioctl(int fd, const char *netdev, void *data)
{
	struct ifreq request = { .ifr_data = data };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", netdev);
	return !ioctl(fd, SIOCETHTOOL, &request);
}

static void add_ipoib_interface(json_object *table, int fd, const char *netdev)
{
	static const char *const reasons[] = { IPOIB_REASONS(REASON_NAME) };
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };
	struct ethtool_gstrings *names;
	struct ethtool_stats *values;

	/* mlx5's accelerated netdev is "mlx5_core[ib_ipoib]". */
	if (!ethtool_ioctl(fd, netdev, &driver) || !strstr(driver.driver, "ipoib"))
		return;
	names = calloc(1 + driver.n_stats, ETH_GSTRING_LEN);
	values = calloc(1 + driver.n_stats, sizeof(*values));
	if (!names || !values)
		errx(EXIT_FAILURE, "out of memory");
	*names = (struct ethtool_gstrings) { ETHTOOL_GSTRINGS, ETH_SS_STATS };
	values->cmd = ETHTOOL_GSTATS;
	if (!ethtool_ioctl(fd, netdev, names) || !ethtool_ioctl(fd, netdev, values))
		driver.n_stats = 0;
	for (size_t i = 0; i < driver.n_stats; i++) {
		for (size_t reason = 0; reason < ARRAY_SIZE(reasons); reason++) {
			json_object *record;

			if (strcmp((char *)names->data + i * ETH_GSTRING_LEN, reasons[reason]))
				continue;
			record = add_metric(table, "ipoib_", "faults", "_total");
			put_text(record, "netdev", netdev);
			put_text(record, "reason", reasons[reason]);
			put_number(record, "value", values->data[i]);
		}
	}
	free(names);
	free(values);
}

static void add_ipoib(json_object *table)
{
	struct if_nameindex *interfaces = if_nameindex();
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (!interfaces || fd < 0)
		err(EXIT_FAILURE, "cannot list the interfaces");
	for (size_t i = 0; interfaces[i].if_name; i++)
		add_ipoib_interface(table, fd, interfaces[i].if_name);
	if_freenameindex(interfaces);
	close(fd);
}

json_object *gather_metrics(size_t max_peers)
{
	json_object *table = check_alloc(json_object_new_array());

	if (is_ours("ib_cm") || !(is_ours("rds") || is_ours("ib_ipoib") || is_ours("rdma_shca"))) {
		add_cm_metrics(table, max_peers);
		add_port_counters(table, ADAPTERS "/*/ports/*/cm_*/*");
	}
	if (is_ours("rds"))
		add_rds(table);
	if (is_ours("ib_ipoib"))
		add_ipoib(table);
	if (is_ours("rdma_shca"))
		add_port_counters(table, ADAPTERS "/*/ports/*/hw_counters/*");
	return table;
}
