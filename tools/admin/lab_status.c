// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* hawser lab status: the hosts of one lab or of all. */
#include "lab.h"

/* sysfs gives a port's state as in "4: ACTIVE". */
static const char *state_of(int host)
{
	const char *state = strchr(lab_port(host, "state"), ' ');

	return !lab_keeper(host) ? "GONE" : state ? state + 1 : "NO_ADAPTER";
}

static void add_host(json_object *table, int host)
{
	json_object *record = table_add(table);
	const char *faults = lab_describe_faults(host);
	unsigned long lid = strtoul(lab_port(host, "lid"), NULL, 0);

	put_text(record, "lab", lab.name);
	put_text(record, "host", lab_host_name(host));
	put_text(record, "address", host ? format(LAB_NETWORK "%d", host) : NULL);
	put_text(record, "dev", lab_adapter_name(host));
	put_text(record, "link", lab.roce ? "RoCE" : "InfiniBand");
	put_text(record, "profile", lab.profile);
	put_text(record, "state", state_of(host));
	if (lid)
		put_number(record, "lid", lid);
	else
		put_text(record, "lid", NULL);
	put_text(record, "faults", *faults ? faults : NULL);
	put_number(record, "pid", lab_keeper(host));
}

static int status(int argc, char **argv)
{
	json_object *table = check_alloc(json_object_new_array());
	bool is_named = false;
	glob_t paths;

	while (next_option(argc, argv, "hl:") >= 0) {
		lab.name = optarg;
		is_named = true;
	}
	if (optind != argc)
		bad_usage();
	lab_settle_name();
	if (is_named && !lab_load())
		errx(EXIT_FAILURE, "there is no lab '%s'", lab.name);
	find_paths(format(LABS "/%s", is_named ? lab.name : "*"), &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		lab.name = basename(paths.gl_pathv[i]);
		if (!lab_load())
			continue;
		lab_for_each_host(host)
			add_host(table, host);
		if (!lab.roce)
			add_host(table, LAB_FABRIC);
	}
	if (print_json(table))
		return EXIT_SUCCESS;
	if (json_object_array_length(table))
		print_columns(table, COLUMNS("lab", "host", "address", "dev", "link", "state",
					     "lid", "faults"));
	else
		puts("There is no lab.");
	return EXIT_SUCCESS;
}

const struct command lab_status_command = {
	"lab status", "[-l NAME]",
	"The hosts of every lab, with their ports and faults. sm is the subnet manager's node.\n"
	"  -l NAME     only this lab\n",
	status, .has_json = true, .long_options = LAB_OPTIONS(),
};
