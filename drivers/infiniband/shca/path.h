/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Operations on struct shca_path, which wire.h defines. */
#ifndef SHCA_PATH_H
#define SHCA_PATH_H

#include <net/ipv6.h>
#include <rdma/ib_verbs.h>

#include "wire.h"

struct shca_port;

int shca_path_from_attr(struct shca_port *port, struct shca_path *path, struct rdma_ah_attr *attr);
void shca_path_to_attr(struct shca_port *port, const struct shca_path *path,
		       struct rdma_ah_attr *attr);
void shca_path_set_slid(const struct shca_port *port, struct shca_path *path);
bool shca_path_is_multicast(const struct shca_port *port, const struct shca_path *path);
bool shca_path_is_local(const struct shca_port *port, const struct shca_path *path);

static inline bool shca_path_is_ipv4(const struct shca_path *path)
{
	return !path->roce_v1 && ipv6_addr_v4mapped((const struct in6_addr *)path->dgid);
}

#endif
