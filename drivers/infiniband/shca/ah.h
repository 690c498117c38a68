/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Address handles. */
#ifndef SHCA_AH_H
#define SHCA_AH_H

#include <rdma/ib_verbs.h>

#include "user.h"
#include "wire.h"

struct shca_port;

/* No field changes after the handle is created. */
struct shca_ah {
	struct ib_ah ib;
	struct shca_charge charge;
	struct shca_port *port;
	struct shca_path path;
	u32 number;		/* Its index in dev->ahs, or 0 for a kernel consumer's handle */
};

#define to_shca_ah(ah)		container_of(ah, struct shca_ah, ib)

#endif
