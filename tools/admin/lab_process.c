// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Running programs on a lab's hosts, waiting for their effects, and ending them. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lab.h"

#define POLL_US		20000
/* Enough for opensm's first sweep of the largest lab, in an emulated guest. */
#define AWAIT_SECONDS	120

/* The daemons that this process has started: the switch and the subnet manager at most. */
static struct {
	pid_t pid;
	const char *name;
} daemons[2];
static size_t nr_daemons;

/* Returns an empty file, to print a program's input to. */
FILE *lab_script(void)
{
	FILE *script = fdopen(memfd_create("script", MFD_CLOEXEC), "w+");

	if (!script)
		err(EXIT_FAILURE, "memfd_create");
	return script;
}

static pid_t fork_into(int host)
{
	pid_t child = fork();

	if (child < 0)
		err(EXIT_FAILURE, "fork");
	if (!child)
		lab_enter(host);
	return child;
}

static _Noreturn void become(const char *const *words)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execvp(*words, (char *const *)words);
	err(EXIT_FAILURE, "cannot run %s", *words);
}

/* Run a program on @host, which must succeed. It reads @script, if given, and this closes that. */
void lab_run(int host, FILE *script, const char *const *words)
{
	pid_t child;
	int status;

	if (script && fseek(script, 0, SEEK_SET))
		err(EXIT_FAILURE, "cannot write a script for %s", *words);
	child = fork_into(host);
	if (!child) {
		if (script)
			dup2(fileno(script), STDIN_FILENO);
		become(words);
	}
	if (waitpid(child, &status, 0) < 0 || status)
		errx(EXIT_FAILURE, "%s has failed on %s", *words, lab_host_name(host));
	if (script)
		fclose(script);
}

static char *log_of(const char *program)
{
	return lab_file(format("%s.log", program));
}

/* Start a program on the fabric. Its output replaces the lab's file PROGRAM.log. */
void lab_start_daemon(const char *const *words)
{
	int log = open(log_of(*words), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644);
	pid_t child;

	if (log < 0)
		err(EXIT_FAILURE, "%s", log_of(*words));
	child = fork_into(LAB_FABRIC);
	if (!child) {
		setsid();
		dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
		dup2(log, STDOUT_FILENO);
		dup2(log, STDERR_FILENO);
		close_range(STDERR_FILENO + 1, ~0U, 0);
		become(words);
	}
	close(log);
	daemons[nr_daemons].pid = child;
	daemons[nr_daemons++].name = *words;
}

static void check_daemons(void)
{
	for (size_t i = 0; i < nr_daemons; i++) {
		char line[256];
		FILE *log;

		if (!waitpid(daemons[i].pid, NULL, WNOHANG))
			continue;
		log = fopen(log_of(daemons[i].name), "r");
		while (log && fgets(line, sizeof(line), log))
			fputs(line, stderr);
		errx(EXIT_FAILURE, "%s has ended", daemons[i].name);
	}
}

/* Wait until @is_done. @what completes "has not", for the message if that takes too long. */
void lab_await(bool (*is_done)(int host), int host, const char *what)
{
	for (double deadline = now() + AWAIT_SECONDS; !is_done(host); usleep(POLL_US)) {
		check_daemons();
		if (now() > deadline)
			errx(EXIT_FAILURE, "%s has not %s in %d s", lab_host_name(host), what,
			     AWAIT_SECONDS);
	}
}

static ino_t network_of(pid_t pid)
{
	struct stat link;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
	return stat(path, &link) ? 0 : link.st_ino;
}

/* /proc shows no namespaces for a process whose main thread has ended, but does for the others. */
static pid_t living_thread(pid_t pid)
{
	char pattern[64];
	glob_t threads;

	if (network_of(pid))
		return pid;
	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*", pid);
	find_paths(pattern, &threads);
	for (size_t i = 0; i < threads.gl_pathc && !network_of(pid); i++)
		pid = atoi(basename(threads.gl_pathv[i]));
	globfree(&threads);
	return pid;
}

struct membership {
	int host;
	pid_t keeper;
	ino_t network;
};

/* A container on a host may have left its network or its mounts. The mounts outlive its keeper. */
static bool is_member(pid_t pid, const struct membership *hosts, int count)
{
	int host = lab_host_by_mounts(pid);
	ino_t network = network_of(pid);

	for (int i = 0; i < count; i++) {
		if (host == hosts[i].host || (network && network == hosts[i].network))
			return pid != hosts[i].keeper;
	}
	return false;
}

/*
 * Send a signal to the processes of the hosts from @first to @last, except their keepers and this
 * one. If @program is given, only to those of that name. Returns how many they are.
 */
int lab_signal(int first, int last, const char *program, int number)
{
	struct membership hosts[LAB_MAX_HOSTS + 1];
	int count = 0, found = 0;
	glob_t paths;

	for (int host = first; host <= last; host++) {
		pid_t keeper = lab_keeper(host);

		hosts[count++] = (struct membership) { host, keeper, network_of(keeper) };
	}
	find_paths("/proc/[1-9]*", &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		pid_t pid = atoi(basename(paths.gl_pathv[i]));
		/* With this open, the signal cannot reach a later process of the same PID. */
		int pidfd = syscall(SYS_pidfd_open, pid, 0);

		if (pidfd < 0)
			continue;
		if (pid != getpid() && is_member(living_thread(pid), hosts, count) &&
		    (!program || !strcmp(program, read_line("/proc/%d/comm", pid) ?: "")))
			found += !syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0);
		close(pidfd);
	}
	globfree(&paths);
	return found;
}

/* Kill the processes that lab_signal() finds, with those that they start meanwhile. */
void lab_kill(int first, int last, const char *program)
{
	for (double deadline = now() + AWAIT_SECONDS; lab_signal(first, last, program, SIGKILL);
	     usleep(POLL_US)) {
		if (now() > deadline)
			errx(EXIT_FAILURE, "a process in the lab has survived SIGKILL for %d s",
			     AWAIT_SECONDS);
	}
}
