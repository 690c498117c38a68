// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* hawser lab fault. All of its words are checked before any fault is applied. */
#include <ctype.h>

#include "lab.h"
#include "uapi/shca_fabric.h"

#define ROCE_PORT	4791
#define UDP_SIZE	8
#define DETH_SIZE	8
#define CM_CLASS	7
#define CM_FIRST_ATTR	0x10
#define CM_BUNDLE_ATTR	0xff48
#define MAX_DROPS	1000000
#define MAX_DELAY_MS	60000
#define HARMLESS_DELAY_MS	100

/* The pause after each step of a reset, in which the adapter's users can act on it. */
#define RESET_STEP_US	200000

/* In the order of their attribute IDs, but for the last. */
static const char *const messages[] = {
	"req", "mra", "rej", "rep", "rtu", "dreq", "drep", "sidr_req", "sidr_rep", "lap", "apr",
	"bundle",
};

/* What netem does to a cable in each direction. */
static const struct impairment {
	const char *name;
	const char *netem;
	const char *unit;
} impairments[] = {
	{ "loss", "loss", "%" }, { "delay", "delay", "ms" }, { "damage", "corrupt", "%" },
};

/*
 * struct faults - what one command asks for
 * @clear: undo all earlier faults first
 * @cable: the new state of the cable, "up" or "down"; or NULL
 * @reset: reset the adapter
 * @impairments: the new amounts, by name
 * @drops: how many of each type of message to drop
 */
struct faults {
	bool clear;
	const char *cable;
	bool reset;
	json_object *impairments;
	unsigned int drops[ARRAY_SIZE(messages)];
};

/* The kernel cannot tell us amounts as they were typed, so each host has a file of them. */
static char *file_of(int host)
{
	return format("%s.faults", lab_host_name(host));
}

static json_object *no_faults(void)
{
	return check_alloc(json_object_new_object());
}

static json_object *faults_of(int host)
{
	return json_object_from_file(lab_file(file_of(host))) ?: no_faults();
}

static bool is_time(const struct impairment *kind)
{
	return strcmp(kind->unit, "%");
}

static double amount_of(json_object *faults, const struct impairment *kind)
{
	return json_object_get_double(json_object_object_get(faults, kind->name));
}

/* Returns a host's lasting faults as a list with commas, or "". */
char *lab_describe_faults(int host)
{
	json_object *faults = faults_of(host);
	char *text = "";

	if (host == LAB_FABRIC)
		return lab_has_sm() ? "" : "stopped";
	if (!lab_is_plugged(host))
		text = ",unplugged";
	for (const struct impairment *kind = impairments;
	     kind < impairments + ARRAY_SIZE(impairments); kind++) {
		if (amount_of(faults, kind))
			text = format("%s,%s=%g%s", text, kind->name, amount_of(faults, kind),
				      kind->unit);
	}
	return text + !!*text;
}

/* Returns what one @unit is in the unit of @kind, or 0 if it is none of that kind's. */
static double scale_of(const struct impairment *kind, const char *unit)
{
	static const struct {
		const char *name;
		double scale;
	} times[] = { { "us", 0.001 }, { "usec", 0.001 }, { "ms", 1 }, { "msec", 1 }, { "s", 1000 },
		      { "sec", 1000 } };

	if (!is_time(kind))
		return !strcmp(unit, kind->unit);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		if (!strcasecmp(unit, times[i].name))
			return times[i].scale;
	}
	return 0;
}

/* Parses a number and its unit, which may be the next word. Returns percent or milliseconds. */
static double parse_amount(const struct impairment *kind, char ***words)
{
	const char *wanted = is_time(kind) ? "a time of up to 60s, such as 5ms or 200us" :
					     "a percentage, such as 0.5%";
	const char *text = *(*words)++;
	double number, scale;
	char *end;

	if (!text)
		errx(EXIT_USAGE, "%s needs %s", kind->name, wanted);
	number = strtod(text, &end);
	if (end != text && !*end && **words && scale_of(kind, **words))
		scale = scale_of(kind, *(*words)++);
	else if (*end)
		scale = scale_of(kind, end + strspn(end, " "));
	else
		scale = !is_time(kind) || !number;
	if (end == text || !scale ||
	    !(number >= 0 && number * scale <= (is_time(kind) ? MAX_DELAY_MS : 100)))
		errx(EXIT_USAGE, "%s takes %s, and not '%s'", kind->name, wanted, text);
	return number * scale;
}

static void parse_drop(struct faults *faults, char ***words)
{
	char *type = format("%s", *(*words)++ ?: ""), *known = "";

	*strchrnul(type, '-') = strchr(type, '-') ? '_' : '\0';
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		if (!strcasecmp(type, messages[i])) {
			bool has_count = **words && isdigit((unsigned char)***words);

			faults->drops[i] = has_count ? parse_uint(*(*words)++, 1, MAX_DROPS) : 1;
			return;
		}
		known = format("%s %s", known, messages[i]);
	}
	if (!*type)
		errx(EXIT_USAGE, "drop needs a CM message; there are:%s", known);
	errx(EXIT_USAGE, "'%s' is not a CM message; there are:%s", type, known);
}

