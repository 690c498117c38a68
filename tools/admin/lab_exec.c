// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* hawser lab exec and hawser lab rsh: running the user's commands on a host. */
#include "lab.h"

/* As a shell has them. */
#define EXIT_CANNOT_RUN	126
#define EXIT_NOT_FOUND	127

/* Describe the lab to Open MPI, unless the user has chosen otherwise. */
static void set_mpi_defaults(void)
{
	const char *agent = format("%s lab rsh", realpath("/proc/self/exe", NULL) ?: "hawser");

	/* It reaches the other hosts with this instead of ssh, in versions 4 and 5. */
	setenv("OMPI_MCA_plm_rsh_agent", agent, false);
	setenv("PRTE_MCA_plm_ssh_agent", agent, false);
	/* The hosts share their CPUs. Each would bind its first rank to the same one, and spin. */
	setenv("OMPI_MCA_hwloc_base_binding_policy", "none", false);
	setenv("PRTE_MCA_hwloc_default_binding_policy", "none", false);
	setenv("OMPI_MCA_mpi_yield_when_idle", "1", false);
}

/* Enter the host that the arguments name, and return the words after it. */
static char **enter_named_host(int argc, char **argv)
{
	char *directory = getcwd(NULL, 0);

	lab_next_option(argc, argv, "+hl:");
	if (optind == argc)
		bad_usage();
	lab_open();
	set_mpi_defaults();
	setenv("HAWSER_LAB", lab.name, true);
	lab_enter(lab_parse_host(argv[optind]));
	/* hawser lab down may have looked for the host's processes just before this joined them. */
	if (!lab_is_ready())
		errx(EXIT_FAILURE, "the lab '%s' is going down", lab.name);
	lab_host_bind_names();
	if (directory && chdir(directory))
		err(EXIT_FAILURE, "%s has no working directory %s", argv[optind], directory);
	argv += optind + 1;
	return argv + (*argv && !strcmp(*argv, "--"));
}

static _Noreturn void become(const char *const *words)
{
	execvp(*words, (char *const *)words);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s", *words);
}

static int exec(int argc, char **argv)
{
	char **words = enter_named_host(argc, argv);

	become(*words ? (const char *const *)words : WORDS(getenv("SHELL") ?: "sh"));
}

static int rsh(int argc, char **argv)
{
	char **words = enter_named_host(argc, argv), *line;
	size_t size;
	FILE *joined = open_memstream(&line, &size);

	if (!*words)
		bad_usage();
	while (joined && *words)
		fprintf(joined, " %s", *words++);
	if (!joined || fclose(joined))
		errx(EXIT_FAILURE, "out of memory");
	become(WORDS("sh", "-c", line));
}

const struct command lab_exec_command = {
	"lab exec", "[-l NAME] HOST [COMMAND [ARGUMENT]...]",
	"Run a command, or else a shell, on a host of the lab, in this working directory.\n"
	"The exit status is the command's.\n" LAB_OPTION_HELP,
	exec, .long_options = LAB_OPTIONS(),
};

const struct command lab_rsh_command = {
	"lab rsh", "[-l NAME] HOST WORD...",
	"Like lab exec, but a shell runs the words as one line, as with ssh. It is for launchers\n"
	"such as mpirun.\n" LAB_OPTION_HELP,
	rsh, .long_options = LAB_OPTIONS(),
};
