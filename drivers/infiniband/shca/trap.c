// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Trap 144, which tells the subnet manager that the port's capabilities or the node description
 * have changed: IBA 14.3.11. The hello timer sends it once a second until the manager represses
 * it. The port's lock guards its state.
 */
#include <rdma/ib_smi.h>

#include "device.h"
#include "frame.h"
#include "mad.h"
#include "packet.h"
#include "path.h"
#include "port.h"
#include "rx.h"
#include "stats.h"
#include "wire.h"

/*
 * opensm ignores the 11th trap of a run that has no gap of 10 s, although it represses it. So
 * after 9 traps, send none for 11 s.
 */
#define SHCA_TRAP_BURST		9
#define SHCA_TRAP_HOLDOFF	(11 * HZ)

/* Have the hello timer send a trap. The caller holds the port's lock. */
void shca_trap_schedule(struct shca_port *port, bool desc_changed)
{
	lockdep_assert_held(&port->lock);
	/* A manager that has yet to set the port up will get the new mask in the response. */
	if (!port->dev->is_ib || !(desc_changed || port->sm_lid))
		return;
	port->trap.pending = true;
	port->trap.desc_changed |= desc_changed;
	port->trap.tid++;
}

/* Returns whether the repress is for our latest trap. The port is locked. */
bool shca_trap_repress(struct shca_port *port, const struct ib_smp *smp)
{
	struct shca_trap *trap = &port->trap;

	if (smp->tid != cpu_to_be64(trap->tid) || (port->mkey && smp->mkey != port->mkey))
		return false;
	trap->pending = false;
	trap->desc_changed = false;
	return true;
}

static void shca_trap_fill(const struct shca_port *port, struct ib_smp *smp)
{
	struct ib_mad_notice_attr notice = {
		.generic_type = IB_NOTICE_TYPE_INFO,
		.prod_type_lsb = IB_NOTICE_PROD_CA,
		.trap_num = IB_NOTICE_TRAP_CAP_MASK_CHG,
		.issuer_lid = cpu_to_be16(port->lid),
	};

	notice.details.ntc_144.lid = notice.issuer_lid;
	notice.details.ntc_144.new_cap_mask = cpu_to_be32(port->caps);
	notice.details.ntc_144.local_changes = port->trap.desc_changed;
	if (port->trap.desc_changed)
		notice.details.ntc_144.change_flags = IB_NOTICE_TRAP_NODE_DESC_CHG;
	*smp = (struct ib_smp) {
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED,
		.class_version = 1,
		.method = IB_MGMT_METHOD_TRAP,
		.tid = cpu_to_be64(port->trap.tid),
		.attr_id = IB_SMP_ATTR_NOTICE,
		.mkey = port->mkey,
	};
	memcpy(smp->data, &notice, sizeof(smp->data));
}

static bool shca_trap_prepare(struct shca_port *port, struct ib_smp *smp, struct shca_path *path)
{
	struct shca_trap *trap = &port->trap;

	lockdep_assert_held(&port->lock);
	if (time_after(jiffies, trap->last_sent + SHCA_TRAP_HOLDOFF))
		trap->burst = 0;
	if (!trap->pending || trap->burst >= SHCA_TRAP_BURST || port->state == IB_PORT_DOWN ||
	    !port->lid || !port->sm_lid)
		return false;
	trap->burst++;
	trap->last_sent = jiffies;
	shca_trap_fill(port, smp);
	*path = (struct shca_path) { .slid = port->lid, .dlid = port->sm_lid, .sl = port->sm_sl,
				     .vlan = SHCA_NO_VLAN };
	return true;
}

/* Send the pending trap, if any. Called from the hello timer, with no lock held. */
void shca_trap_send(struct shca_port *port)
{
	struct ib_smp smp;
	struct shca_packet packet = {
		.hdr = { .op = SHCA_OP_SEND | SHCA_OP_ONLY, .transport = SHCA_UD,
			 .pkey = IB_DEFAULT_PKEY_FULL, .length = sizeof(smp) },
		.payload.bytes = &smp,
	};
	struct sk_buff *skb;
	int result;
	bool pending;

	scoped_guard(spinlock_irqsave, &port->lock)
		pending = shca_trap_prepare(port, &smp, &packet.path);
	if (!pending)
		return;
	guard(rcu)();
	if (shca_path_is_local(port, &packet.path)) {
		shca_count(port, SHCA_LOCAL_PACKETS, 1);
		shca_rx_deliver(port, &packet);
		return;
	}
	skb = shca_ib_build_skb(port, &packet);
	if (IS_ERR(skb))
		return;
	result = shca_fabric_send(port, skb, 0);
	if (net_xmit_eval(result))
		return;
	shca_count(port, SHCA_TX_PACKETS, 1);
	shca_count(port, SHCA_TX_BYTES, shca_transport_len(&packet.hdr));
}
