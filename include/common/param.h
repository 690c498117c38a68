/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Declaring a module parameter that has a valid range. */
#ifndef HAWSER_PARAM_H
#define HAWSER_PARAM_H

#include <linux/moduleparam.h>

/* Declare the unsigned int @params.@name as a writable parameter. A bad value gets -EINVAL. */
#define RANGED_PARAM(params, name, least, most, text)				\
	static int set_##name(const char *value, const struct kernel_param *kp)	\
	{									\
		return param_set_uint_minmax(value, kp, least, most);		\
	}									\
	module_param_call(name, set_##name, param_get_uint, &(params).name, 0644); \
	MODULE_PARM_DESC(name, text)

#define HOUR_MS	(3600 * MSEC_PER_SEC)

#endif
