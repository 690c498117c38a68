// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* IPoIB's transition tables: the properties that the code around them relies on, in every cell. */
#include "check.h"
#include "ipoib/fsm.h"

#define BIT(n)	(1U << (n))

/* A filled cell. @machine is NULL after the last. */
struct cell {
	const struct ipoib_fsm *machine;
	int state, event, next;
	unsigned int actions;
};

static struct cell cell_after(const struct ipoib_fsm *fsm, int state, int event)
{
	for (int i = state * fsm->nr_events + event + 1; i < fsm->nr_states * fsm->nr_events; i++) {
		const struct ipoib_edge *edge;

		state = i / fsm->nr_events;
		event = i % fsm->nr_events;
		edge = ipoib_fsm_edge(fsm, state, event);
		if (edge)
			return (struct cell) { fsm, state, event, edge->next, edge->actions };
	}
	return (struct cell) {};
}

#define for_each_cell(c, fsm) \
	for (struct cell c = cell_after(fsm, 0, -1); (c).machine; \
	     c = cell_after(fsm, (c).state, (c).event))

static void check_cell(struct cell c, bool holds, const char *text, int line)
{
	if (!check_that(holds, text, line))
		printf("#   %s: %s in %s leads to state %d with actions %#x\n", c.machine->title,
		       c.machine->events[c.event].name, c.machine->states[c.state].name, c.next,
		       c.actions);
}

#define CHECK_CELL(c, condition)	check_cell(c, condition, #condition, __LINE__)

/* The state after @event, which is @state itself if that ignores the event. */
static int next(const struct ipoib_fsm *fsm, int state, int event)
{
	const struct ipoib_edge *edge = ipoib_fsm_edge(fsm, state, event);

	return edge ? edge->next : state;
}

static unsigned int actions(const struct ipoib_fsm *fsm, int state, int event)
{
	const struct ipoib_edge *edge = ipoib_fsm_edge(fsm, state, event);

	return edge ? edge->actions : 0;
}

/* The mask of the states that some sequence of events leads to from @state. */
static unsigned int reachable(const struct ipoib_fsm *fsm, int state)
{
	unsigned int seen = BIT(state);

	for (int round = 0; round < fsm->nr_states; round++)
		for_each_cell(c, fsm)
			if (seen & BIT(c.state))
				seen |= BIT(c.next);
	return seen;
}

static void check_all_reach(const struct ipoib_fsm *fsm, int end)
{
	for (int state = 0; state < fsm->nr_states; state++)
		EQUAL(reachable(fsm, state) & BIT(end), BIT(end));
}

/*
 * Check that an object holds a resource in exactly the states of the mask @holders: the action
 * @take comes with each entry to those states, @release with each exit, and neither anywhere else.
 */
static void check_balance(const struct ipoib_fsm *fsm, unsigned int holders, unsigned int take,
			  unsigned int release)
{
	for_each_cell(c, fsm) {
		bool before = holders & BIT(c.state), after = holders & BIT(c.next);
		unsigned int expected = before == after ? 0 : after ? take : release;

		CHECK_CELL(c, (c.actions & (take | release)) == expected);
	}
}

static void every_cell_is_in_range_and_does_something(void)
{
	for (const struct ipoib_fsm *const *at = ipoib_fsms; *at; at++) {
		const struct ipoib_fsm *fsm = *at;

		for_each_cell(c, fsm) {
			CHECK_CELL(c, c.next < fsm->nr_states);
			CHECK_CELL(c, c.actions < BIT(fsm->nr_actions));
			CHECK_CELL(c, c.next != c.state || c.actions);
		}
	}
}

static void every_state_is_reachable(void)
{
	for (const struct ipoib_fsm *const *at = ipoib_fsms; *at; at++)
		EQUAL(reachable(*at, 0), BIT((*at)->nr_states) - 1);
}

static void every_event_and_action_is_used(void)
{
	for (const struct ipoib_fsm *const *at = ipoib_fsms; *at; at++) {
		const struct ipoib_fsm *fsm = *at;
		unsigned int used_events = 0, used_actions = 0;

		for_each_cell(c, fsm) {
			used_events |= BIT(c.event);
			used_actions |= c.actions;
		}
		EQUAL(used_events, BIT(fsm->nr_events) - 1);
		EQUAL(used_actions, BIT(fsm->nr_actions) - 1);
	}
}

static void tx_has_a_peer_only_while_connecting_or_up(void)
{
	check_balance(&ipoib_cm_tx_fsm, BIT(IPOIB_CM_TX_CONNECTING) | BIT(IPOIB_CM_TX_UP),
		      IPOIB_CM_TX_DO_ATTACH, IPOIB_CM_TX_DO_DETACH);
	check_balance(&ipoib_cm_tx_fsm, BIT(IPOIB_CM_TX_UP), IPOIB_CM_TX_DO_START, 0);
}

