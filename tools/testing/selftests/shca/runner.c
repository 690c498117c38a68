// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Usage: PROGRAM DEVICE DEVICE. See ends.h. */
#include "ends.h"

static struct {
	const char *name;
	void (*run)(void);
} cases[96];
static size_t nr_cases;

void add_case(const char *name, void (*run)(void))
{
	CHECK(nr_cases < ARRAY_SIZE(cases));
	cases[nr_cases].name = name;
	cases[nr_cases++].run = run;
}

int main(int argc, char **argv)
{
	static uint8_t memory[2][BUFFER + 4096] __attribute__((__aligned__(4096)));
	char name[128];
	size_t i;

	setlinebuf(stdout);
	for (i = 0; i < nr_cases; i++)
		printf("%s%c", cases[i].name, "\n "[i + 1 < nr_cases]);
	while (argc == 3 && scanf("%127s", name) == 1) {
		for (i = 0; i < nr_cases && strcmp(cases[i].name, name); i++)
			;
		CHECK(i < nr_cases);
		params = default_params;
		end_open(&a, argv[1], memory[0] + 1000);
		end_open(&b, argv[2], memory[1] + 3000);
		cases[i].run();
		end_close(&a);
		end_close(&b);
		puts("ok");
	}
	return 0;
}
