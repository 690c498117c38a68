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

int main(void)
{
	static const struct test_case cases[] = {
		CASE(private_data_fits_or_is_refused), CASE(checked_messages_stay_in_bounds),
		CASE(both_paths_survive_the_trip), CASE(a_refused_ping_is_a_pong),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
