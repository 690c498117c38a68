/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Cases and checks, reported as TAP. A failed check fails its case, which goes on. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>

struct test_case {
	const char *name;
	void (*run)(void);
};

#define CASE(function)	{ #function, function }

static unsigned int checks_failed;

static inline bool check_that(bool holds, const char *text, int line)
{
	if (!holds) {
		printf("# line %d: %s\n", line, text);
		checks_failed++;
	}
	return holds;
}

static inline void check_equal(long long actual, long long expected, const char *text, int line)
{
	if (!check_that(actual == expected, text, line))
		printf("#   is %lld, expected %lld\n", actual, expected);
}

#define CHECK(condition)	check_that(condition, #condition, __LINE__)
#define EQUAL(actual, expected)	check_equal(actual, expected, #actual, __LINE__)

static inline int run_cases(const struct test_case *cases, size_t count)
{
	size_t i;

	printf("TAP version 13\n1..%zu\n", count);
	for (i = 0; i < count; i++) {
		unsigned int before = checks_failed;

		cases[i].run();
		printf("%sok %zu %s\n", checks_failed == before ? "" : "not ", i + 1,
		       cases[i].name);
		fflush(stdout);
	}
	return !!checks_failed;
}

#endif
