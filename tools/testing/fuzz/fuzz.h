/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A fuzz target. libFuzzer and AFL++ need only the first function; mutate.c needs all. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stddef.h>
#include <stdint.h>

#define FUZZ_MAX	1040

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Make a plausible input in FUZZ_MAX bytes of zeroes, and return its size. */
size_t fuzz_seed(uint8_t *bytes, unsigned int number);

/* How often an input got past all checks. */
unsigned long fuzz_accepted __attribute__((__weak__));

#endif
