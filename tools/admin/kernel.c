// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the modules' files in sysfs and debugfs, and explains why one cannot be read. */
#include <limits.h>
#include <stdarg.h>

#include "admin.h"

#define DEBUGFS	"/sys/kernel/debug"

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

json_object *cm_table(const char *name)
{
	char path[PATH_MAX];
	FILE *file;

	if (!is_ours("ib_cm"))
		errx(EXIT_FAILURE, "%s: see hawser status",
		     is_loaded("ib_cm") ? "the ib_cm that is loaded is not Hawser's" :
					  "ib_cm is not loaded");
	snprintf(path, sizeof(path), DEBUGFS "/ib_cm/%s", name);
	file = fopen(path, "r");
	if (!file && errno == ENOENT)
		errx(EXIT_FAILURE, "debugfs is not mounted: mount -t debugfs none " DEBUGFS);
	if (!file)
		err(EXIT_FAILURE, errno == EACCES ? "only root may read %s" : "%s", path);
	return table_read(file);
}
