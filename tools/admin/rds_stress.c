// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * hawser rds stress. The server echoes. The client's nth message follows from the seed and n,
 * so an echo that is lost, repeated, late or changed shows at once.
 */
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "admin.h"

#define MAX_MESSAGE	(1 << 20)

struct stress {
	struct rds_options options;
	union address peer;
	int fd;
	uint64_t count, depth, least, most, seed;
	double seconds, timeout, gap;
	uint64_t sent, echoed, bytes;
	double heard, longest;
};

static uint64_t outgoing[MAX_MESSAGE / 8], expected[MAX_MESSAGE / 8], incoming[MAX_MESSAGE / 8 + 1];

/* First come the sizes where a transport changes its ways; then each power of 2 is as likely. */
static size_t compose(const struct stress *s, uint64_t n, uint64_t *words)
{
	static const size_t edges[] = { 0, 1, 4095, 4096, 4097, 8192, 16384, 16385, MAX_MESSAGE };
	unsigned short state[3] = { n, n >> 16 ^ s->seed >> 16, s->seed };
	uint64_t span = s->most - s->least, word = (uint64_t)nrand48(state) << 32 ^ n;
	size_t size = s->least + nrand48(state) % (span + 1);

	if (n < ARRAY_SIZE(edges))
		size = MIN(MAX(edges[n], s->least), s->most);
	else if (span)
		size = s->least +
		       ((size - s->least) >> nrand48(state) % (64 - __builtin_clzl(span)));
	for (size_t i = 0; i * sizeof(word) < size; i++)
		words[i] = word += 0x9e3779b97f4a7c15;
	return size;
}

/* Only root may pass net.core.wmem_max and rmem_max. */
static void make_room(int fd, int bytes)
{
	if (setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes)))
		setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes));
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)))
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof(bytes));
}

_Noreturn static void fail_to_send(size_t size)
{
	if (errno == EMSGSIZE)
		errx(EXIT_FAILURE, "%zu bytes need root, or a larger net.core.wmem_max", size);
	err(EXIT_FAILURE, "cannot send");
}

static int serve(struct stress *s)
{
	int fd = rds_open_at(&s->options, &s->peer);

	make_room(fd, MAX_MESSAGE);
	for (;;) {
		union address from;
		socklen_t length = sizeof(from);
		ssize_t size = recvfrom(fd, incoming, MAX_MESSAGE, 0, &from.sa, &length);

		if (size < 0)
			err(EXIT_FAILURE, "cannot receive");
		if (sendto(fd, incoming, size, 0, &from.sa, length) < 0)
			fail_to_send(size);
	}
}

/* RDS drops what is sent to a port that is not bound yet. */
static void await_server(const struct stress *s)
{
	struct pollfd wait = { .fd = rds_open_toward(&s->options, &s->peer), .events = POLLIN };
	double deadline = now() + s->timeout;

	do {
		if (now() > deadline)
			errx(EXIT_FAILURE, "no echo came: is hawser rds stress -l running there?");
		if (sendto(wait.fd, "?", 1, 0, &s->peer.sa, sizeof(s->peer)) < 0)
			fail_to_send(1);
	} while (poll(&wait, 1, 500) < 1 || recv(wait.fd, incoming, 1, MSG_DONTWAIT) < 0);
	close(wait.fd);
}

static void check(struct stress *s, size_t size)
{
	size_t wanted = compose(s, s->echoed, expected);
	double time = now();

	if (s->echoed == s->sent || size != wanted || memcmp(incoming, expected, size))
		errx(EXIT_FAILURE, "echo %lu is wrong: it has %zu bytes, and %zu were sent",
		     s->echoed, size, wanted);
	if (s->gap && time - s->heard >= s->gap)
		printf("pause_from=%.3f pause_to=%.3f\n", s->heard, time);
	s->longest = MAX(s->longest, time - s->heard);
	s->heard = time;
	s->echoed++;
	s->bytes += size;
}

