// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Turning a struct cm_record into a netlink message. A function here that returns bool returns
 * true if the skb had no room.
 */
#include <rdma/ib_cache.h>

#include "names.h"
#include "nl_msg.h"
#include "record.h"

/* Returns the header for cm_nl_end(), or NULL if there is no room. */
void *cm_nl_begin(struct sk_buff *skb, const struct cm_reader *reader, enum hawser_cmd cmd)
{
	const struct nlmsghdr *request = reader->request;

	return genlmsg_put(skb, reader->portid, request ? request->nlmsg_seq : 0, &cm_family,
			   request ? NLM_F_MULTI : 0, cmd);
}

/* Finish the message; or if it @overflowed, take it back and return -EMSGSIZE. */
int cm_nl_end(struct sk_buff *skb, void *header, bool overflowed)
{
	if (overflowed) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

static bool cm_put_gid(struct sk_buff *skb, enum hawser_attr type, const union ib_gid *gid)
{
	return !rdma_is_zero_gid(gid) && nla_put(skb, type, sizeof(*gid), gid);
}

static bool cm_put_known(struct sk_buff *skb, enum hawser_attr type, u32 value)
{
	return value && nla_put_u32(skb, type, value);
}

static bool cm_put_name(struct sk_buff *skb, enum hawser_attr type, const char *name)
{
	return *name && strcmp(name, "-") && nla_put_string(skb, type, name);
}

bool cm_put_peer_addr(struct sk_buff *skb, const struct cm_addr *addr)
{
	return cm_put_gid(skb, HAWSER_A_LOCAL_ADDR, &addr->local) ||
	       cm_put_gid(skb, HAWSER_A_PEER_ADDR, &addr->remote) ||
	       cm_put_known(skb, HAWSER_A_PEER_LID, addr->lid);
}

static bool cm_put_ip(struct sk_buff *skb, enum hawser_attr type, int kind, const __be32 ip[4])
{
	return kind == 4 ? nla_put_in_addr(skb, type, ip[3]) : nla_put(skb, type, 16, ip);
}

static bool cm_put_ends(struct sk_buff *skb, const struct cm_record *r)
{
	bool listens = r->id_state == IB_CM_LISTEN;
	int kind = ip_header_kind(&r->ends);

	if (kind && !listens &&
	    (cm_put_ip(skb, HAWSER_A_SRC_IP, kind, r->ends.src) ||
	     nla_put_u32(skb, HAWSER_A_SRC_PORT, be16_to_cpu(r->ends.src_port))))
		return true;
	if (kind && cm_put_ip(skb, HAWSER_A_DST_IP, kind, r->ends.dst))
		return true;
	return (kind || (listens && ip_header_expected(r->service_id))) &&
	       nla_put_u32(skb, HAWSER_A_DST_PORT, (u16)r->service_id);
}

/* Returns what @ns calls the process @pid of the initial namespace, or 0. */
static pid_t cm_translate_pid(pid_t pid, struct pid_namespace *ns)
{
	if (ns == &init_pid_ns)
		return pid;
	guard(rcu)();
	return ns ? pid_nr_ns(find_pid_ns(pid, &init_pid_ns), ns) : 0;
}

static bool cm_put_owner(struct sk_buff *skb, const struct cm_reader *reader,
			 const struct hawser_owner *owner)
{
	return cm_put_known(skb, HAWSER_A_NETNS, owner->netns) ||
	       nla_put_u32(skb, HAWSER_A_UID, from_kuid_munged(reader->user_ns, owner->uid)) ||
	       cm_put_known(skb, HAWSER_A_PID, cm_translate_pid(owner->pid, reader->pid_ns)) ||
	       cm_put_name(skb, owner->pid ? HAWSER_A_PROCESS : HAWSER_A_MODULE, owner->name);
}

static bool cm_put_id(struct sk_buff *skb, const struct cm_record *r)
{
	return nla_put_u32(skb, HAWSER_A_LOCAL_ID, r->local_id) ||
	       nla_put_u32(skb, HAWSER_A_REMOTE_ID, r->remote_id) ||
	       nla_put_u32(skb, HAWSER_A_LOCAL_QPN, r->local_qpn) ||
	       nla_put_u32(skb, HAWSER_A_REMOTE_QPN, r->remote_qpn) ||
	       cm_put_name(skb, HAWSER_A_STATE, r->state) ||
	       cm_put_name(skb, HAWSER_A_AWAITS, cm_type_name(r->awaits)) ||
	       cm_put_known(skb, HAWSER_A_DIRECTION, r->direction) ||
	       cm_put_known(skb, HAWSER_A_REFS, r->refs);
}

static bool cm_put_path(struct sk_buff *skb, const struct cm_record *r)
{
	return cm_put_gid(skb, HAWSER_A_PEER_GID, &r->gid) ||
	       (r->node_guid && cm_put_u64(skb, HAWSER_A_NODE_GUID, r->node_guid)) ||
	       cm_put_u64(skb, HAWSER_A_AGE_MS, ktime_to_ms(r->age)) ||
	       cm_put_u64(skb, HAWSER_A_SILENT_MS, r->silent_ms) ||
	       cm_put_u64(skb, HAWSER_A_RTT_US, ktime_to_us(r->rtt)) ||
	       cm_put_known(skb, HAWSER_A_MTU, r->mtu) ||
	       cm_put_known(skb, HAWSER_A_PKEY, r->pkey) ||
	       nla_put_u32(skb, HAWSER_A_SL, r->sl) ||
	       nla_put_u32(skb, HAWSER_A_TRAFFIC_CLASS, r->traffic_class);
}

static bool cm_put_failure(struct sk_buff *skb, const struct cm_record *r)
{
	return nla_put_string(skb, HAWSER_A_REASON, cm_reason_name(r->reason)) ||
	       cm_put_name(skb, HAWSER_A_MSG, cm_type_name(r->type)) ||
	       nla_put_u32(skb, HAWSER_A_CODE, r->code) ||
	       cm_put_u64(skb, HAWSER_A_COUNT, r->count);
}

/* Add @r to @skb as one message. Returns 0 or -EMSGSIZE. */
int cm_put_record(struct sk_buff *skb, const struct cm_reader *reader, enum hawser_cmd cmd,
		  const struct cm_record *r)
{
	void *header = cm_nl_begin(skb, reader, cmd);

	return cm_nl_end(skb, header, !header ||
			 cm_put_name(skb, HAWSER_A_DEV, r->device) ||
			 nla_put_u32(skb, HAWSER_A_PORT, r->port) ||
			 cm_put_u64(skb, HAWSER_A_SERVICE, r->service_id) ||
			 cm_put_peer_addr(skb, &r->peer) || cm_put_ends(skb, r) ||
			 cm_put_id(skb, r) || cm_put_owner(skb, reader, &r->owner) ||
			 (r->has_path && cm_put_path(skb, r)) ||
			 (r->reason && cm_put_failure(skb, r)) ||
			 (r->at && cm_put_u64(skb, HAWSER_A_TIME_NS, r->at)) ||
			 (r->by_peer && nla_put_flag(skb, HAWSER_A_BY_PEER)));
}
