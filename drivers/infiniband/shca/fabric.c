// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The link between an InfiniBand port and shca-switch: hellos, link up and link down, the table
 * of the MAC for each LID, and the handler for received Ethernet frames.
 *
 * One timer sends a hello each second. It also sends any pending trap, and takes the link down
 * when the switch has been silent for 8 s. The port's lock guards the link's state.
 *
 * An interface does not receive its own frames. A switch that runs on the adapter's own
 * interface therefore sends through the loopback device, and the adapter has a packet handler
 * on both devices.
 */
#include <linux/etherdevice.h>
#include <linux/ethtool.h>

#include "device.h"
#include "fabric.h"
#include "frame.h"
#include "icrc.h"
#include "mad.h"
#include "port.h"
#include "stats.h"

/* An xarray's value holds a MAC. */
static_assert(BITS_PER_XA_VALUE >= 48);

#define SHCA_BROADCAST	GENMASK_ULL(47, 0)

/* Send to the segment, and to our own MAC for a switch on the same interface. */
static void shca_hello_broadcast(struct shca_port *port, const struct shca_hello *hello)
{
	if (!netif_running(port->netdev))
		return;
	shca_control_send(port, hello, sizeof(*hello), SHCA_BROADCAST);
	shca_control_send(port, hello, sizeof(*hello), ether_addr_to_u64(port->netdev->dev_addr));
}

static void shca_hello_send(struct shca_port *port, enum shca_frame_kind kind)
{
	struct shca_fabric *fabric = &port->fabric;
	struct shca_hello hello;

	scoped_guard(spinlock_irqsave, &port->lock) {
		hello = (struct shca_hello) {
			.frame = { SHCA_FABRIC_VERSION, fabric->disabled ? SHCA_FRAME_BYE : kind },
			.port = fabric->link.port,
			.mtu = port->max_mtu,
			.epoch = cpu_to_be32(fabric->epoch),
			.guid = port->guid,
			.switch_guid = fabric->link.switch_guid,
			.lid = cpu_to_be16(port->lid),
			.sm_lid = cpu_to_be16(port->sm_lid),
			.speed = fabric->speed,
		};
	}
	shca_hello_broadcast(port, &hello);
}

/*
 * Send a hello of format 1, which had no CRCs. A switch of that format ignores current hellos, so
 * this is the only way to find one and warn about it. The MTU is left 0, which tells a current
 * switch that the sender is not an old adapter.
 */
static void shca_old_switch_hello(struct shca_port *port, enum shca_frame_kind kind)
{
	const struct shca_hello hello = { .frame = { SHCA_FABRIC_NO_CRCS, kind },
					  .guid = port->guid };

	shca_hello_broadcast(port, &hello);
}

static void shca_old_switch_refuse(struct shca_port *port, const struct sk_buff *skb)
{
	bool logged;

	scoped_guard(spinlock_irqsave, &port->lock) {
		logged = port->fabric.refused_switch;
		port->fabric.refused_switch = true;
	}
	shca_count_reason(port, 0, SHCA_BAD_HEADER);
	shca_old_switch_hello(port, SHCA_FRAME_BYE);
	if (!logged)
		pr_warn_ratelimited("%s: the switch at %pM is refused: its frames have no CRCs; upgrade shca-switch and restart it\n",
				    port->dev->ib.name, eth_hdr(skb)->h_source);
}

static void shca_hello_schedule(struct shca_port *port)
{
	mod_timer(&port->fabric.timer, jiffies);
}

static void shca_link_down(struct shca_port *port)
{
	xa_destroy(&port->fabric.macs);
	shca_port_set_state(port, IB_PORT_DOWN, port->fabric.disabled ?
			    IB_PORT_PHYS_STATE_DISABLED : IB_PORT_PHYS_STATE_POLLING);
}

/*
 * Move the port from Down to Init if a switch is there and neither end is disabled, else to Down.
 */
static void shca_link_train(struct shca_port *port)
{
	const struct shca_fabric *fabric = &port->fabric;

	if (!fabric->link.switch_guid || fabric->link.disabled || fabric->disabled)
		shca_link_down(port);
	else if (port->state == IB_PORT_DOWN)
		shca_port_set_state(port, IB_PORT_INIT, IB_PORT_PHYS_STATE_LINK_UP);
}

/*
 * Take the link down and train it again. The new epoch makes the switch do the same. The caller
 * holds the port's lock.
 */
void shca_fabric_restart(struct shca_port *port)
{
	port->fabric.epoch++;
	shca_link_down(port);
	shca_link_train(port);
	shca_hello_schedule(port);
}

/* Forget the switch. The caller holds the port's lock. */
static void shca_link_lost(struct shca_port *port)
{
	if (!port->fabric.link.switch_guid)
		return;
	port->fabric.link.switch_guid = 0;
	shca_fabric_restart(port);
}

