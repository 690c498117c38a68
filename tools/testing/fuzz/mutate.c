// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs a fuzz target as a unit test, on its seeds with some bytes changed. */
#include <stdlib.h>

#include "../unit/check.h"
#include "fuzz.h"

#define INPUTS	300000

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

int main(void)
{
	static const struct test_case cases[] = { CASE(survives_mutated_input) };

	return run_cases(cases, ARRAY_SIZE(cases));
}
