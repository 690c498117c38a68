// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The switch's performance management agent (PMA): IBA 16.1. Its counters cover only the packets
 * that pass through the switch, and most unicast data bypasses it.
 */
#include "switch.h"

/* In ClassPortInfo: there are extended counters, but not those for unicast and multicast. */
#define CAP_EXTENDED_NO_IETF	0x0400
/* The bytes that a response keeps from its request, through PortSelect and CounterSelect. */
#define SELECT_SIZE		4

static const struct pma_field {
	uint16_t attribute;
	uint16_t select;	/* Its bit in CounterSelect */
	enum MAD_FIELDS field;
	uint64_t max;		/* At which it saturates */
	enum counter counter;
} fields[] = {
	{ IB_GSI_PORT_COUNTERS, 0x0004, IB_PC_LINK_DOWNED_F, UINT8_MAX, LINK_DOWNED },
	{ IB_GSI_PORT_COUNTERS, 0x0008, IB_PC_ERR_RCV_F, UINT16_MAX, RCV_ERRORS },
	{ IB_GSI_PORT_COUNTERS, 0x0020, IB_PC_ERR_SWITCH_REL_F, UINT16_MAX, RELAY_ERRORS },
	{ IB_GSI_PORT_COUNTERS, 0x0040, IB_PC_XMT_DISCARDS_F, UINT16_MAX, XMIT_DISCARDS },
	{ IB_GSI_PORT_COUNTERS, 0x1000, IB_PC_XMT_BYTES_F, UINT32_MAX, XMIT_WORDS },
	{ IB_GSI_PORT_COUNTERS, 0x2000, IB_PC_RCV_BYTES_F, UINT32_MAX, RCV_WORDS },
	{ IB_GSI_PORT_COUNTERS, 0x4000, IB_PC_XMT_PKTS_F, UINT32_MAX, XMIT_PACKETS },
	{ IB_GSI_PORT_COUNTERS, 0x8000, IB_PC_RCV_PKTS_F, UINT32_MAX, RCV_PACKETS },
	{ IB_GSI_PORT_COUNTERS_EXT, 0x0001, IB_PC_EXT_XMT_BYTES_F, UINT64_MAX, XMIT_WORDS },
	{ IB_GSI_PORT_COUNTERS_EXT, 0x0002, IB_PC_EXT_RCV_BYTES_F, UINT64_MAX, RCV_WORDS },
	{ IB_GSI_PORT_COUNTERS_EXT, 0x0004, IB_PC_EXT_XMT_PKTS_F, UINT64_MAX, XMIT_PACKETS },
	{ IB_GSI_PORT_COUNTERS_EXT, 0x0008, IB_PC_EXT_RCV_PKTS_F, UINT64_MAX, RCV_PACKETS },
	{}
};

static void counter_put(const struct pma_field *field, uint64_t count, uint8_t *data)
{
	if (field->max == UINT64_MAX)
		field_set64(data, field->field, count);
	else
		field_set(data, field->field, count < field->max ? count : field->max);
}

static int class_port_info(uint8_t *data)
{
	field_set(data, IB_CPI_BASEVER_F, 1);
	field_set(data, IB_CPI_CLASSVER_F, 1);
	field_set(data, IB_CPI_CAPMASK_F, CAP_EXTENDED_NO_IETF);
	field_set(data, IB_CPI_RESP_TIME_VALUE_F, SHCA_RESPONSE_TIME);
	return 0;
}

int pma_process_mad(struct fabric *fabric, uint8_t *mad)
{
	uint16_t attribute = field_get(mad, IB_MAD_ATTRID_F);
	bool set = mad_method(mad) == IB_MAD_METHOD_SET;
	uint8_t *data = mad + IB_PC_DATA_OFFS;
	/* PortCountersExtended has these two fields in the same place. */
	uint8_t number = field_get(data, IB_PC_PORT_SELECT_F);
	uint16_t clear = set ? field_get(data, IB_PC_COUNTER_SELECT_F) : 0;

	memset(data + SELECT_SIZE, 0, IB_PC_DATA_SZ - SELECT_SIZE);
	if (attribute == CLASS_PORT_INFO && !set)
		return class_port_info(data);
	if (attribute != IB_GSI_PORT_COUNTERS && attribute != IB_GSI_PORT_COUNTERS_EXT)
		return IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
	if (number > fabric->nr_ports)
		return IB_MAD_STS_INV_ATTR_VALUE;

	for (const struct pma_field *field = fields; field->attribute; field++) {
		uint64_t *count = &fabric->ports[number].counters[field->counter];

		if (field->attribute != attribute)
			continue;
		if (clear & field->select)
			*count = 0;
		counter_put(field, *count, data);
	}
	return 0;
}
