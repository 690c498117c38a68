// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The exports that stock has too, and nothing else.
 *
 * A symbol's CRC covers every structure that its prototype can reach and that
 * the exporting file has seen defined. These includes show genksyms exactly
 * what the stock module shows it: one more or one fewer, and no stock consumer
 * loads. Documentation/admin/building.md says how to find the list for a new kernel.
 */
#include <linux/module.h>
#include <linux/tracepoint.h>
#include <net/netns/generic.h>
#include <rdma/ib_cm.h>

#include <compat/features.h>
#include <stock/restrack.h>

EXPORT_SYMBOL(ib_cm_init_qp_attr);
EXPORT_SYMBOL(ib_cm_insert_listen);
EXPORT_SYMBOL(ib_cm_listen);
EXPORT_SYMBOL(ib_cm_notify);
EXPORT_SYMBOL(ib_create_cm_id);
EXPORT_SYMBOL(ib_destroy_cm_id);
EXPORT_SYMBOL(ib_send_cm_drep);
EXPORT_SYMBOL(ib_send_cm_dreq);
EXPORT_SYMBOL(ib_send_cm_rej);
EXPORT_SYMBOL(ib_send_cm_rep);
EXPORT_SYMBOL(ib_send_cm_req);
EXPORT_SYMBOL(ib_send_cm_rtu);
EXPORT_SYMBOL(ib_send_cm_sidr_rep);
EXPORT_SYMBOL(ib_send_cm_sidr_req);
EXPORT_SYMBOL(ibcm_reject_msg);

#ifdef HAVE_IB_PREPARE_CM_MRA
EXPORT_SYMBOL(ib_prepare_cm_mra);
#else
EXPORT_SYMBOL(ib_send_cm_mra);
#endif
