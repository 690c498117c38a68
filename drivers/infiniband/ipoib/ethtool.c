// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ethtool operations: statistics, driver information, link speed and interrupt moderation. */
#include <linux/ethtool.h>

#include "ethtool.h"
#include "priv.h"
#include "stats.h"

#define IPOIB_STAT(name) { #name, offsetof(struct rtnl_link_stats64, name) }

/*
 * "ethtool -S" lists these netdev statistics, then a counter for each reason, then the gauges. A
 * driver that has ethtool operations lists its own statistics in place of these.
 */
static const struct {
	const char *name;
	size_t offset;
} ipoib_stats[] = {
	IPOIB_STAT(rx_packets), IPOIB_STAT(tx_packets), IPOIB_STAT(rx_bytes), IPOIB_STAT(tx_bytes),
	IPOIB_STAT(tx_errors), IPOIB_STAT(rx_dropped), IPOIB_STAT(tx_dropped),
	IPOIB_STAT(multicast),
};

static const char *const ipoib_gauges[] = { "connections_in", "connections_out", "rx_buffers" };

static int ipoib_get_sset_count(struct net_device *dev, int set)
{
	const struct ethtool_ops *lower = ipoib_priv(dev)->lower_ethtool_ops;
	int first = lower ? lower->get_sset_count(dev, set) : ARRAY_SIZE(ipoib_stats);

	if (set != ETH_SS_STATS || first < 0)
		return lower ? first : -EOPNOTSUPP;
	return first + IPOIB_NR_REASONS - 1 + ARRAY_SIZE(ipoib_gauges);
}

static void ipoib_get_strings(struct net_device *dev, u32 set, u8 *names)
{
	const struct ethtool_ops *lower = ipoib_priv(dev)->lower_ethtool_ops;
	int i;

	if (lower) {
		lower->get_strings(dev, set, names);
		if (set != ETH_SS_STATS)
			return;
		names += lower->get_sset_count(dev, set) * ETH_GSTRING_LEN;
	}
	for (i = 0; !lower && i < ARRAY_SIZE(ipoib_stats); i++)
		ethtool_puts(&names, ipoib_stats[i].name);
	for (i = 1; i < IPOIB_NR_REASONS; i++)
		ethtool_puts(&names, ipoib_reason_name(i));
	for (i = 0; i < ARRAY_SIZE(ipoib_gauges); i++)
		ethtool_puts(&names, ipoib_gauges[i]);
}

static void ipoib_get_ethtool_stats(struct net_device *dev, struct ethtool_stats *request,
				    u64 *values)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	const struct ethtool_ops *lower = priv->lower_ethtool_ops;
	struct rtnl_link_stats64 stats;
	int i;

	if (lower) {
		lower->get_ethtool_stats(dev, request, values);
		values += lower->get_sset_count(dev, ETH_SS_STATS);
	} else {
		dev_get_stats(dev, &stats);
		for (i = 0; i < ARRAY_SIZE(ipoib_stats); i++)
			*values++ = *(u64 *)((u8 *)&stats + ipoib_stats[i].offset);
	}
	for (i = 1; i < IPOIB_NR_REASONS; i++)
		*values++ = atomic_long_read(&priv->counters[i]);
	*values++ = READ_ONCE(priv->nr_cm_rx);
	*values++ = READ_ONCE(priv->nr_cm_tx);
	*values++ = READ_ONCE(priv->nr_buffers);
}

static void ipoib_get_drvinfo(struct net_device *dev, struct ethtool_drvinfo *info)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	char firmware[IB_FW_VERSION_NAME_MAX];

	ib_get_device_fw_str(priv->ibdev, firmware);
	strscpy(info->fw_version, firmware, sizeof(info->fw_version));
	strscpy(info->driver, KBUILD_MODNAME, sizeof(info->driver));
	if (priv->ibdev->dev.parent)
		strscpy(info->bus_info, dev_name(priv->ibdev->dev.parent), sizeof(info->bus_info));
}

