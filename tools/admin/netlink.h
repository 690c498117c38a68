/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Talking to ib_cm's generic netlink family, for the files that need more than its tables. */
#ifndef NETLINK_H
#define NETLINK_H

#include <libmnl/libmnl.h>
#include <linux/genetlink.h>

#include "admin.h"
#include "uapi/hawser_netlink.h"

/* The kernel puts up to 32 KiB of a dump into one datagram. */
#define NETLINK_BUFFER_SIZE	32768

/* Room for any request of ours. */
#define REQUEST_SIZE		64

/* netlink.c */
struct mnl_socket *netlink_open(int bus);
int netlink_request(struct mnl_socket *socket, struct nlmsghdr *request, mnl_cb_t each, void *arg);
void netlink_attributes(const struct nlmsghdr *message, size_t header_size,
			const struct nlattr **found, size_t count);
uint16_t cm_family_find(void);
_Noreturn void cm_family_missing(void);
uint32_t cm_group(const char *name);
int cm_kill(uint32_t local_id);

/* record.c */
json_object *cm_record(const struct nlmsghdr *message);

#endif
