/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The little of the kernel that the pure files need, as simply as it can be had. */
#ifndef SHIM_H
#define SHIM_H

#include <assert.h>
#include <endian.h>
#include <limits.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 ktime_t;

#define ARRAY_SIZE(array)		(sizeof(array) / sizeof(*(array)))
#define BUILD_BUG_ON_ZERO(condition)	(0 * sizeof(char[(condition) ? -1 : 1]))
#define container_of(part, type, name)	((type *)((char *)(part) - offsetof(type, name)))

/* Only the later releases of linux-libc-dev have it. */
#undef __counted_by
#define __counted_by(member)

#define U8_MAX		UINT8_MAX
#define U16_MAX		UINT16_MAX
#define KTIME_MAX	INT64_MAX
#define NSEC_PER_MSEC	1000000L
#define NSEC_PER_SEC	1000000000L

#define min(a, b)	({ __auto_type l1 = (a); __auto_type l2 = (b); l1 < l2 ? l1 : l2; })
#define max(a, b)	({ __auto_type g1 = (a); __auto_type g2 = (b); g1 > g2 ? g1 : g2; })
#define min_t(type, a, b)		min((type)(a), (type)(b))
#define max_t(type, a, b)		max((type)(a), (type)(b))
#define clamp_t(type, x, least, most)	min_t(type, max_t(type, x, least), most)
#define rounddown_pow_of_two(n)		(1U << (31 - __builtin_clz(n)))
#define div64_u64(a, b)			((u64)(a) / (u64)(b))

#define cpu_to_be16	htobe16
#define cpu_to_be32	htobe32
#define cpu_to_be64	htobe64
#define htons		htobe16
#define be16_to_cpu	be16toh
#define be32_to_cpu	be32toh
#define be64_to_cpu	be64toh

#define get_unaligned(at)		(*(at))
#define put_unaligned(value, at)	(*(at) = (value))
#define get_unaligned_be16(at)		be16toh(*(const u16 *)(at))
#define get_unaligned_be32(at)		be32toh(*(const u32 *)(at))
#define get_unaligned_be64(at)		be64toh(*(const u64 *)(at))
#define put_unaligned_be16(value, at)	(*(u16 *)(at) = htobe16(value))
#define put_unaligned_be32(value, at)	(*(u32 *)(at) = htobe32(value))
#define put_unaligned_be64(value, at)	(*(u64 *)(at) = htobe64(value))
#define __aligned(bytes)		__attribute__((__aligned__(bytes)))
#define GENMASK_ULL(high, low)		((2ULL << (high)) - (1ULL << (low)))
#define GENMASK				GENMASK_ULL
#define FIELD_GET(mask, word)		(((word) & (mask)) >> __builtin_ctzll(mask))
#define FIELD_PREP(mask, value)		((u64)(value) << __builtin_ctzll(mask) & (mask))

static inline __sum16 ip_fast_csum(const void *bytes, unsigned int words)
{
	u32 sum = 0;

	for (unsigned int i = 0; i < 2 * words; i++) {
		sum += ((const u16 *)bytes)[i];
		sum = (sum & 0xffff) + (sum >> 16);
	}
	return ~sum;
}

#define __packed	__attribute__((__packed__))

struct list_head {
	struct list_head *next, *prev;
};

#define list_empty(list)			((list)->next == (list))
#define list_last_entry(list, type, name)	container_of((list)->prev, type, name)
#define list_first_entry_or_null(list, type, name) \
	(list_empty(list) ? NULL : container_of((list)->next, type, name))

static inline void INIT_LIST_HEAD(struct list_head *list)
{
	*list = (struct list_head) { list, list };
}

static inline void list_add_tail(struct list_head *item, struct list_head *list)
{
	*item = (struct list_head) { .next = list, .prev = list->prev };
	item->prev->next = item;
	item->next->prev = item;
}

#define list_add(node, head)	list_add_tail(node, (head)->next)

static inline void list_del_init(struct list_head *item)
{
	item->prev->next = item->next;
	item->next->prev = item->prev;
	INIT_LIST_HEAD(item);
}

static inline void list_move_tail(struct list_head *item, struct list_head *list)
{
	list_del_init(item);
	list_add_tail(item, list);
}

/* trees.c */

struct rb_node {
	struct rb_node *parent, *child[2];
	u32 rank;
};

struct rb_root {
	struct rb_node *top;
};

struct rb_node *rb_find(const void *key, const struct rb_root *root,
			int (*compare)(const void *, const struct rb_node *));
struct rb_node *rb_find_add(struct rb_node *node, struct rb_root *root,
			    int (*order)(struct rb_node *, const struct rb_node *));
void rb_add(struct rb_node *node, struct rb_root *root,
	    bool (*less)(struct rb_node *, const struct rb_node *));
void rb_erase(struct rb_node *node, struct rb_root *root);
struct rb_node *rb_first(const struct rb_root *root);
struct rb_node *rb_next(const struct rb_node *node);

#define rb_entry		container_of
#define RB_CLEAR_NODE(node)	((node)->parent = (node))
#define RB_EMPTY_NODE(node)	((node)->parent == (node))

struct timerqueue_node {
	struct rb_node node;
	ktime_t expires;
};

struct timerqueue_head {
	struct rb_root root;
};

#define timerqueue_init(timer)		RB_CLEAR_NODE(&(timer)->node)
#define timerqueue_init_head(head)	((head)->root.top = NULL)
#define timerqueue_node_queued(timer)	(!RB_EMPTY_NODE(&(timer)->node))
#define timerqueue_getnext(head)	((struct timerqueue_node *)rb_first(&(head)->root))
#define timerqueue_iterate_next(timer)	((struct timerqueue_node *)rb_next(&(timer)->node))

void timerqueue_add(struct timerqueue_head *head, struct timerqueue_node *timer);
void timerqueue_del(struct timerqueue_head *head, struct timerqueue_node *timer);

/* What <rdma/ib_cm.h> expects to have been defined. */

#define IB_MGMT_BASE_VERSION	1
#define IB_MGMT_CLASS_CM	0x07
#define IB_MGMT_METHOD_SEND	0x03
#define IB_MGMT_MAD_SIZE	256
#define IB_DEFAULT_PKEY_FULL	0xffff

enum ib_qp_type {
	IB_QPT_GSI = 1, IB_QPT_RC, IB_QPT_UC, IB_QPT_UD, IB_QPT_XRC_INI = 9, IB_QPT_XRC_TGT,
	IB_QPT_MAX
};

enum ib_qp_state {
	IB_QPS_RESET, IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS, IB_QPS_SQD, IB_QPS_SQE, IB_QPS_ERR
};

enum ib_wc_status {
	IB_WC_SUCCESS, IB_WC_WR_FLUSH_ERR = 5, IB_WC_RESP_TIMEOUT_ERR = 20, IB_WC_GENERAL_ERR
};

enum ib_event_type { IB_EVENT_COMM_EST = 4, IB_EVENT_PATH_MIG = 6 };

struct ib_device;
struct ib_qp_attr;

union ib_gid {
	u8 raw[16];
	struct {
		__be64 subnet_prefix, interface_id;
	} global;
};

struct sockaddr_ib {
	u64 words[6];
};

struct rdma_ucm_ece {
	u32 vendor_id;
	u32 attr_mod;
};

struct ib_mad_hdr {
	u8 base_version, mgmt_class, class_version, method;
	__be32 status;
	__be64 tid;
	__be16 attr_id, reserved;
	__be32 attr_mod;
};

#endif
