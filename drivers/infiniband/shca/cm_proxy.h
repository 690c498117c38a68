/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The proxy through which mlx4 with SR-IOV passes CM messages. */
#ifndef SHCA_CM_PROXY_H
#define SHCA_CM_PROXY_H

#include <linux/types.h>

struct shca_cm_proxy;
struct shca_packet;

struct shca_cm_proxy *shca_cm_proxy_alloc(void);
void shca_cm_proxy_free(struct shca_cm_proxy *proxy);
bool shca_cm_proxy_tx(struct shca_cm_proxy *proxy, struct shca_packet *packet);
bool shca_cm_proxy_rx(struct shca_cm_proxy *proxy, struct shca_packet *packet, __be64 guid);

#endif
