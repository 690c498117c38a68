// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * shca-switch's command line and event loop. The loop serves the receive queues round robin, 16
 * frames at a time. It calls fabric_tick() at most every 50 ms, and reads the interface's MAC and
 * MTU once a second.
 */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>

#include "queues.h"
#include "switch.h"

#define DEFAULT_PORTS	36
#define TICK_MS		50
#define FRAME_MAX	(10240 + SHCA_FRAME_OVERHEAD)
#define FRAMES_PER_QUEUE	16	/* Before the next queue is served */
#define LOOPBACK_INDEX	1
/* A broken or hostile segment must not fill the log. */
#define REPORTS_PER_SECOND	MAX_PORTS

/* By their codes. The last two are Omni-Path's. */
static const int mtus[] = { [1] = 256, 512, 1024, 2048, 4096, 8192, 10240 };

static const char *netdev;
static bool omni_path;
static int netdev_index, epoll, control_sock;
/* The queue being served. What its frames cause is charged to its send buffer. */
static int sock;
static uint8_t own_mac[ETH_ALEN];

static void send_on(int index, const uint8_t *mac, const void *frame, size_t size)
{
	struct sockaddr_ll to = { .sll_family = AF_PACKET, .sll_ifindex = index,
				  .sll_protocol = htobe16(SHCA_ETH_P_ADAPTER) };
	struct ethhdr header = { .h_proto = to.sll_protocol };
	uint8_t tail[SHCA_CONTROL_SIZE];
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)frame, size },
				 { tail, 0 } };
	const struct msghdr message = { .msg_name = &to, .msg_namelen = sizeof(to),
					.msg_iov = parts, .msg_iovlen = 3 };

	memcpy(header.h_dest, mac, ETH_ALEN);
	memcpy(header.h_source, own_mac, ETH_ALEN);
	parts[2].iov_len = frame_tail(&header, frame, size, tail);
	/* What does not fit is lost, as on any link. */
	sendmsg(sock, &message, MSG_DONTWAIT);
}

/* An interface does not receive its own frames, so an adapter on ours is reached through lo. */
static void send_frame(struct fabric *fabric, const uint8_t *mac, const void *frame, size_t size)
{
	bool own = !memcmp(mac, own_mac, ETH_ALEN), broadcast = mac[0] & 1;

	if (!own)
		send_on(netdev_index, mac, frame, size);
	if (own || broadcast)
		send_on(LOOPBACK_INDEX, own_mac, frame, size);
}

static void report(struct fabric *fabric, const struct port *port, const char *what)
{
	static uint64_t second, reports;

	if (second != fabric->now / 1000)
		reports = 0;
	second = fabric->now / 1000;
	if (reports++ >= REPORTS_PER_SECOND)
		return;
	if (port)
		printf("port %td: adapter 0x%016" PRIx64 " %s\n", port - fabric->ports,
		       be64toh(port->guid), what);
	else
		warnx("%s", what);
}

/* Run an ioctl on the interface with this index, or exit. */
static struct ifreq netdev_ioctl(int index, unsigned long request)
{
	struct ifreq answer = { .ifr_ifindex = index };

	if (ioctl(sock, SIOCGIFNAME, &answer) || ioctl(sock, request, &answer))
		err(EXIT_FAILURE, "%s", netdev);
	return answer;
}

/* A bridge's address and MTU change as its ports come and go. */
static void follow_netdev(struct fabric *fabric)
{
	struct ifreq address = netdev_ioctl(netdev_index, SIOCGIFHWADDR);
	int room = netdev_ioctl(netdev_index, SIOCGIFMTU).ifr_mtu - SHCA_FRAME_OVERHEAD;
	uint8_t mtu = omni_path ? 7 : 5;

	if (address.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		errx(EXIT_FAILURE, "%s is not an Ethernet interface", netdev);
	memcpy(own_mac, address.ifr_hwaddr.sa_data, ETH_ALEN);
	while (mtu > 1 && mtus[mtu] > room)
		mtu--;
	if (fabric->mtu && fabric->mtu != mtu) {
		for (int i = 1; i <= fabric->nr_ports; i++)
			port_restart(fabric, &fabric->ports[i]);
	}
	fabric->mtu = mtu;
}

static void open_queues(void)
{
	netdev_index = if_nametoindex(netdev);
	if (!netdev_index)
		err(EXIT_FAILURE, "%s", netdev);
	epoll = epoll_create1(0);
	for (unsigned int queue = 0; queue < NR_QUEUES; queue++) {
		struct epoll_event event = { .events = EPOLLIN };

		event.data.fd = queue_open(netdev, netdev_index, queue);
		if (epoll < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, event.data.fd, &event))
			err(EXIT_FAILURE, "epoll");
		if (queue == CONTROL_QUEUE)
			control_sock = event.data.fd;
	}
	sock = control_sock;
	if (!(netdev_ioctl(LOOPBACK_INDEX, SIOCGIFFLAGS).ifr_flags & IFF_UP))
		warnx("lo is down, so an adapter on %s itself will not hear the switch", netdev);
}

