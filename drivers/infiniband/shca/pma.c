// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The performance management agent (PMA): IBA 16.1. It answers perfquery, and ib_core also reads
 * the files in sysfs "counters" through it. Each field is a sum of the driver's own counters.
 * Those are never reset: clearing a field records its present total, under the port's lock.
 */
#include <rdma/ib_pma.h>

#include "device.h"
#include "mad.h"
#include "port.h"
#include "stats.h"

/* A field of PortCounters or PortCountersExtended, and the counters that it adds up. */
struct shca_pma_field {
	__be16 attribute;
	__be16 select;		/* Its bit in CounterSelect */
	u8 offset;
	u8 size;
	u8 sum[5];		/* The counters to add, up to the first 0 */
	u8 less;		/* A counter to subtract, or 0 */
};

#define SHCA_FIELD(attribute, type, select, field, ...) \
	{ attribute, select, offsetof(type, field), sizeof_field(type, field), __VA_ARGS__ }
#define SHCA_BASIC(select, ...) \
	SHCA_FIELD(IB_PMA_PORT_COUNTERS, struct ib_pma_portcounters, IB_PMA_SEL_##select, \
		   __VA_ARGS__)
#define SHCA_EXTENDED(select, ...) \
	SHCA_FIELD(IB_PMA_PORT_COUNTERS_EXT, struct ib_pma_portcounters_ext, \
		   IB_PMA_SELX_PORT_##select, __VA_ARGS__)

static const struct shca_pma_field shca_pma_fields[SHCA_PMA_FIELDS] = {
	SHCA_BASIC(LINK_DOWNED, link_downed_counter, { SHCA_LINK_DOWNED }),
	SHCA_BASIC(PORT_RCV_ERRORS, port_rcv_errors,
		   { SHCA_BAD_LENGTH, SHCA_BAD_HEADER, SHCA_BAD_OPCODE, SHCA_BAD_ICRC,
		     SHCA_BAD_VCRC }),
	SHCA_BASIC(PORT_XMIT_DISCARDS, port_xmit_discards,
		   { SHCA_NO_ROUTE, SHCA_TOO_BIG, SHCA_TX_DROPPED }),
	SHCA_BASIC(PORT_XMIT_DATA, port_xmit_data, { SHCA_TX_BYTES }),
	SHCA_BASIC(PORT_RCV_DATA, port_rcv_data, { SHCA_RX_BYTES }),
	SHCA_BASIC(PORT_XMIT_PACKETS, port_xmit_packets, { SHCA_TX_PACKETS }),
	SHCA_BASIC(PORT_RCV_PACKETS, port_rcv_packets, { SHCA_RX_PACKETS }),
	SHCA_EXTENDED(XMIT_DATA, port_xmit_data, { SHCA_TX_BYTES }),
	SHCA_EXTENDED(RCV_DATA, port_rcv_data, { SHCA_RX_BYTES }),
	SHCA_EXTENDED(XMIT_PACKETS, port_xmit_packets, { SHCA_TX_PACKETS }),
	SHCA_EXTENDED(RCV_PACKETS, port_rcv_packets, { SHCA_RX_PACKETS }),
	SHCA_EXTENDED(UNI_XMIT_PACKETS, port_unicast_xmit_packets, { SHCA_TX_PACKETS },
		      SHCA_TX_MULTICAST),
	SHCA_EXTENDED(UNI_RCV_PACKETS, port_unicast_rcv_packets, { SHCA_RX_PACKETS },
		      SHCA_RX_MULTICAST),
	SHCA_EXTENDED(MULTI_XMIT_PACKETS, port_multicast_xmit_packets, { SHCA_TX_MULTICAST }),
	SHCA_EXTENDED(MULTI_RCV_PACKETS, port_multicast_rcv_packets, { SHCA_RX_MULTICAST }),
};

/* Counter 0, SHCA_OK, always reads as 0. The data fields are in units of 4 bytes. */
static u64 shca_pma_total(struct shca_port *port, const struct shca_pma_field *field)
{
	u64 total = -shca_counter_read(port, field->less);
	int i;

	for (i = 0; i < ARRAY_SIZE(field->sum) && field->sum[i]; i++)
		total += shca_counter_read(port, field->sum[i]);
	return field->sum[0] == SHCA_TX_BYTES || field->sum[0] == SHCA_RX_BYTES ? total / 4 : total;
}

/* Answer a Get or a Set. A Set clears the fields that it selects. Fields saturate. */
static u16 shca_pma_counters(struct shca_port *port, const struct ib_pma_mad *in, u8 *data)
{
	const struct ib_pma_portcounters *request = (const struct ib_pma_portcounters *)in->data;
	u64 *cleared = port->pma_cleared;
	unsigned long flags;
	int i;

	if (request->port_select != port->num)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	memcpy(data, request, offsetofend(struct ib_pma_portcounters, counter_select));

	spin_lock_irqsave(&port->lock, flags);
	for (i = 0; i < SHCA_PMA_FIELDS; i++) {
		const struct shca_pma_field *field = &shca_pma_fields[i];
		__be64 value;
		u64 total;

		if (field->attribute != in->mad_hdr.attr_id)
			continue;
		total = shca_pma_total(port, field);
		if (in->mad_hdr.method == IB_MGMT_METHOD_SET &&
		    request->counter_select & field->select)
			cleared[i] = total;
		value = cpu_to_be64(min(total - cleared[i], U64_MAX >> (64 - 8 * field->size)));
		memcpy(data + field->offset, (u8 *)&value + sizeof(value) - field->size,
		       field->size);
	}
	spin_unlock_irqrestore(&port->lock, flags);
	return 0;
}

static u16 shca_pma_build_response(struct shca_port *port, const struct ib_pma_mad *in, u8 *data)
{
	struct ib_class_port_info *info = (struct ib_class_port_info *)data;
	const struct ib_mad_hdr *hdr = &in->mad_hdr;

	if (hdr->class_version != 1)
		return IB_MGMT_MAD_STATUS_BAD_VERSION;
	if (hdr->attr_id == IB_PMA_PORT_COUNTERS || hdr->attr_id == IB_PMA_PORT_COUNTERS_EXT)
		return shca_pma_counters(port, in, data);
	if (hdr->attr_id != IB_PMA_CLASS_PORT_INFO || hdr->method != IB_MGMT_METHOD_GET)
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	info->base_version = IB_MGMT_BASE_VERSION;
	info->class_version = 1;
	info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
	ib_set_cpi_resp_time(info, SHCA_RESPONSE_TIME);
	return 0;
}

int shca_pma_process_mad(struct shca_port *port, const struct ib_mad *request, struct ib_mad *reply)
{
	struct ib_pma_mad *out = (struct ib_pma_mad *)reply;

	*out = (struct ib_pma_mad) { .mad_hdr = request->mad_hdr };
	out->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	out->mad_hdr.status =
		cpu_to_be16(shca_pma_build_response(port, (const struct ib_pma_mad *)request,
						    out->data));
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}
