// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A host's namespaces: making them, entering them, and reaching their files from outside.
 *
 * One idle process, the host's keeper, holds them. It also holds a record lock, so the kernel can
 * tell us its PID, and that PID cannot be stale.
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lab.h"

/*
 * Programs tell hosts apart by their names. UCX also needs separate IPC namespaces, or it would
 * join two hosts through shared memory.
 */
#define NAMESPACES	(CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC)

#define DEVICES		"/dev/infiniband"
/* Where a host has the machine's DEVICES. */
#define ALL_DEVICES	".machine"

/* A link whose text names the lab and the host, which marks every process that has our mounts. */
#define MARK		DEVICES "/.host"

static void mount_or_exit(const char *source, const char *target, const char *type,
			  unsigned long flags)
{
	bool is_tmpfs = type && !strcmp(type, "tmpfs");

	if (mount(source, target, type, flags, is_tmpfs ? "mode=755" : NULL))
		err(EXIT_FAILURE, "cannot mount %s", target);
}

/* Mount a new file system on @path. Returns a path to the directory that it covers. */
static char *cover(const char *path, const char *type)
{
	int fd = open(path, O_PATH);

	if (fd < 0)
		err(EXIT_FAILURE, "%s", path);
	mount_or_exit(type, path, type, MS_NOSUID | MS_NOEXEC);
	return format("/proc/self/fd/%d", fd);
}

/* sysfs shows the interfaces and adapters of the network namespace that mounted it. */
static void mount_own_sysfs(void)
{
	const char *old = cover("/sys", "sysfs");

	for (const char *const *name = WORDS("fs/cgroup", "kernel/config", "kernel/debug",
					     "kernel/tracing"); *name; name++) {
		if (!access(format("/sys/%s", *name), F_OK))
			mount_or_exit(format("%s/%s", old, *name), format("/sys/%s", *name), NULL,
				      MS_BIND | MS_REC);
	}
}

/*
 * By default every network namespace sees every adapter, and programs take the first. libibverbs
 * leaves out those that have no device file, and libibumad lists the adapters in sysfs.
 */
static void hide_adapters(void)
{
	const char *old = cover(DEVICES, "tmpfs");

	cover(ADAPTERS, "tmpfs");
	if (mkdir(DEVICES "/" ALL_DEVICES, 0755) ||
	    symlink(ALL_DEVICES "/rdma_cm", DEVICES "/rdma_cm"))
		err(EXIT_FAILURE, DEVICES);
	mount_or_exit(old, DEVICES "/" ALL_DEVICES, NULL, MS_BIND);
}

static void bind_file(const char *name, const char *target)
{
	struct stat ours, present;

	if (!stat(lab_file(name), &ours) && !stat(target, &present) &&
	    (ours.st_dev != present.st_dev || ours.st_ino != present.st_ino))
		mount_or_exit(lab_file(name), target, NULL, MS_BIND);
}

/* Within a host: mount the lab's names. A mount goes if the machine replaces the file under it. */
void lab_host_bind_names(void)
{
	bind_file("hosts", "/etc/hosts");
	bind_file("nsswitch.conf", "/etc/nsswitch.conf");
}

static _Noreturn void run_keeper(int host)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = host, .l_len = 1 };
	const char *name = lab_host_name(host);

	if (unshare(NAMESPACES) || sethostname(name, strlen(name)) || chdir("/"))
		err(EXIT_FAILURE, "cannot make the namespaces of %s", name);
	mount_or_exit(NULL, "/", NULL, MS_REC | MS_SLAVE);
	mount_own_sysfs();
	hide_adapters();
	lab_host_bind_names();
	/* The machine's cache of names would answer for the hosts. */
	if (!access("/run/nscd", F_OK))
		cover("/run/nscd", "tmpfs");
	if (symlink(format("%u:%d", lab.id, host), MARK) || fcntl(lab.locks, F_SETLK, &lock))
		err(EXIT_FAILURE, "cannot keep %s", name);
	/* Until it has the lock, only its process group leads to this process. */
	setsid();
	prctl(PR_SET_NAME, format("%s:%s", lab.name, name));
	/* This tells the parent that the host is ready. */
	if (lab.locks)
		close_range(0, lab.locks - 1, 0);
	close_range(lab.locks + 1, ~0U, 0);
	for (;;)
		pause();
}

void lab_host_create(int host)
{
	int ready[2];
	pid_t child;
	char byte;

	if (pipe(ready))
		err(EXIT_FAILURE, "pipe");
	child = fork();
	if (!child)
		run_keeper(host);
	close(ready[1]);
	if (child < 0 || read(ready[0], &byte, 1) < 0)
		err(EXIT_FAILURE, "cannot start %s", lab_host_name(host));
	close(ready[0]);
	/* The keeper has said why. */
	if (!lab_keeper(host))
		exit(EXIT_FAILURE);
}