/* An adapter's GUID has ff:fc in the middle of its MAC, and ours has ff:fd. */
static __be64 guid_from_mac(const uint8_t *mac)
{
	const uint8_t bytes[] = { mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfd, mac[3], mac[4], mac[5] };
	__be64 guid;

	memcpy(&guid, bytes, sizeof(guid));
	return guid;
}

static uint64_t milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

/* Returns whether there was a frame. */
static bool receive_frame(struct fabric *fabric)
{
	static struct {
		struct ethhdr header;
		uint8_t frame[FRAME_MAX];
	} __packed buffer;
	struct sockaddr_ll from;
	socklen_t from_size = sizeof(from);
	ssize_t size = recvfrom(sock, &buffer, sizeof(buffer), MSG_DONTWAIT,
				(struct sockaddr *)&from, &from_size);

	if (size < 0 && errno != EAGAIN && errno != ENETDOWN && errno != EINTR)
		err(EXIT_FAILURE, "%s", netdev);
	if (size >= ETH_HLEN && from.sll_pkttype <= PACKET_BROADCAST &&
	    from.sll_ifindex == netdev_index && !(buffer.header.h_source[0] & 1))
		fabric_receive(fabric, &buffer.header, buffer.frame, size - ETH_HLEN);
	return size >= 0;
}

static void serve_queues(struct fabric *fabric, int timeout_ms)
{
	struct epoll_event ready[NR_QUEUES];
	int count = epoll_wait(epoll, ready, NR_QUEUES, timeout_ms);

	fabric->now = milliseconds();
	for (int i = 0; i < count; i++) {
		sock = ready[i].data.fd;
		for (int frames = 0; frames < FRAMES_PER_QUEUE && receive_frame(fabric); frames++)
			;
	}
	sock = control_sock;
}

static void serve(struct fabric *fabric)
{
	uint64_t last_tick = 0, netdev_checked = 0;

	for (;;) {
		serve_queues(fabric, fabric->routes_changed || fabric->trap_deadline ? TICK_MS :
										  SHCA_HELLO_MS);
		if (fabric->now - netdev_checked >= SHCA_HELLO_MS) {
			follow_netdev(fabric);
			netdev_checked = fabric->now;
		}
		if (fabric->now - last_tick >= TICK_MS) {
			fabric_tick(fabric);
			last_tick = fabric->now;
		}
	}
}

static void help(int status)
{
	fprintf(status ? stderr : stdout,
		"usage: shca-switch [--ports N] [--omni-path] NETDEV\n"
		"Be the InfiniBand switch for the shca_ib adapters on NETDEV's Ethernet segment.\n"
		"  -p, --ports N   how many adapters it takes: 1 to %d, by default %d\n"
		"  -o, --omni-path also offer the MTUs of 8192 and 10240 bytes\n",
		MAX_PORTS, DEFAULT_PORTS);
	exit(status);
}

static uint8_t parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "ports", required_argument, NULL, 'p' },
		{ "omni-path", no_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	long ports = DEFAULT_PORTS;
	char *end;
	int option;

	while ((option = getopt_long(argc, argv, "p:oh", options, NULL)) != -1) {
		if (option == 'o') {
			omni_path = true;
			continue;
		}
		if (option != 'p')
			help(option == 'h' ? EXIT_SUCCESS : 2);
		ports = strtol(optarg, &end, 10);
		if (end[strspn(end, "\n ")] || ports < 1 || ports > MAX_PORTS)
			errx(2, "--ports takes a number from 1 to %d, not '%s'", MAX_PORTS, optarg);
	}
	if (optind != argc - 1)
		help(2);
	netdev = argv[optind];
	return ports;
}

int main(int argc, char **argv)
{
	static struct fabric fabric;

	fabric.send = send_frame;
	fabric.report = report;
	fabric.nr_ports = parse_options(argc, argv);
	setlinebuf(stdout);
	open_queues();
	follow_netdev(&fabric);
	fabric.guid = guid_from_mac(own_mac);
	if (getrandom(&fabric.run, sizeof(fabric.run), 0) < 0)
		err(EXIT_FAILURE, "getrandom");
	snprintf(fabric.description, sizeof(fabric.description), "shca-switch %s", netdev);
	printf("switch 0x%016" PRIx64 " on %s: %d ports, MTU %d\n", be64toh(fabric.guid), netdev,
	       fabric.nr_ports, mtus[fabric.mtu]);
	fabric_start(&fabric);
	serve(&fabric);
}
