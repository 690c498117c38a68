// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks every cell of the adapter's QP state table against the rules of IBA 10.3.1. */
#include "check.h"
#include "shca/fsm.h"

#define REFUSED	(-1)

#define for_each_cell(state, input) \
	for (int state = 0; state < SHCA_NR_STATES; state++) \
		for (int input = 0; input < SHCA_NR_INPUTS; input++)

static void check_cell(int state, int input, const char *what, int actual, int expected)
{
	if (!CHECK(actual == expected))
		printf("#   state %d, input %d: %s is %d, expected %d\n", state, input, what,
		       actual, expected);
}

/* The rules by where an input leads, whereas the table is written by where it starts. */
static int expected_next(int state, int input)
{
	bool sending = state == IB_QPS_RTS || state == IB_QPS_SQD;

	switch (input) {
	case SHCA_IN_TO_RESET:
		return IB_QPS_RESET;
	case SHCA_IN_TO_INIT:
		return state == IB_QPS_RESET || state == IB_QPS_INIT ? IB_QPS_INIT : REFUSED;
	case SHCA_IN_TO_RTR:
		return state == IB_QPS_INIT ? IB_QPS_RTR : REFUSED;
	case SHCA_IN_TO_RTS:
		return sending || state == IB_QPS_RTR || state == IB_QPS_SQE ? IB_QPS_RTS : REFUSED;
	case SHCA_IN_TO_SQD:
		return sending ? IB_QPS_SQD : REFUSED;
	case SHCA_IN_SEND_ERROR:
		return sending ? IB_QPS_SQE : REFUSED;
	case SHCA_IN_TO_ERR:
	case SHCA_IN_FATAL_ERROR:
		return state == IB_QPS_RESET ? REFUSED : IB_QPS_ERR;
	default:
		return REFUSED;
	}
}

static void every_input_leads_to_the_specified_state(void)
{
	for_each_cell(state, input) {
		const struct shca_edge *edge = shca_fsm_edge(state, input);

		check_cell(state, input, "the next state", edge ? edge->next : REFUSED,
			   expected_next(state, input));
	}
}

static int expected_actions(int state, int next)
{
	if (next == state)
		return 0;
	return (next == IB_QPS_SQD ? SHCA_DO_START_DRAIN : 0) |
	       (state == IB_QPS_SQD ? SHCA_DO_STOP_DRAIN : 0) |
	       (next == IB_QPS_RESET || next == IB_QPS_ERR ? SHCA_DO_PURGE : 0) |
	       (next == IB_QPS_ERR ? SHCA_DO_FLUSH : 0);
}

static void actions_follow_from_the_states_left_and_entered(void)
{
	for_each_cell(state, input) {
		const struct shca_edge *edge = shca_fsm_edge(state, input);

		if (edge)
			check_cell(state, input, "the set of actions", edge->actions,
				   expected_actions(state, edge->next));
	}
}

static void modify_qp_reaches_only_the_state_that_it_names(void)
{
	for (int wanted = 0; wanted < SHCA_NR_STATES; wanted++) {
		int input = shca_fsm_modify_input(wanted);

		EQUAL(input == SHCA_IN_NOTHING, wanted == IB_QPS_SQE);
		for (int state = 0; state < SHCA_NR_STATES; state++) {
			const struct shca_edge *edge = shca_fsm_edge(state, input);

			if (edge)
				check_cell(state, input, "the next state", edge->next, wanted);
		}
	}
	EQUAL(shca_fsm_modify_input(SHCA_NR_STATES), SHCA_IN_NOTHING);
	EQUAL(shca_fsm_modify_input(-1), SHCA_IN_NOTHING);
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(every_input_leads_to_the_specified_state),
		CASE(actions_follow_from_the_states_left_and_entered),
		CASE(modify_qp_reaches_only_the_state_that_it_names),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
