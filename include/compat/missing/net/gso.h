/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Older kernels have this in netdevice.h. */
#include <linux/netdevice.h>
