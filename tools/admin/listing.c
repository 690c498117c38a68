// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Prints records as columns or as a JSON array. A listing keeps no record, only the text of its
 * columns, so that 100,000 connections take a few megabytes.
 */
#include <ctype.h>
#include <sys/param.h>

#include "admin.h"

#define MAX_COLUMNS	16

/*
 * struct listing - a table that is being printed
 * @keys: its columns; one that starts with '?' is left out if it has no value in any row
 * @is_json: the records are printed at once, as JSON
 * @rows: the number of records so far
 * @widths: the length of each column's longest text; 0 while the column is left out
 * @cells: writes to @text, each cell with a NUL after it
 * @text: the heading and the rows
 * @size: the length of @text
 */
struct listing {
	const char *const *keys;
	bool is_json;
	size_t rows;
	int widths[MAX_COLUMNS];
	FILE *cells;
	char *text;
	size_t size;
};

static const char *key_of(const struct listing *listing, int column)
{
	return listing->keys[column] + (*listing->keys[column] == '?');
}

static struct listing *listing_alloc(const char *const *keys, bool is_json)
{
	struct listing *listing = malloc(sizeof(*listing));

	if (listing) {
		*listing = (struct listing) { keys, is_json };
		listing->cells = open_memstream(&listing->text, &listing->size);
	}
	if (!listing || !listing->cells)
		errx(EXIT_FAILURE, "out of memory");
	for (int i = 0; keys[i]; i++) {
		listing->widths[i] = *keys[i] == '?' ? 0 : strlen(keys[i]);
		for (const char *letter = key_of(listing, i); *letter; letter++)
			fputc(toupper(*letter), listing->cells);
		fputc(0, listing->cells);
	}
	return listing;
}

/* Starts a command's whole output, as JSON if that was asked for. @keys must outlive it. */
struct listing *listing_start(const char *const *keys)
{
	static char buffer[BUFSIZ];

	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	return listing_alloc(keys, json_style & JSON);
}

void listing_add(struct listing *listing, json_object *record)
{
	if (listing->is_json)
		printf("%s%s%s", listing->rows ? "," : "[", json_style & PRETTY ? "\n" : "",
		       json_text(record));
	for (int i = 0; !listing->is_json && listing->keys[i]; i++) {
		const char *key = key_of(listing, i), *text = text_of(record, key);
		size_t length = strlen(text);

		if (has_value(record, key))
			listing->widths[i] = MAX((size_t)listing->widths[i],
						 MAX(length, strlen(key)));
		fwrite(text, length + 1, 1, listing->cells);
	}
	listing->rows++;
}

/* Prints one row, which starts at @cell. Returns the next. */
static const char *print_row(const struct listing *listing, const char *cell)
{
	int gap = 0;

	for (int i = 0; listing->keys[i]; i++, cell += strlen(cell) + 1) {
		if (!listing->widths[i])
			continue;
		printf("%*s", gap, "");
		print_sanitized(cell);
		gap = listing->widths[i] + 2 - strlen(cell);
	}
	putchar('\n');
	return cell;
}

/* Prints what is left, and frees @listing. */
void listing_end(struct listing *listing)
{
	if (ferror(listing->cells) || fclose(listing->cells))
		errx(EXIT_FAILURE, "out of memory");
	if (listing->is_json)
		puts(!listing->rows ? "[]" : json_style & PRETTY ? "\n]" : "]");
	for (const char *cell = listing->text;
	     !listing->is_json && cell < listing->text + listing->size;)
		cell = print_row(listing, cell);
	free(listing->text);
	free(listing);
}

void print_columns(json_object *table, const char *const *keys)
{
	struct listing *listing = listing_alloc(keys, false);

	for_each_record(record, table)
		listing_add(listing, record);
	listing_end(listing);
}
