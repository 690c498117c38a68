/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Printable names. */
#ifndef CM_NAMES_H
#define CM_NAMES_H

#include <compat/compat.h>

#include "wire.h"

struct cm_addr;
struct seq_file;

#define CM_ADDR_NAME_SIZE	48
#define CM_END_NAME_SIZE	56

unsigned int cm_reasons_end(void);
const char *cm_reason_name(enum cm_reason reason);
const char *cm_end_name(const struct ip_header *ends, u64 service_id, bool src,
			char name[CM_END_NAME_SIZE]);
const char *cm_addr_name(const struct cm_addr *addr, char name[CM_ADDR_NAME_SIZE]);
void cm_show_adapter(struct seq_file *seq, const char *name);

#endif
