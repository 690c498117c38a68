// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the transports need of the pure files, which cannot export it themselves. */
#include <linux/export.h>

#include "wire.h"

EXPORT_SYMBOL_NS_GPL(rds_fragment_check, HAWSER);
EXPORT_SYMBOL_NS_GPL(rds_header_get, HAWSER);
EXPORT_SYMBOL_NS_GPL(rds_header_is_intact, HAWSER);
EXPORT_SYMBOL_NS_GPL(rds_header_put, HAWSER);
EXPORT_SYMBOL_NS_GPL(rds_header_seal, HAWSER);