static const struct impairment *impairment_named(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(impairments); i++) {
		if (!strcasecmp(word, impairments[i].name))
			return &impairments[i];
	}
	return NULL;
}

static struct faults parse_faults(char **words)
{
	struct faults faults = { .impairments = no_faults() };

	while (*words) {
		char *rest = *words, *word = strsep(&rest, "=");
		const struct impairment *kind = impairment_named(word);

		/* As lab status prints it, a value follows its name in one word. */
		if (rest)
			*words = rest;
		else
			words++;
		if (kind)
			json_object_object_add(faults.impairments, kind->name,
					       json_object_new_double(parse_amount(kind, &words)));
		else if (!strcasecmp(word, "drop"))
			parse_drop(&faults, &words);
		else if (!strcasecmp(word, "unplug"))
			faults.cable = "down";
		else if (!strcasecmp(word, "plug"))
			faults.cable = "up";
		else if (!strcasecmp(word, "reset"))
			faults.reset = true;
		else if (!strcasecmp(word, "clear"))
			faults = (struct faults) { true, "up", .impairments = no_faults() };
		else
			errx(EXIT_USAGE, "'%s' is not a host's fault; --help lists them", word);
	}
	return faults;
}

/* netem delays what leaves an interface, so it is on both ends of the cable. */
static void set_netem_at(int place, const char *netdev, json_object *amounts)
{
	FILE *script = lab_script();
	bool is_impaired = false;

	/* A replacement keeps what it does not mention, so this mentions all. */
	fprintf(script, "qdisc replace dev %s root netem limit 100000", netdev);
	for (size_t i = 0; i < ARRAY_SIZE(impairments); i++) {
		const struct impairment *kind = &impairments[i];

		fprintf(script, " %s %f%s", kind->netem, amount_of(amounts, kind), kind->unit);
		is_impaired |= amount_of(amounts, kind) > 0;
	}
	if (!is_impaired)
		fprintf(script, "\nqdisc delete dev %s root", netdev);
	fputc('\n', script);
	lab_run(place, script, WORDS("tc", "-batch", "-"));
}

static void set_netem(int host, json_object *amounts)
{
	set_netem_at(host, lab_cable_end(host), amounts);
	set_netem_at(LAB_FABRIC, lab_host_name(host), amounts);
}

/* Add a rule for the CM's MADs whose BTH is @offset bytes into the header @base. */
static void match_mad(FILE *script, size_t type, const char *match, const char *base, int offset)
{
	int mad = offset + SHCA_BTH_SIZE + DETH_SIZE;

	fprintf(script, "add rule netdev hawser_lab %s_in %s", messages[type], match);
	/* The destination QP, the class and the attribute ID. */
	fprintf(script, " @%s,%d,24 1 @%s,%d,8 %d @%s,%d,16 %zu goto %s_next\n", base,
		(offset + 5) * 8, base, (mad + 1) * 8, CM_CLASS, base, (mad + 16) * 8,
		type == ARRAY_SIZE(messages) - 1 ? CM_BUNDLE_ATTR : CM_FIRST_ATTR + type,
		messages[type]);
}

/* An InfiniBand packet has the link version 0, and its LRH says what follows. */
static void match_ib_mad(FILE *script, size_t type, int next_header, int offset)
{
	match_mad(script, type,
		  format("ether type %d @nh,4,4 0 @nh,14,2 %d", SHCA_ETH_P_ADAPTER, next_header),
		  "nh", sizeof(struct shca_lrh) + offset);
}

static void drop_next(int host, size_t type, unsigned int count)
{
	const char *name = messages[type];
	FILE *script = lab_script();

	fprintf(script, "add table netdev hawser_lab\nadd chain netdev hawser_lab %s_next\n", name);
	fprintf(script, "add chain netdev hawser_lab %s_in", name);
	fprintf(script, " { type filter hook ingress device %s priority 0; }\n",
		lab_cable_end(host));
	fprintf(script, "flush chain netdev hawser_lab %s_in\n", name);
	fprintf(script, "flush chain netdev hawser_lab %s_next\n", name);
	fprintf(script, "add rule netdev hawser_lab %s_next numgen inc mod %u < %u drop\n", name,
		UINT32_MAX, count);
	if (lab.roce) {
		match_mad(script, type, format("udp dport %d", ROCE_PORT), "th", UDP_SIZE);
	} else {
		match_ib_mad(script, type, SHCA_LRH_NEXT_BTH, 0);
		match_ib_mad(script, type, SHCA_LRH_NEXT_GRH, SHCA_GRH_SIZE);
	}
	lab_run(host, script, WORDS("nft", "-f", "/proc/self/fd/0"));
}

