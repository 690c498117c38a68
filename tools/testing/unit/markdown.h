/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tables and state diagrams for the manual, printed on standard output. */
#ifndef MARKDOWN_H
#define MARKDOWN_H

#include <stdbool.h>
#include <stddef.h>

struct row {
	const char *name;
	const char *text;
};

/* These turn an entry of a module's list into a struct row. */
#define ID_ROW(id, text)		{ #id, text },
#define NAME_ROW(id, name, text)	{ name, text },

#define PRINT_ROWS(heading, rows)	print_rows(heading, rows, ARRAY_SIZE(rows))

/* A filled cell of a state table. */
struct transition {
	const char *from;
	const char *input;
	const char *to;
	unsigned int actions;	/* bit N is row N of the machine's actions */
	const char *cells[3];	/* for the columns after the actions */
	bool undrawn;		/* leave it out of the diagram */
};

void print_rows(const char *heading, const struct row *rows, size_t count);
void add_transition(struct transition transition);
void print_machine(const struct row *actions, const char *const *columns);

#endif