/* Returns what to poll for. */
static short send_some(struct stress *s)
{
	for (; s->sent < s->count && s->sent - s->echoed < s->depth; s->sent++) {
		size_t size = compose(s, s->sent, outgoing);

		if (sendto(s->fd, outgoing, size, MSG_DONTWAIT, &s->peer.sa, sizeof(s->peer)) >= 0)
			continue;
		if (errno != EAGAIN && errno != ENOBUFS)
			fail_to_send(size);
		return errno == EAGAIN ? POLLIN | POLLOUT : POLLIN;
	}
	return POLLIN;
}

static int drive(struct stress *s)
{
	struct pollfd wait;
	double began;
	ssize_t size;

	await_server(s);
	s->fd = rds_open_toward(&s->options, &s->peer);
	make_room(s->fd, MAX(s->most, MAX_MESSAGE / 4));
	catch_stops();
	began = now();
	for (s->heard = began; s->echoed < s->count;) {
		wait = (struct pollfd) { .fd = s->fd, .events = send_some(s) };
		poll(&wait, 1, 100);
		while ((size = recv(s->fd, incoming, sizeof(incoming), MSG_DONTWAIT)) >= 0)
			check(s, size);
		if (now() > s->heard + s->timeout)
			errx(EXIT_FAILURE, "echo %lu did not come", s->echoed);
		if (is_stopped() || (s->seconds && now() > began + s->seconds))
			s->count = s->sent;
	}
	printf("messages=%lu bytes=%lu seconds=%.3f longest_pause_ms=%.0f\n", s->echoed, s->bytes,
	       now() - began, 1000 * s->longest);
	return EXIT_SUCCESS;
}

static int stress(int argc, char **argv)
{
	struct stress s = { .count = UINT64_MAX, .depth = 16, .most = 65536, .timeout = 60 };
	uint16_t port = 4000;
	bool listens = false;
	int letter;

	while ((letter = next_option(argc, argv, "hlp:n:t:d:m:M:s:w:g:" RDS_OPTIONS)) >= 0) {
		if (letter == 'l')
			listens = true;
		else if (letter == 'p')
			port = whole_number(optarg, 2, UINT16_MAX);
		else if (letter == 'n')
			s.count = whole_number(optarg, 1, UINT32_MAX);
		else if (letter == 't')
			s.seconds = real_number(optarg, 0.001, 1e9);
		else if (letter == 'd')
			s.depth = whole_number(optarg, 1, UINT16_MAX);
		else if (letter == 'm')
			s.least = whole_number(optarg, 0, MAX_MESSAGE);
		else if (letter == 'M')
			s.most = whole_number(optarg, 0, MAX_MESSAGE);
		else if (letter == 's')
			s.seed = whole_number(optarg, 0, UINT32_MAX);
		else if (letter == 'w')
			s.timeout = real_number(optarg, 0.001, 86400);
		else if (letter == 'g')
			s.gap = real_number(optarg, 0.001, 86400);
		else
			rds_option(&s.options, letter);
	}
	s.most = MAX(s.least, s.most);
	s.peer = resolve(sole_operand(argc, argv), port);
	return listens ? serve(&s) : drive(&s);
}

const struct command rds_stress_command = {
	"rds stress", "[OPTION]... ADDRESS",
	"Send messages to an echo server and check each that returns, until interrupted.\n"
	"  -l          be the server, at this local address\n"
	"  -p PORT     the server's; 4000\n"
	"  -n COUNT    stop after so many messages\n"
	"  -t SECONDS  or after so long\n"
	"  -d DEPTH    messages under way; 16\n"
	"  -m BYTES    the least in one; 0\n"
	"  -M BYTES    the most; 65536\n"
	"  -s SEED     for sizes and contents\n"
	"  -w SECONDS  without an echo before it gives up; 60\n"
	"  -g SECONDS  report each pause that is this long\n"
	RDS_OPTIONS_HELP,
	stress,
};
