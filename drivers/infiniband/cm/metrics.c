// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the state machine records for the admin. This is on the path of every connect, so it
 * takes no lock, and does no more than a few atomic additions unless someone monitors events.
 * The caller holds the id's lock.
 */
#include "device.h"
#include "id.h"
#include "metrics.h"
#include "monitor.h"
#include "peer.h"
#include "rx.h"
#include "tx.h"

static void cm_histogram_add(struct cm_dev *dev, enum hawser_histogram which, ktime_t sample)
{
	struct cm_histogram *histogram = &dev->histograms[which];
	u64 ns = max_t(s64, sample, 1);
	int bucket = fls64(div_u64(ns - 1, HAWSER_BUCKET0_NS));

	atomic_long_inc(&histogram->buckets[min(bucket, HAWSER_NR_BUCKETS - 1)]);
	atomic64_add(ns, &histogram->sum_ns);
}

/*
 * @rx responds to the outstanding message of @id. As in the pacer, a message that was
 * retransmitted or had an MRA gives no sample. The peer's lock is not held, so a retransmit at
 * this moment may go unnoticed; it is then later than @rx.
 */
void cm_metrics_response(const struct cm_id *id, const struct cm_rx *rx)
{
	const struct cm_pace_entry *entry = &id->outstanding->entry;
	ktime_t sent_at = READ_ONCE(entry->sent_at);

	if (sent_at && sent_at <= rx->rx_time && !READ_ONCE(entry->retransmits) && !entry->got_mra)
		cm_histogram_add(id->dev, HAWSER_HIST_RTT, rx->rx_time - sent_at);
}

/* @id has left the state @from. @by_peer is true if a received message caused that. */
void cm_metrics_transition(struct cm_id *id, enum ib_cm_state from, bool by_peer)
{
	if (id->pub.state == IB_CM_ESTABLISHED) {
		cm_histogram_add(id->dev, id->direction == HAWSER_DIR_OUT ?
				 HAWSER_HIST_CONNECT_OUT : HAWSER_HIST_CONNECT_IN,
				 ktime_get() - id->started);
		atomic_inc(&id->av.peer->connections);
		atomic_long_inc(&id->av.peer->connects);
		cm_monitor_id(id, HAWSER_CMD_CONNECTED, false);
	} else if (from == IB_CM_ESTABLISHED) {
		atomic_dec(&id->av.peer->connections);
		cm_monitor_id(id, HAWSER_CMD_DISCONNECTED, by_peer);
	} else if (from == IB_CM_IDLE) {
		id->direction = by_peer || id->pub.state == IB_CM_LISTEN ? HAWSER_DIR_IN :
									   HAWSER_DIR_OUT;
	}
}
