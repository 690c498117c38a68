/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* CM messages as bytes: InfiniBand Architecture, volume 1, sections 12.6 to 12.11. */
#ifndef CM_WIRE_H
#define CM_WIRE_H

#include <rdma/ib_cm.h>
#include <rdma/ibta_vol1_c12.h>

#include <common/ip_header.h>
#include <uapi/cm_reasons.h>

#define CM_CLASS_VERSION	2

/* The TID of keepalive messages and their responses. No id or pacer generates this TID. */
#define CM_KEEPALIVE_TID	(0xffULL << 48)

/* In the TID of our REQs and DREQs. It says that the response may use our extensions. */
#define CM_HAWSER_TID		(0xa5ULL << 48)

/* In order of attribute ID. The names are those of the sysfs counters. */
#define CM_TYPES(T) \
	T(REQ, "req") T(MRA, "mra") T(REJ, "rej") T(REP, "rep") T(RTU, "rtu") \
	T(DREQ, "dreq") T(DREP, "drep") T(SIDR_REQ, "sidr_req") \
	T(SIDR_REP, "sidr_rep") T(LAP, "lap") T(APR, "apr")

#define CM_TYPE_ENUM(id, name) CM_##id,

enum cm_type {
	CM_TYPES(CM_TYPE_ENUM)
	CM_NR_TYPES,
	CM_NO_TYPE = CM_NR_TYPES
};

/* The "Message MRAed" field of an MRA, and the "Message REJected" field of a REJ. */
enum cm_subject {
	CM_ABOUT_REQ,
	CM_ABOUT_REP,
	CM_ABOUT_OTHER,
};

/* The most messages in a bundle, and its room for them. */
#define CM_BUNDLE_MAX		16
#define CM_BUNDLE_BYTES		232

union cm_mad {
	struct ib_mad_hdr hdr;
	/* Most messages start with the sender's and the receiver's communication ID. */
	struct {
		struct ib_mad_hdr hdr;
		__be32 sender;
		__be32 receiver;
	} ids;
	/* Hawser's own MAD; its attribute modifier is the number of messages. */
	struct {
		struct ib_mad_hdr hdr;
		u8 records[CM_BUNDLE_BYTES];
	} bundle;
	u16 words[128];
	struct cm_req_msg req;
	struct cm_mra_msg mra;
	struct cm_rej_msg rej;
	struct cm_rep_msg rep;
	struct cm_dreq_msg dreq;
	struct cm_sidr_req_msg sidr_req;
	struct cm_sidr_rep_msg sidr_rep;
	struct cm_lap_msg lap;
};

/* The TID and the communication IDs of a message; local means the sender's. */
struct cm_wire_ids {
	__be64 tid;
	__be32 local_id;
	__be32 remote_id;
};

/* A path in a REQ or LAP; local means the sender's end. */
struct cm_wire_path {
	union ib_gid local_gid;
	union ib_gid remote_gid;
	u32 flow_label;
	u16 local_lid;
	u16 remote_lid;
	u8 rate;
	u8 traffic_class;
	u8 hop_limit;
	u8 sl;
	u8 ack_timeout;
	bool subnet_local;
};

/* The fields of a REQ that do not come straight from struct ib_cm_req_param. */
struct cm_wire_req {
	struct cm_wire_path primary;
	struct cm_wire_path alternate;
	__be64 ca_guid;
	u16 pkey;
	u8 mtu;
};

const char *cm_type_name(enum cm_type type);
enum cm_type cm_wire_type(const union cm_mad *mad);
enum cm_reason cm_wire_check(const union cm_mad *mad, size_t len);
void *cm_wire_private(union cm_mad *mad);

int cm_wire_start(union cm_mad *mad, enum cm_type type, const void *data, u8 len);
void cm_wire_set_ids(union cm_mad *mad, const struct cm_wire_ids *ids);
void cm_wire_set_response_ids(union cm_mad *mad, const union cm_mad *request);
void cm_wire_reject_rep(union cm_mad *mad, const union cm_mad *rep, enum ib_cm_rej_reason code);
void cm_wire_reject_request(union cm_mad *mad, const union cm_mad *request,
			    enum ib_cm_rej_reason code);

