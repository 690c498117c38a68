// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Forwarding a packet: by its DLID, by its directed route (IBA 14.2.2), or to the switch's own
 * SMA and PMA, or as a router by its GRH.
 *
 * An SMP needs its ports to be in Init or above, and any other packet Armed or above. A packet
 * that cannot be forwarded is counted and dropped.
 */
#include "switch.h"

static bool is_management(const struct packet *packet)
{
	return packet->lrh->vl_version >> 4 == SHCA_VL_MANAGEMENT;
}

static bool port_passes(const struct port *port, const struct packet *packet)
{
	return port->state >= (is_management(packet) ? PORT_INIT : PORT_ARMED);
}

static uint64_t words(const struct packet *packet)
{
	return packet->size / 4;
}

static void misroute(struct fabric *fabric, const struct packet *packet)
{
	fabric->ports[packet->in].counters[RELAY_ERRORS]++;
}

static bool send_out(struct fabric *fabric, const struct packet *packet, unsigned int out)
{
	struct port *port;

	if (!out || out > fabric->nr_ports) {
		misroute(fabric, packet);
		return false;
	}
	port = &fabric->ports[out];
	if (!port_passes(port, packet)) {
		port->counters[XMIT_DISCARDS]++;
		return false;
	}
	port->counters[XMIT_PACKETS]++;
	port->counters[XMIT_WORDS] += words(packet);
	fabric->send(fabric, port->mac, packet->lrh, packet->size);
	return true;
}

static uint8_t port_towards(const struct fabric *fabric, uint16_t lid)
{
	return lid < UNICAST_LIDS && lid <= field_get(fabric->info, IB_SW_LINEAR_FDB_TOP_F) ?
	       fabric->unicast[lid] : NO_PORT;
}

/* Send a packet that the switch has made or changed, with new LIDs and a new ICRC. */
static void originate(struct fabric *fabric, struct packet *packet, uint16_t slid, uint16_t dlid,
		      unsigned int out)
{
	packet->lrh->slid = htobe16(slid);
	packet->lrh->dlid = htobe16(dlid);
	packet_put_icrc((uint8_t *)packet->lrh, packet->size);
	send_out(fabric, packet, out);
}

/* Turn the packet into the response, and send that back the way it came. */
static void respond(struct fabric *fabric, struct packet *packet, int status)
{
	struct datagram *datagram = packet->datagram;
	__be32 qpn = datagram->qpn;
	uint8_t gid[GID_SIZE];

	if (status == NO_RESPONSE)
		return;
	field_set(datagram->mad, IB_MAD_METHOD_F, IB_MAD_METHOD_GET);
	field_set(datagram->mad, IB_MAD_RESPONSE_F, 1);
	field_set(datagram->mad, IB_MAD_STATUS_F, status);
	if (mad_is_directed(datagram->mad))
		field_set(datagram->mad, IB_DRSMP_DIRECTION_F, 1);
	datagram->qpn = datagram->source_qpn;
	datagram->source_qpn = qpn;
	datagram->pkey |= htobe16(0x8000);
	if (packet->grh) {
		memcpy(gid, packet->grh + GRH_SGID, GID_SIZE);
		memcpy(packet->grh + GRH_SGID, packet->grh + GRH_SGID + GID_SIZE, GID_SIZE);
		memcpy(packet->grh + GRH_SGID + GID_SIZE, gid, GID_SIZE);
	}
	originate(fabric, packet, be16toh(packet->lrh->dlid), be16toh(packet->lrh->slid),
		  packet->in);
}

/* Process a MAD that is addressed to the switch. SMPs must use VL15 and QP0, and others QP1. */
static void serve(struct fabric *fabric, struct packet *packet)
{
	uint8_t *mad = packet->datagram->mad;
	uint8_t class = field_get(mad, IB_MAD_MGMTCLASS_F), method = mad_method(mad);
	bool smp = class == IB_SMI_CLASS || class == IB_SMI_DIRECT_CLASS;

	if (smp != is_management(packet) || be32toh(packet->datagram->qpn) != !smp ||
	    field_get(mad, IB_MAD_BASEVER_F) != 1)
		fabric->ports[packet->in].counters[RCV_ERRORS]++;
	else if (smp && method == IB_MAD_METHOD_TRAP_REPRESS)
		fabric->trap_deadline = 0;
	else if (method != IB_MAD_METHOD_GET && method != IB_MAD_METHOD_SET)
		misroute(fabric, packet);
	else if (!smp && class != IB_PERFORMANCE_CLASS)
		respond(fabric, packet, IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED);
	else if (field_get(mad, IB_MAD_CLASSVER_F) != 1)
		respond(fabric, packet, IB_MAD_STS_BAD_BASE_VER_OR_CLASS);
	else if (smp)
		respond(fabric, packet, sma_process_mad(fabric, mad, packet->in));
	else
		respond(fabric, packet, pma_process_mad(fabric, mad));
}

