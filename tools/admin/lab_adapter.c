// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Adding and deleting a host's adapter, with its IPoIB interface and its address. */
#include <fcntl.h>
#include <rdma/rdma_netlink.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "lab.h"
#include "netlink.h"

#define PROFILE		"/sys/module/rdma_shca/parameters/profile"
#define NLDEV_SIZE	256

/* The adapter of @host, as the namespace of @place has it. */
struct adapter {
	int host;
	int place;
	bool exists;
	const char *name;
	uint32_t index;
	uint64_t listed;	/* A hash of the indices of all the adapters there */
};

char *lab_adapter_name(int host)
{
	return format("%s_%s", lab.name, lab_host_name(host));
}

/* Returns one of the port's files in sysfs, as lab_read() does. */
const char *lab_port(int host, const char *file)
{
	return lab_read(host, format(ADAPTERS "/%s/ports/1/%s", lab_adapter_name(host), file));
}

static struct nlmsghdr *nldev_start(void *buffer, int command, uint16_t flags)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);

	request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	request->nlmsg_flags = flags;
	return request;
}

/* Send @request in the network namespace of @host. Returns an errno. */
static int nldev_send(int host, struct nlmsghdr *request, mnl_cb_t each, void *arg)
{
	struct mnl_socket *socket;
	int error;

	lab_enter_net(host);
	socket = netlink_open(NETLINK_RDMA);
	error = netlink_request(socket, request, each, arg);
	mnl_socket_close(socket);
	return error;
}

/* The GUID that rdma_shca makes of lab_mac(). */
static uint64_t guid_of(int host)
{
	return (uint64_t)(lab.id >> 8) << 40 | (lab.roce ? 0xfffeULL : 0xfffcULL) << 24 |
	       (lab.id & 0xff) << 16 | host;
}

static int on_adapter(const struct nlmsghdr *message, void *arg)
{
	const struct nlattr *attrs[RDMA_NLDEV_ATTR_NODE_GUID + 1];
	struct adapter *adapter = arg;

	netlink_attributes(message, 0, attrs, ARRAY_SIZE(attrs));
	adapter->listed = adapter->listed * 65599 + 1 +
			  mnl_attr_get_u32(attrs[RDMA_NLDEV_ATTR_DEV_INDEX]);
	if (mnl_attr_get_u64(attrs[RDMA_NLDEV_ATTR_NODE_GUID]) == guid_of(adapter->host)) {
		adapter->exists = true;
		adapter->name = format("%s", mnl_attr_get_str(attrs[RDMA_NLDEV_ATTR_DEV_NAME]));
		adapter->index = mnl_attr_get_u32(attrs[RDMA_NLDEV_ATTR_DEV_INDEX]);
	}
	return MNL_CB_OK;
}

/*
 * Look for the adapter of @host from @place. Another may have its name, but not its GUID. A dump
 * skips an adapter if an earlier one goes meanwhile, so a miss counts only if the next dump agrees.
 */
static struct adapter find_adapter(int host, int place)
{
	struct adapter adapter = { .listed = UINT64_MAX }, last;
	uint32_t buffer[NLDEV_SIZE / sizeof(uint32_t)];

	do {
		last = adapter;
		adapter = (struct adapter) { host, place };
		errno = nldev_send(place, nldev_start(buffer, RDMA_NLDEV_CMD_GET, NLM_F_DUMP),
				   on_adapter, &adapter);
		if (errno)
			err(EXIT_FAILURE, "cannot list the adapters");
	} while (!adapter.exists && adapter.listed != last.listed);
	return adapter;
}

static int new_link(int host)
{
	uint32_t buffer[NLDEV_SIZE / sizeof(uint32_t)];
	struct nlmsghdr *request = nldev_start(buffer, RDMA_NLDEV_CMD_NEWLINK, NLM_F_ACK);

	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_DEV_NAME, lab_adapter_name(host));
	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_LINK_TYPE, lab.roce ? "shca_roce" : "shca_ib");
	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_NDEV_NAME, lab_cable_end(host));
	return nldev_send(host, request, NULL, NULL);
}

/*
 * An adapter gets the profile of a module parameter, which is not the lab's to change for good.
 * So no signal may end this before it is restored, and no other lab may add an adapter meanwhile.
 */
static void create_with_profile(int host)
{
	int lock = open(LABS, O_RDONLY | O_CLOEXEC), fd, error;
	sigset_t all, old_mask;
	char *old;

	if (lock < 0 || flock(lock, LOCK_EX))
		err(EXIT_FAILURE, "cannot lock " LABS);
	fd = open(PROFILE, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, PROFILE);
	old = format("%s", read_line(PROFILE));
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &old_mask);
	if (lab.profile && dprintf(fd, "%s", lab.profile) < 0)
		errx(EXIT_USAGE, "'%s' is not a profile; use " LAB_PROFILES, lab.profile);
	error = new_link(host);
	if (lab.profile)
		dprintf(fd, "%s", old);
	sigprocmask(SIG_SETMASK, &old_mask, NULL);
	close(fd);
	close(lock);

	if (error == EPROTONOSUPPORT)
		errx(EXIT_USAGE, "the profile %s is only for %s", lab.profile ?: old,
		     lab.roce ? "InfiniBand" : "RoCE");
	if (error == ENFILE)
		errx(EXIT_FAILURE, "there is an adapter %s already", lab_adapter_name(host));
	if (error)
		errx(EXIT_FAILURE, "cannot add the adapter %s: %s", lab_adapter_name(host),
		     strerror(error));
}

