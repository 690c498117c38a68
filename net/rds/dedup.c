// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Detects retransmitted messages that have already been delivered.
 *
 * Normally a retransmission is a duplicate if its sequence number is below the path's
 * next_rx_seq. That is not enough for a peer with anonymous paths (see multipath.c), because its
 * paths may be swapped when they reconnect. For such a peer we also track the sequence numbers of
 * each source port, and digests of recent messages.
 *
 * A stock peer on RDMA does not say that it has restarted, and its first link may fail before its
 * first messages arrive. So a path also keeps the digests of its messages 1 to 32. Another message
 * with one of those numbers is no duplicate, and the numbers start again from it.
 *
 * Only the link that delivers on a path calls these functions for it, so they do not take
 * conn->lock.
 */
#include <linux/jhash.h>

#include "conn.h"
#include "dedup.h"
#include "link.h"
#include "msg.h"
#include "path.h"
#include "transport.h"
#include "wire.h"

/*
 * A run is the latest series of messages from one source port that arrived on one path with
 * rising sequence numbers. conn->port_sequences stores it as two entries for each port. The path
 * is recorded because a new socket on the same port may use another path, whose numbers are
 * unrelated.
 */
struct rds_run {
	unsigned long first;
	unsigned long last;
	u8 path;
};

#define RDS_RUN_MASK	(LONG_MAX / RDS_MAX_PATHS)

/*
 * A new socket's sequence numbers may also fall inside its port's old run. Only the contents then
 * tell its messages from the duplicates that a swapped path retransmits. So a path keeps a hash
 * of the first 128 bytes of each of its last 512 messages.
 */
#define RDS_DIGESTS		512
#define RDS_DIGEST_BYTES	128

/* Runs are also kept before the handshake, when the peer may still turn out to be anonymous. */
static bool rds_dedup_needs_runs(const struct rds_conn *conn)
{
	return READ_ONCE(conn->nr_paths) != 1 && !READ_ONCE(conn->indexed);
}

static bool rds_hdr_is_early(const struct rds_hdr_info *hdr)
{
	return hdr->sequence && hdr->sequence <= RDS_EARLY_DIGESTS;
}

/* Returns the digest of @msg, which is never 0; or 0 if none is needed. */
u32 rds_dedup_digest(const struct rds_link *link, struct rds_msg *msg)
{
	const struct rds_hdr_info *hdr = &msg->hdr;
	u8 start[RDS_DIGEST_BYTES];
	struct iov_iter iter;

	if (!rds_hdr_is_early(hdr) && !rds_dedup_needs_runs(link->conn))
		return 0;
	rds_msg_iter(msg, &iter, ITER_SOURCE);
	return jhash(start, copy_from_iter(start, sizeof(start), &iter),
		     jhash_3words(hdr->sequence, hdr->length,
				  hdr->src_port << 16 | hdr->dst_port, 0)) ?: 1;
}

static bool rds_digest_matches(const struct rds_conn_path *path, u64 sequence, u32 digest)
{
	/* Pairs with rds_digest_store(). */
	const u32 *digests = smp_load_acquire(&path->digests);

	return digests && READ_ONCE(digests[sequence % RDS_DIGESTS]) == digest;
}

static void rds_digest_store(struct rds_conn_path *path, u64 sequence, u32 digest)
{
	u32 *digests = path->digests ?: kcalloc(RDS_DIGESTS, sizeof(digest),
						GFP_ATOMIC | __GFP_NOWARN);

	if (!digests)
		return;
	WRITE_ONCE(digests[sequence % RDS_DIGESTS], digest);
	/* Pairs with rds_digest_matches(), which another path's link may be running. */
	smp_store_release(&path->digests, digests);
}

/* Pongs all come from port 0, each on the path of its ping, so they are indexed by destination. */
static unsigned long rds_run_index(const struct rds_hdr_info *hdr)
{
	return 2 * (hdr->src_port ?: U16_MAX + 1 + hdr->dst_port);
}

