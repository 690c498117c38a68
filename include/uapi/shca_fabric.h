/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * InfiniBand in Ethernet frames: what adapters and shca-switch say to each other.
 * Documentation/shca-design.md tells the protocol.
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

#define SHCA_FABRIC_VERSION	1

/* What adapters and the switch tell the subnet's managers. We have no OUI. */
#define SHCA_VENDOR_ID		0xffffff
#define SHCA_PART_ID		0x5348
#define SHCA_DEFAULT_PREFIX	0xfe80000000000000ULL
#define SHCA_RESPONSE_TIME	16	/* 4.096 us times two to this: 268 ms */

#define SHCA_HELLO_MS		1000
/* The silence after which either end takes a link for down. */
#define SHCA_LINK_DEAD_MS	8000

/* The most that a frame holds beside a payload: a port's MTU must leave room for it. */
#define SHCA_FRAME_OVERHEAD	90

enum shca_frame_kind {
	SHCA_FRAME_PACKET,	/* An LRH follows, and then the rest of a packet but its CRCs. */
	SHCA_FRAME_HELLO,	/* From an adapter to all switches */
	SHCA_FRAME_BYE,		/* The same, as it leaves */
	SHCA_FRAME_PROBE,	/* A new switch asks all adapters for a hello. */
	SHCA_FRAME_LINK,	/* The answer to a hello, also sent when it would change */
	SHCA_FRAME_ROUTE,	/* The switch has relayed what could have gone directly. */
};

struct shca_frame {
	__u8 version;
	__u8 kind;
};

struct shca_hello {
	struct shca_frame frame;
	__u8 port;		/* The switch's port that we last had, or 0 */
	__u8 mtu;		/* Our largest, as InfiniBand encodes it */
	__be32 epoch;		/* Changes when our end of the link starts over */
	__be64 guid;
	__be64 switch_guid;	/* Whom we are linked to, or 0 */
	__be16 lid;
	__be16 sm_lid;
} __attribute__((packed));

struct shca_link {
	struct shca_frame frame;
	__u8 port;
	__u8 disabled;
	__be32 epoch;		/* Changes when the switch's end starts over */
	__be64 switch_guid;
	__be32 run;		/* Changes when the switch is restarted */
	__be32 routes;		/* Changes when routes given before are void; 0 until it has any */
} __attribute__((packed));

struct shca_route {
	struct shca_frame frame;
	__be16 lid;
	__be32 routes;
	__u8 mac[ETH_ALEN];
} __attribute__((packed));

/* The local route header: IBA volume 1, 7.7. */
struct shca_lrh {
	__u8 vl_version;
	__u8 sl_next;
	__be16 dlid;
	__be16 words;		/* From here to the end of the padding */
	__be16 slid;
} __attribute__((packed));

#define SHCA_LRH_NEXT_MASK	0x3
#define SHCA_LRH_NEXT_BTH	2
#define SHCA_LRH_NEXT_GRH	3
#define SHCA_LRH_WORDS_MASK	0x7ff
#define SHCA_VL_MANAGEMENT	15

#define SHCA_LID_MULTICAST	0xc000
#define SHCA_LID_PERMISSIVE	0xffff

#endif
