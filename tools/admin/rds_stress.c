// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "hawser rds stress". The server echoes each message. The client computes its nth message from
 * the seed and n, so it detects an echo that is lost, duplicated, reordered or corrupted.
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
	uint64_t count, depth, min, max, seed;
	double seconds, timeout, gap;
	uint64_t sent, echoed, bytes;
	double last_echo, longest;
};

static uint64_t outgoing[MAX_MESSAGE / 8], expected[MAX_MESSAGE / 8], incoming[MAX_MESSAGE / 8 + 1];

/*
 * Builds message @n and returns its size. The first nine have sizes at the transports' fragment
 * boundaries. Later sizes are random, with each power of 2 equally likely.
 */
static size_t build_message(const struct stress *s, uint64_t n, uint64_t *words)
{
	static const size_t sizes[] = { 0, 1, 4095, 4096, 4097, 8192, 16384, 16385, MAX_MESSAGE };
	unsigned short state[3] = { n, n >> 16 ^ s->seed >> 16, s->seed };
	uint64_t span = s->max - s->min, word = (uint64_t)nrand48(state) << 32 ^ n;
	size_t size = s->min + nrand48(state) % (span + 1);

	if (n < ARRAY_SIZE(sizes))
		size = MIN(MAX(sizes[n], s->min), s->max);
	else if (span)
		size = s->min +
		       ((size - s->min) >> nrand48(state) % (64 - __builtin_clzl(span)));
	for (size_t i = 0; i * sizeof(word) < size; i++)
		words[i] = word += 0x9e3779b97f4a7c15;
	return size;
}

/* Only root may exceed net.core.wmem_max and rmem_max, so others fall back to those limits. */
static void set_buffer_sizes(int fd, int bytes)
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

static int run_server(struct stress *s)
{
	int fd = rds_open_bound(&s->options, &s->peer);

	set_buffer_sizes(fd, MAX_MESSAGE);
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

/* Sends a byte every 500 ms until one is echoed, because RDS drops messages to an unbound port. */
static void await_server(const struct stress *s)
{
	struct pollfd wait = { .fd = rds_open_for_peer(&s->options, &s->peer), .events = POLLIN };
	double deadline = now() + s->timeout;

	do {
		if (now() > deadline)
			errx(EXIT_FAILURE, "no echo came: is hawser rds stress -l running there?");
		if (sendto(wait.fd, "?", 1, 0, &s->peer.sa, sizeof(s->peer)) < 0)
			fail_to_send(1);
	} while (poll(&wait, 1, 500) < 1 || recv(wait.fd, incoming, 1, MSG_DONTWAIT) < 0);
	close(wait.fd);
}

static void check_echo(struct stress *s, size_t size)
{
	size_t wanted = build_message(s, s->echoed, expected);
	double time = now();

	if (s->echoed == s->sent || size != wanted || memcmp(incoming, expected, size))
		errx(EXIT_FAILURE, "echo %lu is wrong: it has %zu bytes, and %zu were sent",
		     s->echoed, size, wanted);
	if (s->gap && time - s->last_echo >= s->gap)
		printf("pause_from=%.3f pause_to=%.3f\n", s->last_echo, time);
	s->longest = MAX(s->longest, time - s->last_echo);
	s->last_echo = time;
	s->echoed++;
	s->bytes += size;
}

/* Sends until the depth is reached or the socket blocks. Returns the events to poll for. */
static short send_some(struct stress *s)
{
	for (; s->sent < s->count && s->sent - s->echoed < s->depth; s->sent++) {
		size_t size = build_message(s, s->sent, outgoing);

		if (sendto(s->fd, outgoing, size, MSG_DONTWAIT, &s->peer.sa, sizeof(s->peer)) >= 0)
			continue;
		if (errno != EAGAIN && errno != ENOBUFS)
			fail_to_send(size);
		return errno == EAGAIN ? POLLIN | POLLOUT : POLLIN;
	}
	return POLLIN;
}

static int run_client(struct stress *s)
{
	struct pollfd wait;
	double began;
	ssize_t size;

	await_server(s);
	s->fd = rds_open_for_peer(&s->options, &s->peer);
	set_buffer_sizes(s->fd, MAX(s->max, MAX_MESSAGE / 4));
	catch_stop_signals();
	began = now();
	for (s->last_echo = began; s->echoed < s->count;) {
		wait = (struct pollfd) { .fd = s->fd, .events = send_some(s) };
		poll(&wait, 1, 100);
		while ((size = recv(s->fd, incoming, sizeof(incoming), MSG_DONTWAIT)) >= 0)
			check_echo(s, size);
		if (now() > s->last_echo + s->timeout)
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
	struct stress s = { .count = UINT64_MAX, .depth = 16, .max = 65536, .timeout = 60 };
	uint16_t port = 4000;
	bool listens = false;
	int letter;

	while ((letter = next_option(argc, argv, "hlp:n:t:d:m:M:s:w:g:" RDS_OPTIONS)) >= 0) {
		if (letter == 'l')
			listens = true;
		else if (letter == 'p')
			port = parse_uint(optarg, 2, UINT16_MAX);
		else if (letter == 'n')
			s.count = parse_uint(optarg, 1, UINT32_MAX);
		else if (letter == 't')
			s.seconds = parse_seconds(optarg, 0.001, 1e9);
		else if (letter == 'd')
			s.depth = parse_uint(optarg, 1, UINT16_MAX);
		else if (letter == 'm')
			s.min = parse_uint(optarg, 0, MAX_MESSAGE);
		else if (letter == 'M')
			s.max = parse_uint(optarg, 0, MAX_MESSAGE);
		else if (letter == 's')
			s.seed = parse_uint(optarg, 0, UINT32_MAX);
		else if (letter == 'w')
			s.timeout = parse_seconds(optarg, 0.001, 86400);
		else if (letter == 'g')
			s.gap = parse_seconds(optarg, 0.001, 86400);
		else
			rds_option(&s.options, letter);
	}
	s.max = MAX(s.min, s.max);
	s.peer = resolve(single_operand(argc, argv), port);
	return listens ? run_server(&s) : run_client(&s);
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