/* As a driver does after a fatal error, this removes the adapter and adds it again. */
static void reset_adapter(int host)
{
	/* A failed adapter cannot leave its groups, and Linux 7.3 would try to for 12 s. */
	if (!lab.roce && !lab_try_set(host, "/sys/class/net/ib0/flags", "0"))
		usleep(RESET_STEP_US);
	lab_adapter_fail(host);
	usleep(RESET_STEP_US);
	lab_adapters_delete(host, host);
	lab_adapter_add(host);
}

static void clear(int host)
{
	json_object *old = faults_of(host);

	if (json_object_object_length(old) > has_value(old, "drops"))
		set_netem(host, no_faults());
	if (has_value(old, "drops"))
		lab_run(host, NULL, WORDS("nft", "add table netdev hawser_lab;",
					  "delete table netdev hawser_lab"));
	unlink(lab_file(file_of(host)));
}

/* An impairment is recorded before it is applied, so that clear() finds one that was cut short. */
static void apply(int host, const struct faults *wanted)
{
	json_object *all;

	if (wanted->clear)
		clear(host);
	all = faults_of(host);
	json_object_object_foreach(wanted->impairments, name, amount)
		json_object_object_add(all, name, json_object_get(amount));
	if (json_object_object_length(wanted->impairments)) {
		lab_write(file_of(host), json_text(all));
		set_netem(host, all);
	}
	for (size_t type = 0; type < ARRAY_SIZE(messages); type++) {
		if (!wanted->drops[type])
			continue;
		drop_next(host, type, wanted->drops[type]);
		put_number(all, "drops", true);
		lab_write(file_of(host), json_text(all));
	}
	if (wanted->reset)
		reset_adapter(host);
	if (wanted->cable)
		lab_run(LAB_FABRIC, NULL,
			WORDS("ip", "link", "set", lab_host_name(host), wanted->cable));
}

/* Whether the host's cable is good enough for a subnet manager's sweep. */
static bool is_sure_to_come_up(int host)
{
	for (size_t i = 0; i < ARRAY_SIZE(impairments); i++) {
		if (amount_of(faults_of(host), &impairments[i]) >
		    (is_time(&impairments[i]) ? HARMLESS_DELAY_MS : 0))
			return false;
	}
	return lab_is_plugged(host);
}

static void fault_hosts(int first, int last, const struct faults *faults)
{
	bool is_managed = lab.roce || lab_has_sm();

	for (int host = first; host <= last; host++)
		apply(host, faults);
	/* A new IPoIB interface has a new link address, and no neighbours. */
	lab_for_each_host(host) {
		if (faults->reset && !lab.roce)
			lab_set_neighbours(host, host >= first && host <= last ? 0 : first);
	}
	for (int host = first; host <= last && is_managed; host++) {
		if ((faults->cable || faults->reset) && is_sure_to_come_up(host))
			lab_await(lab_can_talk, host, "come back");
	}
}

static void fault_sm(char **words)
{
	bool restart = !strcasecmp(*words, "restart"), stop = !strcasecmp(*words, "stop");

	if (lab.roce)
		errx(EXIT_USAGE, "the lab '%s' is on RoCE, which has no subnet manager", lab.name);
	if (words[1] || !(restart || stop || !strcasecmp(*words, "start")))
		errx(EXIT_USAGE, "sm takes one of stop, start and restart");
	if (restart || stop)
		lab_kill(LAB_FABRIC, LAB_FABRIC, "opensm");
	if (!stop && !lab_has_sm())
		lab_start_sm();
}

static int fault(int argc, char **argv)
{
	struct faults faults;
	const char *target;
	int host;

	lab_next_option(argc, argv, "+hl:");
	if (argc - optind < 2)
		bad_usage();
	target = argv[optind];
	lab_lock();
	lab_open();
	if (!strcasecmp(target, "sm")) {
		fault_sm(argv + optind + 1);
		return EXIT_SUCCESS;
	}
	host = strcasecmp(target, "all") ? lab_parse_host(target) : 0;
	faults = parse_faults(argv + optind + 1);
	fault_hosts(host ?: 1, host ?: lab.hosts, &faults);
	return EXIT_SUCCESS;
}

const struct command lab_fault_command = {
	"lab fault", "[-l NAME] HOST|all|sm FAULT...",
	"Make a host, every host or the subnet manager fail. A host's faults are:\n"
	"  unplug, plug       pull its cable, and put it back\n"
	"  loss PERCENT       lose this share of its packets, each way\n"
	"  damage PERCENT     flip a bit in this share\n"
	"  delay TIME         delay each, as in 5ms\n"
	"  drop TYPE [COUNT]  lose the next CM message of this type that comes to it, as in drop req\n"
	"  reset              fail its adapter, remove it and add it again\n"
	"  clear              undo them all\n"
	"The subnet manager's are stop, start and restart.\n" LAB_OPTION_HELP,
	fault, .long_options = LAB_OPTIONS(),
};
