// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser status": shows whether each module is ours or stock, and the state of each port. */
#include "admin.h"

json_object *find_modules(void)
{
	json_object *table = check_alloc(json_object_new_array());

	for (size_t i = 0; i < NR_MODULES; i++) {
		const char *name = our_modules[i], *version = installed_version(name);
		json_object *record = table_add(table);

		put_text(record, "module", name);
		put_text(record, "loaded",
			 is_ours(name) ? "hawser" : is_loaded(name) ? "stock" : NULL);
		put_text(record, "modprobe", !version ? NULL : *version ? "hawser" : "stock");
		put_text(record, "why", why_not_ours(name));
	}
	return table;
}

/* Turns "4: ACTIVE" into "ACTIVE". */
static const char *without_number(const char *text)
{
	return text ? text + strspn(text, "0123456789: ") : NULL;
}

json_object *find_ports(void)
{
	json_object *table = check_alloc(json_object_new_array());
	char device[64];
	unsigned int number;
	glob_t ports;

	find_paths(ADAPTERS "/*/ports/*", &ports);
	for (size_t i = 0; i < ports.gl_pathc; i++) {
		const char *port = ports.gl_pathv[i];
		json_object *record;

		if (sscanf(port, ADAPTERS "/%63[^/]/ports/%u", device, &number) != 2)
			continue;
		record = table_add(table);
		put_text(record, "dev", device);
		put_number(record, "port", number);
		put_text(record, "link", read_line("%s/link_layer", port));
		put_text(record, "state", without_number(read_line("%s/state", port)));
		put_text(record, "physical", without_number(read_line("%s/phys_state", port)));
		put_text(record, "netdev", read_line("%s/gid_attrs/ndevs/0", port));
		put_number(record, "lid", strtoul(read_line("%s/lid", port) ?: "", NULL, 0));
		put_number(record, "sm_lid", strtoul(read_line("%s/sm_lid", port) ?: "", NULL, 0));
		put_text(record, "rate", read_line("%s/rate", port));
	}
	globfree(&ports);
	return table;
}

static void end_line(const char *why)
{
	fputs(": ", stdout);
	print_sanitized(why);
	puts(".");
}

/* Consecutive modules with the same reason are printed on one line. */
static void print_why_not_ours(json_object *table)
{
	const char *last = NULL;

	for_each_record(record, table) {
		const char *why = json_object_get_string(json_object_object_get(record, "why"));

		if (last && (!why || strcmp(why, last))) {
			end_line(last);
			last = NULL;
		}
		if (why)
			printf("%s%s", last ? ", " : "Not Hawser's ", text_of(record, "module"));
		last = why;
	}
	if (last)
		end_line(last);
}

static void print_advice(json_object *table, json_object *ports)
{
	print_why_not_ours(table);
	for_each_record(record, table) {
		const char *name = text_of(record, "module");

		if (is_outdated(name))
			printf("Another release of our %s is still loaded: reboot%s.\n", name,
			       strcmp(name, "rdma_shca") ? ", or run hawser switch" : "");
		else if (is_loaded(name) && !is_ours(name) && !why_not_ours(name))
			printf("Stock's %s is still loaded: reboot, or run hawser switch.\n", name);
	}
	for_each_record(record, ports) {
		if (strcmp(text_of(record, "state"), "INIT"))
			continue;
		print_sanitized(text_of(record, "dev"));
		puts(" waits for a subnet manager.");
	}
}

static int status(int argc, char **argv)
{
	json_object *all = check_alloc(json_object_new_object()), *table, *ports;

	next_option(argc, argv, "h");
	if (optind != argc)
		bad_usage();
	table = find_modules();
	ports = find_ports();
	json_object_object_add(all, "modules", table);
	json_object_object_add(all, "ports", ports);
	if (print_json(all))
		return EXIT_SUCCESS;
	print_columns(table, COLUMNS("module", "loaded", "modprobe"));
	putchar('\n');
	if (json_object_array_length(ports))
		print_columns(ports, COLUMNS("dev", "port", "link", "state", "physical", "netdev",
					     "lid", "sm_lid", "rate"));
	else
		puts("There is no RDMA adapter.");
	print_advice(table, ports);
	return EXIT_SUCCESS;
}

const struct command status_command = {
	"status", "",
	"Whose each module is, as loaded and as modprobe would load it, and if not ours, why;\n"
	"and the adapters' ports.\n",
	status, .has_json = true,
};
