/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What older kernels lack in RDMA, and where their stock modules behave otherwise. */
#ifndef HAWSER_COMPAT_RDMA_H
#define HAWSER_COMPAT_RDMA_H

#include <linux/cpu.h>
#include <linux/interrupt.h>
#include <rdma/ib_verbs.h>

/* How a path query counts its records. */
#ifdef HAVE_UNSIGNED_PATH_COUNT
#define compat_path_count_t			unsigned int
#else
#define compat_path_count_t			int
#endif

/* What create_cq gets, and the process's part of that. */
#ifdef HAVE_CREATE_CQ_BUNDLE
#define compat_cq_call				uverbs_attr_bundle
#define compat_cq_udata(call)			((call) ? &(call)->driver_udata : NULL)
#else
#define compat_cq_call				ib_udata
#define compat_cq_udata(call)			(call)
#endif

#ifdef HAVE_RESIZE_USER_CQ
#define compat_cq_size_t			unsigned int
#else
#define compat_cq_size_t			int
#define resize_user_cq				resize_cq
#endif

/* The last arguments of reg_user_mr. */
#ifdef HAVE_REG_USER_MR_DMAH
#define COMPAT_DMAH_AND(udata)			struct ib_dmah *dmah, udata
#else
#define COMPAT_DMAH_AND(udata)			udata
#endif

#ifndef HAVE_IB_UMEM_GET_VA
#define ib_umem_get_va				ib_umem_get
#endif

#ifndef HAVE_IB_FLUSH
#define IB_DEVICE_FLUSH_GLOBAL			0
#define IB_DEVICE_FLUSH_PERSISTENT		0
#define IB_ACCESS_FLUSH_GLOBAL			0
#define IB_ACCESS_FLUSH_PERSISTENT		0
#endif

/* As uverbs numbers them. They pass only between rdma_shca and its provider. */
#ifndef HAVE_IB_ATOMIC_WRITE
#define IB_DEVICE_ATOMIC_WRITE			BIT_ULL(40)
#define IB_WR_ATOMIC_WRITE			15
#define IB_WC_ATOMIC_WRITE			9
#endif

#ifndef HAVE_RDMA_RESOLVE_IB_SERVICE
#define RDMA_CM_EVENT_ADDRINFO_RESOLVED		16
#define RDMA_CM_EVENT_ADDRINFO_ERROR		17
#endif

/*
 * No header shows the rest, so each goes by a feature of the same release or a later one.
 *
 * A RoCE path's packet lifetime, as this kernel's own rdma_cm has it: 268 ms, or before that 1 s.
 */
#ifdef HAVE_IB_FLUSH
#define COMPAT_ROCE_PACKET_LIFE			16
#else
#define COMPAT_ROCE_PACKET_LIFE			18
#endif

/* Where stock makes an adapter's IPoIB interfaces, and the length of their queues. */
#ifdef HAVE_RDMA_DEV_NET
#define COMPAT_IPOIB_QUEUE_LEN(sends)		DEFAULT_TX_QUEUE_LEN
#else
#define COMPAT_IPOIB_QUEUE_LEN(sends)		(2 * (sends))
#define rdma_dev_net(device)			(&init_net)
#endif

#ifdef HAVE_IB_VIRT_DMA_TO_PTR
static inline void compat_settle_cq(struct ib_cq *cq)
{
}
#else
#define ib_virt_dma_to_ptr(address)		((void *)(uintptr_t)(address))

static inline void compat_tasklet_nothing(struct tasklet_struct *tasklet)
{
}

static inline int compat_tasklets_pass(void *unused)
{
	struct tasklet_struct last;

	tasklet_setup(&last, compat_tasklet_nothing);
	tasklet_schedule(&last);
	tasklet_kill(&last);
	return 0;
}

/*
 * For a CQ that has no QP and is to be freed: rxe calls its handler from a tasklet, and does not
 * wait for that. A CPU runs its tasklets in order, but puts back one that is running elsewhere.
 * So the first round sees off a run that has begun, and the second one that was put back.
 */
static inline void compat_settle_cq(struct ib_cq *cq)
{
	int round, cpu;

	if (cq->device->ops.driver_id != RDMA_DRIVER_RXE)
		return;
	cpus_read_lock();
	for (round = 0; round < 2; round++)
		for_each_online_cpu(cpu)
			smp_call_on_cpu(cpu, compat_tasklets_pass, NULL, false);
	cpus_read_unlock();
}
#endif

#ifndef HAVE_IB_ODP_FLUSH
#define IB_ODP_SUPPORT_FLUSH			0
#define IB_ODP_SUPPORT_ATOMIC_WRITE		0
#endif

#endif
