/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* struct cm_record: a copy of what an admin may want to know about an id or a failure. */
#ifndef CM_RECORD_H
#define CM_RECORD_H

#include <linux/ktime.h>
#include <rdma/ib_verbs.h>

#include <common/cm_ext.h>
#include <compat/compat.h>

#include "av.h"
#include "wire.h"

struct cm_dev;
struct cm_id;
struct cm_peer;

#define CM_STATE_NAME_SIZE	16

/**
 * struct cm_record - holds no pointer; an unknown field is 0, "-" or CM_NO_TYPE
 * @device: the adapter's name
 * @state: the name of the id's state
 * @peer: the peer's address
 * @ends: the IP addresses of the initiator and the listener
 * @owner: whose the id is
 * @service_id: the service ID
 * @local_id: the local communication ID
 * @remote_id: the remote one
 * @port: the local port's number
 *
 * Only if there is an id:
 * @gid: the peer's GID, on InfiniBand
 * @node_guid: the GUID of the peer's adapter
 * @age: time since the id's request; valid if @has_path
 * @silent_ms: time since the peer last sent anything; valid if @has_path
 * @rtt: the peer's smoothed RTT
 * @local_qpn: the number of the local QP
 * @remote_qpn: the number of the peer's QP
 * @refs: the id's reference count
 * @mtu: the path MTU in bytes
 * @pkey: the partition key
 * @sl: the service level; valid if @has_path
 * @traffic_class: the traffic class; valid if @has_path
 * @id_state: @state as an enum ib_cm_state
 * @direction: an enum hawser_direction
 * @has_path: the id has sent or received a request
 * @awaits: the id's outstanding message
 *
 * Only for a failure or an event:
 * @at: the real time
 * @count: how many failures the record stands for; it describes the latest
 * @reason: the failure's reason
 * @type: the message that was involved
 * @code: the reason code of a REJ, the status of a SIDR REP, or an errno
 * @by_peer: a received message ended the connection
 */
struct cm_record {
	char device[IB_DEVICE_NAME_MAX];
	char state[CM_STATE_NAME_SIZE];
	struct cm_addr peer;
	struct ip_header ends;
	struct hawser_owner owner;
	u64 service_id;
	u32 local_id;
	u32 remote_id;
	u32 port;

	union ib_gid gid;
	u64 node_guid;
	ktime_t age;
	u64 silent_ms;
	ktime_t rtt;
	u32 local_qpn;
	u32 remote_qpn;
	u32 refs;
	u16 mtu;
	u16 pkey;
	u8 sl;
	u8 traffic_class;
	u8 id_state;
	u8 direction;
	bool has_path;
	enum cm_type awaits;

	ktime_t at;
	u64 count;
	enum cm_reason reason;
	enum cm_type type;
	u16 code;
	bool by_peer;
};

void cm_record_init(struct cm_record *r, const struct ib_device *ib);
void cm_record_add_peer(struct cm_record *r, const struct cm_peer *peer);
void cm_record_add_id(struct cm_record *r, const struct cm_id *id);
void cm_record_of_id(struct cm_record *r, const struct cm_id *id);
u32 cm_netns_of(const struct cm_dev *dev, u32 port, const struct cm_addr *addr);
u64 cm_peer_silent_ms(const struct cm_peer *peer);

#endif
