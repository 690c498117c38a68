/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The commands that a program writes to a channel, and the function that runs each. */
#ifndef UCM_COMMAND_H
#define UCM_COMMAND_H

#include <linux/fs.h>
#include <rdma/rdma_user_cm.h>

#include "id.h"

/* A command's body, copied from the program. Only the member of that command is initialized. */
union ucm_cmd {
	struct rdma_ucm_accept accept;
	struct rdma_ucm_bind bind;
	struct rdma_ucm_bind_ip bind_ip;
	struct rdma_ucm_connect connect;
	struct rdma_ucm_create_id create_id;
	struct rdma_ucm_destroy_id destroy_id;
	struct rdma_ucm_disconnect disconnect;
	struct rdma_ucm_get_event get_event;
	struct rdma_ucm_init_qp_attr init_qp_attr;
	struct rdma_ucm_join_ip_mcast join_ip_mcast;
	struct rdma_ucm_join_mcast join_mcast;
	struct rdma_ucm_destroy_id leave_mcast;
	struct rdma_ucm_listen listen;
	struct rdma_ucm_migrate_id migrate_id;
	struct rdma_ucm_notify notify;
	struct rdma_ucm_query query;
	struct rdma_ucm_query query_route;
	struct rdma_ucm_reject reject;
	struct rdma_ucm_resolve_addr resolve_addr;
	struct rdma_ucm_resolve_ip resolve_ip;
	struct rdma_ucm_resolve_route resolve_route;
	struct rdma_ucm_set_option set_option;
#ifdef HAVE_RDMA_RESOLVE_IB_SERVICE
	struct rdma_ucm_resolve_ib_service resolve_ib_service;
#endif
#ifdef HAVE_WRITE_CM_EVENT
	struct rdma_ucm_write_cm_event write_cm_event;
#endif
};

/* A command that touches no more user memory. It runs under the mutex of an id with a cm_id. */
typedef int ucm_id_command(struct ucm_id *id, union ucm_cmd *cmd);

/* Any other command. It runs under no lock, and may write @room bytes of response. */
typedef int ucm_channel_command(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room);

/* lifecycle.c */
ucm_channel_command ucm_create_id, ucm_destroy_id, ucm_migrate_id;
int ucm_open(struct inode *inode, struct file *file);
int ucm_release(struct inode *inode, struct file *file);

/* resolve.c */
ucm_id_command ucm_bind, ucm_bind_ip, ucm_resolve_addr, ucm_resolve_ip, ucm_resolve_route;
ucm_id_command ucm_resolve_ib_service;

/* connect.c */
ucm_id_command ucm_listen, ucm_connect, ucm_accept, ucm_reject, ucm_disconnect, ucm_notify;
extern int ucm_max_backlog;

/* event.c */
ucm_channel_command ucm_get_event;
ucm_id_command ucm_write_cm_event;

/* mcast.c */
ucm_channel_command ucm_join_mcast, ucm_join_ip_mcast, ucm_leave_mcast;

/* option.c */
ucm_channel_command ucm_set_option;

/* query.c */
ucm_channel_command ucm_query, ucm_query_route, ucm_init_qp_attr;

/* command.c */
ssize_t ucm_write(struct file *file, const char __user *buf, size_t len, loff_t *pos);

/* Write a response that is one 32-bit word: a new number, or a count of reported events. */
static inline int ucm_respond_u32(u64 response, u32 value)
{
	return copy_to_user(u64_to_user_ptr(response), &value, sizeof(value)) ? -EFAULT : 0;
}

#endif
