// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tells whether a module is Hawser's or stock, both as installed and as loaded. */
#include <sys/utsname.h>

#include "admin.h"

const char *const our_modules[NR_MODULES] = {
	"ib_cm", "rdma_cm", "rdma_ucm", "ib_ipoib", "rds", "rds_rdma", "rds_tcp", "rdma_shca",
};

struct kmod_module *module_by_name(const char *name)
{
	static struct kmod_ctx *kmod;
	struct kmod_module *module;

	kmod = kmod ?: kmod_new(NULL, NULL);
	if (!kmod || kmod_module_new_from_name(kmod, name, &module))
		errx(EXIT_FAILURE, "out of memory");
	return module;
}

/*
 * Returns a modinfo field of the file that modprobe would load: NULL if there is no such file, and
 * "" if it lacks the field.
 */
const char *installed_field(const char *name, const char *key)
{
	struct kmod_module *module = module_by_name(name);
	struct kmod_list *fields = NULL, *field;
	bool exists = kmod_module_get_info(module, &fields) > 0;
	static char value[128];

	*value = '\0';
	kmod_list_foreach(field, fields) {
		if (!strcmp(kmod_module_info_get_key(field), key))
			snprintf(value, sizeof(value), "%s", kmod_module_info_get_value(field));
	}
	kmod_module_info_free_list(fields);
	kmod_module_unref(module);
	return exists ? value : NULL;
}

/* Returns Hawser's release of the installed module: "" if it is not ours, NULL if it is absent. */
const char *installed_version(const char *name)
{
	return installed_field(name, "hawser");
}

/* Returns the loaded ib_core's build ID, which follows a 16-byte note header; or "". */
const char *running_ib_core(void)
{
	FILE *file = fopen("/sys/module/ib_core/notes/.note.gnu.build-id", "r");
	unsigned char note[64];
	static char id[128];
	size_t size = file ? fread(note, 1, sizeof(note), file) : 0;

	for (size_t i = 16; i < size; i++)
		sprintf(id + 2 * (i - 16), "%02x", note[i]);
	if (file)
		fclose(file);
	return id;
}

/* Whether our module is loaded, and its release differs from the installed one. */
bool is_outdated(const char *name)
{
	const char *version = installed_version(name);

	return is_ours(name) && version && *version &&
	       strcmp(version, read_line("/sys/module/%s/version", name) ?: "");
}

/* Returns why the module is not ours, or would not be if it were loaded now; or NULL. */
const char *why_not_ours(const char *name)
{
	const char *version = installed_version(name), *why;
	struct utsname host;

	if (is_ours(name))
		return NULL;
	if (version && *version)
		return is_loaded(name) ? read_line(LOADER_NOTES "/%s", name) : NULL;
	uname(&host);
	why = version ? NULL : read_line(LOADER_NOTES "/%s", name);
	why = why ?: read_line(INSTALLER_NOTES "/%s", host.release);
	if (why)
		return why;
	return read_line("/lib/modules/%s/updates/%s.ko", host.release, name) ?
		"depmod prefers another file to ours" : "ours is not installed for this kernel";
}
