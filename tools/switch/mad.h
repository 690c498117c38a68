/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Management datagrams (MADs): IBA volume 1, chapters 13, 14 and 16. libibmad has the layouts of
 * the header and of the attributes. This file adds the values that libibmad does not name.
 *
 * A header's field is addressed from the start of the MAD, and an attribute's from the start of
 * its data.
 */
#ifndef SHCA_MAD_H
#define SHCA_MAD_H

#include <infiniband/mad.h>
#include <stdbool.h>

#include "uapi/shca_fabric.h"

#define __packed	__attribute__((__packed__))

#define GRH_HOP_LIMIT	7
#define GRH_SGID	8
#define GRH_DGUID	32
#define GID_SIZE	16
#define OPCODE_UD_SEND	0x64

enum { PORT_DOWN = 1, PORT_INIT, PORT_ARMED, PORT_ACTIVE };
enum { PHYS_POLLING = 2, PHYS_DISABLED = 3, PHYS_LINK_UP = 5 };

#define NOTICE_URGENT		1
#define TRAP_PORTS_CHANGED	128

/* A BTH, a DETH and a MAD. */
struct datagram {
	__u8 opcode, flags;
	__be16 pkey;
	__be32 qpn, psn, qkey, source_qpn;
	__u8 mad[IB_MAD_SIZE];
} __packed;

/* For fields of up to 32 bits. libibmad's readers take no const pointer, but do not write. */
static inline uint32_t field_get(const void *bytes, enum MAD_FIELDS field)
{
	return mad_get_field((void *)bytes, 0, field);
}

static inline uint64_t field_get64(const void *bytes, enum MAD_FIELDS field)
{
	return mad_get_field64((void *)bytes, 0, field);
}

/* @value must fit: libibmad lets excess bits spill into some fields' neighbours. */
static inline void field_set(void *bytes, enum MAD_FIELDS field, uint32_t value)
{
	mad_set_field(bytes, 0, field, value);
}

static inline void field_set64(void *bytes, enum MAD_FIELDS field, uint64_t value)
{
	mad_set_field64(bytes, 0, field, value);
}

static inline void field_copy(void *to, const void *from, enum MAD_FIELDS field)
{
	field_set(to, field, field_get(from, field));
}

/* The method with its response bit, as enum MAD_METHODS has it. */
static inline uint8_t mad_method(const uint8_t *mad)
{
	return field_get(mad, IB_MAD_METHOD_F) |
	       (field_get(mad, IB_MAD_RESPONSE_F) ? IB_MAD_RESPONSE : 0);
}

static inline bool mad_is_directed(const uint8_t *mad)
{
	return field_get(mad, IB_MAD_MGMTCLASS_F) == IB_SMI_DIRECT_CLASS;
}

#endif
