// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's arithmetic and its table of opcodes, against the specification's. */
#include "check.h"
#include "shca/wire.h"

static void each_opcode_has_its_headers(void)
{
	/* The bytes after the BTH of RC's opcodes. */
	static const int sizes[32] = { 0, 0, 0, 4, 0, 4, 16, 0, 0, 4, 16, 20, 16, 4, 0, 4, 4, 4, 12,
				       28, 28, -1, 4, 4, -1, -1, -1, -1, 20, 24, -1, -1 };

	for (int opcode = 0; opcode < 256; opcode++) {
		int code = opcode % 32, size = opcode < 0x2c ? sizes[code] : -1;
		u8 bytes[SHCA_MAX_HEADERS] = { opcode };
		struct shca_hdr hdr;

		if (opcode == 0x64 || opcode == 0x65)
			size = 8 + sizes[code];
		/* Of XRC's, all but the responses have an XRCETH. */
		if (opcode / 32 == 5 && sizes[code] >= 0)
			size = sizes[code] + (code < 0x0d || code > 0x12 ? 4 : 0);
		if (size < 0) {
			EQUAL(shca_hdr_parse(&hdr, bytes, sizeof(bytes)),
			      opcode == 0x80 || opcode == 0x81 ? SHCA_RX_CNP : SHCA_BAD_OPCODE);
			continue;
		}
		EQUAL(shca_hdr_parse(&hdr, bytes, SHCA_BTH_SIZE + size - 4), SHCA_BAD_LENGTH);
		EQUAL(shca_hdr_parse(&hdr, bytes, SHCA_BTH_SIZE + size), SHCA_OK);
		EQUAL(hdr.length, 0);
	}
}

static void psns_wrap_and_count(void)
{
	EQUAL(shca_psn_extend(2, 0x01fffffe), 0x02000002);
	EQUAL(shca_psn_extend(0xfffffe, 2), 0xfffffffe);
	EQUAL(shca_psn_count(0, 8), 1);
	EQUAL(shca_psn_count(257, 8), 2);
	EQUAL(shca_psn_count(SHCA_MAX_MESSAGE, 8), 1 << 23);
}

static void rnr_delays(void)
{
	static const u32 us[] = { 655360, 10, 20, 30, 40, 60, 80, 120, [12] = 640, [31] = 491520 };

	for (size_t code = 0; code < ARRAY_SIZE(us); code++)
		CHECK(!us[code] || shca_rnr_delay_us(code) == us[code]);
}

static void p_keys_need_one_full_member(void)
{
	CHECK(shca_pkey_match(0x8001, 0x0001) && shca_pkey_match(0xffff, 0xffff));
	CHECK(!shca_pkey_match(0x0001, 0x0001) && !shca_pkey_match(0x8001, 0x8002));
	CHECK(!shca_pkey_match(0x8000, 0x8000));
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(each_opcode_has_its_headers),
		CASE(psns_wrap_and_count),
		CASE(rnr_delays),
		CASE(p_keys_need_one_full_member),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
