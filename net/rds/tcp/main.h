/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The transport's operations, and its state in each network namespace. */
#ifndef RDS_TCP_MAIN_H
#define RDS_TCP_MAIN_H

#include <net/netns/generic.h>
#include <net/tcp.h>

#include <compat/compat.h>

#include "../transport.h"

#define RDS_TCP_PORT	16385

/**
 * struct rds_tcp_net - the state of rds_tcp in one network namespace
 * @listener: the listening socket
 * @accept_work: accepts the connections that wait on @listener
 * @sysctls: the table of net.rds.tcp
 * @header: the registration of @sysctls
 * @buffer: the values of rds_tcp_sndbuf and rds_tcp_rcvbuf; 0 leaves the size to TCP
 */
struct rds_tcp_net {
	struct socket *listener;
	struct delayed_work accept_work;
	struct ctl_table sysctls[2 + COMPAT_SYSCTL_END_ROWS];
	struct ctl_table_header *header;
	int buffer[2];
};

extern const struct rds_transport rds_tcp_transport;
extern unsigned int rds_tcp_net_id;

static inline struct rds_tcp_net *rds_tcp_net(struct net *net)
{
	return net_generic(net, rds_tcp_net_id);
}

#endif
