// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "hawser check --serve". It listens only on the addresses of RDMA ports, and gives each connection
 * to a job. This process reads nothing from the network.
 */
#include "check.h"

/* A client runs up to four jobs. Each holds at most 8 MiB of test data. */
#define MAX_JOBS	64
/* The time that a client has for its HELLO, which then sets the job's limit. */
#define HELLO_SECONDS	3

/* Returns -1, after a warning, if the address cannot be used. */
static int listen_on(const struct port_address *local, uint16_t tcp_port)
{
	union address address = local->address;
	int fd = socket(address.sa.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
	char text[INET6_ADDRSTRLEN];

	address_text(&address, text);
	address.in.sin_port = htons(tcp_port);
	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int) { 1 }, sizeof(int)) &&
	    !bind(fd, &address.sa, sizeof(address)) && !listen(fd, MAX_JOBS)) {
		if (!json_object_object_get(local->port, "address") && !is_link_local(&address)) {
			put_text(local->port, "netdev", local->netdev);
			put_text(local->port, "address", text);
		}
		return fd;
	}
	warn("cannot listen on %s, TCP port %u", text, tcp_port);
	close(fd);
	return -1;
}

static bool is_repeated(const struct port_addresses *all, size_t index)
{
	for (size_t i = 0; all->list[index].shared && i < index; i++)
		if (same_ip(&all->list[i].address, &all->list[index].address))
			return true;
	return false;
}

/* Returns how many of @listeners it has filled. */
static size_t open_listeners(struct pollfd *listeners, const struct port_addresses *all,
			     const union address *only, uint16_t tcp_port)
{
	size_t count = 0;

	for (size_t i = 0; i < all->count; i++) {
		if ((only && !same_ip(only, &all->list[i].address)) || is_repeated(all, i))
			continue;
		listeners[count] = (struct pollfd) { listen_on(&all->list[i], tcp_port), POLLIN };
		count += listeners[count].fd >= 0;
	}
	if (!count)
		errx(EXIT_FAILURE, "no address of an active RDMA port to listen on");
	return count;
}

static void accept_one(int listener, struct job *jobs)
{
	struct job new = { .is_responder = true, .seconds = HELLO_SECONDS };
	socklen_t size = sizeof(new.peer);

	new.control = accept(listener, &new.peer.sa, &size);
	if (new.control < 0)
		return;
	getsockname(new.control, &new.local.address.sa, &size);
	new.local.address.in.sin_port = 0;
	for (struct job *slot = jobs; slot < jobs + MAX_JOBS; slot++) {
		if (!slot->pid) {
			*slot = new;
			start_job(slot);
			return;
		}
	}
	send_verdict(new.control, SKIPPED, "too many checks are running: try again");
	close(new.control);
}

static void log_job(const struct job *done)
{
	const struct check *checks = suites[done->suite];
	char text[INET6_ADDRSTRLEN];
	unsigned int first = 0;

	while (checks[first].alone)
		first++;
	printf("%s:", address_text(&done->peer, text));
	for (unsigned int i = first; i < done->passed; i++)
		printf(" %s", checks[i].name);
	if (done->passed > first)
		printf(" passed%s", done->verdict == PASSED ? "" : ";");
	if (done->verdict != PASSED)
		printf(" %s: %s", done->verdict == FAILED ? "failed" : "skipped", done->why);
	putchar('\n');
}

/* Checks that have begun when the time is up may finish. */
int serve(json_object *ports, const union address *only, uint16_t tcp_port, unsigned int seconds)
{
	struct port_addresses all = find_port_addresses(ports);
	struct pollfd listeners[all.count + 1];
	size_t count = open_listeners(listeners, &all, only, tcp_port), running = 0;
	struct job *jobs = alloc_jobs(MAX_JOBS);
	double deadline = now() + seconds;

	print_host(describe_host(ports));
	printf("Serving on TCP port %u for %u s. On the other host, run: hawser check ADDRESS\n",
	       tcp_port, seconds);
	while (count || running) {
		if (poll(listeners, count, 100) > 0)
			for (size_t i = 0; i < count; i++)
				if (listeners[i].revents)
					accept_one(listeners[i].fd, jobs);
		while (count && (is_stopped() || now() > deadline))
			close(listeners[--count].fd);
		running = 0;
		for (size_t i = 0; i < MAX_JOBS; i++) {
			if (reap_job(&jobs[i]))
				log_job(&jobs[i]);
			running += jobs[i].pid != 0;
		}
	}
	return EXIT_SUCCESS;
}
