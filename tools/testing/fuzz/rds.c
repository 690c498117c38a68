// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RDS's parsers. What they accept must be within the limits, and build back the same. */
#include <stdlib.h>

#include "fuzz.h"
#include "rds/rdma/private_data.h"
#include "rds/wire.h"

static void header(const u8 *bytes)
{
	struct rds_header raw;
	struct rds_head head, again;

	memcpy(&raw, bytes, sizeof(raw));
	if (rds_header_get(&head, &raw))
		return;
	assert(head.length <= RDS_MAX_MESSAGE);
	assert(!(head.flags & RDS_FLAG_MAP) || head.length == RDS_MAP_BYTES);
	rds_header_put(&raw, &head);
	rds_header_seal(&raw, head.cookie);
	assert(rds_header_is_intact(&raw) && !rds_header_get(&again, &raw));
	assert(again.cookie == head.cookie && again.flags == head.flags);
	if (!head.cookie && !head.used_key)
		assert(again.hold == head.hold);
	if (again.paths)
		assert(again.generation == head.generation && again.indexed == head.indexed);
	assert(!rds_fragment_check(&head, &again, 0, min(head.length, 4096U), 4096));
	fuzz_accepted++;
}

/* It gets no more than it may read, so that ASan sees any step beyond. */
static void terms(const u8 *bytes, size_t size, bool ipv6)
{
	u8 *exact = memcpy(malloc(size), bytes, size), built[RDS_TERMS_MAX];
	struct rds_terms got, again;

	if (!rds_terms_get(&got, exact, size, ipv6)) {
		assert(!rds_terms_grant(&got) || rds_terms_grant(&got) >= RDS_VERSION_3_1);
		assert(!rds_terms_get(&again, built, rds_terms_put(built, &got, ipv6), ipv6));
		again.minors = got.minors;
		assert(!memcmp(&again, &got, offsetof(struct rds_terms, tos)));
		assert(again.attempt.number == got.attempt.number);
		assert(again.attempt.epoch == got.attempt.epoch);
	}
	free(exact);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size >= sizeof(struct rds_header))
		header(bytes);
	terms(bytes, size, false);
	terms(bytes, size, true);
	return 0;
}

size_t fuzz_seed(uint8_t *bytes, unsigned int number)
{
	struct rds_terms offer = { .version = RDS_VERSION_3_1, .attempt = { number, number } };
	struct rds_head head = { number, number % 9000, .cookie = number & 2, .hold = number & 4,
				 .generation = number, .paths = 8, .indexed = number & 8 };

	if (number & 1)
		return rds_terms_put(bytes, &offer, number & 2);
	rds_header_put((struct rds_header *)bytes, &head);
	return sizeof(struct rds_header);
}