/* The task frees the connection, so it must never run for one that a peer still uses. */
static void tx_closes_for_good_and_only_then_runs_its_task(void)
{
	const struct ipoib_fsm *fsm = &ipoib_cm_tx_fsm;

	check_all_reach(fsm, IPOIB_CM_TX_CLOSING);
	EQUAL(reachable(fsm, IPOIB_CM_TX_CLOSING), BIT(IPOIB_CM_TX_CLOSING));
	for (int state = IPOIB_CM_TX_CONNECTING; state < fsm->nr_states; state++)
		EQUAL(next(fsm, state, IPOIB_CM_TX_ON_CLOSE), IPOIB_CM_TX_CLOSING);
	for_each_cell(c, fsm) {
		bool scheduled = c.actions & IPOIB_CM_TX_DO_SCHEDULE;

		CHECK_CELL(c, scheduled == (c.next == IPOIB_CM_TX_CLOSING));
	}
	EQUAL(actions(fsm, IPOIB_CM_TX_CLOSING, IPOIB_CM_TX_ON_FLUSHED), IPOIB_CM_TX_DO_SCHEDULE);
}

static void tx_states_keep_the_names_that_users_see(void)
{
	const struct ipoib_fsm_label *states = ipoib_cm_tx_fsm.states;

	CHECK(!strcmp(states[IPOIB_CM_TX_CONNECTING].name, "connecting"));
	CHECK(!strcmp(states[IPOIB_CM_TX_UP].name, "up"));
	CHECK(!strcmp(states[IPOIB_CM_TX_CLOSING].name, "closing"));
}

static void rx_leaves_the_hash_table_once_on_any_close(void)
{
	const struct ipoib_fsm *fsm = &ipoib_cm_rx_fsm;
	unsigned int hashed = BIT(IPOIB_CM_RX_SETUP) | BIT(IPOIB_CM_RX_UP);

	check_balance(fsm, hashed, 0, IPOIB_CM_RX_DO_UNHASH);
	for (int state = 0; state < fsm->nr_states; state++)
		EQUAL(reachable(fsm, next(fsm, state, IPOIB_CM_RX_ON_CLOSE)) & hashed, 0);
}

static void rx_belongs_to_the_req_handler_until_setup_ends(void)
{
	const struct ipoib_fsm *fsm = &ipoib_cm_rx_fsm;

	for_each_cell(c, fsm) {
		bool ends_setup = c.event == IPOIB_CM_RX_ON_REP_SENT ||
				  c.event == IPOIB_CM_RX_ON_REP_FAILED ||
				  c.event == IPOIB_CM_RX_ON_QP_FAILED;
		bool in_setup = ipoib_cm_rx_in_setup(c.next);

		CHECK_CELL(c, in_setup == (ipoib_cm_rx_in_setup(c.state) && !ends_setup));
		CHECK_CELL(c, !in_setup || !(c.actions & ~IPOIB_CM_RX_DO_UNHASH));
	}
	for (int state = 0; ipoib_cm_rx_in_setup(state); state++) {
		CHECK(!ipoib_cm_rx_in_setup(next(fsm, state, IPOIB_CM_RX_ON_REP_SENT)));
		EQUAL(next(fsm, state, IPOIB_CM_RX_ON_QP_FAILED), IPOIB_CM_RX_DRAINED);
		EQUAL(next(fsm, state, IPOIB_CM_RX_ON_REP_FAILED),
		      state == IPOIB_CM_RX_SETUP_DRAINED ? IPOIB_CM_RX_DRAINED :
							   IPOIB_CM_RX_CLOSING);
	}
}

/* NAPI reports the last completion only once, so no state may forget it. */
static void rx_is_freed_only_after_its_last_completion(void)
{
	const struct ipoib_fsm *fsm = &ipoib_cm_rx_fsm;
	unsigned int drained = BIT(IPOIB_CM_RX_SETUP_DRAINED) | BIT(IPOIB_CM_RX_DRAINED);

	for_each_cell(c, fsm) {
		if (c.actions & IPOIB_CM_RX_DO_FREE)
			CHECK_CELL(c, c.state == IPOIB_CM_RX_DRAINED &&
				   c.event == IPOIB_CM_RX_ON_TASK);
		if (drained & BIT(c.next) && !(drained & BIT(c.state)))
			CHECK_CELL(c, c.event == IPOIB_CM_RX_ON_LAST_CQE ||
				   c.event == IPOIB_CM_RX_ON_QP_FAILED);
	}
	for (int state = 0; state < fsm->nr_states; state++)
		EQUAL(reachable(fsm, next(fsm, state, IPOIB_CM_RX_ON_LAST_CQE)) & ~drained, 0);
}

