// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Selects records by filters such as "peer 192.0.2.0/24". A record must match them all. */
#include "admin.h"
#include "uapi/cm_states.h"
#include "uapi/rds_states.h"

/* The kernel keeps this many bytes of the name of a process or a module. */
#define OWNER_NAME_MAX	15

#define STATE_NAME(id)	#id,
#define RDS_STATE_NAME(id, name, text)	name,

/* An IPv6 address that has a port is in brackets. */
static bool has_port(const char *text, const char *wanted)
{
	const char *colon = strchr(strchr(text, ']') ?: text, ':');

	return parse_uint(wanted, 1, 65535) ==
	       (colon && colon == strrchr(text, ':') ? strtoul(colon + 1, NULL, 10) : 0);
}

static bool has_state(const char *text, const char *wanted)
{
	static const char *const states[] = { CM_STATES(STATE_NAME) RDS_STATES(RDS_STATE_NAME) };
	char name[32];

	/* Accept req-sent for REQ_SENT, because ss spells states with dashes. */
	snprintf(name, sizeof(name), "%s", wanted);
	while (strchr(name, '-'))
		*strchr(name, '-') = '_';
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		if (!strcasecmp(name, states[i]))
			return !strcasecmp(name, text);
	}
	warnx("'%s' is not a state; there are:", wanted);
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		fprintf(stderr, "%s%c", states[i], i + 1 < ARRAY_SIZE(states) ? ' ' : '\n');
	exit(EXIT_USAGE);
}

static bool has_direction(json_object *record, const char *wanted)
{
	if (strcasecmp(wanted, "in") && strcasecmp(wanted, "out"))
		errx(EXIT_USAGE, "'%s' is not a direction; there are in and out", wanted);
	return !strcasecmp(text_of(record, "direction"), wanted);
}

/* Module names are the same with dashes as with underscores. */
static bool has_module(json_object *record, const char *wanted)
{
	const char *name = text_of(record, "kernel_module");
	size_t i = 0;

	while (name[i] && name[i] == (wanted[i] == '-' ? '_' : wanted[i]))
		i++;
	return !name[i] && (!wanted[i] || i == OWNER_NAME_MAX);
}

static bool has_owner(json_object *record, const char *wanted)
{
	if (has_value(record, "kernel_module"))
		return has_module(record, wanted);
	return (has_value(record, "pid") && !strcmp(text_of(record, "pid"), wanted)) ||
	       (has_value(record, "process") &&
		!strncmp(text_of(record, "process"), wanted, OWNER_NAME_MAX));
}

/* Whether the value of @key is the number @wanted, which is hexadecimal with or without 0x. */
static bool has_hex(json_object *record, const char *key, const char *wanted, const char *what)
{
	char *end;
	uint64_t number = strtoull(wanted, &end, 16);

	if (end == wanted || *end)
		errx(EXIT_USAGE, "'%s' is not %s", wanted, what);
	return has_value(record, key) && strtoull(text_of(record, key), NULL, 16) == number;
}

static bool has_service(json_object *record, const char *wanted)
{
	for (const struct service *service = services; service->name; service++) {
		if (!strcasecmp(service->name, wanted))
			return !strcmp(text_of(record, "service_name"), service->name);
	}
	return has_hex(record, "service", wanted, "a service ID, or a name such as SRP or IPoIB");
}

static bool filter_matches(json_object *record, const char *word, const char *wanted)
{
	const char *src = text_of(record, "src"), *dst = text_of(record, "dst");

	if (!strcasecmp(word, "dev"))
		return !strcmp(text_of(record, "dev"), wanted);
	if (!strcasecmp(word, "state"))
		return has_state(text_of(record, "state"), wanted);
	if (!strcasecmp(word, "peer"))
		return peer_is(record, wanted);
	if (!strcasecmp(word, "src"))
		return endpoint_is(src, wanted);
	if (!strcasecmp(word, "dst"))
		return endpoint_is(dst, wanted);
	if (!strcasecmp(word, "port"))
		return has_port(src, wanted) || has_port(dst, wanted);
	if (!strcasecmp(word, "dir"))
		return has_direction(record, wanted);
	if (!strcasecmp(word, "owner"))
		return has_owner(record, wanted);
	if (!strcasecmp(word, "service"))
		return has_service(record, wanted);
	if (!strcasecmp(word, "id"))
		return has_hex(record, "local_id", wanted, "a local ID, such as 0x1a2b3c4d");
	warnx("'%s' is not a filter", word);
	bad_usage();
}

/* Whether @record matches every filter. If it is NULL, this only checks the filters' syntax. */
bool filter_passes(json_object *record, char **words)
{
	bool passes = true;

	for (; *words; words += 2) {
		if (!words[1]) {
			warnx("'%s' is not a filter with its value", *words);
			bad_usage();
		}
		passes &= filter_matches(record, words[0], words[1]);
	}
	return passes;
}

bool filter_has(char **words, const char *word)
{
	for (; *words; words += 2) {
		if (!strcasecmp(*words, word))
			return true;
	}
	return false;
}
