// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Selects records by filters such as "peer 192.0.2.0/24". A record must match them all. */
#include <arpa/inet.h>

#include "admin.h"
#include "uapi/cm_states.h"
#include "uapi/rds_states.h"

#define STATE_NAME(id)	#id,
#define RDS_STATE_NAME(id, name, text)	name,

/* Parses an IP address. Returns 0 for IPv6; 96 for IPv4, which is stored IPv4-mapped; or -1. */
static int parse_ip(const char *text, size_t length, uint8_t ip[16])
{
	char copy[INET6_ADDRSTRLEN] = "";

	if (length < sizeof(copy))
		memcpy(copy, text, length);
	if (inet_pton(AF_INET6, copy, ip))
		return 0;
	memcpy(ip, (const uint8_t[12]) { [10] = 0xff, 0xff }, 12);
	return inet_pton(AF_INET, copy, ip + 12) ? 96 : -1;
}

/* Whether the address in @text, which may end in a port, starts with the first @bits of @net. */
static bool is_in_prefix(const char *text, const uint8_t *net, int bits)
{
	uint8_t ip[16];

	text += *text == '[';
	if (parse_ip(text, strcspn(text, "]"), ip) < 0 &&
	    parse_ip(text, strcspn(text, ":"), ip) < 0)
		return false;
	return !memcmp(ip, net, bits / 8) &&
	       (bits == 128 || !((ip[bits / 8] ^ net[bits / 8]) >> (8 - bits % 8)));
}

static bool has_address(const char *text, const char *wanted)
{
	const char *slash = strchrnul(wanted, '/');
	uint8_t net[16];
	int before = parse_ip(wanted, slash - wanted, net);

	if (!strncasecmp(wanted, "lid:", 4))
		return parse_uint(wanted + 4, 1, 0xffff) ==
		       (strncmp(text, "lid:", 4) ? 0 : strtoul(text + 4, NULL, 10));
	if (before < 0)
		errx(EXIT_USAGE, "'%s' is not an IP address, a prefix or lid:N", wanted);
	return is_in_prefix(text, net,
			    *slash ? before + parse_uint(slash + 1, 0, 128 - before) : 128);
}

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

static bool filter_matches(json_object *record, const char *word, const char *wanted)
{
	const char *src = text_of(record, "src"), *dst = text_of(record, "dst");

	if (!strcasecmp(word, "dev"))
		return !strcmp(text_of(record, "dev"), wanted);
	if (!strcasecmp(word, "state"))
		return has_state(text_of(record, "state"), wanted);
	if (!strcasecmp(word, "peer"))
		return has_address(text_of(record, "peer"), wanted);
	if (!strcasecmp(word, "src"))
		return has_address(src, wanted);
	if (!strcasecmp(word, "dst"))
		return has_address(dst, wanted);
	if (!strcasecmp(word, "port"))
		return has_port(src, wanted) || has_port(dst, wanted);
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
