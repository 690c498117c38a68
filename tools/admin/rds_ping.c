// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * hawser rds ping. A pong says nothing of its ping, but none is lost or overtaken, so the
 * nth belongs to the nth.
 */
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "admin.h"

/* So many may be unanswered. */
#define WINDOW	4096

struct pinger {
	int fd;
	union address peer;
	uint64_t sent, answered;
	double sent_at[WINDOW];
	double least, most, total;
};

static void take_pongs(struct pinger *p)
{
	char byte;

	while (p->answered < p->sent && recv(p->fd, &byte, 1, MSG_DONTWAIT) >= 0) {
		double us = 1e6 * (now() - p->sent_at[p->answered++ % WINDOW]);

		printf("ping=%lu time_us=%.0f\n", p->answered, us);
		p->least = p->answered == 1 ? us : MIN(p->least, us);
		p->most = MAX(p->most, us);
		p->total += us;
	}
}

static void run(struct pinger *p, uint64_t count, double interval, double timeout)
{
	struct pollfd wait = { .fd = p->fd, .events = POLLIN };
	double due = now();

	while (p->answered < count && !is_stopped()) {
		if (now() >= due) {
			if (p->sent == count || p->sent - p->answered == WINDOW)
				return;
			p->sent_at[p->sent++ % WINDOW] = now();
			if (sendto(p->fd, "", 0, 0, &p->peer.sa, sizeof(p->peer)) < 0)
				err(EXIT_FAILURE, "cannot send");
			due = now() + (p->sent == count ? timeout : interval);
		}
		poll(&wait, 1, MAX(1000 * (due - now()) + 1, 0));
		take_pongs(p);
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
			count = whole_number(optarg, 1, UINT32_MAX);
		else if (letter == 'i')
			interval = real_number(optarg, 0.001, 86400);
		else if (letter == 'w')
			timeout = real_number(optarg, 0, 86400);
		else
			rds_option(&options, letter);
	}
	p.peer = resolve(sole_operand(argc, argv), 0);
	p.fd = rds_open_toward(&options, &p.peer);
	catch_stops();
	run(&p, count, interval, timeout);

	printf("sent=%lu answered=%lu min_us=%.0f mean_us=%.0f max_us=%.0f\n", p.sent, p.answered,
	       p.least, p.total / MAX(p.answered, 1), p.most);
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
