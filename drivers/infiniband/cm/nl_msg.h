/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Building the netlink family's messages. */
#ifndef CM_NL_MSG_H
#define CM_NL_MSG_H

#include <linux/pid_namespace.h>
#include <net/genetlink.h>

#include <compat/compat.h>

#include "uapi/hawser_netlink.h"

struct cm_addr;
struct cm_record;

/* Room for every attribute that cm_put_record() may add. */
#define CM_RECORD_MSG_SIZE	768

enum cm_group {
	CM_GROUP_CONNS,
	CM_GROUP_FAILURES,
	CM_GROUP_ALL_CONNS,
	CM_GROUP_ALL_FAILURES,
	CM_NR_GROUPS
};

/**
 * struct cm_reader - whom a message is for
 * @request: the header of the dump's request, or NULL for an event
 * @portid: the socket that sent @request
 * @user_ns: the namespace in which to give UIDs
 * @pid_ns: the namespace in which to give PIDs, or NULL to give none
 */
struct cm_reader {
	const struct nlmsghdr *request;
	u32 portid;
	struct user_namespace *user_ns;
	struct pid_namespace *pid_ns;
};

extern struct genl_family cm_family;

static inline int cm_put_u64(struct sk_buff *skb, enum hawser_attr type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, HAWSER_A_PAD);
}

void *cm_nl_begin(struct sk_buff *skb, const struct cm_reader *reader, enum hawser_cmd cmd);
int cm_nl_end(struct sk_buff *skb, void *header, bool overflowed);
bool cm_put_peer_addr(struct sk_buff *skb, const struct cm_addr *addr);
int cm_put_record(struct sk_buff *skb, const struct cm_reader *reader, enum hawser_cmd cmd,
		  const struct cm_record *r);

#endif
