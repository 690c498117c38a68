// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checking and decoding. The scripted peer checks each field's place against the specification. */
#include <errno.h>
#include <stdlib.h>

#include "check.h"
#include "wire.h"

static void private_data_fits_or_is_refused(void)
{
	static const u8 sizes[CM_NR_TYPES] = {
		92, 222, 148, 196, 224, 220, 224, 216, 136, 168, 148
	};
	union cm_mad mad;
	u8 data[255];

	memset(data, 0x5a, sizeof(data));
	for (int type = 0; type < CM_NR_TYPES; type++) {
		EQUAL(cm_wire_start(&mad, type, data, sizes[type] + 1), -EINVAL);
		EQUAL(cm_wire_start(&mad, type, data, sizes[type]), 0);
		EQUAL(cm_wire_type(&mad), type);
		EQUAL(((u8 *)&mad)[255], 0x5a);
		EQUAL(((u8 *)&mad)[255 - sizes[type]], 0);
		EQUAL(cm_wire_check(&mad, 256), CM_WHY_NONE);
		EQUAL(cm_wire_check(&mad, 255), CM_WHY_SHORT_MAD);
	}
}

static void checked_messages_stay_in_bounds(void)
{
	struct ib_cm_sidr_rep_event_param sidr;
	struct ib_cm_rej_event_param rej;
	unsigned int accepted = 0;
	union cm_mad mad;

	srandom(1);
	for (int round = 0; round < 50000; round++) {
		for (size_t i = 0; i < sizeof(mad); i++)
			((u8 *)&mad)[i] = random();
		mad.hdr.attr_id = cpu_to_be16(0xe + round % 16);
		if (cm_wire_check(&mad, sizeof(mad)))
			continue;

		accepted++;
		CHECK(cm_wire_type(&mad) < CM_NR_TYPES);
		if (cm_wire_type(&mad) == CM_REJ) {
			cm_wire_get_rej(&mad, &rej);
			CHECK(rej.ari + rej.ari_length <= cm_wire_private(&mad));
		} else if (cm_wire_type(&mad) == CM_SIDR_REP) {
			cm_wire_get_sidr_rep(&mad, &sidr);
			CHECK(sidr.info + sidr.info_len <= cm_wire_private(&mad));
		}
	}
	CHECK(accepted > 25000);
}

static void both_paths_survive_the_trip(void)
{
	struct ib_cm_req_param param = { .qp_type = IB_QPT_RC };
	struct cm_wire_req sent = {
		.primary = { .local_lid = 1, .flow_label = 0xfffff, .rate = 63, .ack_timeout = 31 },
		.alternate = { .local_lid = 2, .remote_gid.raw[15] = 3, .sl = 15 },
	};
	struct cm_wire_req got;
	union cm_mad mad;

	cm_wire_start(&mad, CM_REQ, NULL, 0);
	cm_wire_put_req(&mad, &param, &sent);
	cm_wire_get_req_paths(&mad, &got);
	EQUAL(got.primary.flow_label, 0xfffff);
	EQUAL(got.primary.rate, 63);
	EQUAL(got.primary.ack_timeout, 31);
	EQUAL(got.alternate.remote_gid.raw[15], 3);
	EQUAL(IBA_GET(CM_REQ_ALTERNATE_LOCAL_PORT_LID, &mad.req), 2);
	EQUAL(IBA_GET(CM_REQ_ALTERNATE_SL, &mad.req), 15);
}

static void a_refused_ping_is_a_pong(void)
{
	union cm_mad ping, pong;
	u32 cookie;

	cm_wire_make_ping(&ping, 0xfedcba98, cpu_to_be64(0x0002c90300a1b2c3));
	CHECK(cm_wire_is_ping(&ping));
	CHECK(!cm_wire_is_pong(&ping, &cookie));
	cm_wire_reject_request(&pong, &ping, IB_CM_REJ_INVALID_SERVICE_ID);
	CHECK(cm_wire_is_pong(&pong, &cookie));
	EQUAL(cookie, 0xfedcba98);
}

/* Change up to @most random bytes after the MAD's header, and one of its TID. */
static void vary(union cm_mad *mad, unsigned int most)
{
	for (unsigned int left = random() % (most + 1); left; left--)
		((u8 *)mad)[sizeof(mad->hdr) + random() % CM_BUNDLE_BYTES] = random();
	((u8 *)&mad->hdr.tid)[random() % sizeof(mad->hdr.tid)] = random();
}

static void a_bundle_gives_back_every_byte_of_what_fits(void)
{
	union cm_mad latest[CM_NR_TYPES], added[CM_BUNDLE_MAX], bundle, before, got;
	unsigned int fullest = 0;

	srandom(2);
	for (int round = 0; round < 3000; round++) {
		unsigned int count = 0;

		cm_wire_bundle_start(&bundle);
		for (int type = 0; type < CM_NR_TYPES; type++)
			cm_wire_start(&latest[type], type, NULL, 0);
		for (int tries = 0; tries < 40; tries++) {
			union cm_mad *mad = &latest[random() % CM_NR_TYPES];

			vary(mad, round % 3 ? 1 : round % 100);
			before = bundle;
			if (cm_wire_bundle_add(&bundle, mad))
				added[count++] = *mad;
			else
				CHECK(!memcmp(&before, &bundle, sizeof(bundle)));
		}
		EQUAL(cm_wire_bundle_count(&bundle), count);
		for (unsigned int i = 0; i < count; i++) {
			cm_wire_bundle_get(&bundle, i, &got);
			CHECK(!memcmp(&got, &added[i], sizeof(got)));
		}
		fullest = max(fullest, count);
	}
	EQUAL(fullest, CM_BUNDLE_MAX);
}

static void a_damaged_bundle_is_refused_or_holds_only_bundled_types(void)
{
	union cm_mad bundle, mad, empty;
	unsigned int refused = 0, taken = 0;

	srandom(3);
	for (int round = 0; round < 20000; round++) {
		cm_wire_bundle_start(&bundle);
		cm_wire_start(&mad, CM_REP, NULL, 0);
		do
			vary(&mad, 6);
		while (cm_wire_bundle_add(&bundle, &mad));
		vary(&bundle, 4);

		refused += !cm_wire_bundle_count(&bundle);
		for (unsigned int i = 0; i < cm_wire_bundle_count(&bundle); i++, taken++) {
			cm_wire_bundle_get(&bundle, i, &mad);
			CHECK(cm_type_can_be_bundled(cm_wire_type(&mad)));
			cm_wire_start(&empty, cm_wire_type(&mad), NULL, 0);
			CHECK(!memcmp(&mad, &empty, offsetof(struct ib_mad_hdr, tid)));
		}
	}
	CHECK(refused && taken);
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(private_data_fits_or_is_refused), CASE(checked_messages_stay_in_bounds),
		CASE(both_paths_survive_the_trip), CASE(a_refused_ping_is_a_pong),
		CASE(a_bundle_gives_back_every_byte_of_what_fits),
		CASE(a_damaged_bundle_is_refused_or_holds_only_bundled_types),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
