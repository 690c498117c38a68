/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * InfiniBand in Ethernet frames: what adapters and shca-switch say to each other.
 * Documentation/design/shca-design.md tells the protocol.
 *
 * A frame is a packet or a control frame. Every CRC is Ethernet's CRC-32, low byte first.
 *
 * A packet runs from its LRH to its ICRC (IBA 7.8.1) and its VCRC. Our VCRC is not IBA's, which
 * would read the payload a second time. It is the low half of the CRC of the frame's two MACs
 * and the unmasked LRH, GRH and BTH, so it covers every field that the ICRC leaves out.
 *
 * A control frame is one of the structures below, padded with zeros to SHCA_CONTROL_BODY bytes,
 * and then the CRC of the two MACs and those bytes.
 */
#ifndef SHCA_FABRIC_H
#define SHCA_FABRIC_H

#include <linux/if_ether.h>
#include <linux/types.h>

/*
 * IEEE 802's two local experimental types. With one for each kind of receiver, a
 * switch and an adapter can share an interface and never see each other's frames.
 */
#define SHCA_ETH_P_ADAPTER	0x88b5
#define SHCA_ETH_P_SWITCH	0x88b6

#define SHCA_FABRIC_VERSION	2
/* Version 1 has no CRCs. An adapter or a switch refuses it, with a message that says so. */
#define SHCA_FABRIC_NO_CRCS	1

#define SHCA_CONTROL_SIZE	46	/* Ethernet's least payload */
#define SHCA_CONTROL_BODY	(SHCA_CONTROL_SIZE - 4)

/* What adapters and the switch tell the subnet's managers. We have no OUI. */
#define SHCA_VENDOR_ID		0xffffff
#define SHCA_PART_ID		0x5348
#define SHCA_DEFAULT_PREFIX	0xfe80000000000000ULL
#define SHCA_RESPONSE_TIME	16	/* 4.096 us times two to this: 268 ms */

#define SHCA_HELLO_MS		1000
/* Either end takes the link down when it has received nothing from the other for this long. */
#define SHCA_LINK_DEAD_MS	8000

/* The most bytes of headers and CRCs in a packet: what the netdev's MTU must add to the port's. */
#define SHCA_FRAME_OVERHEAD	90

enum shca_frame_kind {
	SHCA_FRAME_HELLO = 1,	/* An adapter broadcasts this every second */
	SHCA_FRAME_BYE,		/* An adapter is being deleted, or its port is disabled */
	SHCA_FRAME_PROBE,	/* A new switch asks all adapters for a hello. */
	SHCA_FRAME_LINK,	/* The switch's answer to a hello; also sent on any change */
	SHCA_FRAME_ROUTE,	/* From the switch, a LID's MAC; from an adapter, a request */
};

/* The speed of a link, which is always 4X. */
enum shca_speed {
	SHCA_SPEED_SDR,		/* 10 Gb/s, the least that opensm's default IPoIB group admits */
	SHCA_SPEED_DDR,		/* 20 */
	SHCA_SPEED_QDR,		/* 40 */
	SHCA_SPEED_FDR,		/* 56 */
	SHCA_SPEED_EDR,		/* 100 */
	SHCA_SPEED_HDR,		/* 200, the most that opensm 3.3 knows */
};

/* The start of a control frame. */
struct shca_frame {
	__u8 version;
	__u8 kind;
};

struct shca_hello {
	struct shca_frame frame;
	__u8 port;		/* The switch port that the adapter last had, or 0 */
	__u8 mtu;		/* The adapter's largest MTU, as an enum ib_mtu */
	__be32 epoch;		/* Changes when the adapter restarts the link */
	__be64 guid;
	__be64 switch_guid;	/* The switch that the adapter is linked to, or 0 */
	__be16 lid;
	__be16 sm_lid;
	__u8 speed;		/* An enum shca_speed */
} __attribute__((packed));

struct shca_link {
	struct shca_frame frame;
	__u8 port;
	__u8 disabled;
	__be32 epoch;		/* Changes when the switch restarts this link */
	__be64 switch_guid;
	__be32 run;		/* Random, and new each time the switch process starts */
	__be32 routes;		/* The generation of routes, or 0 before any port is Active */
} __attribute__((packed));

struct shca_route {
	struct shca_frame frame;
	__be16 lid;
	__be32 routes;		/* The generation. Adapters forget their routes when it changes. */
	__u8 mac[ETH_ALEN];
} __attribute__((packed));

/* The local route header: IBA volume 1, 7.7. */
struct shca_lrh {
	__u8 vl_version;
	__u8 sl_next;
	__be16 dlid;
	__be16 words;		/* From here to the end of the ICRC */
	__be16 slid;
} __attribute__((packed));

#define SHCA_LRH_NEXT_MASK	0x3
#define SHCA_LRH_NEXT_BTH	2
#define SHCA_LRH_NEXT_GRH	3
#define SHCA_LRH_WORDS_MASK	0xfff	/* One bit more than IBA has, as on Omni-Path */
#define SHCA_VL_MANAGEMENT	15

#define SHCA_GRH_SIZE		40
#define SHCA_BTH_SIZE		12
#define SHCA_ICRC_SIZE		4
#define SHCA_VCRC_SIZE		2
/* The headers that have variant fields. */
#define SHCA_MAX_VARIANT	(sizeof(struct shca_lrh) + SHCA_GRH_SIZE + SHCA_BTH_SIZE)

#define SHCA_LID_MULTICAST	0xc000
#define SHCA_LID_PERMISSIVE	0xffff

/* PortInfo's LinkSpeedActive, which stays at QDR for the extended speeds. */
static inline unsigned int shca_link_speed(enum shca_speed speed)
{
	return 1U << (speed < SHCA_SPEED_QDR ? speed : SHCA_SPEED_QDR);
}

/* PortInfo's LinkSpeedExtActive, or 0. */
static inline unsigned int shca_link_speed_ext(enum shca_speed speed)
{
	return speed < SHCA_SPEED_FDR ? 0 : 1U << (speed - SHCA_SPEED_FDR);
}

/* The mask of supported or enabled speeds for either of those: the active one and all below. */
static inline unsigned int shca_link_speeds(unsigned int active)
{
	return active ? 2 * active - 1 : 0;
}

/* An LRH's link version is 0, and a control frame has its own version in that place. */
static inline int shca_frame_is_packet(const __u8 *frame)
{
	return !(frame[0] & 0xf);
}

static inline int shca_packet_has_grh(const __u8 *packet)
{
	return (packet[1] & SHCA_LRH_NEXT_MASK) == SHCA_LRH_NEXT_GRH;
}

/* The bytes from the LRH to the end of the BTH. */
static inline unsigned int shca_headers_size(const __u8 *packet)
{
	return SHCA_MAX_VARIANT - (shca_packet_has_grh(packet) ? 0 : SHCA_GRH_SIZE);
}

/* For the ICRC, set to ones what switches and routers may change in a copy of those headers. */
static inline void shca_headers_mask(__u8 *headers)
{
	__u8 *grh = headers + sizeof(struct shca_lrh);

	/* The BTH's congestion bits, and the VL. */
	headers[shca_headers_size(headers) - SHCA_BTH_SIZE + 4] = 0xff;
	headers[0] |= 0xf0;
	if (!shca_packet_has_grh(headers))
		return;
	/* The whole LRH, the traffic class, the flow label and the hop limit. */
	__builtin_memset(headers, 0xff, sizeof(struct shca_lrh));
	grh[0] |= 0x0f;
	__builtin_memset(grh + 1, 0xff, 3);
	grh[7] = 0xff;
}

#endif
