// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finding the command, and what all commands need. */
#include <signal.h>
#include <time.h>

#include "admin.h"

static const struct command *const commands[] = {
	&rds_info_command, &rds_reset_command, &rds_ping_command, &rds_stress_command,
};

static const struct command *chosen;
static sigset_t stops;

static void print_usage(FILE *to)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!chosen || chosen == commands[i])
			fprintf(to, "%s hawser %s %s %s\n", chosen || !i ? "usage:" : "      ",
				commands[i]->group, commands[i]->name, commands[i]->arguments);
	fputs(chosen ? chosen->help : "Each takes --help.\n", to);
}

_Noreturn void bad_usage(void)
{
	print_usage(stderr);
	exit(EXIT_USAGE);
}

int next_option(int argc, char **argv, const char *letters)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };
	int letter = getopt_long(argc, argv, letters, options, NULL);

	if (letter == '?')
		bad_usage();
	if (letter != 'h')
		return letter;
	print_usage(stdout);
	exit(EXIT_SUCCESS);
}

const char *sole_operand(int argc, char **argv)
{
	if (optind != argc - 1)
		bad_usage();
	return argv[optind];
}

double real_number(const char *text, double least, double most)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end || !(value >= least && value <= most))
		errx(EXIT_USAGE, "'%s' is not a number from %.10g to %.10g", text, least, most);
	return value;
}

uint64_t whole_number(const char *text, uint64_t least, uint64_t most)
{
	double value = real_number(text, least, most);

	if (value != (uint64_t)value)
		errx(EXIT_USAGE, "'%s' is not a whole number", text);
	return value;
}

/* In seconds, as CLOCK_MONOTONIC has them. */
double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* The first SIGINT or SIGTERM only interrupts a wait; a second one kills. */
static void on_stop(int number)
{
	sigaddset(&stops, number);
}

void catch_stops(void)
{
	struct sigaction action = { .sa_handler = on_stop, .sa_flags = SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool is_stopped(void)
{
	return sigismember(&stops, SIGINT) || sigismember(&stops, SIGTERM);
}

int main(int argc, char **argv)
{
	int status;

	setlinebuf(stdout);
	for (size_t i = 0; argc > 2 && i < ARRAY_SIZE(commands); i++)
		if (!strcasecmp(argv[1], commands[i]->group) &&
		    !strcasecmp(argv[2], commands[i]->name))
			chosen = commands[i];
	if (!chosen) {
		next_option(argc, argv, "h");
		bad_usage();
	}
	argv[2] = argv[0];
	status = chosen->run(argc - 2, argv + 2);
	if (fclose(stdout))
		err(EXIT_FAILURE, "cannot write");
	return status;
}
