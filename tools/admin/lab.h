/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A lab: hosts made of namespaces, whose software adapters are cabled to one bridge.
 * Documentation/design/lab-design.md has the picture.
 *
 * A process works on one lab at a time. Functions exit with a message on any failure.
 */
#ifndef LAB_H
#define LAB_H

#include <stdarg.h>
#include <sys/types.h>

#include "admin.h"

#define LAB_PROFILES	"mlx5, mlx4, hfi1, irdma, bnxt_re, qedr or strict"
#define LABS		"/run/hawser-lab"

/* The switch has 254 ports, and the subnet manager takes one. */
#define LAB_MAX_HOSTS	253
/* libibumad takes 19 characters of an adapter's name, such as NAME_h253. */
#define LAB_NAME_MAX	12
/* The least interface MTU for a port MTU of 4,096 on both link layers, rounded up. */
#define LAB_MTU		4200
#define LAB_NETWORK	"10.0.0."
#define LAB_BRIDGE	"br0"

/* Hosts count from 1. The fabric is like a host, and has the bridge and the subnet's daemons. */
enum { LAB_MACHINE = -1, LAB_FABRIC = 0 };

#define lab_for_each_host(host) for (int host = 1; host <= lab.hosts; host++)

/*
 * struct lab - the lab that this process works on
 * @name: from -l, HAWSER_LAB or the default
 * @hosts: how many it has
 * @roce: its link layer is RoCE, and not InfiniBand
 * @profile: its adapters' profile, or NULL for that of the module's parameter
 * @id: 24 random bits, which set its MACs and GUIDs apart from those of other labs
 * @locks: the file that its keepers lock
 */
struct lab {
	const char *name;
	int hosts;
	bool roce;
	const char *profile;
	uint32_t id;
	int locks;
};

extern struct lab lab;

#define LAB_OPTION		{ "lab", required_argument, .val = 'l' }
#define LAB_OPTIONS(...)	((const struct option[]) { LAB_OPTION, ##__VA_ARGS__, {} })
#define LAB_OPTION_HELP \
	"  -l NAME     the lab; by default $HAWSER_LAB, or else \"lab\"\n"

#define WORDS(...)		((const char *const[]) { __VA_ARGS__, NULL })

/* lab.c */
char *format(const char *format, ...) __attribute__((__format__(printf, 1, 2)));
void lab_settle_name(void);
int lab_next_option(int argc, char **argv, const char *letters);
char *lab_file(const char *name);
void lab_write(const char *name, const char *text);
void lab_create(void);
bool lab_load(void);
void lab_open(void);
bool lab_lock(void);
void lab_set_ready(void);
bool lab_is_ready(void);
void lab_remove(void);
int lab_find_host(const char *text);
int lab_parse_host(const char *text);
const char *lab_host_name(int host);
const char *lab_cable_end(int host);
const char *lab_netdev(void);
char *lab_mac(int host);

/* lab_host.c */
void lab_host_create(int host);
pid_t lab_keeper(int host);
char *lab_path(int host, const char *path);
const char *lab_read(int host, const char *path);
int lab_try_set(int host, const char *path, const char *value);
void lab_set(int host, const char *path, const char *value);
void lab_host_show_adapter(int host, const char *directory);
void lab_host_bind_names(void);
void lab_host_unmount_sysfs(int host);
bool lab_is_inside(void);
int lab_host_by_mounts(pid_t pid);
void lab_enter(int host);
void lab_enter_net(int host);

/* lab_process.c */
FILE *lab_script(void);
void lab_run(int host, FILE *script, const char *const *words);
void lab_start_daemon(const char *const *words);
void lab_await(bool (*is_done)(int host), int host, const char *what);
int lab_signal(int first, int last, const char *program, int number);
void lab_kill(int first, int last, const char *program);

/* lab_adapter.c */
char *lab_adapter_name(int host);
const char *lab_port(int host, const char *file);
void lab_adapter_add(int host);
void lab_adapter_fail(int host);
void lab_adapters_delete(int first, int last);

/* lab_network.c */
void lab_lay_cables(void);
bool lab_is_plugged(int host);
void lab_set_neighbours(int host, int only);
void lab_start_switch(void);
void lab_start_sm(void);
bool lab_has_sm(void);
bool lab_can_talk(int host);

/* lab_fault.c */
char *lab_describe_faults(int host);

#endif
