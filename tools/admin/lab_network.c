// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What joins a lab's hosts: the bridge and the cables, and the switch and the subnet manager. */
#include <linux/if_bridge.h>
#include <net/if.h>
#include <sys/param.h>

#include "lab.h"

/*
 * All namespaces share one table of 1,024 neighbours, which an all-to-all of 33 hosts would fill.
 * Permanent entries do not count, so a lab of more hosts than this has those instead.
 */
#define MAX_HOSTS_WITH_ARP	16

/* More GIDs than a host has on RoCE: two addresses and the default GID, in two versions. */
#define GIDS_TO_SEARCH		8

static void set_ipv6(int host, const char *name, const char *value)
{
	lab_set(host, format("/proc/sys/net/ipv6/conf/default/%s", name), value);
}

/* Every host would hear what each multicasts for IPv6. RoCE's first GID needs its address. */
static void quieten_ipv6(int host)
{
	set_ipv6(host, "accept_dad", "0");
	set_ipv6(host, "router_solicitations", "0");
	if (!lab.roce || host == LAB_FABRIC)
		set_ipv6(host, "addr_gen_mode", "1");
}

/* A veth receives on the CPU that sent, so it would reorder the packets of a sender that moves. */
static void keep_order(int host)
{
	const char *path = format("/sys/class/net/h%d/queues/rx-0/rps_cpus", host);
	int cpus = MIN(sysconf(_SC_NPROCESSORS_ONLN), 32);

	/* The kernel refuses a CPU that is isolated. */
	for (int i = 0; i < cpus; i++) {
		if (lab_try_set(LAB_FABRIC, path, format("%x", 1U << (host + i) % cpus)) != EINVAL)
			return;
	}
}

/* Make the bridge, and a cable from it to each host. */
void lab_lay_cables(void)
{
	FILE *script = lab_script();

	quieten_ipv6(LAB_FABRIC);
	fprintf(script, "link set lo up\nlink add " LAB_BRIDGE " address %s mtu %d up type bridge",
		lab_mac(LAB_FABRIC), LAB_MTU);
	fputs(" mcast_snooping 0\n", script);
	lab_for_each_host(host) {
		quieten_ipv6(host);
		fprintf(script, "link add h%d mtu %d master " LAB_BRIDGE " up type veth", host,
			LAB_MTU);
		fprintf(script, " peer %s address %s mtu %d netns %d\n", lab_cable_end(host),
			lab_mac(host), LAB_MTU, lab_keeper(host));
		/* Only the switch needs the hello that each adapter broadcasts every second. */
		if (!lab.roce)
			fprintf(script, "link set h%d type bridge_slave bcast_flood off\n", host);
	}
	lab_run(LAB_FABRIC, script, WORDS("ip", "-batch", "-"));
	lab_for_each_host(host)
		keep_order(host);
}

bool lab_is_plugged(int host)
{
	return strtoul(lab_read(LAB_FABRIC, format("/sys/class/net/h%d/flags", host)), NULL, 0) &
	       IFF_UP;
}

/*
 * In a large lab, tell @host the link address of the host @only, or if that is 0 of all others. In
 * a small lab, have it forget the address of @only, so that it asks again.
 */
void lab_set_neighbours(int host, int only)
{
	static char *addresses[LAB_MAX_HOSTS + 1];
	const char *path = format("/sys/class/net/%s/address", lab_netdev());
	FILE *script;

	if (lab.hosts <= MAX_HOSTS_WITH_ARP) {
		if (only)
			lab_run(host, NULL,
				WORDS("ip", "neighbour", "flush", format(LAB_NETWORK "%d", only)));
		return;
	}
	script = lab_script();
	lab_for_each_host(other) {
		if (other == host || (only && other != only))
			continue;
		addresses[other] = addresses[other] ?: format("%s", lab_read(other, path));
		fprintf(script, "neighbour replace " LAB_NETWORK "%d dev %s lladdr %s\n", other,
			lab_netdev(), addresses[other]);
	}
	lab_run(host, script, WORDS("ip", "-batch", "-"));
}

static bool log_has(const char *name, const char *text)
{
	FILE *log = fopen(lab_file(name), "r");
	bool found = false;
	char line[256];

	while (log && !found && fgets(line, sizeof(line), log))
		found = strstr(line, text);
	if (log)
		fclose(log);
	return found;
}

static bool switch_is_up(int host)
{
	return log_has("shca-switch.log", " ports, MTU ");
}

void lab_start_switch(void)
{
	lab_start_daemon(WORDS("shca-switch", "--ports", format("%d", lab.hosts + 1), LAB_BRIDGE));
	lab_await(switch_is_up, LAB_FABRIC, "started the switch");
	/* These take the place of the machine's own files. */
	lab_write("opensm.conf", "force_log_flush TRUE\ntransaction_timeout 1000\n");
	lab_write("partitions.conf", "Default=0x7fff, ipoib: ALL=full;\n");
}

static bool has_link(int host)
{
	return strstr(lab_port(host, "phys_state"), "LinkUp");
}

static bool subnet_is_up(int host)
{
	return log_has("opensm.log", "SUBNET UP");
}

/* Returns once opensm has swept the subnet. Waiting for the links first lets one sweep do. */
void lab_start_sm(void)
{
	lab_await(has_link, LAB_FABRIC, "linked to the switch");
	lab_for_each_host(host) {
		if (!lab_is_ready())
			lab_await(has_link, host, "linked to the switch");
	}
	setenv("OSM_CACHE_DIR", lab_file(""), true);
	setenv("OSM_TMP_DIR", lab_file(""), true);
	lab_start_daemon(WORDS("opensm", "-F", lab_file("opensm.conf"), "-P",
			       lab_file("partitions.conf"), "-f", "stdout"));
	lab_await(subnet_is_up, LAB_FABRIC, "brought the subnet up");
}

bool lab_has_sm(void)
{
	return lab_signal(LAB_FABRIC, LAB_FABRIC, "opensm", 0);
}

static bool has_gid_of_address(int host)
{
	const char *wanted = format("0000:0000:0000:0000:0000:ffff:0a00:%04x", host);

	for (int i = 0; i < GIDS_TO_SEARCH; i++) {
		if (!strcmp(lab_port(host, format("gids/%d", i)), wanted))
			return true;
	}
	return false;
}

/* IPoIB has a carrier once it has joined the broadcast group. */
bool lab_can_talk(int host)
{
	return strstr(lab_port(host, "state"), "ACTIVE") &&
	       !strcmp(lab_read(host, format("/sys/class/net/%s/operstate", lab_netdev())), "up") &&
	       atoi(lab_read(LAB_FABRIC, format("/sys/class/net/h%d/brport/state", host))) ==
			BR_STATE_FORWARDING &&
	       (!lab.roce || has_gid_of_address(host));
}
