// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The manual's pages of state machines. Each machine has a diagram, a table and a legend. */
#include <stdio.h>

#include "cma/fsm.h"
#include "ipoib/fsm.h"
#include "rds/fsm.h"
#include "shca/fsm.h"
#include "fsm.h"
#include "markdown.h"
#include "print_states.h"

static void print_title(const char *title, const char *source)
{
	printf("# %s\n\n`make docs` prints this page from `%s`.\n", title, source);
	puts("Diagrams show only changes of state. In a table, an empty Next keeps the state.");
}

static const struct row cm_lap_inputs[] = { CM_LAP_INPUTS(ID_ROW) };

static void add_cm_transition(int state, int input, const struct cm_edge *edge)
{
	static const struct row reasons[] = { CM_REASONS(NAME_ROW) };
	unsigned int with_message = CM_DO_SEND_WAIT | CM_DO_SEND_DETACHED | CM_DO_SEND |
				    CM_DO_SAVE | CM_DO_RETRANSMIT | CM_DO_REJECT_REP;

	add_transition((struct transition) {
		cm_state_name(state), cm_input_name(input), cm_state_name(edge->next),
		edge->actions,
		.cells[0] = edge->actions & with_message ? cm_type_name(edge->type) : NULL,
		.cells[1] = edge->reason ? reasons[edge->reason - 1].name : NULL,
		.cells[2] = edge->lap_input ? cm_lap_inputs[edge->lap_input - 1].name : NULL,
		.undrawn = input == CM_IN_DESTROY || input == CM_IN_DISCARD,
	});
}

static void print_cm_lap_states(void)
{
	static const char *const states[CM_NR_LAP_STATES] = {
		[IB_CM_LAP_UNINIT] = "LAP_UNINIT", [IB_CM_LAP_IDLE] = "LAP_IDLE",
		[IB_CM_LAP_SENT] = "LAP_SENT", [IB_CM_MRA_LAP_RCVD] = "MRA_LAP_RCVD",
		[IB_CM_LAP_RCVD] = "LAP_RCVD", [IB_CM_MRA_LAP_SENT] = "MRA_LAP_SENT",
	};

	puts("\n## The alternate path\n");
	puts("A transition above that has a LAP input happens only if this table allows that too.");
	for (int state = 0; state < CM_NR_LAP_STATES; state++) {
		for (int input = 1; input < CM_NR_LAP_INPUTS; input++) {
			const struct cm_lap_edge *edge = cm_fsm_lap_edge(state, input);

			if (edge)
				add_transition((struct transition) {
					states[state], cm_lap_inputs[input - 1].name,
					states[edge->next] });
		}
	}
	print_machine(NULL, NULL);
	PRINT_ROWS("Input", cm_lap_inputs);
}

void print_cm_states(void)
{
	static const char *const columns[] = { "Message", "Reason", "LAP input", NULL };
	static const struct row actions[] = { CM_ACTIONS(ID_ROW) };

	print_title("The CM's state machines", "drivers/infiniband/cm/fsm.c");
	puts("\n## The connection\n");
	puts("A call that is not in the table fails with `EINVAL`, and such a message counts as");
	puts("`bad_state`. The diagram leaves out DESTROY and DISCARD. RX_COPY is a duplicate");
	puts("REQ or SIDR REQ, and RX_LAP_COPY a duplicate LAP.");
	for (int state = 0; state < CM_NR_STATES; state++)
		for (int input = 0; input < CM_NR_INPUTS; input++)
			if (cm_fsm_edge(state, input))
				add_cm_transition(state, input, cm_fsm_edge(state, input));
	print_machine(actions, columns);
	PRINT_ROWS("Action", actions);
	print_cm_lap_states();
}

void print_cma_states(void)
{
	print_title("`rdma_cm`'s state machine", "drivers/infiniband/cma/fsm.c");
	puts("\nAn input is a call or an event. A call that is not in the table fails with");
	puts("`EINVAL`, and such an event is not delivered. Two inputs are left out, because");
	puts("every state takes them: DEVICE_REMOVAL leads to REMOVED, which takes only DESTROY,");
	puts("and DESTROY leads to DESTROYING.");
	for (int state = CMA_IDLE; state < CMA_REMOVED; state++) {
		for (int input = 0; input < CMA_NR_INPUTS; input++) {
			int next = cma_fsm_next(state, input);

			if (next && input != CMA_IN_DESTROY && input != CMA_IN_DEVICE_REMOVAL)
				add_transition((struct transition) {
					cma_state_name(state), cma_input_name(input),
					cma_state_name(next) });
		}
	}
	print_machine(NULL, NULL);
}

