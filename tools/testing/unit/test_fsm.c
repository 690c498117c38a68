// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks every cell of both transition tables against a second copy, and against their rules. */
#include "check.h"
#include "fsm.h"

#define for_each_cell(state, input) \
	for (int state = 0; state < CM_NR_STATES; state++) \
		for (int input = 0; input < CM_NR_INPUTS; input++)

/*
 * "INPUT>NEXT" changes the state and "INPUT" keeps it; "!" marks an event for
 * the consumer. Every input that a row leaves out must be refused.
 */
#define AFTER_OUR_REQ	" RX_REP>REP_RCVD! RX_REJ>IDLE! RX_REJ_STALE>TIMEWAIT! TIMEOUT>IDLE! " \
			"SEND_REJ>IDLE DESTROY>IDLE "
#define AFTER_THEIR_REQ	" SEND_REP>REP_SENT RX_REJ>IDLE! RX_REJ_STALE>TIMEWAIT! SEND_REJ>IDLE " \
			"DESTROY>IDLE RX_COPY "
#define AFTER_OUR_REP	" RX_RTU>ESTABLISHED! COMM_EST>ESTABLISHED! RX_DREQ>DREQ_RCVD! " \
			"RX_REJ>IDLE! RX_REJ_STALE>TIMEWAIT! TIMEOUT>IDLE! SEND_REJ>TIMEWAIT " \
			"DESTROY>TIMEWAIT RX_COPY "
#define AFTER_THEIR_REP	" SEND_RTU>ESTABLISHED RX_REJ>TIMEWAIT! RX_REJ_STALE>TIMEWAIT! " \
			"SEND_REJ>IDLE DESTROY>IDLE RX_REP "
#define LATE		" RX_REP RX_RTU RX_COPY "
#define CONNECTED	LATE "RX_DREQ>DREQ_RCVD! RX_REJ>TIMEWAIT! RX_REJ_STALE>TIMEWAIT! " \
			"DESTROY>TIMEWAIT PEER_GONE>TIMEWAIT! "

static const char *const expected[CM_NR_STATES] = {
	[IB_CM_IDLE] = " LISTEN>LISTEN SEND_REQ>REQ_SENT SEND_SIDR_REQ>SIDR_REQ_SENT DESTROY" LATE
		"RX_REQ>REQ_RCVD RX_SIDR_REQ>SIDR_REQ_RCVD RX_DREQ RX_DREP ",
	[IB_CM_LISTEN] = " DESTROY>IDLE ",
	[IB_CM_REQ_SENT] = AFTER_OUR_REQ "RX_MRA_REQ>MRA_REQ_RCVD! ",
	[IB_CM_MRA_REQ_RCVD] = AFTER_OUR_REQ "RX_MRA_REQ ",
	[IB_CM_REQ_RCVD] = AFTER_THEIR_REQ
		"SEND_MRA>MRA_REQ_SENT ARM_MRA>MRA_REQ_SENT DISCARD>IDLE ",
	[IB_CM_MRA_REQ_SENT] = AFTER_THEIR_REQ,
	[IB_CM_REP_SENT] = AFTER_OUR_REP "RX_MRA_REP>MRA_REP_RCVD! ",
	[IB_CM_MRA_REP_RCVD] = AFTER_OUR_REP "RX_MRA_REP ",
	[IB_CM_REP_RCVD] = AFTER_THEIR_REP "SEND_MRA>MRA_REP_SENT ARM_MRA>MRA_REP_SENT ",
	[IB_CM_MRA_REP_SENT] = AFTER_THEIR_REP,
	[IB_CM_ESTABLISHED] = CONNECTED
		"SEND_DREQ>DREQ_SENT DISCARD>TIMEWAIT RX_LAP! RX_LAP_COPY SEND_MRA ARM_MRA ",
	[IB_CM_DREQ_SENT] = CONNECTED "RX_DREP>TIMEWAIT! TIMEOUT>TIMEWAIT! ",
	[IB_CM_DREQ_RCVD] = LATE "SEND_DREP>TIMEWAIT RX_DREP>TIMEWAIT! DESTROY>TIMEWAIT RX_DREQ ",
	[IB_CM_TIMEWAIT] = LATE "TIMEWAIT_OVER>IDLE! RX_DREQ RX_DREP DESTROY ",
	[IB_CM_SIDR_REQ_SENT] = " RX_SIDR_REP>IDLE! TIMEOUT>IDLE! DESTROY>IDLE ",
	[IB_CM_SIDR_REQ_RCVD] = " SEND_SIDR_REP>IDLE DESTROY>IDLE RX_COPY ",
};

