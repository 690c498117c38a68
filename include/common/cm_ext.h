/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What our ib_cm exports beyond stock's 16 symbols, in the namespace HAWSER. */
#ifndef HAWSER_CM_EXT_H
#define HAWSER_CM_EXT_H

#include <common/ip_header.h>
#include <common/reason.h>

struct ib_cm_id;
struct ib_device;

/**
 * struct hawser_failure - a failure that no id of ib_cm is party to; what is not known is 0
 * @device: the adapter
 * @port: its port
 * @ends: the IP addresses
 * @service_id: the service
 * @state: the name of the reporter's state
 * @reason: why
 * @code: an errno, positive
 */
struct hawser_failure {
	const struct ib_device *device;
	u32 port;
	struct ip_header ends;
	u64 service_id;
	const char *state;
	enum cm_reason reason;
	u16 code;
};

void hawser_cm_report(const struct hawser_failure *failure);
void hawser_cm_blame(struct ib_cm_id *cm_id, enum cm_reason reason);
void hawser_cm_set_interval(struct ib_cm_id *cm_id, u16 ms);

#endif
