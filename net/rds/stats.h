/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The counters of RDS_INFO_COUNTERS. The list has all of stock's names; the counters of
 * mechanisms that only stock has stay 0.
 */
#ifndef RDS_STATS_H
#define RDS_STATS_H

#include <linux/percpu.h>

#include "uapi/rds_reasons.h"

struct rds_conn_key;

#define RDS_COUNTERS(C) \
	C(conn_reset) C(recv_drop_bad_checksum) C(recv_drop_old_seq) C(recv_drop_no_sock) \
	C(recv_drop_dead_sock) C(recv_deliver_raced) C(recv_delivered) C(recv_queued) \
	C(recv_immediate_retry) C(recv_delayed_retry) C(recv_ack_required) C(recv_rdma_bytes) \
	C(recv_ping) C(send_queue_empty) C(send_queue_full) C(send_lock_contention) \
	C(send_lock_queue_raced) C(send_immediate_retry) C(send_delayed_retry) C(send_drop_acked) \
	C(send_ack_required) C(send_queued) C(send_rdma) C(send_rdma_bytes) C(send_pong) \
	C(page_remainder_hit) C(page_remainder_miss) C(copy_to_user) C(copy_from_user) \
	C(cong_update_queued) C(cong_update_received) C(cong_send_error) C(cong_send_blocked) \
	C(recv_bytes_added_to_sock) C(recv_bytes_freed_fromsock) C(send_stuck_rm) \
	C(send_heartbeat) C(send_retransmitted) C(send_drop_pong) C(recv_drop_bad_ack) \
	C(send_held) C(send_drop_orphan) C(mprds_catchup_tx0_retries) \
	/* RDMA */ \
	C(ib_connect_raced) C(ib_listen_closed_stale) C(ib_evt_handler_call) C(ib_tasklet_call) \
	C(ib_tx_cq_event) C(ib_tx_ring_full) C(ib_tx_throttle) C(ib_tx_sg_mapping_failure) \
	C(ib_tx_stalled) C(ib_tx_credit_updates) C(ib_rx_cq_event) C(ib_rx_ring_empty) \
	C(ib_rx_refill_from_cq) C(ib_rx_refill_from_thread) C(ib_rx_alloc_limit) \
	C(ib_rx_total_frags) C(ib_rx_total_incs) C(ib_rx_credit_updates) C(ib_ack_sent) \
	C(ib_ack_send_failure) C(ib_ack_send_delayed) C(ib_ack_send_piggybacked) \
	C(ib_ack_received) C(ib_rdma_mr_8k_alloc) C(ib_rdma_mr_8k_free) C(ib_rdma_mr_8k_used) \
	C(ib_rdma_mr_8k_pool_flush) C(ib_rdma_mr_8k_pool_wait) C(ib_rdma_mr_8k_pool_depleted) \
	C(ib_rdma_mr_1m_alloc) C(ib_rdma_mr_1m_free) C(ib_rdma_mr_1m_used) \
	C(ib_rdma_mr_1m_pool_flush) C(ib_rdma_mr_1m_pool_wait) C(ib_rdma_mr_1m_pool_depleted) \
	C(ib_rdma_mr_8k_reused) C(ib_rdma_mr_1m_reused) C(ib_atomic_cswp) C(ib_atomic_fadd) \
	C(ib_tx_bundled) \
	/* TCP */ \
	C(tcp_data_ready_calls) C(tcp_write_space_calls) C(tcp_sndbuf_full) C(tcp_connect_raced) \
	C(tcp_listen_closed_stale) C(tcp_sent_directly) C(tcp_received_directly)

#define RDS_COUNTER_ENUM(name)	RDS_COUNT_##name,

enum { RDS_COUNTERS(RDS_COUNTER_ENUM) RDS_NR_NAMED };

/* The named counters come first, followed by one for each enum rds_reason. */
struct rds_counters {
	u64 of[RDS_NR_NAMED + RDS_NR_REASONS];
};

extern struct rds_counters __percpu *rds_counters;

#define rds_count_by(name, amount)	this_cpu_add(rds_counters->of[RDS_COUNT_##name], amount)
#define rds_count(name)			this_cpu_inc(rds_counters->of[RDS_COUNT_##name])

void rds_count_drop(const struct rds_conn_key *key, enum rds_reason reason);

#endif