static void copy_labels(struct row *rows, const struct ipoib_fsm_label *labels, int count)
{
	for (int i = 0; i < count; i++)
		rows[i] = (struct row) { labels[i].name, labels[i].text };
}

static void print_ipoib_machine(const struct ipoib_fsm *fsm)
{
	struct row states[fsm->nr_states], events[fsm->nr_events], actions[fsm->nr_actions];

	copy_labels(states, fsm->states, fsm->nr_states);
	copy_labels(events, fsm->events, fsm->nr_events);
	copy_labels(actions, fsm->actions, fsm->nr_actions);
	printf("\n## %s\n", fsm->title);
	for (int state = 0; state < fsm->nr_states; state++) {
		for (int event = 0; event < fsm->nr_events; event++) {
			const struct ipoib_edge *edge = ipoib_fsm_edge(fsm, state, event);

			if (edge)
				add_transition((struct transition) {
					states[state].name, events[event].name,
					states[edge->next].name, edge->actions });
		}
	}
	print_machine(actions, NULL);
	PRINT_ROWS("State", states);
	PRINT_ROWS("Input", events);
	PRINT_ROWS("Action", actions);
}

void print_ipoib_states(void)
{
	print_title("IPoIB's state machines", "drivers/infiniband/ipoib/fsm.c");
	puts("\nAn object starts in its table's first state, and ignores an input with no row.");
	for (int i = 0; ipoib_fsms[i]; i++)
		print_ipoib_machine(ipoib_fsms[i]);
}

void print_rds_states(void)
{
	static const char *const columns[] = { "Reason", NULL };
	static const struct row states[] = { RDS_STATES(NAME_ROW) };
	static const struct row events[] = { RDS_EVENTS(NAME_ROW) };
	static const struct row actions[] = { RDS_ACTIONS(NAME_ROW) };

	print_title("An RDS connection's state machine", "net/rds/fsm.c");
	puts("\nAn input that is not in the table does nothing. The reason is for a link that the");
	puts("transition closes; a link that has failed by itself keeps its own reason.");
	for (int state = RDS_IDLE; state < RDS_NR_STATES; state++) {
		for (int event = 0; event < RDS_NR_EVENTS; event++) {
			const struct rds_edge *edge = rds_fsm_edge(state, event);

			if (edge->next)
				add_transition((struct transition) {
					rds_state_name(state), rds_event_name(event),
					rds_state_name(edge->next), edge->actions,
					{ edge->reason ? rds_reason_name(edge->reason) : NULL } });
		}
	}
	print_machine(actions, columns);
	PRINT_ROWS("State", states);
	PRINT_ROWS("Input", events);
	PRINT_ROWS("Action", actions);
}

void print_shca_states(void)
{
	static const char *const states[SHCA_NR_STATES] = {
		[IB_QPS_RESET] = "RESET", [IB_QPS_INIT] = "INIT", [IB_QPS_RTR] = "RTR",
		[IB_QPS_RTS] = "RTS", [IB_QPS_SQD] = "SQD", [IB_QPS_SQE] = "SQE",
		[IB_QPS_ERR] = "ERR",
	};
	static const struct row inputs[] = { SHCA_INPUTS(NAME_ROW) };
	static const struct row actions[] = { SHCA_ACTIONS(NAME_ROW) };

	print_title("The states of the software adapter's QPs", "drivers/infiniband/shca/fsm.c");
	puts("\nA `modify_qp` that is not in the table fails with `EINVAL`.");
	for (int state = 0; state < SHCA_NR_STATES; state++) {
		for (int input = 1; input < SHCA_NR_INPUTS; input++) {
			const struct shca_edge *edge = shca_fsm_edge(state, input);

			if (edge)
				add_transition((struct transition) {
					states[state], inputs[input - 1].name, states[edge->next],
					edge->actions });
		}
	}
	print_machine(actions, NULL);
	PRINT_ROWS("Input", inputs);
	PRINT_ROWS("Action", actions);
}
