/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The symbols that Hawser's ib_cm exports in addition to stock's 16, in the namespace HAWSER. */
#ifndef HAWSER_CM_EXT_H
#define HAWSER_CM_EXT_H

#include <common/ip_header.h>
#include <uapi/cm_reasons.h>

struct ib_cm_id;
struct ib_device;

/**
 * struct hawser_failure - a failure that involves no id of ib_cm; unknown fields are 0
 * @device: the adapter
 * @port: the port number
 * @ends: the source and destination IP addresses
 * @service_id: the service ID, in host byte order
 * @state: the name of the state of the caller's id; required
 * @reason: an enum cm_reason, or the number of a registered reason
 * @code: a positive errno
 */
struct hawser_failure {
	const struct ib_device *device;
	u32 port;
	struct ip_header ends;
	u64 service_id;
	const char *state;
	unsigned int reason;
	u16 code;
};

int hawser_cm_register_reasons(unsigned int first, const char *const *names, unsigned int count);
void hawser_cm_report(const struct hawser_failure *failure);
void hawser_cm_set_reason(struct ib_cm_id *cm_id, unsigned int reason);
void hawser_cm_set_interval(struct ib_cm_id *cm_id, u16 ms);

#endif