static bool row_mentions(int state, int input, const char *ending)
{
	char word[64];

	snprintf(word, sizeof(word), " %s%s", cm_input_name(input), ending);
	return strstr(expected[state], word);
}

static void in_cell(bool holds, int state, int input)
{
	if (!holds)
		printf("#   in %s on %s\n", cm_state_name(state), cm_input_name(input));
}

static void every_cell_is_as_stated(void)
{
	for_each_cell(state, input) {
		const struct cm_edge *edge = cm_fsm_edge(state, input);
		char ending[32];

		if (!edge) {
			in_cell(CHECK(!row_mentions(state, input, " ") &&
				      !row_mentions(state, input, ">") &&
				      !row_mentions(state, input, "!")), state, input);
			continue;
		}
		snprintf(ending, sizeof(ending), "%s%s%s ", edge->next == state ? "" : ">",
			 edge->next == state ? "" : cm_state_name(edge->next),
			 edge->actions & CM_DO_REPORT ? "!" : "");
		in_cell(CHECK(row_mentions(state, input, ending)), state, input);
	}
}

/* The outstanding message of an id in @state. */
static enum cm_type outstanding_in(int state)
{
	switch (state) {
	case IB_CM_REQ_SENT:
	case IB_CM_MRA_REQ_RCVD:
		return CM_REQ;
	case IB_CM_REP_SENT:
	case IB_CM_MRA_REP_RCVD:
		return CM_REP;
	case IB_CM_DREQ_SENT:
		return CM_DREQ;
	case IB_CM_SIDR_REQ_SENT:
		return CM_SIDR_REQ;
	default:
		return CM_NO_TYPE;
	}
}

static void an_id_is_held_exactly_while_a_message_is_outstanding(void)
{
	for_each_cell(state, input) {
		const struct cm_edge *edge = cm_fsm_edge(state, input);
		enum cm_type held = outstanding_in(state);
		int releases;

		if (!edge)
			continue;
		releases = __builtin_popcount(edge->actions &
					      (CM_DO_COMPLETE | CM_DO_CANCEL | CM_DO_DETACH));
		in_cell(CHECK(releases + !!(edge->actions & CM_DO_EXTEND) <= (held != CM_NO_TYPE)),
			state, input);
		if (releases)
			held = CM_NO_TYPE;
		if (edge->actions & CM_DO_SEND_WAIT) {
			in_cell(CHECK(held == CM_NO_TYPE), state, input);
			held = edge->type;
		}
		in_cell(CHECK(held == outstanding_in(edge->next)), state, input);
	}
}

/* cm_apply() gives up after a failed send, and can undo nothing. */
static void a_send_that_may_fail_comes_first(void)
{
	for_each_cell(state, input) {
		const struct cm_edge *edge = cm_fsm_edge(state, input);

		if (edge && edge->actions & (CM_DO_SEND_WAIT | CM_DO_SEND_DETACHED | CM_DO_SEND) &&
		    !(edge->actions & CM_DO_FORCE))
			in_cell(CHECK(outstanding_in(state) == CM_NO_TYPE &&
				      input != CM_IN_DESTROY),
				state, input);
	}
}

static void only_duplicates_cause_retransmits(void)
{
	for_each_cell(state, input) {
		const struct cm_edge *edge = cm_fsm_edge(state, input);

		if (edge && edge->actions & CM_DO_RETRANSMIT)
			in_cell(CHECK(edge->actions & CM_DO_DUPLICATE), state, input);
		if (edge && edge->actions & CM_DO_DUPLICATE)
			in_cell(CHECK(!(edge->actions & (CM_DO_SEND | CM_DO_REPORT))), state,
				input);
	}
}