static bool rds_run_load(struct rds_conn *conn, const struct rds_hdr_info *hdr, struct rds_run *run)
{
	void *first = xa_load(&conn->port_sequences, rds_run_index(hdr));
	void *last = xa_load(&conn->port_sequences, rds_run_index(hdr) + 1);

	run->first = xa_to_value(first) / RDS_MAX_PATHS;
	run->path = xa_to_value(first) % RDS_MAX_PATHS;
	run->last = xa_to_value(last);
	return first && last;
}

/* Returns the path of the source port's run if the run includes @hdr's number, or else NULL. */
static struct rds_conn_path *rds_run_lookup(struct rds_conn *conn, const struct rds_hdr_info *hdr)
{
	unsigned long sequence = hdr->sequence & RDS_RUN_MASK;
	struct rds_run run;

	if (!rds_run_load(conn, hdr, &run) || sequence < run.first || sequence > run.last)
		return NULL;
	return &conn->paths[run.path];
}

/*
 * Adds @hdr to its port's run, or starts a new run. If the allocation fails, a retransmission
 * from that port may be delivered twice, but is never lost.
 */
static void rds_run_extend(struct rds_conn_path *path, const struct rds_hdr_info *hdr)
{
	unsigned long sequence = hdr->sequence & RDS_RUN_MASK, index = rds_run_index(hdr);
	struct xarray *runs = &path->conn->port_sequences;
	gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;
	struct rds_run run;

	if (!rds_run_load(path->conn, hdr, &run) || run.path != path->index || sequence <= run.last)
		xa_store_bh(runs, index, xa_mk_value(sequence * RDS_MAX_PATHS + path->index), gfp);
	xa_store_bh(runs, index + 1, xa_mk_value(sequence), gfp);
}

/*
 * Whether the message of @hdr has been delivered before. Only a message that is flagged as
 * retransmitted can be a duplicate, and a handshake with a new generation never is.
 */
bool rds_dedup_is_duplicate(const struct rds_link *link, const struct rds_hdr_info *hdr, u32 digest)
{
	const struct rds_conn_path *path = link->path, *earlier;
	struct rds_conn *conn = link->conn;
	bool old_on_path = path && hdr->sequence < path->next_rx_seq;

	if (!(hdr->flags & RDS_FLAG_RETRANSMITTED))
		return false;
	if (rds_hdr_is_handshake(hdr) && conn->transport->mp_capable)
		return old_on_path && hdr->generation == path->generation &&
		       !(rds_paths_are_anonymous(conn) && link->may_be_swapped);
	if (!digest || !rds_dedup_needs_runs(conn))
		return old_on_path && (!rds_hdr_is_early(hdr) ||
				       digest == path->early_digests[hdr->sequence - 1]);
	earlier = rds_run_lookup(conn, hdr);
	if (!earlier || old_on_path)
		return earlier;
	/* The number is new on this path, so stock would deliver it. Drop only a proven copy. */
	return (!path || link->may_be_swapped) &&
	       rds_digest_matches(earlier, hdr->sequence, digest);
}

/* Records that the message of @hdr has been delivered. */
void rds_dedup_record(const struct rds_link *link, const struct rds_hdr_info *hdr, u32 digest)
{
	struct rds_conn *conn = link->conn;
	struct rds_conn_path *path = link->path;

	if (!path)
		return;
	if (rds_hdr_is_early(hdr))
		path->early_digests[hdr->sequence - 1] = digest;
	if (digest && rds_dedup_needs_runs(conn)) {
		/* This peer sends no generation, so only sequence number 1 reveals a restart. */
		if (hdr->sequence == 1 && path->next_rx_seq > 2)
			xa_destroy(&conn->port_sequences);
		rds_run_extend(path, hdr);
		rds_digest_store(path, hdr->sequence, digest);
	}
	WRITE_ONCE(path->next_rx_seq, hdr->sequence + 1);
}

void rds_dedup_free(struct rds_conn *conn)
{
	struct rds_conn_path *path;

	xa_destroy(&conn->port_sequences);
	rds_for_each_path(path, conn)
		kfree(path->digests);
}
