// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser rds info" and "hawser rds reset". Each line of output is a record of keys and values. */
#include <fcntl.h>
#include <sys/socket.h>

#include <linux/rds.h>

#include "admin.h"

#define CONNECTIONS	"/proc/net/rds_connections"

json_object *rds_connections(void)
{
	FILE *file = fopen(CONNECTIONS, "r");

	if (!file && errno == ENOENT)
		errx(EXIT_FAILURE, "Hawser's rds is not loaded: modprobe rds_rdma or rds_tcp");
	if (!file)
		err(EXIT_FAILURE, CONNECTIONS);
	return table_read(file);
}

static void put_endpoint(json_object *record, bool local, struct in6_addr ip, uint16_t port)
{
	union address address = { .in6 = { .sin6_family = AF_INET6, .sin6_addr = ip } };
	char text[INET6_ADDRSTRLEN];

	put_text(record, local ? "local" : "peer", address_text(&address, text));
	put_number(record, local ? "local_port" : "peer_port", ntohs(port));
}

static void put_counter(json_object *record, int option, const void *raw)
{
	const struct rds_info_counter *counter = raw;
	char name[sizeof(counter->name) + 1] = "";

	put_number(record, memcpy(name, counter->name, sizeof(counter->name)), counter->value);
}

static void put_socket(json_object *record, int option, const void *raw)
{
	const struct rds6_info_socket *socket = raw;

	put_number(record, "inode", socket->inum);
	put_endpoint(record, true, socket->bound_addr, socket->bound_port);
	put_endpoint(record, false, socket->connected_addr, socket->connected_port);
	put_number(record, "sndbuf", socket->sndbuf);
	put_number(record, "rcvbuf", socket->rcvbuf);
}

static void put_message(json_object *record, int option, const void *raw)
{
	const struct rds6_info_message *message = raw;

	put_text(record, "queue", option == RDS6_INFO_SEND_MESSAGES ? "unsent" :
				  option == RDS6_INFO_RECV_MESSAGES ? "unread" : "unacknowledged");
	put_endpoint(record, true, message->laddr, message->lport);
	put_endpoint(record, false, message->faddr, message->fport);
	put_number(record, "tos", message->tos);
	put_number(record, "sequence", message->seq);
	put_number(record, "bytes", message->len);
}

static json_object *add_list(json_object *table, int option,
			     void (*put)(json_object *record, int option, const void *raw))
{
	int fd = rds_open(), each;
	socklen_t size = 0;
	char *list = NULL;

	while ((each = getsockopt(fd, SOL_RDS, option, list, &size)) < 0) {
		if (errno != ENOSPC)
			err(EXIT_FAILURE, "cannot read the list");
		size += size / 2;
		list = realloc(list, size);
		if (!list)
			err(EXIT_FAILURE, "cannot hold the list");
	}
	for (size_t at = 0; each && at + each <= size; at += each)
		put(table_add(table), option, list + at);
	free(list);
	close(fd);
	return table;
}

/* Returns one record for each counter, whose only key is the counter's name. */
json_object *rds_counters(void)
{
	return add_list(check_alloc(json_object_new_array()), RDS_INFO_COUNTERS, put_counter);
}

static void add_connections(json_object *table)
{
	json_object *connections = rds_connections();

	for_each_record(record, connections)
		json_object_array_add(table, record);
}

static int info(int argc, char **argv)
{
	json_object *table = check_alloc(json_object_new_array());
	bool any = false;
	int letter;

	for (; (letter = next_option(argc, argv, "hnckq")) >= 0; any = true) {
		if (letter == 'n') {
			add_connections(table);
		} else if (letter == 'c') {
			add_list(table, RDS_INFO_COUNTERS, put_counter);
		} else if (letter == 'k') {
			add_list(table, RDS6_INFO_SOCKETS, put_socket);
		} else {
			add_list(table, RDS6_INFO_SEND_MESSAGES, put_message);
			add_list(table, RDS6_INFO_RETRANS_MESSAGES, put_message);
			add_list(table, RDS6_INFO_RECV_MESSAGES, put_message);
		}
	}
	if (optind != argc)
		bad_usage();
	if (!any)
		add_connections(table);
	if (!print_json(table))
		print_pairs(table);
	return EXIT_SUCCESS;
}

const struct command rds_info_command = {
	"rds info", "[-n] [-c] [-k] [-q]",
	"  -n  connections, each with its state and why it last went down; the default\n"
	"  -c  counters\n"
	"  -k  sockets\n"
	"  -q  queued messages\n",
	info, .has_json = true,
};

static void reset_id(const char *id)
{
	int fd = open(CONNECTIONS, O_WRONLY);

	if (fd < 0 || write(fd, id, strlen(id)) < 0)
		err(EXIT_FAILURE, "cannot reset connection %s", id);
	close(fd);
}

static int reset(int argc, char **argv)
{
	char wanted[INET6_ADDRSTRLEN] = "";
	unsigned int found = 0;
	const char *which;
	json_object *table;

	next_option(argc, argv, "h");
	which = single_operand(argc, argv);
	if (which[strspn(which, "0123456789")]) {
		union address address = resolve(which, 0);

		address_text(&address, wanted);
	}
	table = rds_connections();
	for_each_record(record, table) {
		if (!strcmp(text_of(record, "id"), which) ||
		    !strcmp(text_of(record, "peer"), wanted)) {
			reset_id(text_of(record, "id"));
			found++;
		}
	}
	if (!found)
		errx(EXIT_FAILURE, "no connection has the id or peer %s", which);
	return EXIT_SUCCESS;
}

const struct command rds_reset_command = {
	"rds reset", "ID|PEER",
	"Drop a connection, or all of a peer's. They come back, and lose no message.\n",
	reset,
};
