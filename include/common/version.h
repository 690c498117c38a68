/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The release. The Makefile reads it here. */
#ifndef HAWSER_VERSION_H
#define HAWSER_VERSION_H

#define HAWSER_VERSION	"1.0"

#ifdef __KERNEL__
#include <linux/elfnote.h>

/*
 * Our modules have stock's names. "modinfo -F hawser" tells the files apart, and
 * /sys/module/NAME/notes/.note.Hawser what is loaded.
 */
#define MODULE_OF_HAWSER() \
	static const char hawser_info[] __used __section(".modinfo") = "hawser=" HAWSER_VERSION; \
	ELFNOTE32("Hawser", 1, HAWSER_VERSION)
#endif

#endif