/*
 * Move a directed-route SMP one hop, or answer it if the route ends here. A route may begin with
 * a LID-routed part: such a request arrives at hop 0, and its response leaves by LID.
 */
static void follow_route(struct fabric *fabric, struct packet *packet)
{
	uint8_t *smp = packet->datagram->mad;
	uint8_t hop = field_get(smp, IB_DRSMP_HOPPTR_F), hops = field_get(smp, IB_DRSMP_HOPCNT_F);
	uint8_t path[IB_SUBNET_PATH_HOPS_MAX], return_path[IB_SUBNET_PATH_HOPS_MAX], out;
	uint16_t dr_slid = field_get(smp, IB_DRSMP_DRSLID_F);
	bool returning = field_get(smp, IB_DRSMP_DIRECTION_F);

	if (hops >= IB_SUBNET_PATH_HOPS_MAX || hop > hops || (returning && !hop) ||
	    field_get(smp, IB_DRSMP_DRDLID_F) != SHCA_LID_PERMISSIVE) {
		misroute(fabric, packet);
		return;
	}
	if (returning && hop == 1) {
		field_set(smp, IB_DRSMP_HOPPTR_F, 0);
		originate(fabric, packet, fabric_lid(fabric), dr_slid,
			  port_towards(fabric, dr_slid));
		return;
	}
	mad_get_array(smp, 0, IB_DRSMP_PATH_F, path);
	mad_get_array(smp, 0, IB_DRSMP_RPATH_F, return_path);
	if (returning) {
		out = return_path[--hop];
	} else {
		return_path[hop] = packet->in;
		mad_set_array(smp, 0, IB_DRSMP_RPATH_F, return_path);
		if (hop == hops) {
			serve(fabric, packet);
			return;
		}
		out = path[++hop];
	}
	field_set(smp, IB_DRSMP_HOPPTR_F, hop);
	originate(fabric, packet, SHCA_LID_PERMISSIVE, SHCA_LID_PERMISSIVE, out);
}

static void forward_multicast(struct fabric *fabric, const struct packet *packet,
			      unsigned int group)
{
	if (group >= MULTICAST_LIDS || is_management(packet)) {
		misroute(fabric, packet);
		return;
	}
	for (unsigned int out = 1; out <= fabric->nr_ports; out++) {
		if (out != packet->in &&
		    fabric->multicast[group][out / PORTS_PER_MASK] >> out % PORTS_PER_MASK & 1)
			send_out(fabric, packet, out);
	}
}

/* Tell the adapter on port @in the MAC of @lid, so that its packets can bypass the switch. */
void route_send(struct fabric *fabric, uint8_t in, uint16_t lid)
{
	struct shca_route route = {
		.frame = { SHCA_FABRIC_VERSION, SHCA_FRAME_ROUTE },
		.lid = htobe16(lid),
		.routes = htobe32(fabric->routes),
	};
	uint8_t out = port_towards(fabric, lid);

	if (!fabric->routing || !out || out > fabric->nr_ports ||
	    fabric->ports[in].state < PORT_ARMED || fabric->ports[out].state < PORT_ARMED)
		return;
	memcpy(route.mac, fabric->ports[out].mac, ETH_ALEN);
	fabric->send(fabric, fabric->ports[in].mac, &route, sizeof(route));
}

static void forward_unicast(struct fabric *fabric, const struct packet *packet, uint16_t lid)
{
	if (send_out(fabric, packet, port_towards(fabric, lid)) && !is_management(packet))
		route_send(fabric, packet->in, lid);
}

/* The port of the adapter that a packet for the switch's LID names in its GRH, or NULL. */
static const struct port *route_lookup(const struct fabric *fabric, const struct packet *packet)
{
	for (unsigned int out = 1; packet->grh && out <= fabric->nr_ports; out++) {
		const struct port *port = &fabric->ports[out];

		if (port->plugged &&
		    !memcmp(packet->grh + GRH_DGUID, &port->guid, sizeof(port->guid)))
			return port;
	}
	return NULL;
}

/* Act as a router, IBA 19.2: the packet gets a new LRH, and its hop limit falls by 1. */
static void route(struct fabric *fabric, struct packet *packet, const struct port *to)
{
	if (is_management(packet) || packet->grh[GRH_HOP_LIMIT] < 2 || !to->adapter_lid) {
		misroute(fabric, packet);
		return;
	}
	packet->grh[GRH_HOP_LIMIT]--;
	originate(fabric, packet, fabric_lid(fabric), to->adapter_lid, to - fabric->ports);
}

