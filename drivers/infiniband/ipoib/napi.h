/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An interface's NAPI poll. */
#ifndef IPOIB_NAPI_H
#define IPOIB_NAPI_H

#include <linux/netdevice.h>

int ipoib_napi_poll(struct napi_struct *napi, int budget);

#endif
