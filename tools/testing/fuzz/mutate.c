// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs a fuzz target as a unit test, on its seeds with some bytes changed. With any argument it
 * writes seeds into the current directory instead.
 */
#include <stdlib.h>

#include "../unit/check.h"
#include "fuzz.h"

#ifndef INPUTS
#define INPUTS	300000
#endif
#define SEEDS	500

static void survives_mutated_input(void)
{
	for (unsigned int number = 0; number < INPUTS; number++) {
		uint8_t bytes[FUZZ_MAX] = {};
		size_t size = fuzz_seed(bytes, number);

		for (int changes = random() % 12; changes && size; changes--)
			bytes[random() % size] = random() >> random() % 31;
		LLVMFuzzerTestOneInput(bytes, random() % 8 ? size : random() % FUZZ_MAX);
	}
	CHECK(fuzz_accepted > INPUTS / 50 && fuzz_accepted < INPUTS);
}

static void write_seeds(void)
{
	for (unsigned int number = 0; number < SEEDS; number++) {
		uint8_t bytes[FUZZ_MAX] = {};
		size_t size = fuzz_seed(bytes, number);
		char name[16];
		FILE *file;

		snprintf(name, sizeof(name), "seed%u", number);
		file = fopen(name, "w");
		assert(file && fwrite(bytes, 1, size, file) == size && !fclose(file));
	}
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = { CASE(survives_mutated_input) };

	if (argc > 1) {
		write_seeds();
		return 0;
	}
	return run_cases(cases, ARRAY_SIZE(cases));
}