static void rx_is_scheduled_whenever_the_worker_has_the_next_step(void)
{
	const struct ipoib_fsm *fsm = &ipoib_cm_rx_fsm;

	check_all_reach(fsm, IPOIB_CM_RX_DRAINED);
	check_balance(fsm, BIT(IPOIB_CM_RX_DRAINING), IPOIB_CM_RX_DO_FLUSH, 0);
	for_each_cell(c, fsm)
		if (c.next != c.state && actions(fsm, c.next, IPOIB_CM_RX_ON_TASK))
			CHECK_CELL(c, c.actions & IPOIB_CM_RX_DO_SCHEDULE);
}

/* A peer is freed only when it has no query, so every outcome of a query must end it. */
static void path_has_one_query_at_a_time_and_every_outcome_ends_it(void)
{
	const struct ipoib_fsm *fsm = &ipoib_path_fsm;

	check_all_reach(fsm, IPOIB_PATH_VALID);
	for_each_cell(c, fsm) {
		bool before = ipoib_path_has_query(c.state), after = ipoib_path_has_query(c.next);

		if (c.event == IPOIB_PATH_ON_INVALIDATE)
			CHECK_CELL(c, before == after);
		else if (c.event == IPOIB_PATH_ON_QUERY)
			CHECK_CELL(c, !before && after);
		else
			CHECK_CELL(c, before && !after);
	}
	for (int state = 0; state < fsm->nr_states; state++) {
		CHECK(!ipoib_path_has_query(next(fsm, state, IPOIB_PATH_ON_RESOLVED)));
		CHECK(!ipoib_path_has_query(next(fsm, state, IPOIB_PATH_ON_FAILED)));
		CHECK(!ipoib_path_has_query(next(fsm, state, IPOIB_PATH_ON_CANCELLED)));
	}
}

static void path_stays_in_use_through_an_sa_outage(void)
{
	unsigned int usable = BIT(IPOIB_PATH_VALID) | BIT(IPOIB_PATH_STALE) |
			      BIT(IPOIB_PATH_REFRESHING) | BIT(IPOIB_PATH_REFRESHING_STALE);
	unsigned int current = BIT(IPOIB_PATH_RESOLVING) | BIT(IPOIB_PATH_REFRESHING);
	const struct ipoib_fsm *fsm = &ipoib_path_fsm;

	EQUAL(reachable(fsm, IPOIB_PATH_VALID), usable);
	for_each_cell(c, fsm) {
		bool had_path = usable & BIT(c.state), resolved = c.event == IPOIB_PATH_ON_RESOLVED;
		unsigned int expected = 0;

		if (resolved)
			expected = IPOIB_PATH_DO_INSTALL | (had_path ? IPOIB_PATH_DO_CHECK_LID : 0);
		if (c.event == IPOIB_PATH_ON_FAILED)
			expected = IPOIB_PATH_DO_BACKOFF | (had_path ? 0 : IPOIB_PATH_DO_DROP);
		CHECK_CELL(c, c.actions == expected);
		CHECK_CELL(c, (c.next == IPOIB_PATH_VALID) ==
			      (resolved && (current & BIT(c.state))));
		CHECK_CELL(c, !!(usable & BIT(c.next)) == (had_path || resolved));
	}
}

/* The answer may be the old subnet manager's, with a LID that the new one has reassigned. */
static void path_invalidated_during_its_query_is_queried_again(void)
{
	const struct ipoib_fsm *fsm = &ipoib_path_fsm;

	for (int state = 0; state < fsm->nr_states; state++) {
		int invalidated = next(fsm, state, IPOIB_PATH_ON_INVALIDATE);

		if (ipoib_path_has_query(state))
			EQUAL(next(fsm, invalidated, IPOIB_PATH_ON_RESOLVED), IPOIB_PATH_STALE);
	}
}

/* A charge that leaked would, 32 times over, stop a user's joins for good. */
static void mcast_returns_every_charge_and_every_throttled_task(void)
{
	const struct ipoib_fsm *fsm = &ipoib_mcast_fsm;

	check_balance(fsm, BIT(IPOIB_MCAST_JOINING_CHARGED), IPOIB_MCAST_DO_CHARGE,
		      IPOIB_MCAST_DO_UNCHARGE);
	check_balance(fsm, BIT(IPOIB_MCAST_THROTTLED), IPOIB_MCAST_DO_THROTTLE,
		      IPOIB_MCAST_DO_UNTHROTTLE);
	EQUAL(next(fsm, IPOIB_MCAST_IDLE, IPOIB_MCAST_ON_JOIN), IPOIB_MCAST_JOINING);
	EQUAL(next(fsm, IPOIB_MCAST_IDLE, IPOIB_MCAST_ON_USER_JOIN), IPOIB_MCAST_JOINING_CHARGED);
	EQUAL(next(fsm, IPOIB_MCAST_IDLE, IPOIB_MCAST_ON_USER_FULL), IPOIB_MCAST_THROTTLED);
}

