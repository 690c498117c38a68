/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The symbols that Hawser's ib_cm exports in addition to stock's 16, in the namespace HAWSER. */
#ifndef HAWSER_CM_EXT_H
#define HAWSER_CM_EXT_H

#include <linux/uidgid.h>
#include <rdma/ib_cm.h>

#include <common/ip_header.h>
#include <uapi/cm_reasons.h>

/**
 * struct hawser_owner - whose an id is
 * @netns: the inode number of its network namespace
 * @uid: the real UID of its creator; root for a kernel consumer
 * @pid: its creator's process, in the initial PID namespace; 0 for a kernel consumer
 * @name: the name of that process, or the start of the consumer's module name
 */
struct hawser_owner {
	u32 netns;
	kuid_t uid;
	pid_t pid;
	char name[16];
};

/**
 * struct hawser_binding - a listener of rdma_cm, on one adapter
 * @device: the adapter
 * @handler: as for ib_cm_insert_listen()
 * @service_id: the service
 * @ends: its destination is the bound address
 * @owner: whose the listener is
 */
struct hawser_binding {
	struct ib_device *device;
	ib_cm_handler handler;
	__be64 service_id;
	struct ip_header ends;
	struct hawser_owner owner;
};

/**
 * struct hawser_failure - a failure that involves no id of ib_cm; unknown fields are 0
 * @device: the adapter
 * @owner: whose the caller's id is; required
 * @port: the port number
 * @ends: the source and destination IP addresses
 * @service_id: the service ID, in host byte order
 * @state: the name of the state of the caller's id; required
 * @reason: an enum cm_reason, or the number of a registered reason
 * @code: a positive errno, or what the reason says
 */
struct hawser_failure {
	const struct ib_device *device;
	struct hawser_owner owner;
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
bool hawser_cm_lower_mtu(struct ib_cm_id *cm_id, u8 mtu);
void hawser_cm_set_interval(struct ib_cm_id *cm_id, u16 ms);
void hawser_cm_set_owner(struct ib_cm_id *cm_id, const struct hawser_owner *owner);
void hawser_cm_set_direct(struct ib_cm_id *cm_id);
bool hawser_cm_is_direct_call(struct ib_cm_id *cm_id);
bool hawser_cm_may_hold(struct ib_cm_id *listener, struct ib_cm_id *cm_id);
struct ib_cm_id *hawser_cm_bind(const struct hawser_binding *params, u32 *handle);
void hawser_cm_unbind(u32 handle);

#endif
