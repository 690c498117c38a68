// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tables: arrays of flat records, read from the modules' files and printed as text or JSON. */
#include <ctype.h>
#include <sys/param.h>

#include "admin.h"

#define MAX_COLUMNS	16

int json_style;

json_object *check_alloc(json_object *object)
{
	if (!object)
		errx(EXIT_FAILURE, "out of memory");
	return object;
}

json_object *table_add(json_object *table)
{
	json_object *record = check_alloc(json_object_new_object());

	json_object_array_add(table, record);
	return record;
}

/* JSON and Prometheus accept only UTF-8, so invalid bytes become '?'. main() sets that locale. */
static json_object *new_text(const char *text)
{
	char *copy = strdupa(text);
	int size;

	for (char *at = copy; *at; at += MAX(size, 1)) {
		size = mblen(at, MB_CUR_MAX);
		if (size < 0)
			*at = '?';
	}
	return check_alloc(json_object_new_string(copy));
}

void put_text(json_object *record, const char *key, const char *text)
{
	json_object_object_add(record, key, text ? new_text(text) : NULL);
}

void put_number(json_object *record, const char *key, uint64_t number)
{
	json_object_object_add(record, key, check_alloc(json_object_new_uint64(number)));
}

/* Returns "-" for a missing or null value. */
const char *text_of(json_object *record, const char *key)
{
	return json_object_get_string(json_object_object_get(record, key)) ?: "-";
}

/* The modules write some bytes of a name as \ooo. */
static char *unescaped(char *text)
{
	char *to = text;

	for (const char *from = text; *from; to++) {
		if (*from == '\\' && sscanf(from + 1, "%3hho", (unsigned char *)to) == 1)
			from += strnlen(from, 4);
		else
			*to = *from++;
	}
	*to = 0;
	return text;
}

static void put_value(json_object *record, const char *key, const char *text)
{
	if (*text && !text[strspn(text, "0123456789")] && strcmp(key, "dev"))
		put_number(record, key, strtoull(text, NULL, 10));
	else
		put_text(record, key, strcmp(text, "-") ? text : NULL);
}

/* Parses each line of key=value pairs into a record. Closes @file. */
json_object *table_read(FILE *file)
{
	json_object *table = check_alloc(json_object_new_array());
	char *line = NULL, *word, *value;
	size_t size = 0;

	while (getline(&line, &size, file) > 0) {
		json_object *record = table_add(table);

		for (word = strtok(line, "\n "); word; word = strtok(NULL, "\n ")) {
			value = strchr(word, '=');
			if (value) {
				*value++ = 0;
				put_value(record, word, unescaped(value));
			}
		}
	}
	if (ferror(file))
		err(EXIT_FAILURE, "cannot read");
	free(line);
	fclose(file);
	return table;
}

/* Returns false, having done nothing, unless JSON was asked for. */
bool print_json(json_object *object)
{
	if (json_style & JSON)
		puts(json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE |
				(json_style & PRETTY ? JSON_C_TO_STRING_PRETTY : 0)));
	return json_style & JSON;
}

/* Prints control characters as '?', because an adapter's name may contain any byte. */
void print_sanitized(const char *text)
{
	for (; *text; text++)
		putchar(iscntrl((unsigned char)*text) ? '?' : *text);
}

void print_columns(json_object *table, const char *const *keys)
{
	int widths[MAX_COLUMNS], i;

	for (i = 0; keys[i]; i++) {
		widths[i] = strlen(keys[i]);
		for_each_record(record, table)
			widths[i] = MAX(widths[i], (int)strlen(text_of(record, keys[i])));
		for (const char *letter = keys[i]; *letter; letter++)
			putchar(toupper(*letter));
		printf("%*s", keys[i + 1] ? widths[i] + 2 - (int)strlen(keys[i]) : 0, "");
	}
	putchar('\n');
	for_each_record(record, table) {
		for (i = 0; keys[i]; i++) {
			const char *text = text_of(record, keys[i]);

			print_sanitized(text);
			printf("%*s", keys[i + 1] ? widths[i] + 2 - (int)strlen(text) : 0, "");
		}
		putchar('\n');
	}
}

/* Prints each record as a line of key=value pairs, like the modules' files. */
void print_pairs(json_object *table)
{
	for_each_record(record, table) {
		const char *space = "";

		json_object_object_foreach(record, key, value) {
			printf("%s%s=%s", space, key, json_object_get_string(value) ?: "-");
			space = " ";
		}
		putchar('\n');
	}
}
