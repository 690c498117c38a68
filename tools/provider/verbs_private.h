/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The part of libibverbs' interface to providers that we use, as it is in rdma-core 44 to 56
 * (private ABI 34) and 65 (ABI 65). Distributions export it but ship no header for it.
 *
 * Our structures are declared alike for all of those, but embed public ones that grow between
 * releases, so a binary fits one release only. rules.mk defines VERBS_ABI; code that uses only
 * the structures can do without it.
 */
#ifndef VERBS_PRIVATE_H
#define VERBS_PRIVATE_H

#include <assert.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <stdbool.h>

#if VERBS_ABI == 65
#define VERBS_BY_ABI(in_34, in_65) in_65
#else
#define VERBS_BY_ABI(in_34, in_65) in_34
#endif

#define VERBS_MATCH_DRIVER_ID	3
#define VERBS_QP_EX		0x2

struct verbs_match {
	void *unused;
	uint64_t driver_id;
	uint32_t pci_id;
	uint8_t kind;
};

struct verbs_device {
	struct ibv_device ibv;
	void *library[6];
};

struct verbs_driver {
	const char *name;
	uint32_t oldest_abi;
	uint32_t newest_abi;
	const struct verbs_match *matches;	/* Ends with one of zeroes */
	void *unused1[2];
	struct verbs_context *(*open)(struct ibv_device *device, int fd, void *unused);
	void *unused2;
	struct verbs_device *(*alloc_device)(void *found);
	void (*free_device)(struct verbs_device *device);
};

struct verbs_mr {
	struct ibv_mr ibv;
	int library[2];
};

struct verbs_xrcd {
	struct ibv_xrcd ibv;
	uint32_t library[2];
};

struct verbs_srq {
	struct ibv_srq ibv;
	enum ibv_srq_type type;
	void *library[2];
	uint32_t number;
};

struct verbs_qp {
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex ex;
	};
	uint32_t has;
	void *library;
};

/* verbs_set_ops() takes a table of function pointers. These are the indices that we fill. */
enum verbs_op {
	VERBS_ADVISE_MR = 0,
	VERBS_ALLOC_MW = VERBS_BY_ABI(2, 4),
	VERBS_ALLOC_PD = VERBS_BY_ABI(5, 7),
	VERBS_ATTACH_MCAST = VERBS_BY_ABI(9, 11),
	VERBS_BIND_MW = VERBS_BY_ABI(10, 12),
	VERBS_CLOSE_XRCD = VERBS_BY_ABI(11, 13),
	VERBS_CREATE_AH = VERBS_BY_ABI(13, 15),
	VERBS_CREATE_CQ = VERBS_BY_ABI(15, 18),
	VERBS_CREATE_CQ_EX = VERBS_BY_ABI(16, 19),
	VERBS_CREATE_QP = VERBS_BY_ABI(19, 22),
	VERBS_CREATE_QP_EX = VERBS_BY_ABI(20, 23),
	VERBS_CREATE_SRQ = VERBS_BY_ABI(22, 25),
	VERBS_CREATE_SRQ_EX = VERBS_BY_ABI(23, 26),
	VERBS_DEALLOC_MW = VERBS_BY_ABI(25, 29),
	VERBS_DEALLOC_PD = VERBS_BY_ABI(26, 30),
	VERBS_DEREG_MR = VERBS_BY_ABI(28, 32),
	VERBS_DESTROY_AH = VERBS_BY_ABI(29, 33),
	VERBS_DESTROY_CQ = VERBS_BY_ABI(31, 36),
	VERBS_DESTROY_QP = VERBS_BY_ABI(34, 39),
	VERBS_DESTROY_SRQ = VERBS_BY_ABI(36, 41),
	VERBS_DETACH_MCAST = VERBS_BY_ABI(38, 43),
	VERBS_FREE_CONTEXT = VERBS_BY_ABI(39, 46),
	VERBS_GET_SRQ_NUM = VERBS_BY_ABI(41, 48),
	VERBS_MODIFY_QP = VERBS_BY_ABI(47, 56),
	VERBS_MODIFY_SRQ = VERBS_BY_ABI(49, 58),
	VERBS_OPEN_QP = VERBS_BY_ABI(51, 60),
	VERBS_OPEN_XRCD = VERBS_BY_ABI(52, 61),
	VERBS_POLL_CQ = VERBS_BY_ABI(53, 62),
	VERBS_POST_RECV = VERBS_BY_ABI(54, 63),
	VERBS_POST_SEND = VERBS_BY_ABI(55, 64),
	VERBS_POST_SRQ_RECV = VERBS_BY_ABI(57, 66),
	VERBS_QUERY_DEVICE_EX = VERBS_BY_ABI(58, 69),
	VERBS_QUERY_PORT = VERBS_BY_ABI(60, 71),
	VERBS_QUERY_QP = VERBS_BY_ABI(61, 73),
	VERBS_QUERY_RT_VALUES = VERBS_BY_ABI(63, 75),
	VERBS_QUERY_SRQ = VERBS_BY_ABI(64, 76),
	VERBS_REG_MR = VERBS_BY_ABI(68, 82),
	VERBS_REQ_NOTIFY_CQ = VERBS_BY_ABI(69, 84),
	VERBS_REREG_MR = VERBS_BY_ABI(70, 85),
	VERBS_RESIZE_CQ = VERBS_BY_ABI(71, 86),
	VERBS_NR_OPS = VERBS_BY_ABI(76, 93)
};

