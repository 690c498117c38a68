/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Macros that declare module parameters with a valid range. */
#ifndef HAWSER_PARAM_H
#define HAWSER_PARAM_H

#include <linux/moduleparam.h>

/* Declare the unsigned int @params.@name as a parameter. A value out of range gets -EINVAL. */
#define BOUNDED_PARAM(params, name, least, most, mode, text)			\
	static int set_##name(const char *value, const struct kernel_param *kp)	\
	{									\
		return param_set_uint_minmax(value, kp, least, most);		\
	}									\
	module_param_call(name, set_##name, param_get_uint, &(params).name, mode); \
	MODULE_PARM_DESC(name, text)

/* A parameter that root can change at any time. */
#define RANGED_PARAM(params, name, least, most, text) \
	BOUNDED_PARAM(params, name, least, most, 0644, text)
/* A parameter that can be set only when the module is loaded. */
#define FIXED_PARAM(params, name, least, most, text) \
	BOUNDED_PARAM(params, name, least, most, 0444, text)

#define HOUR_MS	(3600 * MSEC_PER_SEC)

#endif
