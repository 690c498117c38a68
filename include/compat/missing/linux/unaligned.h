/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Found only where the kernel has no header of this name. */
#include <asm/unaligned.h>
