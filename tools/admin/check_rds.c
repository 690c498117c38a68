// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The checks of RDS over RDMA. All users of two addresses share one RDS connection, and an RDMA
 * operation on an MR that has gone would reset it. So neither end stops while an MR is in use.
 */
#include <linux/rds.h>

#include "check.h"

/* The second takes two fragments. The last is below the default socket buffers' limit. */
static const size_t sizes[] = { 1, 4097, 65537 };

static union address peer;
static uint8_t *buffer;
static int fd;

union control_buffer {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct rds_rdma_args))];
};

/* What recvmsg() gave: a message from the other end, or the completion of an operation. */
struct arrival {
	size_t size;
	bool has_cookie, is_completion;
	rds_rdma_cookie_t cookie;
	struct rds_rdma_notify completion;
};

static void open_socket(void)
{
	union address local = job->local.address;
	socklen_t size = sizeof(local);
	int transport = RDS_TRANS_IB;

	/* On stock, socket() and SO_RDS_TRANSPORT would load the modules. */
	if (!is_loaded("rds_rdma"))
		skip("rds_rdma is not loaded: modprobe rds_rdma");
	if (job->local.shared)
		bind_id(RDMA_PS_TCP);
	step("opening the socket");
	fd = socket(AF_RDS, SOCK_SEQPACKET, 0);
	if (fd < 0)
		fail("socket: %m");
	if (setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport))) {
		if (errno == EPROTOTYPE)
			skip("RDS uses RDMA only in the initial network namespace");
		fail("SO_RDS_TRANSPORT: %m");
	}
	if (bind(fd, &local.sa, size) || getsockname(fd, &local.sa, &size))
		fail("bind: %m");
	peer = job->peer;
	peer.in.sin_port = htons(exchange(ntohs(local.in.sin_port), 0).first);
}

/* Sends the first @size bytes of the buffer, and a control message if there is an @argument. */
static void send_message(size_t size, int type, const void *argument, size_t length)
{
	union control_buffer control = { .header = { CMSG_LEN(length), SOL_RDS, type } };
	struct iovec data = { buffer, size };
	struct msghdr message = {
		.msg_name = &peer, .msg_namelen = sizeof(peer), .msg_iov = &data, .msg_iovlen = 1,
	};

	if (argument) {
		memcpy(CMSG_DATA(&control.header), argument, length);
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(length);
	}
	if (sendmsg(fd, &message, MSG_DONTWAIT) >= 0)
		return;
	if (argument)
		fail_to_pin(type == RDS_CMSG_RDMA_MAP ? "RDS_CMSG_RDMA_MAP" : "RDS_CMSG_RDMA_ARGS");
	fail("sendmsg: %m");
}

static void parse_controls(struct msghdr *message, struct arrival *got)
{
	for (struct cmsghdr *each = CMSG_FIRSTHDR(message); each;
	     each = CMSG_NXTHDR(message, each)) {
		if (each->cmsg_level != SOL_RDS)
			continue;
		if (each->cmsg_type == RDS_CMSG_RDMA_DEST) {
			memcpy(&got->cookie, CMSG_DATA(each), sizeof(got->cookie));
			got->has_cookie = true;
		} else if (each->cmsg_type == RDS_CMSG_RDMA_STATUS) {
			memcpy(&got->completion, CMSG_DATA(each), sizeof(got->completion));
			got->is_completion = true;
		}
	}
}

/* Messages from any other socket are dropped, and never reach the buffer. */
static struct arrival receive(const char *what, bool into_buffer)
{
	static uint8_t bytes[RDMA_BYTES];

	for (;;) {
		struct iovec data = { bytes, sizeof(bytes) };
		union control_buffer control;
		struct arrival got = {};
		union address from = {};
		struct msghdr message = {
			.msg_name = &from, .msg_namelen = sizeof(from), .msg_iov = &data,
			.msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control),
		};
		ssize_t size;

