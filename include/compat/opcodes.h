/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The BTH's opcodes, with those that older kernels lack. The unit tests share this. */
#ifndef HAWSER_COMPAT_OPCODES_H
#define HAWSER_COMPAT_OPCODES_H

#include <rdma/ib_pack.h>

#include <compat/features.h>

#ifndef HAVE_IB_FLUSH
#define IB_OPCODE_FLUSH		0x1c
#endif

#ifndef HAVE_IB_ATOMIC_WRITE
#define IB_OPCODE_ATOMIC_WRITE	0x1d
#endif

#endif
