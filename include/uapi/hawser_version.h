/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The release number, which the Makefile also reads. */
#ifndef UAPI_HAWSER_VERSION_H
#define UAPI_HAWSER_VERSION_H

#define HAWSER_VERSION	"1.1"

#endif
