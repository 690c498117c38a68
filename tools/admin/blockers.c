// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the programs, mounts, disks and interfaces that unloading a module would cut off. Each
 * find_*() function prints those that it finds.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <linux/rds.h>
#include <mntent.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <sys/xattr.h>

#include "admin.h"

static unsigned int found;

/* Prints one blocker. @name comes from a user, so its control characters are replaced. */
static void report(const char *kind, const char *name, const char *rest)
{
	found++;
	printf("%s ", kind);
	print_sanitized(name ?: "?");
	printf(" %s\n", rest);
}

static bool text_equals(const char *text, const char *wanted)
{
	return text && !strcmp(text, wanted);
}

static bool is_rds_socket(const char *path)
{
	char name[16] = "";

	getxattr(path, "system.sockprotoname", name, sizeof(name) - 1);
	return !strcmp(name, "RDS");
}

/* Compares device numbers and not paths, because a container has its own device node. */
static bool is_cm_channel(const char *path)
{
	const char *device = read_line("/sys/class/misc/rdma_cm/dev");
	struct stat file;
	char number[32];

	if (stat(path, &file) || !S_ISCHR(file.st_mode))
		return false;
	snprintf(number, sizeof(number), "%u:%u", major(file.st_rdev), minor(file.st_rdev));
	return text_equals(device, number);
}

static void find_programs(bool (*matches)(const char *path), const char *what)
{
	int pid, last = 0;
	char rest[64];
	glob_t files;

	find_paths("/proc/[0-9]*/fd/*", &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		if (sscanf(files.gl_pathv[i], "/proc/%d", &pid) != 1 || pid == last ||
		    !matches(files.gl_pathv[i]))
			continue;
		last = pid;
		snprintf(rest, sizeof(rest), "(pid %d) has %s open", pid, what);
		report("The program", read_line("/proc/%d/comm", pid), rest);
	}
	globfree(&files);
}

/* Reports the matching mounts of every mount namespace that has a process. */
static void find_mounts(bool (*matches)(const struct mntent *mount, const char *key),
			const char *key)
{
	json_object *seen = check_alloc(json_object_new_object());
	char path[PATH_MAX], rest[64];
	glob_t processes;

	find_paths("/proc/self", &processes);
	glob("/proc/[0-9]*", GLOB_APPEND, NULL, &processes);
	for (size_t i = 0; i < processes.gl_pathc; i++) {
		struct mntent *mount;
		struct stat ns;
		FILE *mounts;

		snprintf(path, sizeof(path), "%s/ns/mnt", processes.gl_pathv[i]);
		if (stat(path, &ns))
			continue;
		snprintf(rest, sizeof(rest), "is over RDMA in the namespace mnt:[%lu]",
			 ns.st_ino);
		snprintf(path, sizeof(path), "%s/mounts", processes.gl_pathv[i]);
		mounts = json_object_object_get(seen, rest) ? NULL : setmntent(path, "r");
		if (!mounts)
			continue;
		put_text(seen, rest, "");
		while ((mount = getmntent(mounts))) {
			/* A systemd service's namespace may repeat all of our mounts. */
			if (!matches(mount, key) || json_object_object_get(seen, mount->mnt_dir))
				continue;
			put_text(seen, mount->mnt_dir, "");
			report("The mount", mount->mnt_dir, i ? rest : "is over RDMA");
		}
		endmntent(mounts);
	}
	globfree(&processes);
	json_object_put(seen);
}

static bool has_option(const struct mntent *mount, const char *option)
{
	return strstr(mount->mnt_opts, option);
}

/*
 * Whether a disk is on @controller, directly or through LVM or md. @link is a link to the block
 * device in sysfs.
 */
static bool disk_is_on(const char *link, const char *controller)
{
	char path[PATH_MAX + 16], disk[PATH_MAX], *subsystem;
	bool is = false;
	glob_t below;

	if (!realpath(link, disk))
		return false;
	snprintf(path, sizeof(path), "%s/%sslaves/*", disk,
		 read_line("%s/partition", disk) ? "../" : "");
	find_paths(path, &below);
	for (size_t i = 0; i < below.gl_pathc && !is; i++)
		is = disk_is_on(below.gl_pathv[i], controller);
	globfree(&below);
	snprintf(path, sizeof(path), "/%s/", controller);
	if (is || strstr(disk, path))
		return true;
	/* With multipath, a disk belongs to its controller's subsystem. */
	subsystem = strstr(disk, "/nvme-subsystem/");
	if (!subsystem)
		return false;
	*strchrnul(subsystem + strlen("/nvme-subsystem/"), '/') = '\0';
	return read_line("%s/%s/transport", disk, controller);
}

static bool is_on_controller(const struct mntent *mount, const char *controller)
{
	struct stat device;
	char link[64];

	if (*mount->mnt_fsname != '/' || stat(mount->mnt_fsname, &device))
		return false;
	snprintf(link, sizeof(link), "/sys/dev/block/%u:%u", major(device.st_rdev),
		 minor(device.st_rdev));
	return disk_is_on(link, controller);
}

/*
 * Reports storage controllers and their mounts. A controller whose disks are closed holds no
 * module reference, so the unload would succeed and remove it.
 */
