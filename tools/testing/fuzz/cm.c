// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * All of ib_cm's receiving, in the simulator. An input is a series of steps, each a byte of
 * choices and a MAD. The consumer has a listener, two requests under way, and what it is offered.
 */
#include "../sim/fabric.h"
#include "fuzz.h"

#define IDS	8

struct step {
	u8 addressee : 3;
	u8 addressed : 1;
	u8 pause : 2;
	u8 consumer : 2;
	union cm_mad mad;
} __attribute__((__packed__));

enum { RESPONDS, WAITS, DISCONNECTS, DESTROYS };

static struct ib_cm_id *ids[IDS];
static int consumer;

static int on_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	int slot = 0;

	fuzz_accepted += event->event == IB_CM_REP_RECEIVED;
	if (event->event == IB_CM_REJ_RECEIVED)
		kfree(kmemdup(event->param.rej_rcvd.ari, event->param.rej_rcvd.ari_length, 0));
	if (event->event == IB_CM_SIDR_REP_RECEIVED)
		kfree(kmemdup(event->param.sidr_rep_rcvd.info, event->param.sidr_rep_rcvd.info_len,
			      0));
	while (slot < IDS && ids[slot] != (id->context ? id : NULL))
		slot++;
	if (slot == IDS)
		return -ENOMEM;
	id->context = ids;
	ids[slot] = consumer == DESTROYS ? NULL : id;
	if (consumer == WAITS)
		ib_prepare_cm_mra(id);
	if (consumer == WAITS || consumer == DESTROYS)
		return consumer == DESTROYS;
	ib_send_cm_rep(id, &(struct ib_cm_rep_param) { .qp_num = 2 });
	ib_send_cm_rtu(id, NULL, 0);
	ib_send_cm_drep(id, NULL, 0);
	ib_send_cm_sidr_rep(id, &(struct ib_cm_sidr_rep_param) {});
	if (consumer == DISCONNECTS)
		ib_send_cm_dreq(id, NULL, 0);
	return 0;
}

/* Give each message of @bundle the receiver @local_id. One that then does not fit is left out. */
static void address_bundle(union cm_mad *bundle, __be32 local_id)
{
	const union cm_mad old = *bundle;
	union cm_mad part;

	cm_wire_bundle_start(bundle);
	for (unsigned int i = 0; i < cm_wire_bundle_count(&old); i++) {
		cm_wire_bundle_get(&old, i, &part);
		part.ids.receiver = local_id;
		cm_wire_bundle_add(bundle, &part);
	}
}

static void take(const struct step *step, size_t length)
{
	struct ib_cm_id *id = step->addressed ? ids[step->addressee] : NULL;
	union cm_mad mad = step->mad;

	if (id && cm_wire_type(&mad) == CM_SIDR_REP)
		mad.ids.sender = id->local_id;
	else if (id && cm_wire_bundle_count(&mad))
		address_bundle(&mad, id->local_id);
	else if (id)
		mad.ids.receiver = id->local_id;
	consumer = step->consumer;
	host_receive(&fabric.hosts[1], 2, &mad, length);
	sim_run(sim.now + (NSEC_PER_MSEC << 6 * step->pause));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct ib_cm_id *listener;

	fabric_begin(0, 1);
	listener = ib_cm_insert_listen(&fabric.hosts[1].ib, on_event, SERVICE);
	for (int slot = 0; slot < IDS; slot++) {
		ids[slot] = slot < 2 ? ib_create_cm_id(&fabric.hosts[1].ib, on_event, ids) : NULL;
		REQUIRE(!ids[slot] || !connect_to(ids[slot], 2, slot ? IB_QPT_UD : IB_QPT_RC, 0));
	}
	for (size_t at = 0; at < size; at += sizeof(struct step)) {
		size_t length = min(size - at, sizeof(struct step));
		struct step step = {};

		take(memcpy(&step, bytes + at, length), length - 1);
	}
	ib_destroy_cm_id(listener);
	for (int slot = 0; slot < IDS; slot++) {
		if (ids[slot])
			ib_destroy_cm_id(ids[slot]);
	}
	fabric_end();
	return 0;
}

static void make_message(union cm_mad *mad, enum cm_type type)
{
	struct ib_cm_req_param param = { .service_id = SERVICE, .qp_type = IB_QPT_RC };

	cm_wire_start(mad, type, NULL, 0);
	if (type == CM_REQ)
		cm_wire_put_req(mad, &param, &(struct cm_wire_req) { .mtu = IB_MTU_256 });
	else if (type == CM_SIDR_REQ)
		cm_wire_put_sidr_req(mad, SERVICE, IB_DEFAULT_PKEY_FULL);
	else if (type == CM_DREQ)
		cm_wire_put_dreq(mad, 2);
	mad->ids.sender = 7;
}

static void make_bundle(union cm_mad *mad)
{
	static const enum cm_type types[] = { CM_REQ, CM_REP, CM_RTU, CM_DREQ, CM_DREP };
	union cm_mad part;

	cm_wire_bundle_start(mad);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		make_message(&part, types[i]);
		REQUIRE(cm_wire_bundle_add(mad, &part));
	}
}

size_t fuzz_seed(uint8_t *bytes, unsigned int number)
{
	struct step *steps = (struct step *)bytes;
	union cm_mad mad;

	for (int i = 0; i < 4; i++, number /= CM_NR_TYPES) {
		enum cm_type type = number % CM_NR_TYPES;

		make_message(&mad, type);
		/* We never act on an APR, so a bundle takes its place in half of the steps. */
		if (type == CM_APR && i % 2)
			make_bundle(&mad);
		steps[i] = (struct step) { type == CM_SIDR_REP ? 1 : type == CM_RTU ? 2 : 0, true,
					   .mad = mad };
	}
	return 4 * sizeof(*steps);
}
