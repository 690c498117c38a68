// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The names of REJ codes. Consumers log them and scripts match them, so they are stock's. */
#include "cm.h"

/**
 * ibcm_reject_msg() - name a REJ code
 * @reason: any number
 *
 * Return: a string that is never freed.
 */
const char *ibcm_reject_msg(int reason)
{
	static const char *const names[] = {
		[IB_CM_REJ_NO_QP] =
		"no QP", "no EEC", "no resources", "timeout", "unsupported",
		"invalid comm ID", "invalid comm instance", "invalid service ID",
		"invalid transport type", "stale conn", "RDC not exist",
		"invalid GID", "invalid LID", "invalid SL",
		"invalid traffic class", "invalid hop limit", "invalid packet rate",
		"invalid alt GID", "invalid alt LID", "invalid alt SL",
		"invalid alt traffic class", "invalid alt hop limit", "invalid alt packet rate",
		"port CM redirect", "port redirect", "invalid MTU",
		"insufficient resp resources", "consumer defined", "invalid RNR retry",
		"duplicate local comm ID", "invalid class version",
		"invalid flow label", "invalid alt flow label",
		[IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED] = "vendor option is not supported",
	};
	unsigned int index = reason;

	return index < ARRAY_SIZE(names) && names[index] ? names[index] : "unrecognized reason";
}
