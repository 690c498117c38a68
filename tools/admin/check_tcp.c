// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The check of TCP over IPoIB. Its data goes over the job's own control connection. */
#include <sys/ioctl.h>

#include <linux/ethtool.h>
#include <linux/sockios.h>

#include "check.h"

/* Enough for the congestion window to open, so that TCP hands the interface whole TSO packets. */
#define TCP_MIB		4
#define TCP_BYTES	(TCP_MIB << 20)

static const char *offload_state(uint32_t command)
{
	struct ethtool_value value = { command };
	struct ifreq request = { .ifr_data = (void *)&value };

	strcpy(request.ifr_name, job->local.netdev);
	return ioctl(job->control, SIOCETHTOOL, &request) ? "unknown" : value.data ? "on" : "off";
}

/* The row says which offloads the data went through. */
static void describe_interface(void)
{
	const char *netdev = job->local.netdev;
	int mtu = atoi(read_line("/sys/class/net/%s/mtu", netdev) ?: "");

	detail("%u MiB each way; %s mode, MTU %d, checksum offload %s, TSO %s", TCP_MIB,
	       read_line("/sys/class/net/%s/mode", netdev) ?: "unknown", mtu,
	       offload_state(ETHTOOL_GTXCSUM), offload_state(ETHTOOL_GTSO));
}

static void check_tcp(void)
{
	uint8_t *buffer = alloc_buffer(TCP_BYTES);

	for (int by_responder = 0; by_responder < 2; by_responder++) {
		bool sending = by_responder == job->is_responder;

		step("%s %u MiB", sending ? "sending" : "receiving", TCP_MIB);
		prepare_buffer(sending);
		stream(buffer, TCP_BYTES, sending);
		if (!sending)
			verify_buffer(TCP_BYTES);
		exchange(0, 0);
	}
	if (!job->is_responder)
		describe_interface();
}

const struct check tcp_suite[] = { { "ipoib-tcp", check_tcp }, {} };
