// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * hawser lab up and hawser lab down.
 *
 * A child process builds the lab, and may exit or be ended at any step. Its parent then takes down
 * whatever there is, as hawser lab down would.
 */
#include <ctype.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lab.h"

/* The hosts' /etc/hosts, and an nsswitch.conf that asks none of the machine's daemons first. */
static void write_names(void)
{
	char *text = "127.0.0.1\tlocalhost\n::1\tlocalhost\n", line[1024];
	FILE *machines = fopen("/etc/nsswitch.conf", "r");

	lab_for_each_host(host)
		text = format("%s" LAB_NETWORK "%d\th%d\n", text, host, host);
	lab_write("hosts", text);
	if (!machines)
		return;
	text = "hosts: files\n";
	while (fgets(line, sizeof(line), machines)) {
		if (strncmp(line + strspn(line, " \t"), "hosts", strlen("hosts")))
			text = format("%s%s", text, line);
	}
	fclose(machines);
	lab_write("nsswitch.conf", text);
}

static void build(void)
{
	umask(022);
	lab_run(LAB_MACHINE, NULL, WORDS("modprobe", "-a", "rdma_shca", "ib_uverbs", "rdma_ucm"));
	if (!lab.roce)
		lab_run(LAB_MACHINE, NULL, WORDS("modprobe", "-a", "ib_umad", "ib_ipoib"));
	write_names();
	for (int host = LAB_FABRIC; host <= lab.hosts; host++)
		lab_host_create(host);
	lab_lay_cables();
	if (!lab.roce) {
		lab_start_switch();
		lab_adapter_add(LAB_FABRIC);
	}
	lab_for_each_host(host)
		lab_adapter_add(host);
	if (!lab.roce)
		lab_start_sm();
	lab_for_each_host(host) {
		lab_await(lab_can_talk, host, "come up");
		lab_set_neighbours(host, 0);
	}
	lab_set_ready();
}

static bool is_gone(int host)
{
	return !lab_keeper(host);
}

/* The cables and the mounts go with the namespaces. */
static void take_down(void)
{
	unlink(lab_file("ready"));
	/* The fabric goes last: IPoIB waits up to 12 s for the subnet manager as it leaves. */
	lab_kill(1, lab.hosts, NULL);
	lab_for_each_host(host)
		lab_host_unmount_sysfs(host);
	lab_adapters_delete(1, lab.hosts);
	lab_kill(LAB_FABRIC, LAB_FABRIC, NULL);
	lab_adapters_delete(LAB_FABRIC, LAB_FABRIC);
	for (int host = LAB_FABRIC; host <= lab.hosts; host++) {
		pid_t keeper = lab_keeper(host);

		if (keeper)
			kill(keeper, SIGKILL);
	}
	for (int host = LAB_FABRIC; host <= lab.hosts; host++)
		lab_await(is_gone, host, "ended");
	lab_remove();
}

/* Block the signals that would end this process half way, and return them with SIGCHLD. */
static sigset_t block_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGQUIT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	return set;
}

/* Returns the exit status that a shell would give for the builder, or for the signal. */
static int supervise(const sigset_t *signals)
{
	pid_t parent = getpid(), builder = fork();
	int number, status;

	if (builder < 0) {
		warn("fork");
		return EXIT_FAILURE;
	}
	setpgid(builder, 0);
	if (!builder) {
		/* Its process group is in the background, and must still be able to complain. */
		signal(SIGTTOU, SIG_IGN);
		signal(SIGTERM, SIG_DFL);
		if (prctl(PR_SET_PDEATHSIG, SIGTERM) || getppid() != parent)
			exit(EXIT_FAILURE);
		sigprocmask(SIG_UNBLOCK, signals, NULL);
		build();
		exit(EXIT_SUCCESS);
	}
	while (!sigwait(signals, &number) && number == SIGCHLD) {
		if (waitpid(builder, &status, WNOHANG) > 0)
			return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
	kill(-builder, SIGTERM);
	waitpid(builder, NULL, 0);
	kill(-builder, SIGKILL);
	warnx("interrupted; taking the lab down");
	return 128 + number;
}

static int lab_up(int argc, char **argv)
{
	sigset_t signals;
	int letter, status;

	while ((letter = lab_next_option(argc, argv, "hl:rP:")) >= 0) {
		if (letter == 'r') {
			lab.roce = true;
			continue;
		}
		for (char *at = optarg; *at; at++)
			*at = tolower((unsigned char)*at);
		lab.profile = optarg;
	}
	lab.hosts = parse_uint(single_operand(argc, argv), 1, LAB_MAX_HOSTS);
	if (lab.profile && !*lab.profile)
		errx(EXIT_USAGE, "the profile is empty");
	if (lab_is_inside())
		errx(EXIT_FAILURE, "this is a lab's host; make another lab on the machine itself");
	if (getrandom(&lab.id, sizeof(lab.id), GRND_INSECURE) < 0)
		err(EXIT_FAILURE, "getrandom");
	lab.id &= 0xffffff;

	signals = block_signals();
	lab_create();
	status = supervise(&signals);
	if (status)
		take_down();
	else
		printf("The lab '%s' is up: h1%s on %s.\n", lab.name,
		       lab.hosts > 1 ? format(" to h%d", lab.hosts) : "",
		       lab.roce ? "RoCE" : "InfiniBand");
	return status;
}

static int lab_down(int argc, char **argv)
{
	lab_next_option(argc, argv, "hl:");
	if (optind != argc)
		bad_usage();
	if (!lab_lock()) {
		printf("There is no lab '%s'.\n", lab.name);
		return EXIT_SUCCESS;
	}
	block_signals();
	if (lab_load())
		take_down();
	else
		lab_remove();
	return EXIT_SUCCESS;
}

const struct command lab_up_command = {
	"lab up", "[-l NAME] [-r] [-P PROFILE] HOSTS",
	"Make this many hosts, h1 and up, at 10.0.0.1 and up, on an InfiniBand subnet with IPoIB.\n"
	"It returns when they can all talk.\n"
	LAB_OPTION_HELP
	"  -r, --roce  join them by RoCE instead\n"
	"  -P, --profile PROFILE\n"
	"              imitate an adapter: " LAB_PROFILES "\n",
	lab_up,
	.long_options = LAB_OPTIONS({ "roce", .val = 'r' },
				    { "profile", required_argument, .val = 'P' }),
};

const struct command lab_down_command = {
	"lab down", "[-l NAME]",
	"Kill every process on the lab's hosts, and remove the lab.\n" LAB_OPTION_HELP,
	lab_down, .long_options = LAB_OPTIONS(),
};
