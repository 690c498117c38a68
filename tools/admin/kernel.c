// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the modules' files in sysfs. */
#include <limits.h>
#include <stdarg.h>

#include "admin.h"

/* Returns the first line of a file, in a buffer that the next call reuses; or NULL. */
const char *read_line(const char *format, ...)
{
	static char line[1024];
	char path[PATH_MAX], *got;
	va_list arguments;
	FILE *file;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	file = fopen(path, "r");
	if (!file)
		return NULL;
	got = fgets(line, sizeof(line), file);
	fclose(file);
	return got ? strsep(&got, "\n") : NULL;
}

/* Expands @pattern into @paths, which may be empty. The caller calls globfree(). */
void find_paths(const char *pattern, glob_t *paths)
{
	if (glob(pattern, 0, NULL, paths) == GLOB_NOSPACE)
		errx(EXIT_FAILURE, "out of memory");
}

bool is_loaded(const char *module)
{
	return read_line("/sys/module/%s/initstate", module);
}

bool is_ours(const char *module)
{
	return read_line("/sys/module/%s/notes/.note.Hawser", module);
}
