// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The switch's performance management agent (PMA): IBA 16.1. Its counters cover only the packets
 * that pass through the switch, and most unicast data bypasses it.
 */
#include "switch.h"

/* The bytes of a request: one reserved, the port, and the fields that a Set clears. */
#define SELECT_SIZE	4

static const struct field {
	uint16_t attribute;
	uint16_t select;
	uint8_t offset;
	uint8_t size;
	enum counter counter;
} fields[] = {
	{ ATTR_PORT_COUNTERS, 0x0004, 7, 1, LINK_DOWNED },
	{ ATTR_PORT_COUNTERS, 0x0008, 8, 2, RCV_ERRORS },
	{ ATTR_PORT_COUNTERS, 0x0020, 12, 2, RELAY_ERRORS },
	{ ATTR_PORT_COUNTERS, 0x0040, 14, 2, XMIT_DISCARDS },
	{ ATTR_PORT_COUNTERS, 0x1000, 24, 4, XMIT_WORDS },
	{ ATTR_PORT_COUNTERS, 0x2000, 28, 4, RCV_WORDS },
	{ ATTR_PORT_COUNTERS, 0x4000, 32, 4, XMIT_PACKETS },
	{ ATTR_PORT_COUNTERS, 0x8000, 36, 4, RCV_PACKETS },
	{ ATTR_PORT_COUNTERS_EXTENDED, 0x0001, 8, 8, XMIT_WORDS },
	{ ATTR_PORT_COUNTERS_EXTENDED, 0x0002, 16, 8, RCV_WORDS },
	{ ATTR_PORT_COUNTERS_EXTENDED, 0x0004, 24, 8, XMIT_PACKETS },
	{ ATTR_PORT_COUNTERS_EXTENDED, 0x0008, 32, 8, RCV_PACKETS },
	{}
};

/* Versions 1 and 1, and extended counters without those for unicast and multicast. */
static const uint8_t class_port_info[] = { 1, 1, 0x04, 0x00, 0, 0, 0, SHCA_RESPONSE_TIME };

/* A field stops at its greatest value. */
static void field_put(const struct field *field, uint64_t count, uint8_t *data)
{
	uint64_t most = UINT64_MAX >> (64 - 8 * field->size);
	__be64 value = htobe64(count < most ? count : most);

	memcpy(data + field->offset, (uint8_t *)&value + sizeof(value) - field->size, field->size);
}

int pma_answer(struct fabric *fabric, struct mad *mad)
{
	uint16_t attribute = be16toh(mad->attribute);
	uint8_t *data = mad->pma_data, number = data[1];
	uint16_t clear = mad->method == METHOD_SET ? data[2] << 8 | data[3] : 0;

	memset(data + SELECT_SIZE, 0, sizeof(mad->pma_data) - SELECT_SIZE);
	if (attribute == ATTR_CLASS_PORT_INFO && mad->method == METHOD_GET) {
		memcpy(data, class_port_info, sizeof(class_port_info));
		return 0;
	}
	if (attribute != ATTR_PORT_COUNTERS && attribute != ATTR_PORT_COUNTERS_EXTENDED)
		return STATUS_UNSUPPORTED;
	if (number > fabric->nr_ports)
		return STATUS_BAD_VALUE;

	for (const struct field *field = fields; field->size; field++) {
		uint64_t *count = &fabric->ports[number].counters[field->counter];

		if (field->attribute != attribute)
			continue;
		if (clear & field->select)
			*count = 0;
		field_put(field, *count, data);
	}
	return 0;
}
