// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* hawser rds info and reset. Each line is a record of keys and values. */
#include <fcntl.h>
#include <sys/socket.h>

#include <linux/rds.h>

#include "admin.h"

#define CONNECTIONS	"/proc/net/rds_connections"

static FILE *open_connections(void)
{
	FILE *file = fopen(CONNECTIONS, "r");

	if (!file && errno == ENOENT)
		errx(EXIT_FAILURE, "Hawser's rds is not loaded: modprobe rds_rdma or rds_tcp");
	if (!file)
		err(EXIT_FAILURE, CONNECTIONS);
	return file;
}

static void print_connections(void)
{
	FILE *file = open_connections();
	char line[512];

	while (fgets(line, sizeof(line), file))
		fputs(line, stdout);
	fclose(file);
}

static void print_end(const char *key, struct in6_addr ip, uint16_t port)
{
	union address address = { .in6 = { .sin6_family = AF_INET6, .sin6_addr = ip } };
	char text[INET6_ADDRSTRLEN];

	printf(" %s=%s %s_port=%u", key, address_text(&address, text), key, ntohs(port));
}

static void print_counter(const char *label, const void *record)
{
	const struct rds_info_counter *counter = record;

	printf("%.*s=%llu\n", (int)sizeof(counter->name), counter->name, counter->value);
}

static void print_socket(const char *label, const void *record)
{
	const struct rds6_info_socket *socket = record;

	printf("inode=%llu", socket->inum);
	print_end("local", socket->bound_addr, socket->bound_port);
	print_end("peer", socket->connected_addr, socket->connected_port);
	printf(" sndbuf=%u rcvbuf=%u\n", socket->sndbuf, socket->rcvbuf);
}

static void print_message(const char *label, const void *record)
{
	const struct rds6_info_message *message = record;

	printf("queue=%s", label);
	print_end("local", message->laddr, message->lport);
	print_end("peer", message->faddr, message->fport);
	printf(" tos=%u sequence=%llu bytes=%u\n", message->tos, message->seq, message->len);
}

static void print_list(int option, const char *label, void (*print)(const char *, const void *))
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
		print(label, list + at);
	free(list);
	close(fd);
}

static int info(int argc, char **argv)
{
	bool any = false;
	int letter;

	for (; (letter = next_option(argc, argv, "hnckq")) >= 0; any = true) {
		if (letter == 'n') {
			print_connections();
		} else if (letter == 'c') {
			print_list(RDS_INFO_COUNTERS, NULL, print_counter);
		} else if (letter == 'k') {
			print_list(RDS6_INFO_SOCKETS, NULL, print_socket);
		} else {
			print_list(RDS6_INFO_SEND_MESSAGES, "unsent", print_message);
			print_list(RDS6_INFO_RETRANS_MESSAGES, "unacknowledged", print_message);
			print_list(RDS6_INFO_RECV_MESSAGES, "unread", print_message);
		}
	}
	if (optind != argc)
		bad_usage();
	if (!any)
		print_connections();
	return EXIT_SUCCESS;
}

const struct command rds_info_command = {
	"rds", "info", "[-n] [-c] [-k] [-q]",
	"  -n  connections, each with its state and why it last went down; the default\n"
	"  -c  counters\n"
	"  -k  sockets\n"
	"  -q  queued messages\n",
	info,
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
	char line[512], id[16], peer[INET6_ADDRSTRLEN], wanted[INET6_ADDRSTRLEN] = "";
	unsigned int found = 0;
	const char *which;
	FILE *file;

	next_option(argc, argv, "h");
	which = sole_operand(argc, argv);
	if (which[strspn(which, "0123456789")]) {
		union address address = resolve(which, 0);

		address_text(&address, wanted);
	}
	file = open_connections();
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "id=%15s local=%*s peer=%45s", id, peer) == 2 &&
		    (!strcmp(id, which) || !strcmp(peer, wanted))) {
			reset_id(id);
			found++;
		}
	}
	fclose(file);
	if (!found)
		errx(EXIT_FAILURE, "no connection has the id or peer %s", which);
	return EXIT_SUCCESS;
}

const struct command rds_reset_command = {
	"rds", "reset", "ID|PEER",
	"Drop a connection, or all of a peer's. They come back, and lose no message.\n",
	reset,
};