static_assert(sizeof(struct verbs_match) == 24, "verbs_match_ent");
static_assert(sizeof(struct verbs_device) == 712, "verbs_device");
static_assert(sizeof(struct verbs_driver) == 72, "verbs_device_ops");
static_assert(sizeof(struct verbs_mr) == 56, "verbs_mr");
static_assert(sizeof(struct verbs_xrcd) == 16, "verbs_xrcd");
static_assert(sizeof(struct verbs_srq) == sizeof(struct ibv_srq) + 32, "verbs_srq");

#define verbs_register_driver VERBS_BY_ABI(verbs_register_driver_34, verbs_register_driver_65)

const char *ibv_get_sysfs_path(void);
void verbs_register_driver(const struct verbs_driver *driver);
void *_verbs_init_and_alloc_context(struct ibv_device *device, int fd, size_t size,
				    struct verbs_context *offset, uint32_t driver_id);
void verbs_uninit_context(struct verbs_context *context);
void verbs_set_ops(struct verbs_context *context, void *const ops[VERBS_NR_OPS]);

/*
 * Each ibv_cmd_*() function needs a buffer and its size for the command, and again for the
 * response. These macros expand to such a pair of arguments.
 */
#define VERBS_COMMAND_SIZE(name) \
	(sizeof(struct ib_uverbs_cmd_hdr) + sizeof(struct ib_uverbs_##name))
#define VERBS_COMMAND(name) \
	(uint64_t[(VERBS_COMMAND_SIZE(name) + 7) / 8]) {}, VERBS_COMMAND_SIZE(name)
#define VERBS_RESPONSE(name) \
	&(struct ib_uverbs_##name##_resp) {}, sizeof(struct ib_uverbs_##name##_resp)

#if VERBS_ABI == 65
int ibv_cmd_get_context(struct verbs_context *context, void *cmd, size_t cmd_size,
			struct ibv_fd_arr *fds, void *resp, size_t resp_size);
#else
int ibv_cmd_get_context(struct verbs_context *context, void *cmd, size_t cmd_size, void *resp,
			size_t resp_size);
#endif
int ibv_cmd_query_device_any(struct ibv_context *context,
			     const struct ibv_query_device_ex_input *input,
			     struct ibv_device_attr_ex *attr, size_t attr_size, void *response,
			     size_t *response_size);
int ibv_cmd_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		       void *cmd, size_t cmd_size);

int ibv_cmd_alloc_pd(struct ibv_context *context, struct ibv_pd *pd, void *cmd, size_t cmd_size,
		     void *resp, size_t resp_size);
int ibv_cmd_dealloc_pd(struct ibv_pd *pd);
int ibv_cmd_open_xrcd(struct ibv_context *context, struct verbs_xrcd *xrcd, int size,
		      struct ibv_xrcd_init_attr *init, void *cmd, size_t cmd_size, void *resp,
		      size_t resp_size);
int ibv_cmd_close_xrcd(struct verbs_xrcd *xrcd);
int ibv_cmd_create_ah(struct ibv_pd *pd, struct ibv_ah *ah, struct ibv_ah_attr *attr, void *resp,
		      size_t resp_size);
int ibv_cmd_destroy_ah(struct ibv_ah *ah);

int ibv_cmd_reg_mr(struct ibv_pd *pd, void *start, size_t length, uint64_t iova, int access,
		   struct verbs_mr *mr, void *cmd, size_t cmd_size, void *resp, size_t resp_size);
int ibv_cmd_rereg_mr(struct verbs_mr *mr, uint32_t flags, void *start, size_t length, uint64_t iova,
		     int access, struct ibv_pd *pd, void *cmd, size_t cmd_size, void *resp,
		     size_t resp_size);
int ibv_cmd_dereg_mr(struct verbs_mr *mr);
int ibv_cmd_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		      struct ibv_sge *ranges, uint32_t count);
int ibv_cmd_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type, struct ibv_mw *mw, void *cmd,
		     size_t cmd_size, void *resp, size_t resp_size);
int ibv_cmd_dealloc_mw(struct ibv_mw *mw);

int ibv_cmd_create_cq(struct ibv_context *context, int entries, struct ibv_comp_channel *channel,
		      int vector, struct ibv_cq *cq, void *cmd, size_t cmd_size, void *resp,
		      size_t resp_size);
int ibv_cmd_resize_cq(struct ibv_cq *cq, int entries, void *cmd, size_t cmd_size, void *resp,
		      size_t resp_size);
int ibv_cmd_destroy_cq(struct ibv_cq *cq);

int ibv_cmd_create_srq_ex(struct ibv_context *context, struct verbs_srq *srq,
			  struct ibv_srq_init_attr_ex *init, void *cmd, size_t cmd_size, void *resp,
			  size_t resp_size);
int ibv_cmd_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask, void *cmd,
		       size_t cmd_size);
int ibv_cmd_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, void *cmd, size_t cmd_size);
int ibv_cmd_destroy_srq(struct ibv_srq *srq);

int ibv_cmd_create_qp_ex(struct ibv_context *context, struct verbs_qp *qp,
			 struct ibv_qp_init_attr_ex *init, void *cmd, size_t cmd_size, void *resp,
			 size_t resp_size);
int ibv_cmd_open_qp(struct ibv_context *context, struct verbs_qp *qp, int size,
		    struct ibv_qp_open_attr *attr, void *cmd, size_t cmd_size, void *resp,
		    size_t resp_size);
int ibv_cmd_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, void *cmd,
		      size_t cmd_size);
int ibv_cmd_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		     struct ibv_qp_init_attr *init, void *cmd, size_t cmd_size);
int ibv_cmd_destroy_qp(struct ibv_qp *qp);
int ibv_cmd_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
extern bool verbs_allow_disassociate_destroy;

#endif
