/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The interface between rdma_shca and its libibverbs provider.
 *
 * Every queue is a ring in memory that both map. Indices are free-running 32-bit counters, and an
 * index's slot is its value modulo the number of slots, a power of 2. The process produces sends
 * and receives, and the kernel produces completions. Opcodes, statuses, send flags and access
 * flags have the values of uverbs.
 */
#ifndef SHCA_ABI_H
#define SHCA_ABI_H

#include <linux/types.h>

/* Far beyond enum rdma_driver_id, so that no driver in the kernel will take it. */
#define SHCA_DRIVER_ID		0x53484341
#define SHCA_ABI_VERSION	3

/*
 * A ring's flags, by which its consumer asks to be notified. The consumer sets a flag, issues a
 * full barrier and reads the head again. The producer moves the head, issues a full barrier and
 * reads the flags. So at least one of them sees the other's write.
 */
#define SHCA_RING_DOORBELL	0x1	/* After posting, issue POST_SEND with no requests. */
#define SHCA_RING_ARM_ANY	0x2	/* Raise an event for the next completion, */
#define SHCA_RING_ARM_SOLICITED	0x4	/* or for the next that is solicited or failed. */

/* The start of a ring, which its slots follow. The head and the tail are 64 bytes apart. */
struct shca_ring_header {
	__u32 head;		/* The next slot that the producer fills */
	__u32 reserved1[15];
	__u32 tail;		/* The oldest slot that the consumer has not released */
	__u32 flags;
	__u32 reserved2[14];
};

struct shca_ring_layout {
	__u32 offset;		/* Of the header, in the mapping */
	__u32 slots;		/* 0 if there is no such ring */
	__u32 stride;		/* Bytes in a slot */
	__u32 reserved;
};

/* A QP has its send ring and then its receive ring. A CQ or an SRQ has one ring. */
#define SHCA_MAX_RINGS	2

/* The response to creating a CQ, an SRQ or a QP, and to resizing a CQ or an SRQ. */
struct shca_queues_resp {
	__aligned_u64 mmap_offset;
	__aligned_u64 mmap_size;
	struct shca_ring_layout ring[SHCA_MAX_RINGS];
};

/* The driver's part of the command that creates a CQ. */
struct shca_create_cq {
	__u32 flags;
	__u32 reserved;
};

#define SHCA_CQ_TIMESTAMPS	0x1	/* A struct shca_timestamps follows each completion. */

/* MODIFY_SRQ has no response, so a resize says where its struct shca_queues_resp is to go. */
struct shca_resize_srq {
	__aligned_u64 response;
};

/* The response to creating an address handle. A UD send names the handle by this number. */
struct shca_ah_resp {
	__u32 number;
	__u32 reserved;
};

/*
 * A method of UVERBS_OBJECT_QP that replaces the commands ATTACH_MCAST and DETACH_MCAST.
 * Attaching a QP that is attached already fails with EEXIST.
 */
enum { SHCA_METHOD_MULTICAST = 0x1000 };
enum { SHCA_ATTR_MULTICAST_QP = 0x1000, SHCA_ATTR_MULTICAST_REQUEST };

struct shca_multicast {
	__u8 gid[16];
	__u16 lid;
	__u16 attach;		/* 1, or 0 to detach */
	__u32 reserved;
};

struct shca_sge {
	__aligned_u64 addr;
	__u32 length;
	__u32 key;
};

/* A slot of a send ring. The opcode and the QP's type select a member of the union. */
struct shca_send_entry {
	__aligned_u64 wr_id;
	__u8 opcode;
	__u8 flags;
	__u16 count;		/* SGEs, or bytes if the data is inline */
	union {
		__be32 imm;
		__u32 invalidate_key;
	};
	union {
		struct {
			__aligned_u64 addr;
			__u32 key;
			__u32 srqn;	/* For XRC, in sends too */
			__aligned_u64 compare_add;
			__aligned_u64 swap;
		} remote;
		struct {
			__aligned_u64 remote[2];	/* Overlays remote.addr, key and srqn */
			__aligned_u64 length;
			__u8 placement;
			__u8 level;
		} flush;
		struct {
			__aligned_u64 ah;
			__u32 qpn;
			__u32 qkey;
			__u16 pkey_index;
		} ud;
		struct {
			__aligned_u64 addr;
			__aligned_u64 length;
			__u32 key;	/* The window's present key */
			__u32 new_key;
			__u32 mr_key;
			__u32 access;
		} bind;
	};
	struct shca_sge sge[];	/* Or the inline data */
};

/* A slot of a receive ring or an SRQ's ring, with @count SGEs. */
struct shca_recv_entry {
	__aligned_u64 wr_id;
	__u32 count;
	__u32 reserved;
	struct shca_sge sge[];
};

/* A CQ's entries are struct ib_uverbs_wc, with these flags, as libibverbs numbers them. */
#define SHCA_WC_GRH		0x1
#define SHCA_WC_WITH_IMM	0x2
#define SHCA_WC_WITH_INV	0x8

/* When a completion was added, in nanoseconds. */
struct shca_timestamps {
	__aligned_u64 raw;	/* CLOCK_MONOTONIC_RAW, in the time namespace of the CQ's creator */
	__aligned_u64 wallclock;	/* CLOCK_REALTIME */
};

#endif
