// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* print_tables DIRECTORY: write the manual's pages that come from the modules' tables. */
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "cma/fsm.h"
#include "ipoib/reasons.h"
#include "rds/fsm.h"
#include "shca/counters.h"
#include "fsm.h"

#define ACTION_ROW(id, text)		{ #id, text },
#define REASON_ROW(id, name, text)	{ name, text },

struct row {
	const char *name;
	const char *text;
};

static const struct row actions[] = { CM_ACTIONS(ACTION_ROW) };
static const struct row reasons[] = { CM_REASONS(REASON_ROW) };
static const struct row counters[] = { SHCA_COUNTERS(REASON_ROW) };
static const struct row ipoib_reasons[] = { IPOIB_REASONS(REASON_ROW) };
static const struct row rds_states[] = { RDS_STATES(REASON_ROW) };
static const struct row rds_events[] = { RDS_EVENTS(REASON_ROW) };
static const struct row rds_actions[] = { RDS_ACTIONS(REASON_ROW) };
static const struct row rds_reasons[] = { RDS_REASONS(REASON_ROW) };

static void print_rows(const char *heading, const struct row *rows, size_t count)
{
	printf("| %s | Meaning |\n|---|---|\n", heading);
	for (size_t i = 0; i < count; i++)
		printf("| `%s` | %s |\n", rows[i].name, rows[i].text);
}

static void print_arrow(int from, int to)
{
	bool first = true;

	for (int input = 0; input < CM_NR_INPUTS; input++) {
		const struct cm_edge *edge = cm_fsm_edge(from, input);

		if (!edge || edge->next != to || input == CM_IN_DESTROY || input == CM_IN_DISCARD)
			continue;
		if (first)
			printf("    %s --> %s", cm_state_name(from), cm_state_name(to));
		printf("%s %s", first ? ":" : ",", cm_input_name(input));
		first = false;
	}
	if (!first)
		putchar('\n');
}

static void print_cell(int state, int input, const struct cm_edge *edge)
{
	unsigned int with_message = CM_DO_SEND_WAIT | CM_DO_SEND_DETACHED | CM_DO_SEND |
				    CM_DO_SAVE | CM_DO_RETRANSMIT | CM_DO_REJECT_REP;

	printf("| %s | %s | %s |", cm_state_name(state), cm_input_name(input),
	       edge->next == state ? "" : cm_state_name(edge->next));
	for (int bit = 0; bit < CM_NR_ACTIONS; bit++)
		if (edge->actions & 1 << bit)
			printf(" %s", actions[bit].name);
	printf(" | %s | %s |\n", edge->actions & with_message ? cm_type_name(edge->type) : "",
	       edge->reason ? reasons[edge->reason - 1].name : "");
}

static void print_states(void)
{
	puts("# The CM's state machine\n");
	puts("`make docs` prints this page from `drivers/infiniband/cm/fsm.c`. The diagram leaves");
	puts("out destroy and what keeps the state; the table has everything.\n");
	puts("```mermaid\nstateDiagram-v2");
	for (int from = 0; from < CM_NR_STATES; from++)
		for (int to = 0; to < CM_NR_STATES; to++)
			if (from != to)
				print_arrow(from, to);
	puts("```\n\n## Transitions\n");
	puts("Any other call fails with `EINVAL`, and any other message counts as `bad_state`.\n");
	puts("| State | Input | Next | Actions | Message | Reason |\n|---|---|---|---|---|---|");
	for (int state = 0; state < CM_NR_STATES; state++)
		for (int input = 0; input < CM_NR_INPUTS; input++)
			if (cm_fsm_edge(state, input))
				print_cell(state, input, cm_fsm_edge(state, input));
	puts("\n## Actions\n");
	print_rows("Action", actions, ARRAY_SIZE(actions));
}

/* Every state but the last two takes these. */
static bool goes_without_saying(int input)
{
	return input == CMA_IN_DESTROY || input == CMA_IN_DEVICE_REMOVAL;
}