static void destroy_never_cancels_a_dreq(void)
{
	EQUAL(cm_fsm_edge(IB_CM_ESTABLISHED, CM_IN_DESTROY)->actions,
	      CM_DO_SEND_DETACHED | CM_DO_FORCE);
	EQUAL(cm_fsm_edge(IB_CM_ESTABLISHED, CM_IN_DESTROY)->type, CM_DREQ);
	EQUAL(cm_fsm_edge(IB_CM_DREQ_SENT, CM_IN_DESTROY)->actions, CM_DO_DETACH);
	EQUAL(cm_fsm_edge(IB_CM_ESTABLISHED, CM_IN_DISCARD)->actions, 0);
}

static void timeouts_and_refusals_have_reasons(void)
{
	for_each_cell(state, input) {
		const struct cm_edge *edge = cm_fsm_edge(state, input);

		if (edge && (input == CM_IN_TIMEOUT ||
			     (edge->actions & CM_DO_SEND && edge->type == CM_REJ)))
			in_cell(CHECK(edge->reason != CM_WHY_NONE), state, input);
	}
}

#define REFUSED	(-1)

/* The LAP table again, by input and not by state. */
static int expected_lap_state(int state, int input)
{
	bool no_lap = state == IB_CM_LAP_UNINIT || state == IB_CM_LAP_IDLE;
	bool has_lap = state == IB_CM_LAP_RCVD || state == IB_CM_MRA_LAP_SENT;

	switch (input) {
	case CM_LAP_IN_RESET:
		return no_lap || has_lap ? IB_CM_LAP_UNINIT : REFUSED;
	case CM_LAP_IN_RX_LAP:
		return no_lap ? IB_CM_LAP_RCVD : REFUSED;
	case CM_LAP_IN_RX_COPY:
		return has_lap ? state : REFUSED;
	case CM_LAP_IN_RX_REJ:
		return state == IB_CM_LAP_UNINIT ? state : REFUSED;
	case CM_LAP_IN_SEND_MRA:
		return state == IB_CM_LAP_RCVD ? IB_CM_MRA_LAP_SENT : REFUSED;
	case CM_LAP_IN_PATH_MIG:
		return no_lap ? IB_CM_LAP_IDLE : REFUSED;
	default:
		return REFUSED;
	}
}

static void every_lap_cell_is_as_stated(void)
{
	for (int state = 0; state < CM_NR_LAP_STATES; state++) {
		for (int input = 0; input < CM_NR_LAP_INPUTS; input++) {
			const struct cm_lap_edge *edge = cm_fsm_lap_edge(state, input);
			int next = edge ? edge->next : REFUSED;
			int wanted = expected_lap_state(state, input);

			if (!CHECK(next == wanted))
				printf("#   LAP state %d on input %d gives %d, expected %d\n",
				       state, input, next, wanted);
		}
	}
}

static void only_an_established_id_consults_its_lap_state(void)
{
	static const u8 established[CM_NR_INPUTS] = {
		[CM_IN_RX_LAP] = CM_LAP_IN_RX_LAP,
		[CM_IN_RX_LAP_COPY] = CM_LAP_IN_RX_COPY,
		[CM_IN_RX_REJ] = CM_LAP_IN_RX_REJ,
		[CM_IN_RX_REJ_STALE] = CM_LAP_IN_RX_REJ,
		[CM_IN_SEND_MRA] = CM_LAP_IN_SEND_MRA,
		[CM_IN_ARM_MRA] = CM_LAP_IN_SEND_MRA,
	};

	for_each_cell(state, input) {
		const struct cm_edge *edge = cm_fsm_edge(state, input);
		int wanted = state == IB_CM_ESTABLISHED ? established[input] : CM_LAP_IN_NONE;

		in_cell(CHECK((edge ? edge->lap_input : CM_LAP_IN_NONE) == wanted), state, input);
	}
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(every_cell_is_as_stated),
		CASE(an_id_is_held_exactly_while_a_message_is_outstanding),
		CASE(a_send_that_may_fail_comes_first),
		CASE(only_duplicates_cause_retransmits),
		CASE(destroy_never_cancels_a_dreq),
		CASE(timeouts_and_refusals_have_reasons),
		CASE(every_lap_cell_is_as_stated),
		CASE(only_an_established_id_consults_its_lap_state),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
