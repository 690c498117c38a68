// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "hawser switch": swaps the loaded modules between ours and stock. Every module that depends on a
 * swapped one is unloaded and reloaded too. If any step fails, the switch is rolled back.
 */
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "admin.h"

#define STOCK_CHOSEN		"that was chosen with \"hawser switch stock\""
#define MODPROBE	"/sbin/modprobe"
#define MAX_STEPS	128
/* A closed socket holds its module until RCU has freed it. */
#define TIMEOUT_S	2

struct step {
	struct kmod_module *module;
	const char *name;
	bool was_ours;
	char *why_not;
};

/* The modules to reload, in the order in which they are unloaded. */
static struct step steps[MAX_STEPS];
static size_t nr_steps;

static char *copy_of(const char *text)
{
	return text ? strdup(text) : NULL;
}

/* Calls @visit, if it is not NULL, for each module that uses @module. Returns their number. */
static int visit_holders(struct kmod_module *module, void (*visit)(struct kmod_module *holder))
{
	struct kmod_list *holders = kmod_module_get_holders(module), *holder;
	int count = 0;

	kmod_list_foreach(holder, holders) {
		count++;
		if (visit)
			visit(kmod_module_get_module(holder));
	}
	kmod_module_unref_list(holders);
	return count;
}

static void add_step(struct kmod_module *module)
{
	const char *name = kmod_module_get_name(module);

	for (size_t i = 0; i < nr_steps; i++)
		if (!strcmp(steps[i].name, name))
			return;
	visit_holders(module, add_step);
	if (nr_steps == MAX_STEPS)
		errx(EXIT_FAILURE, "more than %d modules use RDMA", MAX_STEPS);
	steps[nr_steps++] = (struct step) { module, name, is_ours(name),
					    copy_of(read_line(LOADER_NOTES "/%s", name)) };
}

static bool is_held(struct kmod_module *module, double deadline)
{
	while (kmod_module_get_refcnt(module) > visit_holders(module, NULL)) {
		if (now() > deadline)
			return true;
		usleep(50000);
	}
	return false;
}

static void check_no_blockers(void)
{
	double deadline = now() + TIMEOUT_S;
	unsigned int blockers = 0;

	for (size_t i = 0; i < nr_steps; i++)
		blockers += report_blockers(steps[i].name, is_held(steps[i].module, deadline));
	if (blockers)
		errx(EXIT_FAILURE, "nothing was changed, because RDMA is in use");
}

/* If the kernel's package was updated or removed since boot, a module may not load again. */
static void check_can_reload(void)
{
	const char *built_for = installed_field("ib_cm", "hawser_ib_core");

	if (nr_steps && is_loaded("ib_core") && built_for && *built_for &&
	    strcmp(built_for, running_ib_core()))
		errx(EXIT_FAILURE, "nothing was changed, because %s",
		     "ours are for another ib_core than runs: install them again, or reboot");
	for (size_t i = 0; i < nr_steps; i++)
		if (!installed_version(steps[i].name))
			errx(EXIT_FAILURE, "nothing was changed, because modprobe cannot find %s",
			     steps[i].name);
}

/* If @why is not NULL, makes the loader choose the stock module until the next boot. */
static void prefer_stock(const char *name, const char *why)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), LOADER_NOTES "/%s.stock", name);
	unlink(path);
	if (!why)
		return;
	mkdir(LOADER_NOTES, 0755);
	file = fopen(path, "w");
	if (!file || fprintf(file, "%s\n", why) < 0 || fclose(file))
		warn("%s", path);
}

static bool unload_all(void)
{
	for (size_t i = 0; i < nr_steps; i++) {
		if (!is_loaded(steps[i].name))
			continue;
		/* Check again: a peer can connect at any time, also during a rollback. */
		if (!strcmp(steps[i].name, "rds_rdma") && report_blockers(steps[i].name, false))
			return false;
		if (kmod_module_remove_module(steps[i].module, 0)) {
			warn("cannot unload %s", steps[i].name);
			return false;
		}
	}
	return true;
}

/*
 * Runs modprobe, because libkmod caches which modules it has seen loaded. With @force, a module is
 * loaded directly if modprobe.d now bans it or gives it a bad option.
 */
