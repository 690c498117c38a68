// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* hawser status. */
#include <sys/utsname.h>

#include "admin.h"

static const char *const modules[] = { "ib_cm", "rdma_cm", "ib_ipoib", "rds", "rds_rdma", "rds_tcp",
				       "rdma_shca" };

/* depmod lists only the one of each name that modprobe would load. Ours are in updates/. */
static void add_next_load(json_object *table)
{
	char *line = NULL, *path, *name;
	struct utsname system;
	size_t room = 0;
	FILE *file;

	if (uname(&system) || asprintf(&path, "/lib/modules/%s/modules.dep", system.release) < 0)
		err(EXIT_FAILURE, "cannot name the kernel");
	file = fopen(path, "r");
	while (file && getline(&line, &room, file) > 0) {
		line[strcspn(line, ":")] = 0;
		name = basename(line);
		name[strcspn(name, ".")] = 0;
		for_each_record(record, table) {
			if (!strcmp(name, text_of(record, "module")))
				put_text(record, "modprobe",
					 strncmp(line, "updates/", 8) ? "stock" : "hawser");
		}
	}
	if (file)
		fclose(file);
	free(line);
	free(path);
}

static json_object *find_modules(void)
{
	json_object *table = made(json_object_new_array());

	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		json_object *record = table_add(table);

		put_text(record, "module", modules[i]);
		put_text(record, "loaded",
			 is_ours(modules[i]) ? "hawser" : is_loaded(modules[i]) ? "stock" : NULL);
		put_text(record, "modprobe", NULL);
	}
	add_next_load(table);
	return table;
}

/* As in "4: ACTIVE". */
static const char *without_number(const char *text)
{
	return text ? text + strspn(text, "0123456789: ") : NULL;
}

static json_object *find_ports(void)
{
	json_object *table = made(json_object_new_array());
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

static void advise(json_object *table, json_object *ports)
{
	for_each_record(record, table) {
		if (!strcmp(text_of(record, "loaded"), "stock") &&
		    !strcmp(text_of(record, "modprobe"), "hawser"))
			printf("Stock's %s is still loaded: reboot, or switch as hawser(1) says.\n",
			       text_of(record, "module"));
	}
	for_each_record(record, ports) {
		if (strcmp(text_of(record, "state"), "INIT"))
			continue;
		print_plainly(text_of(record, "dev"));
		puts(" waits for a subnet manager.");
	}
}

static int status(int argc, char **argv)
{
	json_object *all = made(json_object_new_object()), *table, *ports;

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
	advise(table, ports);
	return EXIT_SUCCESS;
}

const struct command status_command = {
	"status", "",
	"Whose each module is, as loaded and as modprobe would load it; and the adapters' ports.\n",
	status, .has_json = true,
};
