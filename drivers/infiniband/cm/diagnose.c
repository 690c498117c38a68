// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Telling the causes of failures apart. The state machine knows only what ended a handshake, such
 * as the consumer's giving up. The timing and the peer's other messages say why, and show trouble
 * that ends nothing. Nothing here changes what happens to a connection.
 */
#include <common/port.h>

#include "device.h"
#include "diagnose.h"
#include "failure.h"
#include "id.h"
#include "peer.h"
#include "post.h"
#include "tx.h"
#include "wire.h"

/* A consumer that gives up sooner has not waited for the peer. */
#define CM_WAITED	NSEC_PER_SEC
#define CM_SLOW_ACCEPT	(5LL * NSEC_PER_SEC)
#define CM_BURST_GAP	NSEC_PER_SEC

/* A silent peer is pinged after 1 s, and reported after 3 s. */
#define CM_PING_AFTER	NSEC_PER_SEC
#define CM_PING_GAP	(NSEC_PER_SEC / 2)
#define CM_REPORT_AFTER	(3LL * NSEC_PER_SEC)

/* Retransmits that are further apart belong to different silences. */
#define CM_SILENCE_GAP	(10LL * NSEC_PER_SEC)

/* A restart takes at least the first, and matters for the second after a connection has ended. */
#define CM_RESTART_MIN	(2LL * NSEC_PER_SEC)
#define CM_RESTART_MAX	(600LL * NSEC_PER_SEC)

/* More than the ids that a host creates between two handshakes with one peer. */
#define CM_ID_JUMP	0x100000U

static enum cm_reason cm_silence_reason(const struct cm_port *port)
{
	return port_is_active(port->dev->ib, port->num) ? CM_WHY_NO_ANSWER : CM_WHY_PORT_DOWN;
}

/*
 * Report @msg, which has just been retransmitted, if its peer has been silent for long. A busy
 * consumer also leaves a message unanswered, so ping the peer first: its CM responds to that.
 *
 * Context: The caller holds the peer's lock.
 */
void cm_diagnose_retransmit(struct cm_peer *peer, struct cm_msg *msg, ktime_t now)
{
	struct cm_clues *clues = &peer->clues;
	ktime_t since = READ_ONCE(clues->silent_since);
	union cm_mad ping;

	/* With early_resend off, the CM sends only what stock would. */
	if (!msg->entry.fast_retransmit)
		return;
	if (!since || now - clues->last_retransmit > CM_SILENCE_GAP) {
		since = now;
		WRITE_ONCE(clues->silent_since, now);
		clues->first_ping = 0;
	}
	clues->last_retransmit = now;
	if (now - since < CM_PING_AFTER || msg->reported)
		return;

	if (clues->first_ping && now - clues->first_ping >= CM_PING_GAP &&
	    now - since >= CM_REPORT_AFTER) {
		msg->reported = true;
		cm_fail_port(peer->port, peer, &msg->mad, cm_silence_reason(peer->port));
	} else if (now - clues->last_ping >= CM_PING_GAP) {
		clues->first_ping = clues->first_ping ?: now;
		clues->last_ping = now;
		cm_wire_make_ping(&ping, CM_KEEPALIVE_TID, msg->to.guid);
		cm_port_post(&msg->to, msg->qpn, &ping, CM_FIRST);
	}
}

static bool cm_ids_are_close(u32 a, u32 b)
{
	return a - b + CM_ID_JUMP <= 2 * CM_ID_JUMP;
}

/*
 * Linux's CM numbers its ids in order, from a random start that is chosen when it loads. Stock has
 * them in the host's byte order. So a jump after a pause suggests a restart, unless the peer's IDs
 * always jump.
 */
static bool cm_peer_has_restarted(struct cm_id *id, ktime_t now)
{
	struct cm_clues *clues = &id->av.peer->clues;
	u32 old = READ_ONCE(clues->last_id), new = be32_to_cpu(id->pub.remote_id);
	ktime_t last = READ_ONCE(clues->last_handshake), closed = READ_ONCE(clues->last_close);
	bool jump = last && !cm_ids_are_close(new, old) &&
		    !cm_ids_are_close(swab32(new), swab32(old));
	bool was_regular = !READ_ONCE(clues->irregular);

	WRITE_ONCE(clues->last_id, new);
	WRITE_ONCE(clues->last_handshake, now);
	WRITE_ONCE(clues->irregular, jump);
	return jump && was_regular && now - last >= CM_RESTART_MIN &&
	       (!list_empty(&id->av.peer->keepalive.ids) ||
		(closed && now - closed < CM_RESTART_MAX));
}

static void cm_burst_add(struct cm_burst *burst, const struct cm_id *id)
{
	bool goes_on = id->started - READ_ONCE(burst->latest) < CM_BURST_GAP;

	WRITE_ONCE(burst->alive, goes_on ? READ_ONCE(burst->alive) + 1 : 1);
	WRITE_ONCE(burst->latest, id->started);
	WRITE_ONCE(burst->uid, id->uid);
}

