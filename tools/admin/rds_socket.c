// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Addresses and RDS sockets, with errors that say what to do. */
#include <arpa/inet.h>
#include <netdb.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <linux/rds.h>
#include <linux/sockios.h>

#include "admin.h"

void rds_option(struct rds_options *options, int letter)
{
	if (letter == 'I')
		options->local = optarg;
	else if (letter == 'Q')
		options->tos = parse_uint(optarg, 0, UINT8_MAX);
	else if (!strcasecmp(optarg, "rdma") || !strcasecmp(optarg, "tcp"))
		options->transport = optarg;
	else
		errx(EXIT_USAGE, "the transport is rdma or tcp, not '%s'", optarg);
}

union address resolve(const char *name, uint16_t port)
{
	struct addrinfo hints = { .ai_socktype = SOCK_DGRAM }, *found;
	int error = getaddrinfo(name, NULL, &hints, &found);
	union address address = {};

	if (error)
		errx(EXIT_USAGE, "%s: %s", name, gai_strerror(error));
	memcpy(&address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	address.in.sin_port = htons(port);
	return address;
}

/* @text has INET6_ADDRSTRLEN bytes. */
const char *address_text(const union address *address, char *text)
{
	const struct in6_addr *ip = &address->in6.sin6_addr;

	if (address->sa.sa_family == AF_INET)
		return inet_ntop(AF_INET, &address->in.sin_addr, text, INET6_ADDRSTRLEN);
	if (IN6_IS_ADDR_V4MAPPED(ip))
		return inet_ntop(AF_INET, &ip->s6_addr[12], text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, ip, text, INET6_ADDRSTRLEN);
}

int rds_open(void)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0 && errno == EAFNOSUPPORT)
		errx(EXIT_FAILURE, "RDS is not loaded: modprobe rds_rdma or rds_tcp");
	if (fd < 0)
		err(EXIT_FAILURE, "cannot make an RDS socket");
	return fd;
}

int rds_open_bound(const struct rds_options *options, const union address *local)
{
	const char *name = options->transport;
	int transport = name && !strcasecmp(name, "tcp") ? RDS_TRANS_TCP : RDS_TRANS_IB;
	char text[INET6_ADDRSTRLEN];
	int fd = rds_open();

	if (name && setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)))
		err(EXIT_FAILURE, "cannot use the transport %s here", name);
	if (bind(fd, &local->sa, sizeof(*local))) {
		if (errno == EADDRNOTAVAIL || errno == ENOPROTOOPT)
			errx(EXIT_FAILURE, "%s is not a local address of a loaded transport",
			     address_text(local, text));
		err(EXIT_FAILURE, "cannot bind to %s", address_text(local, text));
	}
	if (options->tos && ioctl(fd, SIOCRDSSETTOS, &options->tos))
		err(EXIT_FAILURE, "cannot set the type of service");
	return fd;
}

/* A UDP socket learns the route's source address without sending anything. */
union address source_for(union address peer)
{
	int fd = socket(peer.sa.sa_family, SOCK_DGRAM, 0);
	socklen_t size = sizeof(union address);
	char text[INET6_ADDRSTRLEN];
	union address local = {};

	peer.in.sin_port = htons(9);
	if (fd < 0 || connect(fd, &peer.sa, sizeof(peer)) || getsockname(fd, &local.sa, &size))
		err(EXIT_FAILURE, "no way to %s", address_text(&peer, text));
	close(fd);
	local.in.sin_port = 0;
	return local;
}

int rds_open_for_peer(const struct rds_options *options, const union address *peer)
{
	union address local = options->local ? resolve(options->local, 0) : source_for(*peer);

	if (local.sa.sa_family != peer->sa.sa_family)
		errx(EXIT_USAGE, "the two addresses are of different families");
	return rds_open_bound(options, &local);
}