/* The hello timer. Runs in a softirq every second, and at once after shca_hello_schedule(). */
static void shca_fabric_timer(struct timer_list *timer)
{
	struct shca_port *port = timer_container_of(port, timer, fabric.timer);
	bool searching;

	scoped_guard(spinlock_irqsave, &port->lock) {
		if (time_after(jiffies, port->fabric.last_rx + msecs_to_jiffies(SHCA_LINK_DEAD_MS)))
			shca_link_lost(port);
		mod_timer(timer, jiffies + msecs_to_jiffies(SHCA_HELLO_MS));
		searching = !port->fabric.link.switch_guid && !port->fabric.refused_switch;
	}
	shca_hello_send(port, SHCA_FRAME_HELLO);
	shca_trap_send(port);
	/* The message names the adapter, which has its name once it is registered. */
	if (searching && ib_device_try_get(&port->dev->ib)) {
		shca_old_switch_hello(port, SHCA_FRAME_HELLO);
		ib_device_put(&port->dev->ib);
	}
}

/* Forget the cached MACs if the switch has announced a new generation of routes. */
static void shca_routes_check(struct shca_fabric *fabric, __be32 routes)
{
	if (!routes || routes == fabric->routes_gen)
		return;
	xa_destroy(&fabric->macs);
	fabric->routes_gen = routes;
}

/*
 * Process the switch's answer to a hello. A new epoch or port number takes the link down, unless
 * the switch's run has changed too. In that case the switch was restarted, and the port keeps its
 * state, so that connections survive.
 */
static bool shca_control_rx_link(struct shca_port *port, const struct shca_link *link, u64 from)
{
	struct shca_fabric *fabric = &port->fabric;
	const struct shca_link *old = &fabric->link;

	if (!link->switch_guid || (old->switch_guid && old->switch_guid != link->switch_guid))
		return false;
	if (link->run == old->run && (link->epoch != old->epoch || link->port != old->port))
		shca_link_down(port);
	fabric->link = *link;
	fabric->last_rx = jiffies;
	fabric->refused_switch = false;
	WRITE_ONCE(fabric->switch_mac, from);
	shca_routes_check(fabric, link->routes);
	shca_link_train(port);
	return true;
}

/* Cache a LID's MAC. If the allocation fails, packets to that LID keep going through the switch. */
static bool shca_control_rx_route(struct shca_port *port, const struct shca_route *route, u64 from)
{
	struct shca_fabric *fabric = &port->fabric;
	u16 lid = be16_to_cpu(route->lid);

	if (port->state == IB_PORT_DOWN || from != fabric->switch_mac ||
	    lid >= SHCA_LID_MULTICAST || !is_valid_ether_addr(route->mac))
		return false;
	shca_routes_check(fabric, route->routes);
	xa_store(&fabric->macs, lid, xa_mk_value(ether_addr_to_u64(route->mac)),
		 GFP_ATOMIC | __GFP_NOWARN);
	return true;
}

union shca_control {
	struct shca_frame frame;
	struct shca_link link;
	struct shca_route route;
	u8 bytes[SHCA_CONTROL_SIZE];
} __aligned(2);

/* Returns whether the frame was accepted. The caller holds the port's lock. */
static bool shca_control_dispatch(struct shca_port *port, const union shca_control *control,
				  u64 from)
{
	switch (control->frame.kind) {
	case SHCA_FRAME_PROBE:
		shca_hello_schedule(port);
		return true;
	case SHCA_FRAME_LINK:
		return shca_control_rx_link(port, &control->link, from);
	case SHCA_FRAME_ROUTE:
		return shca_control_rx_route(port, &control->route, from);
	default:
		return false;
	}
}

static bool shca_control_rx(struct shca_port *port, const struct sk_buff *skb)
{
	union shca_control control;
	unsigned long flags;
	bool valid;
	__le32 crc;

	if (skb_copy_bits(skb, 0, &control, SHCA_CONTROL_SIZE))
		return false;
	crc = shca_frame_crc(eth_hdr(skb), control.bytes, SHCA_CONTROL_BODY);
	if (memcmp(control.bytes + SHCA_CONTROL_BODY, &crc, sizeof(crc)))
		return false;
	spin_lock_irqsave(&port->lock, flags);
	valid = shca_control_dispatch(port, &control, ether_addr_to_u64(eth_hdr(skb)->h_source));
	spin_unlock_irqrestore(&port->lock, flags);
	return valid;
}

static bool shca_frame_is_for_port(const struct shca_port *port, const struct sk_buff *skb)
{
	if (skb->dev == port->netdev)
		return skb->pkt_type != PACKET_OTHERHOST;
	return skb->dev == port->fabric.loopback_ptype.dev &&
	       ether_addr_equal(eth_hdr(skb)->h_dest, port->netdev->dev_addr);
}