/* Returns a process in the namespaces of @host, or 0 if its keeper is gone. */
pid_t lab_keeper(int host)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = host, .l_len = 1 };

	if (host == LAB_MACHINE)
		return 1;
	if (fcntl(lab.locks, F_GETLK, &lock))
		err(EXIT_FAILURE, "cannot find %s", lab_host_name(host));
	return lock.l_type == F_UNLCK ? 0 : lock.l_pid;
}

static pid_t living_keeper(int host)
{
	pid_t keeper = lab_keeper(host);

	if (!keeper)
		errx(EXIT_FAILURE, "the process that kept %s has been killed: take the lab down",
		     lab_host_name(host));
	return keeper;
}

/* Returns a path to what @host has at @path. */
char *lab_path(int host, const char *path)
{
	return format("/proc/%d/root%s", living_keeper(host), path);
}

/* Returns the first line of a host's file, or "". The next call reuses the buffer. */
const char *lab_read(int host, const char *path)
{
	return read_line("/proc/%d/root%s", lab_keeper(host), path) ?: "";
}

/* Write to a host's file in sysfs or procfs. Returns an errno. */
int lab_try_set(int host, const char *path, const char *value)
{
	int fd, error;

	/* The sysctls are those of the network namespace that opens them. */
	lab_enter_net(host);
	fd = open(lab_path(host, path), O_WRONLY);
	if (fd < 0)
		return errno;
	error = dprintf(fd, "%s", value) < 0 ? errno : 0;
	close(fd);
	return error;
}

/* The same must succeed, unless the kernel was built without the file. */
void lab_set(int host, const char *path, const char *value)
{
	errno = lab_try_set(host, path, value);
	if (errno && errno != ENOENT)
		err(EXIT_FAILURE, "cannot write '%s' to %s on %s", value, path,
		    lab_host_name(host));
}

static void link_in(int host, const char *directory, const char *target)
{
	const char *path = lab_path(host, format("%s/%s", directory, basename(target)));

	unlink(path);
	if (symlink(target, path))
		err(EXIT_FAILURE, "%s", path);
}

/* Make the adapter that has @directory in sysfs the only one that the host's programs find. */
void lab_host_show_adapter(int host, const char *directory)
{
	glob_t paths;

	link_in(host, ADAPTERS, format("../..%s", directory + strlen("/sys")));
	find_paths(lab_path(host, DEVICES "/[iu]*"), &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		unlink(paths.gl_pathv[i]);
	globfree(&paths);
	find_paths(lab_path(host, format("%s/device/infiniband_*/*", directory)), &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		link_in(host, DEVICES, format(ALL_DEVICES "/%s", basename(paths.gl_pathv[i])));
	globfree(&paths);
}

bool lab_is_inside(void)
{
	return !access(DEVICES "/" ALL_DEVICES, F_OK);
}

/* Returns the host of this lab whose mounts the process has, or LAB_MACHINE. */
int lab_host_by_mounts(pid_t pid)
{
	char path[64], text[32] = "";
	unsigned int id;
	int host;

	snprintf(path, sizeof(path), "/proc/%d/root" MARK, pid);
	if (readlink(path, text, sizeof(text) - 1) < 0 || sscanf(text, "%u:%d", &id, &host) != 2)
		return LAB_MACHINE;
	return id == lab.id ? host : LAB_MACHINE;
}

static void join_keeper(int host, int namespaces)
{
	pid_t keeper = living_keeper(host);
	int pidfd = syscall(SYS_pidfd_open, keeper, 0);

	if (pidfd < 0 || living_keeper(host) != keeper || setns(pidfd, namespaces))
		err(EXIT_FAILURE, "cannot enter %s", lab_host_name(host));
	close(pidfd);
}

/* This changes the working directory to /. Of LAB_MACHINE, it enters only the network. */
void lab_enter(int host)
{
	join_keeper(host, host == LAB_MACHINE ? CLONE_NEWNET : NAMESPACES);
}

void lab_enter_net(int host)
{
	join_keeper(host, CLONE_NEWNET);
}

/*
 * The kernel looks for each file that leaves sysfs in every mount of it. With shared adapters, the
 * time to delete them would grow with the cube of the lab's size. A failure only costs that time.
 */
void lab_host_unmount_sysfs(int host)
{
	pid_t child = lab_keeper(host) ? fork() : -1;

	if (!child) {
		lab_enter(host);
		exit(umount2("/sys", MNT_DETACH));
	}
	if (child > 0)
		waitpid(child, NULL, 0);
}