		await(fd, POLLIN, what);
		size = recvmsg(fd, &message, MSG_DONTWAIT);
		if (size < 0 && errno == EAGAIN)
			continue;
		if (size < 0)
			fail("recvmsg: %m");
		parse_controls(&message, &got);
		got.size = size;
		if (!got.is_completion &&
		    (!same_ip(&from, &peer) || from.in.sin_port != peer.in.sin_port))
			continue;
		if (into_buffer)
			memcpy(buffer, bytes, size);
		return got;
	}
}

/* The client goes first. So the responder sends nothing to a port that is not the client's. */
static void check_messages(void)
{
	open_socket();
	buffer = alloc_buffer(RDMA_BYTES);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		bool by_responder = i % 2, sending = by_responder == job->is_responder;
		size_t size = sizes[i / 2], received;

		step("the %s's %zu-byte message", by_responder ? "responder" : "client", size);
		prepare_buffer(sending);
		if (sending) {
			send_message(size, 0, NULL, 0);
		} else {
			received = receive("message", true).size;
			if (received != size)
				fail("it arrived with %zu bytes", received);
			verify_buffer(size);
		}
		exchange(0, 0);
	}
	detail("up to %zu bytes, by each end", sizes[ARRAY_SIZE(sizes) - 1]);
}

/*
 * Stock registers an MR only through RDS_CMSG_RDMA_MAP, and only once the connection is up. Unless
 * the MR has RDS_RDMA_INVALIDATE, stock also keeps it valid after it is freed.
 */
static void lend_buffer(void)
{
	struct rds_free_mr_args free_args = { .flags = RDS_RDMA_INVALIDATE };
	struct rds_get_mr_args map = {
		.vec = { (uintptr_t)buffer, RDMA_BYTES },
		.cookie_addr = (uintptr_t)&free_args.cookie,
		.flags = RDS_RDMA_READWRITE | RDS_RDMA_INVALIDATE,
	};

	send_message(1, RDS_CMSG_RDMA_MAP, &map, sizeof(map));
	receive("message after the operation", false);
	exchange(0, 0);
	if (setsockopt(fd, SOL_RDS, RDS_FREE_MR, &free_args, sizeof(free_args)))
		fail("RDS_FREE_MR: %m");
}

static void use_peers_buffer(bool is_write)
{
	static const char *const errors[] = {
		[RDS_RDMA_REMOTE_ERROR] = "remote access error", [RDS_RDMA_CANCELED] = "cancelled",
		[RDS_RDMA_DROPPED] = "dropped by a reconnect",
	};
	struct rds_iovec local = { (uintptr_t)buffer, RDMA_BYTES };
	struct arrival got = receive("message with the MR's key", false);
	struct rds_rdma_args args = {
		.cookie = got.cookie, .remote_vec.bytes = RDMA_BYTES,
		.local_vec_addr = (uintptr_t)&local, .nr_local = 1,
		.flags = RDS_RDMA_NOTIFY_ME | RDS_RDMA_FENCE | (is_write ? RDS_RDMA_READWRITE : 0),
	};
	unsigned int status;

	if (!got.has_cookie)
		fail("the message came without the MR's key");
	send_message(1, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	do
		got = receive("completion", false);
	while (!got.is_completion);
	status = got.completion.status;
	if (status)
		fail("status %u, %s", status,
		     status < ARRAY_SIZE(errors) ? errors[status] : "the adapter's error");
	exchange(0, 0);
}

static void operate_both_ways(bool is_write)
{
	for (int by_responder = 0; by_responder < 2; by_responder++) {
		bool is_requester = by_responder == job->is_responder;
		bool is_source = is_requester == is_write;

		step("the %s's %s of an MR", by_responder ? "responder" : "client",
		     is_write ? "write" : "read");
		prepare_buffer(is_source);
		defer_stop(true);
		exchange(0, 0);
		if (is_requester)
			use_peers_buffer(is_write);
		else
			lend_buffer();
		defer_stop(false);
		if (!is_source)
			verify_buffer(RDMA_BYTES);
	}
	detail("an MR of %u bytes, by each end", RDMA_BYTES);
}

static void check_read(void)
{
	operate_both_ways(false);
}

static void check_write(void)
{
	operate_both_ways(true);
}

const struct check rds_suite[] = {
	{ "rds-message", check_messages }, { "rds-read", check_read }, { "rds-write", check_write },
	{}
};
