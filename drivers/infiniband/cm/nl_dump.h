/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The netlink family's dumps, and who may see what. */
#ifndef CM_NL_DUMP_H
#define CM_NL_DUMP_H

#include <linux/netlink.h>
#include <linux/uidgid.h>

struct hawser_owner;

/**
 * struct cm_viewer - the sender of a request
 * @net: the network namespace of its socket
 * @uid: its real UID
 * @is_admin: it has CAP_NET_ADMIN over @net, and so sees every user's ids
 * @all_netns: it has asked to see every namespace, and may
 */
struct cm_viewer {
	struct net *net;
	kuid_t uid;
	bool is_admin;
	bool all_netns;
};

int cm_viewer_init(struct cm_viewer *viewer, struct sk_buff *skb, const struct nlmsghdr *request);
bool cm_viewer_sees(const struct cm_viewer *viewer, const struct hawser_owner *owner);

int cm_dump_start(struct netlink_callback *cb);
int cm_dump_done(struct netlink_callback *cb);
int cm_dump_ids(struct sk_buff *skb, struct netlink_callback *cb);
int cm_dump_failures(struct sk_buff *skb, struct netlink_callback *cb);
int cm_dump_peers(struct sk_buff *skb, struct netlink_callback *cb);
int cm_dump_states(struct sk_buff *skb, struct netlink_callback *cb);
int cm_dump_reasons(struct sk_buff *skb, struct netlink_callback *cb);
int cm_dump_usage(struct sk_buff *skb, struct netlink_callback *cb);
int cm_dump_histograms(struct sk_buff *skb, struct netlink_callback *cb);

#endif