static bool parse(struct packet *packet, uint8_t *frame, size_t size)
{
	size_t bth = shca_headers_size(frame) - SHCA_BTH_SIZE;

	packet->lrh = (struct shca_lrh *)frame;
	packet->size = size;
	if (shca_packet_has_grh(frame))
		packet->grh = frame + sizeof(*packet->lrh);
	if (size == bth + sizeof(struct datagram) + SHCA_ICRC_SIZE && frame[bth] == OPCODE_UD_SEND)
		packet->datagram = (struct datagram *)(frame + bth);
	return (packet->lrh->sl_next & SHCA_LRH_NEXT_MASK) >= SHCA_LRH_NEXT_BTH;
}

/* Forward or answer a packet that has passed frame_check(). May change the frame. */
void packet_receive(struct fabric *fabric, uint8_t in, uint8_t *frame, size_t size)
{
	struct port *port = &fabric->ports[in];
	struct packet packet = { .in = in };
	uint16_t dlid;

	if (!parse(&packet, frame, size)) {
		port->counters[RCV_ERRORS]++;
		return;
	}
	port->counters[RCV_PACKETS]++;
	port->counters[RCV_WORDS] += words(&packet);
	dlid = be16toh(packet.lrh->dlid);

	if (!dlid || !port_passes(port, &packet))
		misroute(fabric, &packet);
	else if (dlid >= UNICAST_LIDS && dlid != SHCA_LID_PERMISSIVE)
		forward_multicast(fabric, &packet, dlid - UNICAST_LIDS);
	else if (dlid < UNICAST_LIDS && dlid != fabric_lid(fabric))
		forward_unicast(fabric, &packet, dlid);
	else if (dlid < UNICAST_LIDS && route_lookup(fabric, &packet))
		route(fabric, &packet, route_lookup(fabric, &packet));
	else if (!packet.datagram)
		misroute(fabric, &packet);
	else if (is_management(&packet) && mad_is_directed(packet.datagram->mad))
		follow_route(fabric, &packet);
	else
		serve(fabric, &packet);
}

static void trap_fill(const struct fabric *fabric, uint8_t *mad)
{
	uint8_t *notice = mad + IB_SMP_DATA_OFFS;

	field_set(mad, IB_MAD_BASEVER_F, 1);
	field_set(mad, IB_MAD_MGMTCLASS_F, IB_SMI_CLASS);
	field_set(mad, IB_MAD_CLASSVER_F, 1);
	field_set(mad, IB_MAD_METHOD_F, IB_MAD_METHOD_TRAP);
	field_set64(mad, IB_MAD_TRID_F, fabric->now);
	field_set(mad, IB_MAD_ATTRID_F, NOTICE);
	field_set(notice, IB_NOTICE_IS_GENERIC_F, 1);
	field_set(notice, IB_NOTICE_TYPE_F, NOTICE_URGENT);
	field_set(notice, IB_NOTICE_PRODUCER_F, IB_NODE_SWITCH);
	field_set(notice, IB_NOTICE_TRAP_NUMBER_F, TRAP_PORTS_CHANGED);
	field_set(notice, IB_NOTICE_ISSUER_LID_F, fabric_lid(fabric));
	field_set(notice, IB_NOTICE_DATA_LID_F, fabric_lid(fabric));
}

/*
 * Send trap 128: a port has changed state. After a restart the switch has no SM LID, so the trap
 * goes to the adapter whose hello says that it runs the manager. Otherwise that manager would not
 * configure the switch until its next sweep.
 */
void trap_send(struct fabric *fabric)
{
	uint16_t lid = fabric_lid(fabric), sm_lid = fabric_sm_lid(fabric) ?: fabric->sm_port_lid;
	struct {
		struct shca_lrh lrh;
		struct datagram datagram;
		__le32 icrc;
	} __packed trap = {
		.lrh = {
			.vl_version = SHCA_VL_MANAGEMENT << 4,
			.sl_next = SHCA_LRH_NEXT_BTH,
			.words = htobe16(sizeof(trap) / 4),
		},
		.datagram = { .opcode = OPCODE_UD_SEND, .pkey = htobe16(0xffff) },
	};
	struct packet packet = { .size = sizeof(trap), .lrh = &trap.lrh };

	if (!sm_lid)
		return;
	trap_fill(fabric, trap.datagram.mad);
	originate(fabric, &packet, lid, sm_lid,
		  fabric_sm_lid(fabric) ? port_towards(fabric, sm_lid) : fabric->sm_port);
}
