// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser monitor" prints ib_cm's events as they happen, one on each line. */
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <time.h>

#include "netlink.h"

/* Holds about 8,000 events. */
#define SOCKET_BUFFER_SIZE	(4 << 20)
#define RATE_PERIOD_SECONDS	60

/*
 * struct monitor - the command's options and state
 * @socket: gets our events, and the kernel's news of netlink families
 * @family: the number of ib_cm's family, or 0 while it is not loaded
 * @filter: selects the events
 * @failures_only: -f
 * @waits: -w
 * @rate: -r, or 0
 * @counts: how many events of each kind have come in this period
 * @period_end: when @counts starts afresh; valid while it is not empty
 */
struct monitor {
	struct mnl_socket *socket;
	uint16_t family;
	char **filter;
	bool failures_only;
	bool waits;
	uint64_t rate;
	json_object *counts;
	double period_end;
};

static void print_field(json_object *record, const char *key)
{
	if (!has_value(record, key) || (!strcmp(key, "code") && !number_of(record, key)))
		return;
	printf(" %s=", key);
	print_sanitized(text_of(record, key));
}

/* Starts a line with the record's time and its kind of event. */
static void print_start(json_object *record)
{
	double seconds = json_object_get_double(json_object_object_get(record, "time"));
	time_t whole = seconds;
	char when[32];

	strftime(when, sizeof(when), "%F %T", localtime(&whole));
	printf("%s.%03d %-10s", when, (int)((seconds - whole) * 1000), text_of(record, "event"));
}

static void print_event(json_object *record)
{
	static const char *const keys[] = {
		"reason", "code", "ended_by", "dev", "dir", "peer", "src", "dst", "service", "age",
		"owner", "local_id", "node",
	};

	if (print_json(record))
		return;
	abridge_id(record);
	print_start(record);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		print_field(record, keys[i]);
	if (all_netns)
		print_field(record, "netns");
	putchar('\n');
}

/* Prints a line about the stream itself. It takes over @text. */
static void print_notice(const char *event, json_object *text, const char *kind, uint64_t count)
{
	json_object *record = check_alloc(json_object_new_object());
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	json_object_object_add(record, "time",
			       new_time(time.tv_sec * 1000000000ULL + time.tv_nsec));
	put_text(record, "event", event);
	json_object_object_add(record, "text", text);
	if (kind) {
		put_text(record, "kind", kind);
		put_number(record, "count", count);
	}
	if (!print_json(record)) {
		print_start(record);
		printf(" %s\n", text_of(record, "text"));
	}
	json_object_put(record);
}

static void end_period(struct monitor *monitor)
{
	json_object_object_foreach(monitor->counts, kind, count) {
		uint64_t over = json_object_get_uint64(count) - monitor->rate;

		if (json_object_get_uint64(count) > monitor->rate)
			print_notice("suppressed", new_format("%" PRIu64 " more of %s", over, kind),
				     kind, over);
	}
	json_object_put(monitor->counts);
	monitor->counts = check_alloc(json_object_new_object());
}

/* Each reason has a limit of its own, so that a flood of one does not hide another. */
static bool is_within_rate(struct monitor *monitor, json_object *record)
{
	const char *kind = text_of(record, has_value(record, "reason") ? "reason" : "event");
	uint64_t count = number_of(monitor->counts, kind) + 1;

	if (!monitor->rate)
		return true;
	if (!json_object_object_length(monitor->counts))
		monitor->period_end = now() + RATE_PERIOD_SECONDS;
	put_number(monitor->counts, kind, count);
	return count <= monitor->rate;
}

static void on_event(struct monitor *monitor, const struct nlmsghdr *message, uint8_t cmd)
{
	static const char *const names[] = {
		[HAWSER_CMD_CONNECTED] = "connect",
		[HAWSER_CMD_DISCONNECTED] = "disconnect",
		[HAWSER_CMD_FAILED] = "failure",
	};
	json_object *record;

	if (cmd >= ARRAY_SIZE(names) || !names[cmd])
		return;
	record = cm_record(message);
	put_text(record, "event", names[cmd]);
	name_node(record);
	if (filter_passes(record, monitor->filter) && is_within_rate(monitor, record))
		print_event(record);
	json_object_put(record);
}

static void join(struct monitor *monitor, uint32_t group)
{
	if (!mnl_socket_setsockopt(monitor->socket, NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)))
		return;
	if (errno == EPERM)
		errx(EXIT_FAILURE, "monitoring needs CAP_NET_ADMIN");
	err(EXIT_FAILURE, "cannot subscribe to events");
}