static void mcast_has_one_join_at_a_time_and_can_always_end_it(void)
{
	const struct ipoib_fsm *fsm = &ipoib_mcast_fsm;
	unsigned int holders = 0;

	check_all_reach(fsm, IPOIB_MCAST_IDLE);
	for (int state = 0; state < fsm->nr_states; state++) {
		if (!ipoib_mcast_has_join(state))
			continue;
		holders |= BIT(state);
		EQUAL(next(fsm, state, IPOIB_MCAST_ON_UNTHROTTLE), state);
		EQUAL(next(fsm, state, IPOIB_MCAST_ON_JOINED), IPOIB_MCAST_JOINED);
		EQUAL(next(fsm, state, IPOIB_MCAST_ON_FAILED), IPOIB_MCAST_IDLE);
		EQUAL(next(fsm, state, IPOIB_MCAST_ON_RESET), IPOIB_MCAST_IDLE);
		EQUAL(next(fsm, state, IPOIB_MCAST_ON_LEAVE), IPOIB_MCAST_IDLE);
	}
	check_balance(fsm, holders, IPOIB_MCAST_DO_JOIN, 0);
}

static void mcast_backs_off_after_a_failure_but_not_after_a_reset(void)
{
	for_each_cell(c, &ipoib_mcast_fsm) {
		bool backs_off = c.actions & IPOIB_MCAST_DO_BACKOFF;

		CHECK_CELL(c, backs_off == (c.event == IPOIB_MCAST_ON_FAILED));
	}
}

static void interface_undoes_each_step_exactly_once(void)
{
	const struct ipoib_fsm *fsm = &ipoib_if_fsm;

	check_balance(fsm, BIT(IPOIB_IF_STARTED) | BIT(IPOIB_IF_ONLINE), IPOIB_IF_DO_START,
		      IPOIB_IF_DO_STOP);
	check_balance(fsm, BIT(IPOIB_IF_ONLINE), IPOIB_IF_DO_GO_ONLINE, IPOIB_IF_DO_GO_OFFLINE);
	for (int state = 0; state < fsm->nr_states; state++)
		EQUAL(next(fsm, state, IPOIB_IF_ON_STOP), IPOIB_IF_STOPPED);
}

static void interface_keeps_accepted_connections_while_its_port_is_down(void)
{
	const struct ipoib_fsm *fsm = &ipoib_if_fsm;

	EQUAL(next(fsm, IPOIB_IF_ONLINE, IPOIB_IF_ON_PORT_DOWN), IPOIB_IF_STARTED);
	EQUAL(next(fsm, IPOIB_IF_STARTED, IPOIB_IF_ON_PORT_DOWN), IPOIB_IF_STARTED);
	EQUAL(next(fsm, IPOIB_IF_STARTED, IPOIB_IF_ON_PORT_ACTIVE), IPOIB_IF_ONLINE);
	EQUAL(next(fsm, IPOIB_IF_STOPPED, IPOIB_IF_ON_PORT_ACTIVE), IPOIB_IF_STOPPED);
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(every_cell_is_in_range_and_does_something),
		CASE(every_state_is_reachable),
		CASE(every_event_and_action_is_used),
		CASE(tx_has_a_peer_only_while_connecting_or_up),
		CASE(tx_closes_for_good_and_only_then_runs_its_task),
		CASE(tx_states_keep_the_names_that_users_see),
		CASE(rx_leaves_the_hash_table_once_on_any_close),
		CASE(rx_belongs_to_the_req_handler_until_setup_ends),
		CASE(rx_is_freed_only_after_its_last_completion),
		CASE(rx_is_scheduled_whenever_the_worker_has_the_next_step),
		CASE(path_has_one_query_at_a_time_and_every_outcome_ends_it),
		CASE(path_stays_in_use_through_an_sa_outage),
		CASE(path_invalidated_during_its_query_is_queried_again),
		CASE(mcast_returns_every_charge_and_every_throttled_task),
		CASE(mcast_has_one_join_at_a_time_and_can_always_end_it),
		CASE(mcast_backs_off_after_a_failure_but_not_after_a_reset),
		CASE(interface_undoes_each_step_exactly_once),
		CASE(interface_keeps_accepted_connections_while_its_port_is_down),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