/* The connect or connection of @id has ended. */
static void cm_burst_remove(const struct cm_id *id)
{
	struct cm_burst *burst = &id->av.peer->clues.bursts[!!id->request];

	if (READ_ONCE(burst->latest) - id->started < CM_BURST_GAP)
		WRITE_ONCE(burst->alive, READ_ONCE(burst->alive) - 1);
}

/*
 * The handshake of @id has failed. Returns whether its user has a connect in the other direction
 * that began with it and has not ended. MPI libraries connect both ways, and then refuse one.
 */
static bool cm_has_crossed(const struct cm_id *id)
{
	struct cm_clues *clues = &id->av.peer->clues;
	struct cm_burst *other = &clues->bursts[!id->request];

	cm_burst_remove(id);
	return !READ_ONCE(clues->is_self) && READ_ONCE(other->alive) > 0 &&
	       uid_eq(READ_ONCE(other->uid), id->uid) &&
	       READ_ONCE(other->latest) > id->started - CM_BURST_GAP;
}

/* The consumer has given up its REQ after a wait. */
static enum cm_reason cm_abandoned_reason(const struct cm_id *id, ktime_t age)
{
	struct cm_peer *peer = id->av.peer;

	if (id->pub.state == IB_CM_MRA_REQ_RCVD)
		return CM_WHY_PEER_SLOW_ACCEPT;
	if (id->pub.state == IB_CM_REQ_SENT && READ_ONCE(peer->clues.silent_since) &&
	    jiffies - READ_ONCE(peer->keepalive.last_rx) >= nsecs_to_jiffies(age - CM_WAITED / 2))
		return cm_silence_reason(peer->port);
	return CM_WHY_ABANDONED;
}

static enum cm_reason cm_diagnose_handshake_failure(struct cm_id *id, enum cm_reason reason)
{
	ktime_t age = ktime_get() - id->started;
	bool crossed = cm_has_crossed(id);

	if (reason == CM_WHY_ABANDONED && age >= CM_WAITED)
		return cm_abandoned_reason(id, age);
	if (crossed && age < CM_WAITED &&
	    (reason == CM_WHY_CONSUMER_REJECT || reason == CM_WHY_PEER_CONSUMER ||
	     reason == CM_WHY_ABANDONED || reason == CM_WHY_PEER_GAVE_UP))
		return CM_WHY_CROSSED;
	return reason;
}

/**
 * cm_diagnose_input() - find the reason to record for a transition
 * @id: the id, which is locked and still in its old state
 * @input: what it has been given
 * @reason: the reason that the state machine has, or CM_WHY_NONE
 *
 * Return: the reason, or CM_WHY_NONE.
 */
enum cm_reason cm_diagnose_input(struct cm_id *id, enum cm_input input, enum cm_reason reason)
{
	enum ib_cm_state state = id->pub.state;
	struct cm_peer *peer = id->av.peer;
	ktime_t now;

	if (reason && cm_fsm_connecting(state))
		return cm_diagnose_handshake_failure(id, reason);
	if (reason)
		return reason;

	switch (input) {
	case CM_IN_SEND_REQ:
		cm_burst_add(&peer->clues.bursts[0], id);
		return CM_WHY_NONE;
	case CM_IN_RX_REQ:
		cm_burst_add(&peer->clues.bursts[1], id);
		if (id->qp_params.remote_guid == id->pub.device->node_guid)
			WRITE_ONCE(peer->clues.is_self, true);
		return cm_peer_has_restarted(id, id->started) ? CM_WHY_PEER_RESTARTED : CM_WHY_NONE;
	case CM_IN_SEND_REP:
		now = ktime_get();
		return now - id->started >= CM_SLOW_ACCEPT ? CM_WHY_SLOW_ACCEPT : CM_WHY_NONE;
	case CM_IN_RX_REP:
		if (state != IB_CM_REQ_SENT && state != IB_CM_MRA_REQ_RCVD)
			return CM_WHY_NONE;
		now = ktime_get();
		if (cm_peer_has_restarted(id, now))
			return CM_WHY_PEER_RESTARTED;
		return state == IB_CM_MRA_REQ_RCVD && now - id->started >= CM_SLOW_ACCEPT ?
		       CM_WHY_PEER_SLOW_ACCEPT : CM_WHY_NONE;
	case CM_IN_SEND_DREQ:
	case CM_IN_RX_DREQ:
	case CM_IN_DESTROY:
		if (state != IB_CM_ESTABLISHED)
			return CM_WHY_NONE;
		cm_burst_remove(id);
		if (input != CM_IN_RX_DREQ)
			WRITE_ONCE(peer->clues.last_close, ktime_get());
		return CM_WHY_NONE;
	default:
		return CM_WHY_NONE;
	}
}