static void print_cma_states(void)
{
	puts("# `rdma_cm`'s state machine\n");
	puts("`make docs` prints this page from `drivers/infiniband/cma/fsm.c`. An input is a");
	puts("call or an event. Any other call fails with `EINVAL`, and any other event is not");
	puts("delivered. In every state DEVICE_REMOVAL leads to REMOVED, where only DESTROY is");
	puts("left, and DESTROY to DESTROYING.\n");
	puts("| State | Changes it | Keeps it |\n|---|---|---|");
	for (int state = CMA_IDLE; state < CMA_REMOVED; state++) {
		printf("| %s |", cma_state_name(state));
		for (int keeps = 0; keeps < 2; keeps++) {
			const char *comma = "";

			for (int input = 0; input < CMA_NR_INPUTS; input++) {
				int next = cma_fsm_next(state, input);
				bool same = next == state;

				if (!next || goes_without_saying(input) || same != keeps)
					continue;
				printf("%s %s", comma, cma_input_name(input));
				if (!keeps)
					printf(" to %s", cma_state_name(next));
				comma = ",";
			}
			printf(" |");
		}
		putchar('\n');
	}
}

static void print_reasons(void)
{
	puts("# Why a CM message was dropped or a connection failed\n");
	puts("`make docs` prints this page from `include/common/reason.h`.");
	puts("[cm-operating.md](../admin/cm-operating.md) says where these names show.\n");
	print_rows("Reason", reasons, ARRAY_SIZE(reasons));
}

static void print_counters(void)
{
	puts("# The software adapter's counters\n");
	puts("`make docs` prints this page from `drivers/infiniband/shca/counters.h`.");
	puts("[shca-operating.md](../admin/shca-operating.md) says where these names show.\n");
	print_rows("Counter", counters, ARRAY_SIZE(counters));
}

static void print_ipoib_reasons(void)
{
	puts("# Why IPoIB dropped a packet or ended a connection\n");
	puts("`make docs` prints this page from `drivers/infiniband/ipoib/reasons.h`.");
	puts("[ipoib-operating.md](../admin/ipoib-operating.md) says where these names show.\n");
	print_rows("Reason", ipoib_reasons, ARRAY_SIZE(ipoib_reasons));
}

static void print_rds_cell(int state, int event, const struct rds_edge *edge)
{
	printf("| %s | %s | %s |", rds_state_name(state), rds_event_name(event),
	       edge->next == state ? "" : rds_state_name(edge->next));
	for (int bit = 0; bit < RDS_NR_ACTIONS; bit++)
		if (edge->actions & 1 << bit)
			printf(" %s", rds_actions[bit].name);
	printf(" | %s |\n", edge->reason ? rds_reason_name(edge->reason) : "");
}

static void print_rds_states(void)
{
	puts("# An RDS connection's state machine\n");
	puts("`make docs` prints this page from `net/rds/fsm.c`. Any other event does nothing. A");
	puts("link that has failed by itself keeps its own reason.\n");
	puts("| State | Event | Next | Actions | Reason |\n|---|---|---|---|---|");
	for (int state = RDS_IDLE; state < RDS_NR_STATES; state++)
		for (int event = 0; event < RDS_NR_EVENTS; event++)
			if (rds_fsm_edge(state, event)->next)
				print_rds_cell(state, event, rds_fsm_edge(state, event));
	putchar('\n');
	print_rows("State", rds_states, ARRAY_SIZE(rds_states));
	putchar('\n');
	print_rows("Event", rds_events, ARRAY_SIZE(rds_events));
	putchar('\n');
	print_rows("Action", rds_actions, ARRAY_SIZE(rds_actions));
}

static void print_rds_reasons(void)
{
	puts("# Why RDS dropped a connection or refused a request\n");
	puts("`make docs` prints this page from `net/rds/reasons.h`.");
	puts("[rds-operating.md](../admin/rds-operating.md) says where these names show.\n");
	print_rows("Reason", rds_reasons, ARRAY_SIZE(rds_reasons));
}

static const struct {
	const char *name;
	void (*print)(void);
} pages[] = {
	{ "cm-states.md", print_states },
	{ "cma-states.md", print_cma_states },
	{ "cm-reasons.md", print_reasons },
	{ "shca-counters.md", print_counters },
	{ "ipoib-reasons.md", print_ipoib_reasons },
	{ "rds-states.md", print_rds_states },
	{ "rds-reasons.md", print_rds_reasons },
};

int main(int argc, char **argv)
{
	if (argc != 2 || chdir(argv[1]))
		errx(2, "give the directory to write to");
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		if (!freopen(pages[i].name, "w", stdout))
			err(1, "%s", pages[i].name);
		pages[i].print();
	}
	return fclose(stdout) ? 1 : 0;
}
