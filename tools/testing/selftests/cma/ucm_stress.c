// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ucm_stress SEED ADDRESS: threads make random calls on each other's ids through
 * one rdma_ucm channel, until the end of input. One more thread moves ids to another
 * channel and back, or closes that channel. Then it prints how often each call
 * succeeded and each event came, and fails if an event broke the promised order.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>
#include <rdma/rdma_cma_abi.h>

#define THREADS		4
#define SLOTS		24
#define PORTS		3
#define FIRST_PORT	4000
#define UIDS		0x100000

enum call { CREATE, BIND, LISTEN, RESOLVE, ROUTE, CONNECT, ACCEPT, REJECT, DISCONNECT, OPTION, JOIN,
	    DESTROY, NR_RANDOM_CALLS, QUERY = NR_RANDOM_CALLS, LEAVE, MIGRATE, CLOSE, NR_CALLS };

static const char *const call_names[] = { "create", "bind", "listen", "resolve", "route", "connect",
					  "accept", "reject", "disconnect", "option", "join",
					  "destroy", "query", "leave", "migrate", "close" };

static int channel;
static struct in_addr address;
static atomic_bool stop;
static atomic_int slots[SLOTS];
static atomic_uint next_uid = 1, next_qpn = 1;
static atomic_long successes[NR_CALLS];
static long events[RDMA_CM_EVENT_TIMEWAIT_EXIT + 1];

/* For each uid, its final event plus 1. */
static unsigned char ended[UIDS];

#define SEND_TO(fd, command, message, reply_size) ({					\
	(message).cmd = UCMA_CMD_##command;						\
	(message).in = sizeof(message) - sizeof(struct ucma_abi_cmd_hdr);		\
	(message).out = reply_size;							\
	write(fd, &(message), sizeof(message)) > 0;					\
})
#define SEND(...) SEND_TO(channel, __VA_ARGS__)

static int open_channel(void)
{
	int fd = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK);

	if (fd < 0)
		err(1, "/dev/infiniband/rdma_cm");
	return fd;
}

static void pick_address(void *to, unsigned int draw, bool any)
{
	struct sockaddr_in in = { AF_INET, htons(FIRST_PORT + draw % PORTS), address, {} };

	if (any && draw / PORTS % 2)
		in.sin_addr.s_addr = INADDR_ANY;
	memcpy(to, &in, sizeof(in));
}

static bool destroy(int id)
{
	struct ucma_abi_destroy_id_resp reply;
	struct ucma_abi_destroy_id message = { .id = id, .response = (uintptr_t)&reply };

	return id >= 0 && SEND(DESTROY_ID, message, sizeof(reply));
}

static bool create(unsigned int draw)
{
	struct ucma_abi_create_id_resp reply;
	struct ucma_abi_create_id message = {
		.uid = next_uid++ % UIDS, .response = (uintptr_t)&reply,
		.ps = draw % 8 ? RDMA_PS_TCP : RDMA_PS_UDP,
	};

	if (!SEND(CREATE_ID, message, sizeof(reply)))
		return false;
	successes[DESTROY] += destroy(atomic_exchange(&slots[draw / 8 % SLOTS], reply.id));
	return true;
}

static bool attempt(enum call call, int id, unsigned int draw)
{
	struct ucma_abi_conn_param params = { .qp_num = next_qpn++, .valid = 1 };
	struct ucma_abi_create_id_resp group;
	int one = 1;
	struct ucma_abi_bind_ip bind = { .id = id };
	struct ucma_abi_listen listen = { .id = id, .backlog = draw % 4 };
	struct ucma_abi_resolve_ip resolve = { .id = id, .timeout_ms = 50 };
	struct ucma_abi_resolve_route route = { .id = id, .timeout_ms = 50 };
	struct ucma_abi_connect connect = { .id = id, .conn_param = params };
	struct ucma_abi_accept accept = { .id = id, .conn_param = params };
	struct ucma_abi_reject reject = { .id = id };
	struct ucma_abi_disconnect disconnect = { .id = id };
	struct ucma_abi_set_option option = {
		.id = id, .optname = 1 + draw % 2, .optval = (uintptr_t)&one, .optlen = sizeof(one),
	};
	struct ucma_abi_join_ip_mcast join = { .id = id, .response = (uintptr_t)&group };

	switch (call) {
	case CREATE:
		return create(draw);
	case BIND:
		pick_address(&bind.addr, draw, true);
		return SEND(BIND_IP, bind, 0);
	case LISTEN:
		return SEND(LISTEN, listen, 0);
	case RESOLVE:
		pick_address(&resolve.dst_addr, draw, false);
		/* Now and then a neighbour that will never answer. */
		if (draw / PORTS % 8 == 0)
			((struct sockaddr_in *)&resolve.dst_addr)->sin_addr.s_addr ^= htonl(8);
		return SEND(RESOLVE_IP, resolve, 0);
	case ROUTE:
		return SEND(RESOLVE_ROUTE, route, 0);
	case CONNECT:
		return SEND(CONNECT, connect, 0);
	case ACCEPT:
		accept.uid = next_uid++ % UIDS;
		accept.conn_param.valid = draw % 2;
		return SEND(ACCEPT, accept, 0);
	case REJECT:
		return SEND(REJECT, reject, 0);
	case DISCONNECT:
		return SEND(DISCONNECT, disconnect, 0);
	case OPTION:
		return SEND(SET_OPTION, option, 0);
	case JOIN:
		pick_address(&join.addr, draw, false);
		((struct sockaddr_in *)&join.addr)->sin_addr.s_addr = inet_addr("239.1.1.1");
		return SEND(JOIN_IP_MCAST, join, sizeof(group));
	default:
		return destroy(atomic_exchange(&slots[draw % SLOTS], -1));
	}
}

