// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "hawser rds ping". A pong does not identify its ping. RDS neither loses nor reorders messages,
 * so the nth pong is matched with the nth ping.
 */
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "admin.h"

/* The limit on unanswered pings. */
#define WINDOW	4096

struct pinger {
	int fd;
	union address peer;
	uint64_t sent, answered;
	double sent_at[WINDOW];
	double min, max, total;
};

static void receive_pongs(struct pinger *p)
{
	char byte;

	while (p->answered < p->sent && recv(p->fd, &byte, 1, MSG_DONTWAIT) >= 0) {
		double us = 1e6 * (now() - p->sent_at[p->answered++ % WINDOW]);

		printf("ping=%lu time_us=%.0f\n", p->answered, us);
		p->min = p->answered == 1 ? us : MIN(p->min, us);
		p->max = MAX(p->max, us);
		p->total += us;
	}
}

static void run(struct pinger *p, uint64_t count, double interval, double timeout)
{
	struct pollfd wait = { .fd = p->fd, .events = POLLIN };
	double deadline = now();

	while (p->answered < count && !is_stopped()) {
		if (now() >= deadline) {
			if (p->sent == count || p->sent - p->answered == WINDOW)
				return;
			p->sent_at[p->sent++ % WINDOW] = now();
			if (sendto(p->fd, "", 0, 0, &p->peer.sa, sizeof(p->peer)) < 0)
				err(EXIT_FAILURE, "cannot send");
			deadline = now() + (p->sent == count ? timeout : interval);
		}
		poll(&wait, 1, MAX(1000 * (deadline - now()) + 1, 0));
		receive_pongs(p);
	}
}

static int ping(int argc, char **argv)
{
	struct rds_options options = {};
	double interval = 1, timeout = 10;
	uint64_t count = UINT64_MAX;
	static struct pinger p;
	int letter;

	while ((letter = next_option(argc, argv, "hc:i:w:" RDS_OPTIONS)) >= 0) {
		if (letter == 'c')
			count = parse_uint(optarg, 1, UINT32_MAX);
		else if (letter == 'i')
			interval = parse_seconds(optarg, 0.001, 86400);
		else if (letter == 'w')
			timeout = parse_seconds(optarg, 0, 86400);
		else
			rds_option(&options, letter);
	}
	p.peer = resolve(single_operand(argc, argv), 0);
	p.fd = rds_open_for_peer(&options, &p.peer);
	catch_stop_signals();
	run(&p, count, interval, timeout);

	printf("sent=%lu answered=%lu min_us=%.0f mean_us=%.0f max_us=%.0f\n", p.sent, p.answered,
	       p.min, p.total / MAX(p.answered, 1), p.max);
	if (p.answered == p.sent || (p.answered && is_stopped()))
		return EXIT_SUCCESS;
	errx(EXIT_FAILURE, "not all were answered: hawser rds info says how the connection is");
}

const struct command rds_ping_command = {
	"rds ping", "[OPTION]... PEER",
	"  -c COUNT    stop after so many\n"
	"  -i SECONDS  between them; 1\n"
	"  -w SECONDS  to wait after the last; 10\n"
	RDS_OPTIONS_HELP,
	ping,
};
