/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Module parameters. */
#ifndef HAWSER_PARAM_H
#define HAWSER_PARAM_H

#include <linux/moduleparam.h>

/* The unsigned int @name of the structure @params, which refuses a value out of range. */
#define BOUNDED_PARAM(params, name, least, most, mode, text)			\
	static int set_##name(const char *value, const struct kernel_param *kp)	\
	{									\
		return param_set_uint_minmax(value, kp, least, most);		\
	}									\
	module_param_call(name, set_##name, param_get_uint, &(params).name, mode); \
	MODULE_PARM_DESC(name, text)

#define RANGED_PARAM(params, name, least, most, text) \
	BOUNDED_PARAM(params, name, least, most, 0644, text)
/* One that is set only at load. */
#define FIXED_PARAM(params, name, least, most, text) \
	BOUNDED_PARAM(params, name, least, most, 0444, text)

#define HOUR_MS	(3600 * MSEC_PER_SEC)

#endif
