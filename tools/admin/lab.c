// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A lab's directory, which holds its settings, locks and logs; and the names of its parts. */
#include <ctype.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lab.h"

struct lab lab;

/* The commands are short-lived, and never free the result. */
char *format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		errx(EXIT_FAILURE, "out of memory");
	va_end(arguments);
	return text;
}

static void check_name(const char *name)
{
	size_t length = strlen(name);
	bool is_valid = length && length <= LAB_NAME_MAX && isalnum((unsigned char)*name);

	for (const char *at = name; *at; at++)
		is_valid &= isalnum((unsigned char)*at) || strchr("-_", *at);
	if (!is_valid)
		errx(EXIT_USAGE, "a lab's name is 1 to %d letters, digits, - and _, and not '%s'",
		     LAB_NAME_MAX, name);
}

/* After a command's options: give @lab its name, if they have not, and check it and the user. */
void lab_settle_name(void)
{
	const char *inherited = getenv("HAWSER_LAB");

	lab.name = lab.name ?: inherited && *inherited ? inherited : "lab";
	check_name(lab.name);
	if (geteuid())
		errx(EXIT_FAILURE, "a lab needs root");
}

/* Like next_option(), but it handles -l, and ends with lab_settle_name(). */
int lab_next_option(int argc, char **argv, const char *letters)
{
	int letter;

	while ((letter = next_option(argc, argv, letters)) == 'l')
		lab.name = optarg;
	if (letter < 0)
		lab_settle_name();
	return letter;
}

char *lab_file(const char *name)
{
	return format(LABS "/%s/%s", lab.name, name);
}

/* Create one of the lab's files. Anyone may read it. */
void lab_write(const char *name, const char *text)
{
	int fd = open(lab_file(name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (fd < 0 || fchmod(fd, 0644) || dprintf(fd, "%s", text) < 0 || close(fd))
		err(EXIT_FAILURE, "cannot write %s", lab_file(name));
}

/*
 * Wait until no other command is changing the lab, and keep others out until this process and its
 * children have exited or started a program. Returns false if there is no such lab.
 */
bool lab_lock(void)
{
	int fd = open(lab_file(""), O_RDONLY | O_CLOEXEC);
	struct stat directory;

	if (fd < 0 && errno == ENOENT)
		return false;
	if (fd < 0 || flock(fd, LOCK_EX) || fstat(fd, &directory))
		err(EXIT_FAILURE, "cannot lock the lab '%s'", lab.name);
	return directory.st_nlink;
}

/* Claim the name of @lab, lock it and store its settings. */
void lab_create(void)
{
	json_object *settings = check_alloc(json_object_new_object());

	/* Whoever takes the last lab down removes LABS. Any reader of a directory can lock it. */
	while (mkdir(lab_file(""), 0711)) {
		if (errno == EEXIST)
			errx(EXIT_FAILURE,
			     "there is a lab '%s': take it down, or name another with -l",
			     lab.name);
		if (errno != ENOENT || (mkdir(LABS, 0711) && errno != EEXIST))
			err(EXIT_FAILURE, "%s", lab_file(""));
	}
	if (!lab_lock())
		errx(EXIT_FAILURE, "the lab '%s' has been taken down meanwhile", lab.name);
	put_number(settings, "hosts", lab.hosts);
	put_number(settings, "roce", lab.roce);
	put_text(settings, "profile", lab.profile);
	put_number(settings, "id", lab.id);
	lab_write("settings", json_text(settings));
	lab.locks = open(lab_file("locks"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (lab.locks < 0)
		err(EXIT_FAILURE, "%s", lab_file("locks"));
}

/* Fill in @lab by its name. Returns false if there is no such lab, or it has no settings yet. */
bool lab_load(void)
{
	json_object *settings;

	lab.locks = open(lab_file("locks"), O_RDWR | O_CLOEXEC);
	if (lab.locks < 0 && errno == ENOENT)
		return false;
	if (lab.locks < 0)
		err(EXIT_FAILURE, "%s", lab_file("locks"));
	settings = json_object_from_file(lab_file("settings"));
	lab.hosts = number_of(settings, "hosts");
	lab.roce = number_of(settings, "roce");
	lab.profile = has_value(settings, "profile") ? text_of(settings, "profile") : NULL;
	lab.id = number_of(settings, "id");
	return settings;
}

void lab_set_ready(void)
{
	lab_write("ready", "");
}

bool lab_is_ready(void)
{
	return !access(lab_file("ready"), F_OK);
}

/* Like lab_load(), for a lab that must be up. */
void lab_open(void)
{
	if (!lab_load())
		errx(EXIT_FAILURE, "there is no lab '%s'; hawser lab up makes one", lab.name);
	if (!lab_is_ready())
		errx(EXIT_FAILURE,
		     "the lab '%s' is not up; if hawser lab up was killed, take it down", lab.name);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

void lab_remove(void)
{
	if (nftw(lab_file(""), remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT))
		err(EXIT_FAILURE, "cannot remove %s", lab_file(""));
	/* This fails while there is another lab. */
	rmdir(LABS);
}

/* Returns the host of this name or address, or 0. */
int lab_find_host(const char *text)
{
	lab_for_each_host(host) {
		if (!strcasecmp(text, lab_host_name(host)) ||
		    !strcmp(text, format(LAB_NETWORK "%d", host)))
			return host;
	}
	return 0;
}

int lab_parse_host(const char *text)
{
	int host = lab_find_host(text);

	if (!host)
		errx(EXIT_USAGE, "the lab '%s' has the hosts h1 to h%d, and no '%s'", lab.name,
		     lab.hosts, text);
	return host;
}

/* A host's cable has this name too, at the bridge. */
const char *lab_host_name(int host)
{
	return host == LAB_MACHINE ? "this machine" : host ? format("h%d", host) : "sm";
}

/* The Ethernet interface that carries the adapter of @host. */
const char *lab_cable_end(int host)
{
	return host == LAB_FABRIC ? LAB_BRIDGE : lab.roce ? "eth0" : "cable";
}

/* The interface that has a host's address. */
const char *lab_netdev(void)
{
	return lab.roce ? "eth0" : "ib0";
}

char *lab_mac(int host)
{
	return format("02:%02x:%02x:%02x:00:%02x", lab.id >> 16, lab.id >> 8 & 0xff, lab.id & 0xff,
		      host);
}
