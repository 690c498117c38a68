// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * hawser lab capture: writes the packets on a lab's cables in the pcap format. InfiniBand packets
 * are taken out of their Ethernet frames, which Wireshark does not know, and put into ERF records.
 */
#include <arpa/inet.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/if_packet.h>
#include <math.h>
#include <net/if.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "lab.h"
#include "uapi/shca_fabric.h"

#define PCAP_MAGIC		0xa1b2c3d4
#define LINKTYPE_ETHERNET	1
#define LINKTYPE_ERF		197
#define ERF_INFINIBAND		21
#define ERF_VARIABLE_LENGTH	4
/* TCP passes a veth in frames of up to 64 KiB. */
#define SNAP_LENGTH		(128 * 1024)
#define RECEIVE_BUFFER		(64 * 1024 * 1024)
#define VLAN_TAG_SIZE		4
#define POLL_MS			200

struct pcap_header {
	uint32_t magic;
	uint16_t major, minor;
	uint32_t unused[2];
	uint32_t snap_length, link_type;
};

struct pcap_record {
	uint32_t seconds, microseconds, saved_length, length;
};

/* The time is little-endian, with 32 bits of fraction. The rest is big-endian. */
struct erf_header {
	uint64_t time;
	uint8_t type, flags;
	uint16_t record_length, losses, wire_length;
};

struct frame {
	uint8_t *bytes;
	size_t length;
	struct timeval time;
	struct sockaddr_ll place;
};

static int bridge_index, loopback_index;

/* Returns a socket for the cable of @host, or for all the fabric's interfaces if that is 0. */
static int open_socket(int host)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL) };
	int fd, on = true, size = RECEIVE_BUFFER;

	lab_enter_net(LAB_FABRIC);
	bridge_index = if_nametoindex(LAB_BRIDGE);
	loopback_index = if_nametoindex("lo");
	address.sll_ifindex = host ? if_nametoindex(lab_host_name(host)) : 0;
	fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) ||
	    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMP, &on, sizeof(on)) ||
	    setsockopt(fd, SOL_PACKET, PACKET_AUXDATA, &on, sizeof(on)) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)))
		err(EXIT_FAILURE, "cannot capture");
	/* hawser lab down would kill a process of the fabric's. */
	lab_enter_net(LAB_MACHINE);
	return fd;
}

/* The kernel carries a VLAN tag beside its frame. @frame has room for it in front. */
static void restore_tag(struct frame *frame, const struct tpacket_auxdata *data)
{
	uint16_t tag[] = { htons(data->tp_vlan_tpid), htons(data->tp_vlan_tci) };

	if (!(data->tp_status & TP_STATUS_VLAN_VALID))
		return;
	frame->bytes = memmove(frame->bytes - sizeof(tag), frame->bytes, 2 * ETH_ALEN);
	memcpy(frame->bytes + 2 * ETH_ALEN, tag, sizeof(tag));
	frame->length += sizeof(tag);
}

/* Returns false if no frame is waiting. The next call reuses the frame's bytes. */
static bool receive(int fd, struct frame *frame)
{
	static uint8_t buffer[SNAP_LENGTH];
	struct iovec part = { buffer + VLAN_TAG_SIZE, sizeof(buffer) - VLAN_TAG_SIZE };
	uint64_t control[16];
	struct msghdr message = { &frame->place, sizeof(frame->place), &part, 1, control,
				  sizeof(control) };
	ssize_t length = recvmsg(fd, &message, 0);

	/* A cable that is pulled gives ENETDOWN, and its frames return when it does. */
	if (length < 0 && errno != EAGAIN && errno != ENETDOWN)
		err(EXIT_FAILURE, "cannot capture");
	if (length < ETH_HLEN)
		return false;
	frame->bytes = part.iov_base;
	frame->length = length;
	for (struct cmsghdr *item = CMSG_FIRSTHDR(&message); item;
	     item = CMSG_NXTHDR(&message, item)) {
		if (item->cmsg_level == SOL_PACKET)
			restore_tag(frame, (void *)CMSG_DATA(item));
		else
			memcpy(&frame->time, CMSG_DATA(item), sizeof(frame->time));
	}
	return true;
}

/* Leave only the InfiniBand packet in @frame. Returns false if it has none. */
static bool unwrap(struct frame *frame)
{
	uint16_t type = frame->bytes[2 * ETH_ALEN] << 8 | frame->bytes[2 * ETH_ALEN + 1];

	frame->bytes += ETH_HLEN;
	frame->length -= ETH_HLEN;
	return (type == SHCA_ETH_P_ADAPTER || type == SHCA_ETH_P_SWITCH) &&
	       frame->length >= sizeof(struct shca_lrh) && shca_frame_is_packet(frame->bytes);
}

/*
 * Whether this is the first that the fabric sees of a packet: it has come in by a cable, or the
 * subnet manager's node or the switch has sent it. The switch also relays the hosts' packets, which
 * keep their source LIDs.
 */
