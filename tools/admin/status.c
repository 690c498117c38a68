// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* hawser status. */
#include <libkmod.h>

#include "admin.h"

static const char *const modules[] = { "ib_cm", "rdma_cm", "ib_ipoib", "rds", "rds_rdma", "rds_tcp",
				       "rdma_shca" };

/* Whose the module is that modprobe would load, or NULL. */
static const char *next_load(struct kmod_ctx *kmod, const char *name)
{
	struct kmod_list *fields = NULL, *field;
	struct kmod_module *module;
	const char *whose = NULL;

	if (kmod_module_new_from_name(kmod, name, &module))
		errx(EXIT_FAILURE, "out of memory");
	if (kmod_module_get_info(module, &fields) > 0)
		whose = "stock";
	kmod_list_foreach(field, fields) {
		if (!strcmp(kmod_module_info_get_key(field), "hawser"))
			whose = "hawser";
	}
	kmod_module_info_free_list(fields);
	kmod_module_unref(module);
	return whose;
}

static json_object *find_modules(void)
{
	json_object *table = made(json_object_new_array());
	struct kmod_ctx *kmod = kmod_new(NULL, NULL);

	if (!kmod)
		errx(EXIT_FAILURE, "out of memory");
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		json_object *record = table_add(table);

		put_text(record, "module", modules[i]);
		put_text(record, "loaded",
			 is_ours(modules[i]) ? "hawser" : is_loaded(modules[i]) ? "stock" : NULL);
		put_text(record, "modprobe", next_load(kmod, modules[i]));
	}
	kmod_unref(kmod);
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