/* The packet_type handler. Runs in the network softirq under RCU. @skb may be shared. */
static int shca_frame_rx(struct sk_buff *skb, struct net_device *netdev,
			 struct packet_type *type, struct net_device *first)
{
	struct shca_port *port = type->af_packet_priv;
	struct shca_frame frame;

	if (!shca_frame_is_for_port(port, skb))
		goto out;
	if (skb_copy_bits(skb, 0, &frame, sizeof(frame)))
		shca_count_reason(port, 0, SHCA_BAD_LENGTH);
	else if (shca_frame_is_packet((const u8 *)&frame))
		shca_ib_rx(port, skb);
	else if (frame.version == SHCA_FABRIC_NO_CRCS && frame.kind == SHCA_FRAME_LINK)
		shca_old_switch_refuse(port, skb);
	else if (frame.version != SHCA_FABRIC_VERSION)
		shca_count_reason(port, 0, SHCA_BAD_HEADER);
	else if (!shca_control_rx(port, skb))
		shca_count_reason(port, 0, SHCA_BAD_CONTROL);
out:
	consume_skb(skb);
	return NET_RX_SUCCESS;
}

/* Take the fastest speed that the interface reaches. Sleeps, and takes RTNL. */
static enum shca_speed shca_fabric_speed(struct shca_port *port)
{
	static const u32 mbps[] = {
		[SHCA_SPEED_DDR] = SPEED_20000, [SHCA_SPEED_QDR] = SPEED_40000,
		[SHCA_SPEED_FDR] = SPEED_56000, [SHCA_SPEED_EDR] = SPEED_100000,
		[SHCA_SPEED_HDR] = SPEED_200000,
	};
	enum shca_speed speed = SHCA_SPEED_HDR;
	u32 actual = shca_port_mbps(port);

	while (actual < mbps[speed])
		speed--;
	return speed;
}

/*
 * A new speed restarts the link. The netdev notifier cannot read the speed itself, because it may
 * be called under the interface's own lock.
 */
static void shca_speed_work(struct work_struct *work)
{
	struct shca_port *port = container_of(work, struct shca_port, fabric.speed_work);
	enum shca_speed speed = shca_fabric_speed(port);
	unsigned long flags;

	spin_lock_irqsave(&port->lock, flags);
	if (speed != port->fabric.speed) {
		port->fabric.speed = speed;
		shca_fabric_restart(port);
	}
	spin_unlock_irqrestore(&port->lock, flags);
}

/* A new MTU restarts the link, which makes the subnet manager look again. */
void shca_fabric_netdev_changed(struct shca_port *port)
{
	struct net_device *netdev = port->netdev;
	int room = (int)READ_ONCE(netdev->mtu) - SHCA_FRAME_OVERHEAD;
	enum ib_mtu mtu = min_t(int, opa_mtu_int_to_enum(room), shca_dev_max_mtu(port->dev));
	unsigned long flags;

	spin_lock_irqsave(&port->lock, flags);
	if (!netif_running(netdev) || !netif_carrier_ok(netdev))
		shca_link_lost(port);
	if (mtu != port->max_mtu) {
		WRITE_ONCE(port->max_mtu, mtu);
		shca_fabric_restart(port);
	}
	shca_hello_schedule(port);
	spin_unlock_irqrestore(&port->lock, flags);
	queue_work(system_long_wq, &port->fabric.speed_work);
}

static void shca_ptype_add(struct shca_port *port, struct packet_type *type,
			   struct net_device *netdev)
{
	*type = (struct packet_type) {
		.type = htons(SHCA_ETH_P_ADAPTER),
		.dev = netdev,
		.func = shca_frame_rx,
		.af_packet_priv = port,
	};
	netdev_hold(netdev, &type->dev_tracker, GFP_KERNEL);
	dev_add_pack(type);
}

static void shca_ptype_remove(struct packet_type *type)
{
	dev_remove_pack(type);
	netdev_put(type->dev, &type->dev_tracker);
}

void shca_fabric_init(struct shca_port *port)
{
	struct shca_fabric *fabric = &port->fabric;

	xa_init(&fabric->macs);
	fabric->epoch = get_random_u32();
	fabric->speed = shca_fabric_speed(port);
	INIT_WORK(&fabric->speed_work, shca_speed_work);
	timer_setup(&fabric->timer, shca_fabric_timer, 0);
	shca_ptype_add(port, &fabric->loopback_ptype, dev_net(port->netdev)->loopback_dev);
	shca_ptype_add(port, &fabric->netdev_ptype, port->netdev);
}

void shca_fabric_cleanup(struct shca_port *port)
{
	struct shca_fabric *fabric = &port->fabric;

	cancel_work_sync(&fabric->speed_work);
	timer_shutdown_sync(&fabric->timer);
	shca_hello_send(port, SHCA_FRAME_BYE);
	shca_ptype_remove(&fabric->netdev_ptype);
	shca_ptype_remove(&fabric->loopback_ptype);
	xa_destroy(&fabric->macs);
}
