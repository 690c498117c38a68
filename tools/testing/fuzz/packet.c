// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's parsers. What they accept must lie within the input, and build back the same. */
#include <stdlib.h>

#include "fuzz.h"
#include "shca/wire.h"

/* Each parser gets no more than it may read, so that ASan sees any step beyond. */
static u8 *copy_prefix(const u8 *bytes, size_t size, size_t limit)
{
	return memcpy(malloc(min(size, limit)), bytes, min(size, limit));
}

static bool check_transport(const u8 *bytes, u32 size)
{
	u8 *headers = copy_prefix(bytes, size, SHCA_MAX_HEADERS), built[SHCA_MAX_HEADERS];
	struct shca_hdr hdr, again;
	bool good = !shca_hdr_parse(&hdr, headers, size);

	free(headers);
	if (!good)
		return false;
	assert(shca_hdr_len(&hdr) <= SHCA_MAX_HEADERS && shca_transport_len(&hdr) == size);
	shca_hdr_build(&hdr, built);
	assert(built[0] == bytes[0] && !shca_hdr_parse(&again, built, size));
	assert(again.qpn == hdr.qpn && again.psn == hdr.psn && again.length == hdr.length &&
	       again.addr == hdr.addr && again.operand == hdr.operand && again.imm == hdr.imm &&
	       again.srqn == hdr.srqn);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	u8 *headers = copy_prefix(bytes, size, SHCA_MAX_LINK_HEADERS);
	struct shca_path path;
	bool vl15, good;
	u32 length;

	good = !shca_link_hdr_parse(&path, &vl15, &length, headers, size);
	free(headers);
	if (good) {
		assert(shca_link_hdr_len(&path) + length + SHCA_ICRC_SIZE + SHCA_VCRC_SIZE <= size);
		fuzz_accepted += check_transport(bytes + shca_link_hdr_len(&path), length);
	}
	fuzz_accepted += check_transport(bytes, size);
	return 0;
}

size_t fuzz_seed(uint8_t *bytes, unsigned int number)
{
	struct shca_path path = { .global = number & 1 };
	u32 length = 4 * (number / 2 % 20), at = number % 3 ? shca_link_hdr_len(&path) : 0;

	if (at)
		shca_link_hdr_build(&path, false, length, bytes);
	bytes[at] = number / 40 % 192;
	return at + length + (at ? SHCA_ICRC_SIZE + SHCA_VCRC_SIZE : 0);
}
