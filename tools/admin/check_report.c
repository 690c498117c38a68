// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints the host's description and the rows of "hawser check", and picks its exit status. */
#include <sys/utsname.h>

#include "check.h"
#include "uapi/hawser_version.h"

#define EXIT_SKIPPED	3

static const char *const results[] = {
	[PASSED] = "passed", [FAILED] = "failed", [SKIPPED] = "skipped",
};

json_object *describe_host(json_object *ports)
{
	json_object *host = check_alloc(json_object_new_object()), *modules = find_modules();
	struct utsname kernel;

	uname(&kernel);
	put_text(host, "hawser", HAWSER_VERSION);
	put_text(host, "kernel", kernel.release);
	put_text(host, "machine", kernel.machine);
	put_text(host, "kernel_build", kernel.version);
	for_each_record(module, modules)
		put_text(module, "version",
			 read_line("/sys/module/%s/version", text_of(module, "module")));
	json_object_object_add(host, "modules", modules);
	json_object_object_add(host, "ports", ports);
	return host;
}

static void print_modules(json_object *host, const char *title, const char *loaded)
{
	bool any = false;

	printf("%-12s", title);
	for_each_record(module, json_object_object_get(host, "modules")) {
		const char *version = text_of(module, "version");

		if (strcmp(text_of(module, "loaded"), loaded))
			continue;
		printf("%s%s", any ? ", " : "", text_of(module, "module"));
		if (!strcmp(loaded, "hawser") && strcmp(version, HAWSER_VERSION))
			printf(" (release %s)", version);
		any = true;
	}
	puts(any ? "" : "none");
}

void print_host(json_object *host)
{
	printf("%-12shawser %s\n", "Command:", text_of(host, "hawser"));
	printf("%-12s%s %s %s\n", "Kernel:", text_of(host, "kernel"), text_of(host, "machine"),
	       text_of(host, "kernel_build"));
	print_modules(host, "Hawser's:", "hawser");
	print_modules(host, "Stock:", "stock");
	print_modules(host, "Not loaded:", "-");
	putchar('\n');
	print_columns(json_object_object_get(host, "ports"),
		      COLUMNS("dev", "port", "driver", "firmware", "pci_id", "link", "state",
			      "netdev", "address"));
	putchar('\n');
}

static void copy_key(json_object *to, json_object *from, const char *key)
{
	json_object_object_add(to, key, json_object_get(json_object_object_get(from, key)));
}

/*
 * Adds a row for each check of the job's suite. Those after one that did not pass have not run.
 * @port is NULL if the route leads to none.
 */
void add_rows(json_object *rows, json_object *port, const struct job *done)
{
	const struct check *checks = suites[done->suite];

	for (unsigned int i = 0; checks[i].name; i++) {
		enum verdict verdict = i < done->passed ? PASSED :
				       i == done->passed ? done->verdict : SKIPPED;
		const char *text = verdict == PASSED ? done->details[i] : done->why;
		json_object *row = table_add(rows);
		char longer[sizeof(done->why) + sizeof(done->hint) + 2];

		if (verdict == SKIPPED && done->verdict == FAILED) {
			snprintf(longer, sizeof(longer), "%s failed", checks[done->passed].name);
			text = longer;
		} else if (verdict == FAILED && *done->hint) {
			snprintf(longer, sizeof(longer), "%s; %s", done->why, done->hint);
			text = longer;
		}
		copy_key(row, port, "dev");
		copy_key(row, port, "port");
		put_text(row, "check", checks[i].name);
		put_text(row, "result", results[verdict]);
		put_text(row, "detail", text);
	}
}

static unsigned int count_rows(json_object *rows, enum verdict verdict)
{
	unsigned int count = 0;

	for_each_record(row, rows)
		count += !strcmp(text_of(row, "result"), results[verdict]);
	return count;
}

static const char *first_failure(json_object *rows)
{
	for_each_record(row, rows)
		if (!strcmp(text_of(row, "result"), results[FAILED]))
			return text_of(row, "check");
	return NULL;
}

/* Returns the exit status. @peer is NULL if the host was checked against itself. */
int report(json_object *host, json_object *rows, const char *peer)
{
	unsigned int failed = count_rows(rows, FAILED), skipped = count_rows(rows, SKIPPED);

	put_text(host, "peer", peer);
	put_text(host, "first_failure", first_failure(rows));
	json_object_object_add(host, "checks", rows);
	if (!print_json(host)) {
		print_host(host);
		print_columns(rows, COLUMNS("dev", "port", "check", "result", "detail"));
		printf("\n%u passed, %u failed, %u skipped, against %s.\n",
		       count_rows(rows, PASSED), failed, skipped, peer ?: "this host itself");
		if (failed)
			printf("The first step that fails is %s.\n", first_failure(rows));
		if (failed && is_ours("ib_cm"))
			puts("hawser why and dmesg may say more, at either end.");
	}
	return failed ? EXIT_FAILURE : skipped ? EXIT_SKIPPED : EXIT_SUCCESS;
}