static bool is_original(const struct frame *frame)
{
	static bool is_hosts_lid[SHCA_LID_MULTICAST];
	const struct shca_lrh *lrh = (const void *)frame->bytes;
	uint16_t lid = lab.roce ? SHCA_LID_PERMISSIVE : ntohs(lrh->slid);
	bool is_sent = frame->place.sll_pkttype == PACKET_OUTGOING;
	bool is_unicast = lid && lid < SHCA_LID_MULTICAST;

	if (frame->place.sll_ifindex == bridge_index)
		return is_sent && !(is_unicast && is_hosts_lid[lid]);
	if (is_sent || frame->place.sll_ifindex == loopback_index)
		return false;
	if (is_unicast)
		is_hosts_lid[lid] = true;
	return true;
}

/* Flush what there is for a live reader, and wait briefly for more. */
static void idle(int fd, FILE *file)
{
	if (fflush(file))
		err(EXIT_FAILURE, "cannot write the capture");
	poll(&(struct pollfd) { fd, POLLIN }, 1, POLL_MS);
}

static void save(const struct frame *frame, FILE *file)
{
	const struct timeval *time = &frame->time;
	struct erf_header erf = {
		htole64(((uint64_t)time->tv_sec << 32) + ((uint64_t)time->tv_usec << 32) / 1000000),
		ERF_INFINIBAND, ERF_VARIABLE_LENGTH, htons(sizeof(erf) + frame->length),
		.wire_length = htons(frame->length),
	};
	size_t length = frame->length + (lab.roce ? 0 : sizeof(erf));
	struct pcap_record record = { time->tv_sec, time->tv_usec, length, length };

	if (!fwrite(&record, sizeof(record), 1, file) ||
	    (!lab.roce && !fwrite(&erf, sizeof(erf), 1, file)) ||
	    !fwrite(frame->bytes, frame->length, 1, file))
		err(EXIT_FAILURE, "cannot write the capture");
}

static void save_frames(int fd, FILE *file, int host, uint64_t count, double deadline)
{
	struct timeval stopped = { .tv_sec = LONG_MAX };
	struct frame frame;

	/* The frames that came before the end are all saved. */
	while (count) {
		if (stopped.tv_sec == LONG_MAX && (is_stopped() || now() > deadline))
			gettimeofday(&stopped, NULL);
		if (!receive(fd, &frame)) {
			if (stopped.tv_sec != LONG_MAX || !lab_keeper(LAB_FABRIC))
				return;
			idle(fd, file);
		} else if (timercmp(&frame.time, &stopped, >)) {
			return;
		} else if ((lab.roce || unwrap(&frame)) && (host || is_original(&frame))) {
			save(&frame, file);
			count--;
		}
	}
}

static int capture(int argc, char **argv)
{
	struct pcap_header header = { PCAP_MAGIC, 2, 4, .snap_length = SNAP_LENGTH };
	struct tpacket_stats stats = {};
	socklen_t size = sizeof(stats);
	uint64_t count = UINT64_MAX;
	double seconds = INFINITY;
	int letter, host, fd;
	const char *path;
	FILE *file;

	while ((letter = lab_next_option(argc, argv, "hl:c:t:")) >= 0) {
		if (letter == 'c')
			count = parse_uint(optarg, 1, UINT32_MAX);
		else
			seconds = parse_seconds(optarg, 0.001, UINT32_MAX);
	}
	if (argc - optind != 1 && argc - optind != 2)
		bad_usage();
	lab_open();
	host = argc - optind == 2 ? lab_parse_host(argv[optind]) : 0;
	path = argv[argc - 1];
	if (!host && (lab_find_host(path) || !fnmatch("[hH]+([0-9])", path, FNM_EXTMATCH)))
		errx(EXIT_USAGE, "%s is taken for a host, so the command needs a FILE too", path);
	file = strcmp(path, "-") ? fopen(path, "w") : fdopen(dup(STDOUT_FILENO), "w");
	if (!file)
		err(EXIT_FAILURE, "%s", path);

	catch_stop_signals();
	fd = open_socket(host);
	/* Once the file is not empty, no packet is missed. */
	header.link_type = lab.roce ? LINKTYPE_ETHERNET : LINKTYPE_ERF;
	if (!fwrite(&header, sizeof(header), 1, file) || fflush(file))
		err(EXIT_FAILURE, "%s", path);
	save_frames(fd, file, host, count, now() + seconds);
	if (fclose(file))
		err(EXIT_FAILURE, "%s", path);
	getsockopt(fd, SOL_PACKET, PACKET_STATISTICS, &stats, &size);
	if (stats.tp_drops)
		errx(EXIT_FAILURE, "%u frames came too fast, and are missing", stats.tp_drops);
	return EXIT_SUCCESS;
}

const struct command lab_capture_command = {
	"lab capture", "[-l NAME] [-c COUNT] [-t SECONDS] [HOST] FILE",
	"Write the lab's packets, or those on one host's cable, to a file for Wireshark, until\n"
	"Ctrl-C. The file - is the standard output.\n" LAB_OPTION_HELP
	"  -c COUNT    stop after this many packets\n"
	"  -t SECONDS  stop after this time\n",
	capture, .long_options = LAB_OPTIONS(),
};