static bool load_all(bool force)
{
	bool all = true;

	for (size_t i = nr_steps; i--;) {
		const char *const *words = (const char *[]) { MODPROBE, "--", steps[i].name, NULL };
		pid_t child;

		if (!posix_spawn(&child, MODPROBE, NULL, NULL, (char *const *)words, environ))
			waitpid(child, NULL, 0);
		if (force && !is_loaded(steps[i].name) &&
		    !kmod_module_insert_module(steps[i].module, 0, NULL))
			warnx("%s was loaded without modprobe, and has no options", steps[i].name);
		if (!is_loaded(steps[i].name)) {
			warnx("cannot load %s", steps[i].name);
			all = false;
		}
	}
	return all;
}

static bool must_change(const char *name, bool to_stock)
{
	const char *version = installed_version(name);

	if (to_stock)
		return is_ours(name);
	return is_loaded(name) && version && *version && (!is_ours(name) || is_outdated(name));
}

static bool all_switched(bool to_stock)
{
	bool all = true;

	for (size_t i = 0; i < NR_REPLACEMENTS; i++) {
		const char *name = our_modules[i];

		if (!must_change(name, to_stock))
			continue;
		warnx("%s was not switched: %s", name, why_not_ours(name) ?: "modprobe chose ours");
		all = false;
	}
	return all;
}

static _Noreturn void roll_back(char *const *preferred_stock, bool reload)
{
	bool restored;

	for (size_t i = 0; i < NR_REPLACEMENTS; i++)
		for (size_t j = 0; j < nr_steps; j++)
			if (!strcmp(steps[j].name, our_modules[i]))
				prefer_stock(our_modules[i], steps[j].was_ours ? NULL :
					     steps[j].why_not ?: "a switch to ours failed");
	if (reload)
		unload_all();
	restored = load_all(true);
	for (size_t i = 0; i < NR_REPLACEMENTS; i++)
		prefer_stock(our_modules[i], preferred_stock[i]);
	for (size_t i = 0; i < nr_steps; i++)
		restored = restored && is_ours(steps[i].name) == steps[i].was_ours;
	errx(EXIT_FAILURE, "%s", restored ? "the switch failed, and every module was put back" :
					 "the switch failed, and so did undoing it: see hawser status");
}

static int switch_modules(int argc, char **argv)
{
	char *preferred_stock[NR_REPLACEMENTS];
	const char *version, *whose;
	bool to_stock;
	sigset_t all;

	next_option(argc, argv, "h");
	whose = optind == argc ? "hawser" : single_operand(argc, argv);
	to_stock = !strcasecmp(whose, "stock");
	if (!to_stock && strcasecmp(whose, "hawser"))
		errx(EXIT_USAGE, "'%s' is neither hawser nor stock", whose);
	if (geteuid())
		errx(EXIT_FAILURE, "only root may switch modules");
	version = installed_version("ib_cm");
	if (!to_stock && !(version && *version))
		errx(EXIT_FAILURE, "%s", why_not_ours("ib_cm") ?: "ours is no longer installed");

	for (size_t i = 0; i < NR_REPLACEMENTS; i++)
		if (must_change(our_modules[i], to_stock))
			add_step(module_by_name(our_modules[i]));
	check_can_reload();
	check_no_blockers();

	/* Stopping half way would leave the host without its modules. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	for (size_t i = 0; i < NR_REPLACEMENTS; i++) {
		preferred_stock[i] = copy_of(read_line(LOADER_NOTES "/%s.stock", our_modules[i]));
		prefer_stock(our_modules[i], to_stock ? STOCK_CHOSEN : NULL);
	}
	if (!unload_all())
		roll_back(preferred_stock, false);
	if (!load_all(false) || !all_switched(to_stock))
		roll_back(preferred_stock, true);

	printf("This host uses %s modules%s", to_stock ? "stock's" : "Hawser's",
	       nr_steps ? "; loaded again:" : "");
	for (size_t i = nr_steps; i--;)
		printf(" %s", steps[i].name);
	puts(".");
	return EXIT_SUCCESS;
}

const struct command switch_command = {
	"switch", "[hawser | stock]",
	"Move this host to our modules, or until it reboots to stock's. If anything uses RDMA, name it\n"
	"and change nothing. If the switch fails, put back all that was loaded.\n",
	switch_modules,
};