/* If the machine gives each adapter to one namespace, a new one may be in the initial one. */
static void claim(int host)
{
	uint32_t buffer[NLDEV_SIZE / sizeof(uint32_t)];
	struct nlmsghdr *request = nldev_start(buffer, RDMA_NLDEV_CMD_SET, NLM_F_ACK);
	struct adapter adapter;
	int net;

	if (find_adapter(host, host).exists)
		return;
	adapter = find_adapter(host, LAB_MACHINE);
	if (!adapter.exists)
		errx(EXIT_FAILURE, "%s has lost its adapter", lab_host_name(host));
	net = open(format("/proc/%d/ns/net", lab_keeper(host)), O_RDONLY);
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, adapter.index);
	mnl_attr_put_u32(request, RDMA_NLDEV_NET_NS_FD, net);
	errno = nldev_send(LAB_MACHINE, request, NULL, NULL);
	if (errno)
		err(EXIT_FAILURE, "cannot move %s to its host", lab_adapter_name(host));
	close(net);
}

/* Returns the first path on @place that matches @pattern, or NULL. */
static char *find_one(int place, const char *pattern)
{
	const char *root = lab_path(place, "");
	char *found = NULL;
	glob_t paths;

	find_paths(format("%s%s", root, pattern), &paths);
	if (paths.gl_pathc)
		found = format("%s", paths.gl_pathv[0] + strlen(root));
	globfree(&paths);
	return found;
}

static char *directory_of(int host)
{
	char *directory = find_one(host, format("/sys/devices/platform/shca.*/infiniband/%s",
						lab_adapter_name(host)));

	if (!directory)
		errx(EXIT_FAILURE, "%s has lost its adapter", lab_host_name(host));
	return directory;
}

/* By its version, ib_ipoib puts an interface in its adapter's namespace or in the initial one. */
static void claim_ipoib(int host, const char *directory)
{
	int parent_length = strstr(directory, "/infiniband/") - directory;
	const char *pattern = format("%.*s/net/*", parent_length, directory);
	int place = find_one(host, pattern) ? host : LAB_MACHINE;
	const char *path = find_one(place, pattern);

	if (!path)
		errx(EXIT_FAILURE, "ib_ipoib has made no interface for %s", lab_adapter_name(host));
	lab_run(place, NULL, WORDS("ip", "link", "set", "dev", basename(path), "netns",
				   format("%d", lab_keeper(host)), "name", lab_netdev()));
}

/* The machine has an adapter and all its files, unless the adapter is its host's alone. */
static struct adapter find_at_home(int host)
{
	struct adapter adapter = find_adapter(host, LAB_MACHINE);

	return adapter.exists || !lab_keeper(host) ? adapter : find_adapter(host, host);
}

static void write_attribute(int host, const char *name, const char *value)
{
	struct adapter adapter = find_at_home(host);

	if (adapter.exists)
		lab_set(adapter.place, format(ADAPTERS "/%s/%s", adapter.name, name), value);
}

/* The host's cable must be laid. */
void lab_adapter_add(int host)
{
	const char *directory;
	FILE *script;

	create_with_profile(host);
	claim(host);
	directory = directory_of(host);
	lab_host_show_adapter(host, directory);
	write_attribute(host, "node_desc",
			format("%s %s", lab_host_name(host), lab_adapter_name(host)));
	if (!lab.roce)
		claim_ipoib(host, directory);
	if (host == LAB_FABRIC)
		return;
	script = lab_script();
	fprintf(script, "link set lo up\nlink set %s up\nlink set %s up\n", lab_cable_end(host),
		lab_netdev());
	fprintf(script, "address replace " LAB_NETWORK "%d/24 dev %s\n", host, lab_netdev());
	lab_run(host, script, WORDS("ip", "-batch", "-"));
}

/* The adapter fails all its QPs, and reports a fatal error to its users. */
void lab_adapter_fail(int host)
{
	write_attribute(host, "fault", "fatal");
}

static _Noreturn void delete_link(const struct adapter *adapter)
{
	uint32_t buffer[NLDEV_SIZE / sizeof(uint32_t)];
	struct nlmsghdr *request = nldev_start(buffer, RDMA_NLDEV_CMD_DELLINK, NLM_F_ACK);

	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, adapter->index);
	if (nldev_send(adapter->place, request, NULL, NULL) && find_at_home(adapter->host).exists)
		errx(EXIT_FAILURE, "cannot delete the adapter %s", adapter->name);
	exit(EXIT_SUCCESS);
}

/*
 * Delete the adapters of the hosts from @first to @last, where they have any. A deletion is mostly
 * a wait for RCU, so each has a process of its own.
 */
void lab_adapters_delete(int first, int last)
{
	struct adapter adapters[LAB_MAX_HOSTS + 1];
	pid_t children[LAB_MAX_HOSTS + 1];
	bool has_failed = false;
	int count = 0, status;

	for (int host = first; host <= last && is_loaded("rdma_shca"); host++) {
		adapters[count] = find_at_home(host);
		count += adapters[count].exists;
	}
	for (int i = 0; i < count; i++) {
		children[i] = fork();
		if (children[i] < 0)
			err(EXIT_FAILURE, "fork");
		if (!children[i])
			delete_link(&adapters[i]);
	}
	for (int i = 0; i < count; i++)
		has_failed |= waitpid(children[i], &status, 0) < 0 || status;
	if (has_failed)
		exit(EXIT_FAILURE);
}
