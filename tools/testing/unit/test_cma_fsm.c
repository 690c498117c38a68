// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks every cell of rdma_cm's transition table against the documented order of events. */
#include "check.h"
#include "cma/fsm.h"

#define for_each_cell(state, input) \
	for (int state = CMA_IDLE; state < CMA_NR_STATES; state++) \
		for (int input = 0; input < CMA_NR_INPUTS; input++)

static void note_cell(bool holds, int state, int input)
{
	if (!holds)
		printf("#   in %s on %s\n", cma_state_name(state), cma_input_name(input));
}

static bool is_final(int state, int input)
{
	if (state == CMA_ESTABLISHED && input == CMA_IN_UNREACHABLE)
		return false;
	return input == CMA_IN_REJECTED || input == CMA_IN_UNREACHABLE ||
	       input == CMA_IN_CONNECT_ERROR || input == CMA_IN_DISCONNECTED ||
	       input == CMA_IN_REJECT || (input == CMA_IN_ADDR_ERROR && state == CMA_CONNECTING);
}

/* A mask of the inputs that can ever be accepted from @state on. */
static u32 reachable_inputs(int state, u32 *seen)
{
	u32 inputs = 0;

	if (*seen & 1 << state)
		return 0;
	*seen |= 1 << state;
	for (int input = 0; input < CMA_NR_INPUTS; input++)
		if (cma_fsm_next(state, input))
			inputs |= 1 << input | reachable_inputs(cma_fsm_next(state, input), seen);
	return inputs;
}

static void little_follows_a_final_event(void)
{
	for_each_cell(state, input) {
		u32 allowed = 1 << CMA_IN_DEVICE_REMOVAL | 1 << CMA_IN_DESTROY, seen = 0;
		int next = cma_fsm_next(state, input);

		if (input == CMA_IN_DISCONNECTED)
			allowed |= 1 << CMA_IN_TIMEWAIT_EXIT;
		if (next && is_final(state, input))
			note_cell(CHECK(reachable_inputs(next, &seen) == allowed), state, input);
	}
}

static void removal_comes_once_and_last(void)
{
	for_each_cell(state, input) {
		int next = cma_fsm_next(state, input);

		if (state == CMA_DESTROYING)
			note_cell(CHECK(next == CMA_REFUSED), state, input);
		else if (input == CMA_IN_DESTROY)
			note_cell(CHECK(next == CMA_DESTROYING), state, input);
		else if (state == CMA_REMOVED)
			note_cell(CHECK(next == CMA_REFUSED), state, input);
		else
			note_cell(CHECK((next == CMA_REMOVED) == (input == CMA_IN_DEVICE_REMOVAL)),
				  state, input);
	}
}

static void a_connection_is_established_once(void)
{
	u32 seen = 0;

	EQUAL(reachable_inputs(CMA_ESTABLISHED, &seen) &
	      (1 << CMA_IN_ESTABLISHED | 1 << CMA_IN_CONNECT), 0);
	EQUAL(cma_fsm_next(CMA_ESTABLISHED, CMA_IN_UNREACHABLE), CMA_ESTABLISHED);
}

static void every_state_and_input_is_of_use(void)
{
	u32 seen = 0;

	EQUAL(reachable_inputs(CMA_IDLE, &seen), (1ULL << CMA_NR_INPUTS) - 1);
	EQUAL(seen, (1 << CMA_NR_STATES) - 2);
}

static void a_failed_call_or_lookup_can_be_tried_again(void)
{
	static const int tries[][3] = {
		{ CMA_BOUND, CMA_IN_LISTEN, CMA_IN_UNDO },
		{ CMA_BOUND, CMA_IN_RESOLVE_ADDR, CMA_IN_ADDR_ERROR },
		{ CMA_BOUND, CMA_IN_RESOLVE_SERVICE, CMA_IN_UNDO },
		{ CMA_BOUND, CMA_IN_RESOLVE_SERVICE, CMA_IN_ADDRINFO_ERROR },
		{ CMA_ADDR_RESOLVED, CMA_IN_RESOLVE_ROUTE, CMA_IN_UNDO },
		{ CMA_ADDR_RESOLVED, CMA_IN_RESOLVE_ROUTE, CMA_IN_ROUTE_ERROR },
		{ CMA_ROUTE_RESOLVED, CMA_IN_CONNECT, CMA_IN_UNDO },
	};

	for (size_t i = 0; i < ARRAY_SIZE(tries); i++)
		EQUAL(cma_fsm_next(cma_fsm_next(tries[i][0], tries[i][1]), tries[i][2]),
		      tries[i][0]);
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(little_follows_a_final_event),
		CASE(removal_comes_once_and_last),
		CASE(a_connection_is_established_once),
		CASE(every_state_and_input_is_of_use),
		CASE(a_failed_call_or_lookup_can_be_tried_again),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
