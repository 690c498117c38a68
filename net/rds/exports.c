// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Exports the functions of wire.c, which also builds in user space and so cannot do it itself. */
#include <compat/namespace.h>

#include "wire.h"

EXPORT_SYMBOL_NS_GPL(rds_bundle_next, HAWSER_NS);
EXPORT_SYMBOL_NS_GPL(rds_fragment_check, HAWSER_NS);
EXPORT_SYMBOL_NS_GPL(rds_header_parse, HAWSER_NS);
EXPORT_SYMBOL_NS_GPL(rds_header_csum_ok, HAWSER_NS);
EXPORT_SYMBOL_NS_GPL(rds_header_build, HAWSER_NS);
EXPORT_SYMBOL_NS_GPL(rds_header_set_ack_csum, HAWSER_NS);
