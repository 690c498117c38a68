/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* ib_core as ib_cm sees it: adapters with one InfiniBand port, on which a path is a LID. */
#ifndef SIM_RDMA_H
#define SIM_RDMA_H

#include "kernel.h"

#define IB_DEVICE_NAME_MAX	64
#define IB_MGMT_MAD_HDR		24
#define IB_MGMT_MAD_DATA	232
#define IB_PORT_CM_SUP		0x10000
#define IB_QPN_MASK		0xffffff
#define RDMA_DRIVER_MLX4	2

enum ib_gid_type { IB_GID_TYPE_IB };
enum ib_mtu { IB_MTU_256 = 1, IB_MTU_4096 = 5 };
enum ib_port_state { IB_PORT_ACTIVE = 4 };

struct ib_gid_attr;
struct ib_ah;
struct ib_pd;
struct net_device;

struct rdma_ah_attr {
	struct {
		const struct ib_gid_attr *sgid_attr;
		u32 flow_label;
	} grh;
	u16 dlid;
};

struct sa_path_rec {
	struct {
		__be16 dlid;
	} ib;
	__be16 pkey;
	u8 mtu;
	u8 packet_life_time;
};

struct ib_grh {
	u8 bytes[40];
};

struct ib_wc {
	u32 byte_len;
	u16 slid;
	u16 pkey_index;
};

struct ib_mad_send_buf {
	void *mad;
	struct ib_ah *ah;
	void *context[2];
};

struct ib_mad_send_wc {
	struct ib_mad_send_buf *send_buf;
	enum ib_wc_status status;
};

struct ib_mad_recv_wc {
	struct ib_wc *wc;
	struct {
		struct ib_grh *grh;
		const void *mad;
	} recv_buf;
};

struct ib_qp {
	struct ib_pd *pd;
};

static struct ib_qp sim_qp __attribute__((__unused__));

struct ib_mad_agent {
	void (*sent)(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc);
	void (*received)(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
			 struct ib_mad_recv_wc *wc);
	void *context;
	int posted;
	struct ib_qp *qp;
};

struct ib_mad_reg_req {
	u8 mgmt_class, mgmt_class_version;
	unsigned long method_mask[2];
};

struct ib_port_modify {
	u32 set_port_cap_mask, clr_port_cap_mask;
};

struct net {
	struct {
		u32 inum;
	} ns;
};

#define read_pnet(net)		(net)

struct ib_device {
	int dev;		/* Its references */
	__be64 node_guid;
	u32 phys_port_cnt;
	struct {
		u8 local_ca_ack_delay;
	} attrs;
	struct {
		int driver_id;
	} ops;
	struct {
		struct net rdma_net;
	} coredev;
	void *client_data;
	struct ib_mad_agent agent;
};

struct ib_event_handler {
	int unused;
};

struct ib_client {
	const char *name;
	int (*add)(struct ib_device *device);
	void (*remove)(struct ib_device *device, void *data);
};

#define get_device(references)				(++*(references))
#define put_device(references)				(--*(references))
#define dev_notice_ratelimited(...)			((void)0)
#define ib_get_client_data(device, client)		((device)->client_data)
#define ib_set_client_data(device, client, data)	((device)->client_data = (data))
#define rdma_for_each_port(device, port)		for (port = 1; port < 2; port++)
#define rdma_cap_ib_cm(device, port)			true
#define rdma_cap_ib_switch(device)			false
#define rdma_protocol_roce(device, port)		false
#define rdma_query_gid(device, port, index, gid)	(*(gid) = (union ib_gid) {}, 0)
#define ib_get_cached_pkey(device, port, index, pkey)	(*(pkey) = IB_DEFAULT_PKEY_FULL)
#define ib_get_cached_port_state(device, port, state)	(*(state) = IB_PORT_ACTIVE, 0)
#define ib_modify_port(device, port, mask, change)	({ (void)(change); 0; })
#define rdma_mtu_enum_to_int(device, port, mtu)		((mtu) && (mtu) <= IB_MTU_4096 ? 1 : -1)
#define ib_free_recv_mad(wc)		((void)(wc))
#define rdma_create_ah(pd, attr, flags)	sim_create_ah(attr)
#define rdma_destroy_ah_attr(attr)	((void)(attr))
#define rdma_destroy_ah(ah, flags)	kfree(ah)
#define ib_create_send_mad(agent, ...)	sim_create_mad(agent)
#define ib_register_mad_agent(device, port, type, class, rmpp, on_sent, on_received, user, flags) \
	((device)->agent = (struct ib_mad_agent) { on_sent, on_received, user, .qp = &sim_qp }, \
	 &(device)->agent)

struct ib_ah *sim_create_ah(const struct rdma_ah_attr *attr);
struct ib_mad_send_buf *sim_create_mad(struct ib_mad_agent *agent);
void ib_free_send_mad(struct ib_mad_send_buf *buf);
int ib_post_send_mad(struct ib_mad_send_buf *buf, void *bad);
void ib_unregister_mad_agent(struct ib_mad_agent *agent);

/* Each tracepoint becomes an empty function. */
#define TP_PROTO(...)				(__VA_ARGS__)
#define TRACE_EVENT(name, parameters, ...)	static inline void trace_##name parameters {}
#define DEFINE_EVENT(class, name, ...)		TRACE_EVENT(name, __VA_ARGS__)
#define DECLARE_EVENT_CLASS(...)

#endif