/* Subscribes to ib_cm's events if it is loaded. */
static void subscribe(struct monitor *monitor)
{
	monitor->family = cm_family_find();
	if (!monitor->family && !monitor->waits)
		cm_family_missing();
	if (!monitor->family) {
		print_notice("waiting", new_text("for Hawser's ib_cm to be loaded"), NULL, 0);
		return;
	}
	/* In a container the groups for all namespaces are silent, but a dump is refused. */
	cm_for_each("usage", NULL, NULL);
	join(monitor, cm_group(all_netns ? HAWSER_GROUP_ALL_FAILURES : HAWSER_GROUP_FAILURES));
	if (!monitor->failures_only)
		join(monitor, cm_group(all_netns ? HAWSER_GROUP_ALL_CONNS : HAWSER_GROUP_CONNS));
	print_notice("started", new_text("earlier failures are in hawser why"), NULL, 0);
}

static int on_message(const struct nlmsghdr *message, void *arg)
{
	const struct genlmsghdr *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *attrs[CTRL_ATTR_FAMILY_NAME + 1];
	struct monitor *monitor = arg;

	if (message->nlmsg_type == monitor->family)
		on_event(monitor, message, header->cmd);
	if (message->nlmsg_type != GENL_ID_CTRL ||
	    (header->cmd != CTRL_CMD_NEWFAMILY && header->cmd != CTRL_CMD_DELFAMILY))
		return MNL_CB_OK;
	netlink_attributes(message, GENL_HDRLEN, attrs, ARRAY_SIZE(attrs));
	if (strcmp(mnl_attr_get_str(attrs[CTRL_ATTR_FAMILY_NAME]), HAWSER_GENL_NAME))
		return MNL_CB_OK;
	if (header->cmd == CTRL_CMD_DELFAMILY && !monitor->waits)
		errx(EXIT_FAILURE, "ib_cm has been unloaded");
	subscribe(monitor);
	return MNL_CB_OK;
}

static void receive(struct monitor *monitor)
{
	uint32_t buffer[NETLINK_BUFFER_SIZE / sizeof(uint32_t)];
	ssize_t size = mnl_socket_recvfrom(monitor->socket, buffer, sizeof(buffer));

	if (size > 0) {
		mnl_cb_run(buffer, size, 0, 0, on_message, monitor);
	} else if (errno == ENOBUFS) {
		print_notice("missed", new_text("events came too fast, and some were lost"), NULL,
			     0);
		/* The news of a reload may be among them. */
		if (cm_family_find() != monitor->family)
			subscribe(monitor);
	} else if (errno != EINTR) {
		err(EXIT_FAILURE, "cannot read events");
	}
}

static void run(struct monitor *monitor)
{
	struct pollfd readable = { mnl_socket_get_fd(monitor->socket), POLLIN };
	int size = SOCKET_BUFFER_SIZE;

	/* The first is capped by net.core.rmem_max, and the second is refused in a container. */
	setsockopt(readable.fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	setsockopt(readable.fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	/* The controller's one group has the number of its family. */
	join(monitor, GENL_ID_CTRL);
	subscribe(monitor);
	while (!is_stopped() && !ferror(stdout)) {
		if (poll(&readable, 1, 1000) > 0)
			receive(monitor);
		if (json_object_object_length(monitor->counts) && now() >= monitor->period_end)
			end_period(monitor);
	}
	end_period(monitor);
}

static int monitor_events(int argc, char **argv)
{
	struct monitor monitor = { .counts = check_alloc(json_object_new_object()) };
	int letter;

	while ((letter = next_option(argc, argv, "hfwr:")) >= 0) {
		monitor.failures_only |= letter == 'f';
		monitor.waits |= letter == 'w';
		if (letter == 'r')
			monitor.rate = parse_uint(optarg, 1, UINT32_MAX);
	}
	monitor.filter = argv + optind;
	filter_passes(NULL, monitor.filter);
	monitor.socket = netlink_open(NETLINK_GENERIC);
	catch_stop_signals();
	run(&monitor);
	return EXIT_SUCCESS;
}

const struct command monitor_command = {
	"monitor", "[-f] [-r COUNT] [-w] [FILTER...]",
	"Connects, disconnects and failures as they happen. It needs CAP_NET_ADMIN.\n"
	"  -f        only failures\n"
	"  -r COUNT  show at most so many of each reason in a minute, and count the rest\n"
	"  -w        wait while Hawser's ib_cm is not loaded, and do not exit\n"
	FILTER_HELP,
	monitor_events, .has_json = true, .has_netns = true,
};