static int ipoib_get_link_ksettings(struct net_device *dev, struct ethtool_link_ksettings *settings)
{
	/* The rate of one lane in Mb/s, indexed by the number of the bit set in active_speed. */
	static const int lane_rates[] = { 2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000,
					  200000 };
	struct ipoib_priv *priv = ipoib_priv(dev);
	struct ib_port_attr port;
	int err, lanes;

	settings->base.speed = SPEED_UNKNOWN;
	settings->base.duplex = DUPLEX_UNKNOWN;
	settings->base.port = PORT_OTHER;
	if (!netif_carrier_ok(dev))
		return 0;
	err = ib_query_port(priv->ibdev, priv->port, &port);
	if (err)
		return err;
	lanes = ib_width_enum_to_int(port.active_width);
	if (lanes > 0 && port.active_speed && __ffs(port.active_speed) < ARRAY_SIZE(lane_rates))
		settings->base.speed = lanes * lane_rates[__ffs(port.active_speed)];
	settings->base.duplex = DUPLEX_FULL;
	settings->base.autoneg = AUTONEG_ENABLE;
	return 0;
}

static int ipoib_get_coalesce(struct net_device *dev, struct ethtool_coalesce *coalesce,
			      struct kernel_ethtool_coalesce *kec, struct netlink_ext_ack *extack)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	coalesce->rx_coalesce_usecs = priv->coalesce_usecs;
	coalesce->rx_max_coalesced_frames = priv->coalesce_frames;
	return 0;
}

/*
 * Set the receive CQ's interrupt moderation. An adapter that lacks it is not an error, because
 * scripts apply these settings to every adapter.
 */
static int ipoib_set_coalesce(struct net_device *dev, struct ethtool_coalesce *coalesce,
			      struct kernel_ethtool_coalesce *kec, struct netlink_ext_ack *extack)
{
	u32 usecs = coalesce->rx_coalesce_usecs, frames = coalesce->rx_max_coalesced_frames;
	struct ipoib_priv *priv = ipoib_priv(dev);
	int err;

	if (usecs > U16_MAX || frames > U16_MAX)
		return -EINVAL;
	err = ipoib_has_verbs(priv) ? rdma_set_cq_moderation(priv->recv_cq, frames, usecs) : 0;
	if (err && err != -EOPNOTSUPP)
		return err;
	priv->coalesce_usecs = usecs;
	priv->coalesce_frames = frames;
	return 0;
}

const struct ethtool_ops ipoib_ethtool_ops = {
	.supported_coalesce_params = ETHTOOL_COALESCE_RX_USECS | ETHTOOL_COALESCE_RX_MAX_FRAMES,
	.get_drvinfo = ipoib_get_drvinfo,
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = ipoib_get_link_ksettings,
	.get_coalesce = ipoib_get_coalesce,
	.set_coalesce = ipoib_set_coalesce,
	.get_sset_count = ipoib_get_sset_count,
	.get_strings = ipoib_get_strings,
	.get_ethtool_stats = ipoib_get_ethtool_stats,
};

/* If the driver has given the netdev its own operations, add our counters to their statistics. */
void ipoib_ethtool_ops_install(struct ipoib_priv *priv)
{
	const struct ethtool_ops *lower = priv->dev->ethtool_ops;

	/* mlx5's children have no statistics. */
	if (lower == &ipoib_ethtool_ops || !lower->get_ethtool_stats)
		return;
	priv->lower_ethtool_ops = lower;
	priv->ethtool_ops = *lower;
	priv->ethtool_ops.get_sset_count = ipoib_get_sset_count;
	priv->ethtool_ops.get_strings = ipoib_get_strings;
	priv->ethtool_ops.get_ethtool_stats = ipoib_get_ethtool_stats;
	priv->dev->ethtool_ops = &priv->ethtool_ops;
}
