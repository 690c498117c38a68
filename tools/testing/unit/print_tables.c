// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* print_tables DIRECTORY: write the manual's pages that come from the modules' tables. */
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "markdown.h"
#include "print_states.h"
#include "shca/counters.h"
#include "uapi/cma_reasons.h"
#include "uapi/ipoib_reasons.h"
#include "uapi/rds_reasons.h"

static void print_title(const char *title, const char *source, const char *module)
{
	printf("# %s\n\n`make docs` prints this page from `%s`.\n", title, source);
	printf("[%s-operating.md](../admin/%s-operating.md) says where these names show.\n",
	       module, module);
}

static void print_cm_reasons(void)
{
	static const struct row cm[] = { CM_REASONS(NAME_ROW) };
	static const struct row cma[] = { CMA_REASONS(NAME_ROW) };

	print_title("Why a CM message was dropped or a connection failed",
		    "include/uapi/cm_reasons.h", "cm");
	PRINT_ROWS("Reason", cm);
	puts("\n`rdma_cm` adds these when it loads, from `include/uapi/cma_reasons.h`:");
	PRINT_ROWS("Reason", cma);
}

static void print_ipoib_reasons(void)
{
	static const struct row reasons[] = { IPOIB_REASONS(NAME_ROW) };

	print_title("Why IPoIB dropped a packet or ended a connection",
		    "include/uapi/ipoib_reasons.h", "ipoib");
	PRINT_ROWS("Reason", reasons);
}

static void print_rds_reasons(void)
{
	static const struct row reasons[] = { RDS_REASONS(NAME_ROW) };

	print_title("Why RDS dropped a connection or refused a request",
		    "include/uapi/rds_reasons.h", "rds");
	PRINT_ROWS("Reason", reasons);
}

static void print_shca_counters(void)
{
	static const struct row counters[] = { SHCA_COUNTERS(NAME_ROW) };

	print_title("The software adapter's counters",
		    "drivers/infiniband/shca/counters.h", "shca");
	PRINT_ROWS("Counter", counters);
}

static const struct {
	const char *name;
	void (*print)(void);
} pages[] = {
	{ "cm-reasons.md", print_cm_reasons },
	{ "cm-states.md", print_cm_states },
	{ "cma-states.md", print_cma_states },
	{ "ipoib-reasons.md", print_ipoib_reasons },
	{ "ipoib-states.md", print_ipoib_states },
	{ "rds-reasons.md", print_rds_reasons },
	{ "rds-states.md", print_rds_states },
	{ "shca-counters.md", print_shca_counters },
	{ "shca-states.md", print_shca_states },
};

int main(int argc, char **argv)
{
	if (argc != 2 || chdir(argv[1]))
		errx(2, "give the directory to write to");
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		if (!freopen(pages[i].name, "w", stdout))
			err(1, "%s", pages[i].name);
		pages[i].print();
	}
	return fclose(stdout) ? 1 : 0;
}
