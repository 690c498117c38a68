/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The tags that mark a module as ours. */
#ifndef HAWSER_VERSION_H
#define HAWSER_VERSION_H

#include <linux/elfnote.h>
#include <linux/module.h>

#include <common/ib_core_id.h>
#include <uapi/hawser_version.h>

/*
 * Hawser's modules have the same names as stock's. "modinfo -F hawser" identifies a module file as
 * Hawser's, and /sys/module/NAME/notes/.note.Hawser identifies a loaded module. Hawser's loader
 * refuses a module whose hawser_ib_core differs from the build ID of the running ib_core.
 */
#define MODULE_OF_HAWSER() \
	MODULE_VERSION(HAWSER_VERSION); \
	MODULE_INFO(hawser_ib_core, HAWSER_IB_CORE); \
	static const char hawser_info[] __used __section(".modinfo") = "hawser=" HAWSER_VERSION; \
	ELFNOTE32("Hawser", 1, HAWSER_VERSION)

#endif
