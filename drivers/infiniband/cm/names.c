// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Printable names for failure reasons, addresses, adapters and REJ codes. */
#include <linux/seq_file.h>
#include <net/ipv6.h>

#include <common/cm_ext.h>

#include "av.h"
#include "names.h"

#define CM_REASON_NAME_SIZE	32
#define CM_REASON_NAME(id, name, text) [CM_WHY_##id] = name,

/* The module's own reasons, and then the registered ones. An entry in use never changes. */
static char cm_reason_names[CM_MAX_REASONS][CM_REASON_NAME_SIZE] = { CM_REASONS(CM_REASON_NAME) };
static unsigned int cm_nr_reason_names = CM_NR_REASONS;

/**
 * hawser_cm_register_reasons() - add the failure reasons of rdma_cm to those of ib_cm
 * @first: the number of the first one, which is CM_NR_REASONS as the caller was compiled
 * @names: their names, in order
 * @count: number of @names
 *
 * The names are copied and never removed, so that counters and recorded failures outlive the
 * caller's module. When that is loaded again, only names past the known ones are added.
 *
 * Context: The module init of rdma_cm, which is the only caller.
 * Return: 0, or -EINVAL if the caller was built for another ib_cm.
 */
int hawser_cm_register_reasons(unsigned int first, const char *const *names, unsigned int count)
{
	unsigned int reason;

	if (first != CM_NR_REASONS || count > CM_MAX_REASONS - CM_NR_REASONS) {
		pr_err("ib_cm: rdma_cm is from another build of Hawser; reload both\n");
		return -EINVAL;
	}
	for (reason = cm_nr_reason_names; reason < first + count; reason++)
		strscpy(cm_reason_names[reason], names[reason - first], CM_REASON_NAME_SIZE);
	/* Pairs with cm_reasons_end(). */
	smp_store_release(&cm_nr_reason_names, reason);
	return 0;
}
EXPORT_SYMBOL_NS(hawser_cm_register_reasons, HAWSER_NS);

/* One more than the highest reason that has a name. */
unsigned int cm_reasons_end(void)
{
	/* Pairs with hawser_cm_register_reasons(). */
	return smp_load_acquire(&cm_nr_reason_names);
}

const char *cm_reason_name(enum cm_reason reason)
{
	return cm_reason_names[reason];
}

/* The initiator's (@src) or the listener's IP address and port, or "-". */
const char *cm_end_name(const struct ip_header *ends, u64 service_id, bool src,
			char name[CM_END_NAME_SIZE])
{
	u16 port = src ? be16_to_cpu(ends->src_port) : service_id;
	const __be32 *ip = src ? ends->src : ends->dst;

	if (ip_header_kind(ends) == 4)
		snprintf(name, CM_END_NAME_SIZE, "%pI4:%u", &ip[3], port);
	else if (ip_header_kind(ends) == 6)
		snprintf(name, CM_END_NAME_SIZE, "[%pI6c]:%u", ip, port);
	else
		strscpy(name, "-", CM_END_NAME_SIZE);
	return name;
}

/* Print the peer's GID as an IP address if @addr has one, else "lid:N", else "-". */
const char *cm_addr_name(const struct cm_addr *addr, char name[CM_ADDR_NAME_SIZE])
{
	const struct in6_addr *ip = (const struct in6_addr *)&addr->remote;

	if (ipv6_addr_any(ip) && addr->lid)
		snprintf(name, CM_ADDR_NAME_SIZE, "lid:%llu", addr->lid);
	else if (ipv6_addr_any(ip))
		strscpy(name, "-", CM_ADDR_NAME_SIZE);
	else if (ipv6_addr_v4mapped(ip))
		snprintf(name, CM_ADDR_NAME_SIZE, "%pI4", &ip->s6_addr32[3]);
	else
		snprintf(name, CM_ADDR_NAME_SIZE, "%pI6c", ip);
	return name;
}

/* Print "dev=NAME ". An admin chooses the name, so escape whitespace and backslashes in octal. */
void cm_show_adapter(struct seq_file *seq, const char *name)
{
	seq_puts(seq, "dev=");
	seq_escape(seq, name, " \t\n\\");
	seq_putc(seq, ' ');
}

/**
 * ibcm_reject_msg() - get the name of a REJ code
 * @reason: any number
 *
 * Consumers log these names and scripts match them, so they are the same as stock's.
 *
 * Return: a constant string.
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