static void try(enum call call, int id, unsigned int draw)
{
	successes[call] += attempt(call, id, draw);
}

static void *caller(void *argument)
{
	unsigned int seed = (uintptr_t)argument;

	while (!stop) {
		enum call call = rand_r(&seed) % NR_RANDOM_CALLS;
		int id = slots[rand_r(&seed) % SLOTS];

		/*
		 * Create, destroy and reject less often, so that ids live long enough to connect.
		 */
		if ((call == CREATE || call == DESTROY || call == REJECT) && rand_r(&seed) % 4)
			call = RESOLVE;
		try(call, id, rand_r(&seed));
		/* Listeners would otherwise be on ports that nobody calls. */
		if (call == BIND)
			try(LISTEN, id, rand_r(&seed));
		if (rand_r(&seed) % 8 == 0)
			usleep(1000);
	}
	return NULL;
}

static bool migrate(int id, int from, int to)
{
	struct ucma_abi_migrate_resp reply;
	struct ucma_abi_migrate_id message = {
		.id = id, .fd = from, .response = (uintptr_t)&reply,
	};

	return SEND_TO(to, MIGRATE_ID, message, sizeof(reply));
}

static void *mover(void *argument)
{
	unsigned int seed = (uintptr_t)argument;
	char reply[512];

	while (!stop) {
		int id = slots[rand_r(&seed) % SLOTS], spare = open_channel();
		struct ucma_abi_query query = {
			.id = id, .option = rand_r(&seed) % 3, .response = (uintptr_t)reply,
		};
		struct ucma_abi_destroy_id leave = {
			.id = rand_r(&seed) % 2, .response = (uintptr_t)reply,
		};

		successes[QUERY] += SEND(QUERY, query, sizeof(reply));
		successes[LEAVE] += SEND(LEAVE_MCAST, leave, sizeof(reply));
		if (migrate(id, channel, spare)) {
			if (rand_r(&seed) % 16 == 0)
				successes[CLOSE]++;
			else
				successes[MIGRATE] += migrate(id, spare, channel);
		}
		close(spare);
		usleep(1000);
	}
	return NULL;
}

static void check_order(const struct ucma_abi_event_resp *event)
{
	int type = event->event, last = ended[event->uid % UIDS] - 1;

	/* These come with the uid of their listener or group. */
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST || !event->uid)
		return;
	if (last == RDMA_CM_EVENT_DEVICE_REMOVAL ||
	    (last >= 0 && type != RDMA_CM_EVENT_DEVICE_REMOVAL &&
	     (last != RDMA_CM_EVENT_DISCONNECTED || type != RDMA_CM_EVENT_TIMEWAIT_EXIT)))
		errx(1, "%s after %s", rdma_event_str(type), rdma_event_str(last));
	if ((type >= RDMA_CM_EVENT_CONNECT_ERROR && type <= RDMA_CM_EVENT_DEVICE_REMOVAL &&
	     type != RDMA_CM_EVENT_ESTABLISHED) || type == RDMA_CM_EVENT_TIMEWAIT_EXIT)
		ended[event->uid % UIDS] = type + 1;
}

/* Take the step that an event calls for, in a race with the callers. */
static void follow(const struct ucma_abi_event_resp *event, unsigned int draw)
{
	if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED)
		try(ROUTE, event->id, draw);
	if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED)
		try(CONNECT, event->id, draw);
	if (event->event == RDMA_CM_EVENT_CONNECT_RESPONSE)
		try(ACCEPT, event->id, 0);
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		try(draw % 4 ? ACCEPT : REJECT, event->id, 1);
		successes[DESTROY] += destroy(atomic_exchange(&slots[draw / 4 % SLOTS], event->id));
	}
}

int main(int argc, char **argv)
{
	struct ucma_abi_event_resp event;
	struct ucma_abi_get_event get = { .response = (uintptr_t)&event };
	pthread_t threads[THREADS + 1];
	unsigned int seed, i;

	if (argc != 3 || !inet_aton(argv[2], &address))
		errx(2, "usage: ucm_stress SEED ADDRESS");
	seed = strtoul(argv[1], NULL, 0);
	channel = open_channel();

	for (i = 0; i < SLOTS; i++)
		slots[i] = -1;
	for (i = 0; i <= THREADS; i++)
		if (pthread_create(&threads[i], NULL, i ? caller : mover,
				   (void *)(uintptr_t)rand_r(&seed)))
			errx(1, "no thread");

	while (!stop) {
		struct pollfd waits[] = { { STDIN_FILENO, POLLIN, 0 }, { channel, POLLIN, 0 } };

		poll(waits, 2, -1);
		stop = waits[0].revents;
		if (SEND(GET_EVENT, get, sizeof(event))) {
			events[event.event]++;
			check_order(&event);
			follow(&event, rand_r(&seed));
		}
	}

	for (i = 0; i <= THREADS; i++)
		pthread_join(threads[i], NULL);
	for (i = 0; i < NR_CALLS; i++)
		printf("%s=%ld ", call_names[i], successes[i]);
	for (i = 0; i <= RDMA_CM_EVENT_TIMEWAIT_EXIT; i++)
		printf("%s=%ld ", rdma_event_str(i) + strlen("RDMA_CM_EVENT_"), events[i]);
	putchar('\n');
	return 0;
}
