// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tables and state diagrams for the manual, printed on standard output. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "markdown.h"

/* What has been added since the last machine was printed ends at @end. */
static struct transition transitions[256], *end = transitions;

void print_rows(const char *heading, const struct row *rows, size_t count)
{
	printf("\n| %s | Meaning |\n|---|---|\n", heading);
	for (size_t i = 0; i < count; i++)
		printf("| `%s` | %s |\n", rows[i].name, rows[i].text);
}

void add_transition(struct transition transition)
{
	if (end == transitions + ARRAY_SIZE(transitions))
		errx(1, "a machine has more than %zu transitions", ARRAY_SIZE(transitions));
	*end++ = transition;
}

/* One arrow for each pair of different states, with all of its inputs. */
static void print_diagram(void)
{
	puts("\n```mermaid\nstateDiagram-v2");
	for (struct transition *first = transitions; first < end; first++) {
		if (first->undrawn || !strcmp(first->from, first->to))
			continue;
		printf("    %s --> %s: %s", first->from, first->to, first->input);
		for (struct transition *other = first + 1; other < end; other++) {
			if (other->undrawn || strcmp(other->from, first->from) ||
			    strcmp(other->to, first->to))
				continue;
			printf(", %s", other->input);
			other->undrawn = true;
		}
		putchar('\n');
	}
	puts("```");
}

static void print_transition(const struct transition *row, const struct row *actions, int nr_cells)
{
	printf("| %s | %s | %s |", row->from, row->input,
	       strcmp(row->from, row->to) ? row->to : "");
	for (int bit = 0; row->actions >> bit; bit++)
		if (row->actions >> bit & 1)
			printf(" %s", actions[bit].name);
	if (actions)
		printf(" |");
	for (int i = 0; i < nr_cells; i++)
		printf(" %s |", row->cells[i] ?: "");
	putchar('\n');
}

/*
 * Print the transitions that have been added, as a diagram and as a table. @actions is NULL if the
 * machine has none. @columns is NULL, or the headings of the other cells and then NULL.
 */
void print_machine(const struct row *actions, const char *const *columns)
{
	int nr_cells = 0;

	print_diagram();
	printf("\n| State | Input | Next |%s", actions ? " Actions |" : "");
	while (columns && columns[nr_cells])
		printf(" %s |", columns[nr_cells++]);
	printf("\n|");
	for (int i = 0; i < 3 + !!actions + nr_cells; i++)
		printf("---|");
	putchar('\n');
	for (struct transition *row = transitions; row < end; row++)
		print_transition(row, actions, nr_cells);
	end = transitions;
}
