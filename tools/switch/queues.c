// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The switch's 15 receive queues. Each is a packet socket whose BPF filter accepts a share of the
 * frames, so a sender that outruns the switch overflows only its own queue. Hellos and SMPs have
 * one queue, route requests another, and data is hashed onto the other 13.
 */
#include <err.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "queues.h"
#include "switch.h"

#define BUFFER_BYTES	(4 << 20)
#define LRH_AT		ETH_HLEN
#define DESTINATION_QP	4	/* From the start of the BTH */
#define SOURCE_QP	(SHCA_BTH_SIZE + 4)
#define TRANSPORT_MASK	0xe0

/* Data is sorted by the sender's MAC and a QP: the source of a datagram, else the destination. */
static int attach_filter(int sock, unsigned int queue)
{
	struct sock_filter program[] = {
		/* Any user's QPs can cause route requests, so keep those apart from hellos. */
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, ETH_HLEN),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SHCA_FABRIC_VERSION << 8 | SHCA_FRAME_ROUTE,
			 0, 1),
		BPF_STMT(BPF_RET | BPF_K, queue == ROUTE_QUEUE ? UINT32_MAX : 0),

		/* A first byte of 0 is link version 0 on VL 0. Only data packets have that. */
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, LRH_AT),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, queue == CONTROL_QUEUE ? UINT32_MAX : 0),

		/* X is the BTH's offset. */
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, LRH_AT + offsetof(struct shca_lrh, sl_next)),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, SHCA_LRH_NEXT_GRH ^ SHCA_LRH_NEXT_BTH),
		BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, SHCA_GRH_SIZE),
		BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, LRH_AT + sizeof(struct shca_lrh)),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),

		/* A load past the end would drop the frame before it is counted as an error. */
		BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
		BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, SOURCE_QP + sizeof(uint32_t)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1U << 31, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_X, 0, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, queue == CONTROL_QUEUE ? UINT32_MAX : 0),

		/* A is the QP's number. */
		BPF_STMT(BPF_LD | BPF_B | BPF_IND, 0),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TRANSPORT_MASK),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OPCODE_UD_SEND & TRANSPORT_MASK, 0, 2),
		BPF_STMT(BPF_LD | BPF_W | BPF_IND, SOURCE_QP),
		BPF_STMT(BPF_JMP | BPF_JA, 1),
		BPF_STMT(BPF_LD | BPF_W | BPF_IND, DESTINATION_QP),

		/* Add the last four bytes of the source MAC, and take the remainder. */
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct ethhdr, h_source) + 2),
		BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
		BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, DATA_QUEUES),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, queue, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = { sizeof(program) / sizeof(*program), program };

	return setsockopt(sock, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
}

/* Returns the socket, or ends the program. */
int queue_open(const char *netdev, int netdev_index, unsigned int queue)
{
	const struct sockaddr_ll address = { .sll_family = AF_PACKET, .sll_ifindex = netdev_index,
					     .sll_protocol = htobe16(SHCA_ETH_P_SWITCH) };
	int sock = socket(AF_PACKET, SOCK_RAW, 0);

	if (sock < 0)
		err(EXIT_FAILURE, "a packet socket needs CAP_NET_RAW");
	if (attach_filter(sock, queue) || bind(sock, (struct sockaddr *)&address, sizeof(address)))
		err(EXIT_FAILURE, "%s", netdev);
	/* Without CAP_NET_ADMIN, the default sizes will have to do. */
	setsockopt(sock, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ BUFFER_BYTES }, sizeof(int));
	setsockopt(sock, SOL_SOCKET, SO_SNDBUFFORCE, &(int){ BUFFER_BYTES }, sizeof(int));
	return sock;
}
