// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Selects the subcommand, and parses the options and numbers that all subcommands use. */
#include <locale.h>
#include <signal.h>
#include <time.h>

#include "admin.h"
#include "uapi/hawser_version.h"

#define MAX_LONG_OPTIONS	16

static const struct command *const commands[] = {
	&status_command, &check_command, &switch_command, &conns_command, &kill_command,
	&peers_command, &why_command, &monitor_command, &stats_command, &top_command,
	&rds_info_command, &rds_reset_command, &rds_ping_command, &rds_stress_command,
	&lab_up_command, &lab_status_command, &lab_exec_command, &lab_rsh_command,
	&lab_fault_command, &lab_capture_command, &lab_down_command,
};

static const struct command *chosen;
/* The first word and its space, if that is all of a command's name that we have understood. */
static char group[16];
static sigset_t stop_signals;

static void print_usage(FILE *to)
{
	const char *lead = "usage:";

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (chosen ? chosen != commands[i] :
			     strncasecmp(commands[i]->name, group, strlen(group)))
			continue;
		fprintf(to, "%6s hawser %s%s %s\n", lead, commands[i]->has_json ? "[-j [-p]] " : "",
			commands[i]->name, commands[i]->arguments);
		lead = "";
	}
	fputs(chosen ? chosen->help : "-j gives JSON, and -p indents it. Each command takes --help;"
				      " hawser(1) has the rest.\n", to);
	if (chosen && chosen->has_netns)
		fputs("With --all-netns, the host's admin covers every network namespace.\n", to);
}

_Noreturn void bad_usage(void)
{
	print_usage(stderr);
	exit(EXIT_USAGE);
}

/* Like getopt(), but with the command's long options, and it handles those that all share. */
int next_option(int argc, char **argv, const char *letters)
{
	static int wants_all_netns;
	struct option options[MAX_LONG_OPTIONS] = {
		{ "help", .val = 'h' }, { "json", .val = JSON }, { "pretty", .val = PRETTY },
		{ "version", .val = 'V' }, { "all-netns", .flag = &wants_all_netns, .val = true },
	}, *spare = options;
	const struct option *own = chosen ? chosen->long_options : NULL;
	bool has_json = !chosen || chosen->has_json;
	char all[64];
	int letter;

	while (spare->name)
		spare++;
	while (own && own->name)
		*spare++ = *own++;
	snprintf(all, sizeof(all), "%s%s", letters, has_json ? "jp" : "");
	/* iproute2 spells them -json and -pretty too. */
	while (letter = (chosen ? getopt_long : getopt_long_only)(argc, argv, all, options, NULL),
	       !letter || (has_json && memchr((char[]) { 'j', 'p', JSON, PRETTY }, letter, 4)))
		json_style |= letter == 'j' ? JSON : letter == 'p' ? PRETTY : letter;
	all_netns = wants_all_netns;
	if (all_netns && chosen && !chosen->has_netns)
		errx(EXIT_USAGE, "%s does not take --all-netns", chosen->name);
	if (letter == 'h')
		print_usage(stdout);
	else if (letter == 'V')
		puts("hawser " HAWSER_VERSION);
	if (letter == 'h' || letter == 'V')
		exit(EXIT_SUCCESS);
	if (letter >= 0 && (letter == ':' || !strchr(letters, letter)))
		bad_usage();
	return letter;
}

const char *single_operand(int argc, char **argv)
{
	if (optind != argc - 1)
		bad_usage();
	return argv[optind];
}

/* @unit may follow the number. */
static double parse_number(const char *text, const char *unit, double min, double max)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || (*end && strcmp(end, unit)) || !(value >= min && value <= max))
		errx(EXIT_USAGE, "'%s' is not a number from %.10g to %.10g", text, min, max);
	return value;
}

double parse_seconds(const char *text, double min, double max)
{
	return parse_number(text, "s", min, max);
}

uint64_t parse_uint(const char *text, uint64_t min, uint64_t max)
{
	double value = parse_number(text, "", min, max);

	if (value != (uint64_t)value)
		errx(EXIT_USAGE, "'%s' is not a whole number", text);
	return value;
}

/* Returns CLOCK_MONOTONIC in seconds. */
double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/*
 * The first SIGINT or SIGTERM only interrupts a wait, and another kills. But timeout(1) sends two
 * at once, so those within 1 s of the first count as that one.
 */
static void on_stop(int number)
{
	static double first;

	first = first ?: now();
	sigaddset(&stop_signals, number);
	if (now() > first + 1) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

void catch_stop_signals(void)
{
	struct sigaction action = { .sa_handler = on_stop };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool is_stopped(void)
{
	return sigismember(&stop_signals, SIGINT) || sigismember(&stop_signals, SIGTERM);
}

/* Sets @chosen, and returns the number of words in its name. */
static int find_command(char **words)
{
	const char *asked;
	char two[32];

	if (!*words)
		bad_usage();
	snprintf(two, sizeof(two), "%s %s", words[0], words[1] ?: "");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		int length = strchr(commands[i]->name, ' ') ? 2 : 1;

		if (!strcasecmp(commands[i]->name, length == 2 ? two : *words)) {
			chosen = commands[i];
			return length;
		}
		if (length == 2 && !strncasecmp(commands[i]->name, two, strlen(*words) + 1))
			snprintf(group, sizeof(group), "%s ", *words);
	}
	asked = words[!!*group] ?: "";
	if (!strcasecmp(asked, "help") || !strcmp(asked, "--help") || !strcmp(asked, "-h")) {
		print_usage(stdout);
		exit(EXIT_SUCCESS);
	}
	if (*group && *asked == '-')
		warnx("options follow the whole command, so '%s' comes too early", asked);
	else if (*asked)
		warnx("'%s' is not a command", *group ? two : *words);
	bad_usage();
}

int main(int argc, char **argv)
{
	int status, last;

	setlocale(LC_CTYPE, "C.UTF-8");
	setlinebuf(stdout);
	next_option(argc, argv, "+hV");
	last = optind + find_command(argv + optind) - 1;
	if (json_style & JSON && !chosen->has_json)
		errx(EXIT_USAGE, "%s has no JSON", chosen->name);
	argv[last] = argv[0];
	optind = 0;
	status = chosen->run(argc - last, argv + last);
	if (ferror(stdout) || fclose(stdout))
		errx(EXIT_FAILURE, "cannot write the output");
	return status;
}