static void find_controllers(const char *pattern, const char *file, const char *value,
			     const char *kind)
{
	glob_t paths;

	find_paths(pattern, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		if (!text_equals(read_line("%s/%s", paths.gl_pathv[i], file), value))
			continue;
		report(kind, basename(paths.gl_pathv[i]), "is connected over RDMA");
		find_mounts(is_on_controller, basename(paths.gl_pathv[i]));
	}
	globfree(&paths);
}

static void find_interfaces_here(const char *where)
{
	struct ifaddrs *all;
	char rest[PATH_MAX];

	if (getifaddrs(&all))
		err(EXIT_FAILURE, "cannot list the interfaces");
	snprintf(rest, sizeof(rest), "is up%s, and would come back without its addresses", where);
	for (struct ifaddrs *each = all; each; each = each->ifa_next) {
		const struct sockaddr_ll *link = (void *)each->ifa_addr;

		if (link && link->sll_family == AF_PACKET && each->ifa_flags & IFF_UP &&
		    link->sll_hatype == ARPHRD_INFINIBAND)
			report("The interface", each->ifa_name, rest);
	}
	freeifaddrs(all);
}

/* Reports IPoIB interfaces that are up, in every network namespace with a process or a name. */
static void find_interfaces(void)
{
	json_object *seen = check_alloc(json_object_new_object());
	int own_ns = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	glob_t paths;

	find_paths("/proc/self/ns/net", &paths);
	glob("/run/netns/*", GLOB_APPEND, NULL, &paths);
	glob("/proc/[0-9]*/ns/net", GLOB_APPEND, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		int ns = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);
		struct stat file;
		char where[64];

		if (fstat(ns, &file))
			continue;
		snprintf(where, sizeof(where), " in the namespace net:[%lu]", file.st_ino);
		if (!json_object_object_get(seen, where) && !setns(ns, CLONE_NEWNET))
			find_interfaces_here(i ? where : "");
		put_text(seen, where, "");
		close(ns);
	}
	if (setns(own_ns, CLONE_NEWNET))
		err(EXIT_FAILURE, "cannot return to this network namespace");
	close(own_ns);
	globfree(&paths);
	json_object_put(seen);
}

static void find_nvme_ports(void)
{
	glob_t paths;

	find_paths("/sys/kernel/config/nvmet/ports/*/subsystems/*", &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *path = paths.gl_pathv[i];
		int port = strstr(path, "/subsystems/") - path;

		if (text_equals(read_line("%.*s/addr_trtype", port, path), "rdma"))
			report("The NVMe target", path, "listens over RDMA");
	}
	globfree(&paths);
}

static void find_nfs(void)
{
	FILE *ports = fopen("/proc/fs/nfsd/portlist", "r");
	char transport[16], port[16];

	find_mounts(has_option, "proto=rdma");
	if (!ports)
		return;
	while (fscanf(ports, "%15s %15s", transport, port) == 2)
		if (text_equals(transport, "rdma"))
			report("The NFS server's port", port, "listens over RDMA");
	fclose(ports);
}

/* From Linux 7.0, unloading stock rds_rdma frees memory that its open connections still use. */
static void find_stock_rds_connections(void)
{
	struct rds6_info_connection *all = NULL;
	char peer[INET6_ADDRSTRLEN];
	struct utsname host;
	socklen_t size = 0;
	int fd;

	if (is_ours("rds_rdma") || uname(&host) || atoi(host.release) < 7)
		return;
	fd = rds_open();
	while (getsockopt(fd, SOL_RDS, RDS6_INFO_CONNECTIONS, all, &size) < 0) {
		if (errno != ENOSPC)
			err(EXIT_FAILURE, "cannot list RDS's connections");
		all = realloc(all, size);
		if (!all)
			errx(EXIT_FAILURE, "out of memory");
	}
	close(fd);
	for (size_t i = 0; i < size / sizeof(*all); i++) {
		struct in6_addr ip = all[i].faddr;

		if (!strcmp((char *)all[i].transport, "infiniband"))
			report("The RDS connection to",
			       inet_ntop(AF_INET6, &ip, peer, sizeof(peer)),
			       "is stock's, and this kernel cannot unload it safely: reboot");
	}
	free(all);
}

/*
 * Prints what blocks the unload of @module, and returns the number of blockers. @held means that
 * something other than a module has a reference to it.
 */
unsigned int report_blockers(const char *module, bool held)
{
	found = 0;
	if (text_equals(module, "rdma_ucm"))
		find_programs(is_cm_channel, "rdma_cm");
	else if (text_equals(module, "rds"))
		find_programs(is_rds_socket, "an RDS socket");
	else if (text_equals(module, "rds_rdma"))
		find_stock_rds_connections();
	else if (text_equals(module, "rpcrdma"))
		find_nfs();
	else if (text_equals(module, "9pnet_rdma"))
		find_mounts(has_option, "trans=rdma");
	else if (text_equals(module, "nvme_rdma"))
		find_controllers("/sys/class/nvme/*", "transport", "rdma", "The NVMe controller");
	else if (text_equals(module, "ib_srp"))
		find_controllers("/sys/class/scsi_host/*", "proc_name", "ib_srp", "The SRP host");
	else if (text_equals(module, "ib_iser"))
		find_controllers("/sys/class/scsi_host/*", "proc_name", "iscsi_iser",
				 "The iSER host");
	else if (text_equals(module, "ib_ipoib"))
		find_interfaces();
	else if (text_equals(module, "nvmet_rdma"))
		find_nvme_ports();
	if (held && !found)
		report("The module", module, "is in use");
	return found;
}
