// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Traffic on connected sockets that the caller has made, whatever their protocol. */
#include <err.h>
#include <netinet/ip_icmp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

static const char usage[] =
	"usage: exchange SIZE COUNT ROLE FD [ROLE FD]...\n"
	"Each FD has a thread, which handles COUNT messages of SIZE bytes in one of these roles:\n"
	"  send, receive\n"
	"  ask    sends each message and awaits its answer; they are ICMP echo requests too\n"
	"  answer\n"
	"It prints a line when it is ready, starts when it reads one, and prints another when all\n"
	"are done. After a second line it prints the nanoseconds of each round trip.\n";

struct end {
	pthread_t thread;
	void (*role)(struct end *end);
	int fd;
	char *message;
	long *round_trips;
};

static pthread_barrier_t barrier;
static long size, count;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void send_one(struct end *end)
{
	if (send(end->fd, end->message, size, 0) != size)
		err(1, "send");
}

static void receive_bytes(struct end *end, long left)
{
	while (left > 0) {
		long got = recv(end->fd, end->message, size, 0);

		if (got <= 0)
			err(1, "recv, with %ld bytes to come", left);
		left -= got;
	}
}

static void send_all(struct end *end)
{
	for (long i = 0; i < count; i++)
		send_one(end);
}

static void receive_all(struct end *end)
{
	receive_bytes(end, size * count);
}

static void ask(struct end *end)
{
	for (long i = 0; i < count; i++) {
		long began = now();

		end->message[0] = ICMP_ECHO;
		send_one(end);
		receive_bytes(end, size);
		end->round_trips[i] = now() - began;
	}
}

static void answer(struct end *end)
{
	for (long i = 0; i < count; i++) {
		receive_bytes(end, size);
		send_one(end);
	}
}

static void *run(void *argument)
{
	struct end *end = argument;

	pthread_barrier_wait(&barrier);
	end->role(end);
	pthread_barrier_wait(&barrier);
	return NULL;
}

static void start(struct end *end, const char *role, const char *fd)
{
	end->role = !strcmp(role, "send") ? send_all : !strcmp(role, "receive") ? receive_all :
		    !strcmp(role, "ask") ? ask : !strcmp(role, "answer") ? answer : NULL;
	if (!end->role)
		errx(2, "%s", usage);
	end->fd = atoi(fd);
	end->message = malloc(size);
	end->round_trips = calloc(count, sizeof(long));
	if (!end->message || !end->round_trips)
		err(1, "malloc");
	/* This takes the page faults before the start. */
	explicit_bzero(end->message, size);
	if (pthread_create(&end->thread, NULL, run, end))
		errx(1, "cannot create a thread");
}

int main(int argc, char **argv)
{
	int nr_ends = (argc - 3) / 2;
	struct end *ends;

	if (nr_ends < 1 || argc % 2 == 0)
		errx(2, "%s", usage);
	size = atol(argv[1]);
	count = atol(argv[2]);
	if (size < 1 || count < 1)
		errx(2, "%s", usage);
	ends = calloc(nr_ends, sizeof(*ends));
	if (!ends)
		err(1, "calloc");
	pthread_barrier_init(&barrier, NULL, nr_ends + 1);
	for (int i = 0; i < nr_ends; i++)
		start(&ends[i], argv[3 + 2 * i], argv[4 + 2 * i]);

	puts("ready");
	fflush(stdout);
	getchar();
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	puts("done");
	fflush(stdout);
	getchar();
	for (int i = 0; i < nr_ends; i++)
		for (long j = 0; ends[i].role == ask && j < count; j++)
			printf("%ld\n", ends[i].round_trips[j]);
	return 0;
}