void cm_wire_put_req(union cm_mad *mad, const struct ib_cm_req_param *param,
		     const struct cm_wire_req *req);
void cm_wire_put_rep(union cm_mad *mad, const struct ib_cm_rep_param *param,
		     enum ib_qp_type qp_type, __be64 ca_guid, u8 ack_delay);
void cm_wire_put_mra(union cm_mad *mad, enum cm_subject about, u8 service_timeout);
int cm_wire_put_rej(union cm_mad *mad, enum ib_cm_rej_reason code, const void *ari, u8 ari_len);
void cm_wire_put_rej_subject(union cm_mad *mad, enum cm_subject about);
void cm_wire_put_dreq(union cm_mad *mad, u32 remote_qpn);
void cm_wire_put_sidr_req(union cm_mad *mad, __be64 service_id, u16 pkey);
int cm_wire_put_sidr_rep(union cm_mad *mad, const struct ib_cm_sidr_rep_param *param,
			 __be64 service_id);

void cm_wire_get_req(const union cm_mad *mad, struct ib_cm_req_event_param *param);
void cm_wire_get_req_paths(const union cm_mad *mad, struct cm_wire_req *req);
void cm_wire_get_rep(const union cm_mad *mad, enum ib_qp_type qp_type,
		     struct ib_cm_rep_event_param *param);
void cm_wire_get_rej(union cm_mad *mad, struct ib_cm_rej_event_param *param);
void cm_wire_get_sidr_rep(union cm_mad *mad, struct ib_cm_sidr_rep_event_param *param);
void cm_wire_get_lap_path(const union cm_mad *mad, struct cm_wire_path *path);
__be64 cm_wire_service_id(const union cm_mad *mad);
void cm_wire_get_ends(const union cm_mad *mad, struct ip_header *ends);
u16 cm_wire_reject_code(const union cm_mad *mad);
enum cm_reason cm_wire_reject_reason(const union cm_mad *mad);

bool cm_wire_is_from_hawser(const union cm_mad *mad);
void cm_wire_put_lower_mtu(union cm_mad *mad, u8 mtu);
u8 cm_wire_lower_mtu(const union cm_mad *mad);
void cm_wire_put_restarted(union cm_mad *mad);
bool cm_wire_says_restarted(const union cm_mad *mad);
void cm_wire_put_takes_bundles(union cm_mad *mad, __be32 local_id);
bool cm_wire_takes_bundles(const union cm_mad *mad);

bool cm_type_can_be_bundled(unsigned int type);
void cm_wire_bundle_start(union cm_mad *bundle);
bool cm_wire_bundle_add(union cm_mad *bundle, const union cm_mad *mad);
unsigned int cm_wire_bundle_length(const union cm_mad *bundle);
unsigned int cm_wire_bundle_count(const union cm_mad *bundle);
void cm_wire_bundle_get(const union cm_mad *bundle, unsigned int index, union cm_mad *mad);

void cm_wire_make_ping(union cm_mad *mad, u64 tid, __be64 guid);
void cm_wire_make_conn_check(union cm_mad *mad, const struct cm_wire_ids *ids, u32 remote_qpn);
void cm_wire_make_duplicate_req(union cm_mad *mad, const struct cm_wire_ids *ids, __be64 ca_guid,
				__be64 service_id, __be64 guid);
void cm_wire_make_duplicate_rep(union cm_mad *mad, const struct cm_wire_ids *ids, __be64 ca_guid);
bool cm_wire_is_keepalive(const union cm_mad *mad);
bool cm_wire_is_ping(const union cm_mad *mad);
bool cm_wire_is_pong(const union cm_mad *mad, u32 *cookie);

#endif
