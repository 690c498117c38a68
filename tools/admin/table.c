// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tables: arrays of flat records, read from the modules' files and printed as text or JSON. */
#include <ctype.h>
#include <stdarg.h>
#include <sys/param.h>

#include "admin.h"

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
json_object *new_text(const char *text)
{
	char *copy = strdupa(text);
	int size;

	for (char *at = copy; *at; at += MAX(size, 1)) {
		size = isascii(*at) ? 1 : mblen(at, MB_CUR_MAX);
		if (size < 0)
			*at = '?';
	}
	return check_alloc(json_object_new_string(copy));
}

/* The text is cut at 255 bytes. */
json_object *new_format(const char *format, ...)
{
	va_list arguments;
	char text[256];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return new_text(text);
}

/* A number that is printed in @format. */
json_object *new_real(const char *format, double value)
{
	char text[64];

	snprintf(text, sizeof(text), format, value);
	return check_alloc(json_object_new_double_s(value, text));
}

/* A time in seconds, to the microsecond. */
json_object *new_time(uint64_t ns)
{
	return new_real("%.6f", ns / 1000 / 1e6);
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

/* Returns 0 for a missing or null value. */
uint64_t number_of(json_object *record, const char *key)
{
	return json_object_get_uint64(json_object_object_get(record, key));
}

bool has_value(json_object *record, const char *key)
{
	return json_object_object_get(record, key);
}

/* For json_object_array_sort(): the larger record comes first, by the first key that differs. */
int compare_descending(const void *a, const void *b, const char *const *keys)
{
	json_object *const *first = a, *const *second = b;

	for (; *keys; keys++) {
		double difference = json_object_get_double(json_object_object_get(*second, *keys)) -
				    json_object_get_double(json_object_object_get(*first, *keys));

		if (difference)
			return difference > 0 ? 1 : -1;
	}
	return 0;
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

const char *json_text(json_object *object)
{
	return json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE |
					      (json_style & PRETTY ? JSON_C_TO_STRING_PRETTY : 0));
}

/* Returns false, having done nothing, unless JSON was asked for. */
bool print_json(json_object *object)
{
	if (json_style & JSON)
		puts(json_text(object));
	return json_style & JSON;
}

/*
 * Prints control characters as '?', because the name of an adapter, a process or a remote node may
 * contain any byte. Those from U+0080 to U+009F take two bytes in UTF-8.
 */
void print_sanitized(const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		bool is_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f;

		putchar(is_c1 || iscntrl(*at) ? '?' : *at);
		at += is_c1;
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
