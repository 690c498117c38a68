/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * shca-switch: an InfiniBand switch for the shca_ib adapters on an Ethernet segment. It has one
 * thread, and so no locks. main.c and queues.c do all I/O. The other files are pure logic, which
 * takes frames and the time, and passes frames to a callback; the fuzzer runs them too.
 */
#ifndef SHCA_SWITCH_H
#define SHCA_SWITCH_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "mad.h"

#define MAX_PORTS	254
#define NO_PORT		0xff
#define UNICAST_LIDS	SHCA_LID_MULTICAST
#define MULTICAST_LIDS	4096
#define PORTS_PER_MASK	16
#define PKEYS		32

enum counter { XMIT_WORDS, RCV_WORDS, XMIT_PACKETS, RCV_PACKETS, LINK_DOWNED, RCV_ERRORS,
	       RELAY_ERRORS, XMIT_DISCARDS, NR_COUNTERS };

/* A switch port. Port 0 is the switch's own management port, and has no link. */
struct port {
	uint8_t state;
	bool plugged;		/* An adapter is sending hellos */
	bool disabled;		/* By the subnet manager */
	uint8_t mac[ETH_ALEN];
	__be64 guid;		/* Of the present adapter, or else of the last one */
	__be32 adapter_epoch;	/* From the adapter's last hello */
	uint16_t adapter_lid;	/* The same */
	uint8_t speed;		/* The same, as an enum shca_speed */
	uint32_t epoch;		/* Incremented when the switch restarts the link */
	uint64_t last_hello;		/* When the last hello arrived */
	uint8_t info[IB_SMP_DATA_SIZE];	/* The PortInfo that the subnet manager last set */
	uint64_t counters[NR_COUNTERS];
};

struct fabric {
	/* The caller sets these, and then calls fabric_start(). Sending adds frame_tail(). */
	void (*send)(struct fabric *fabric, const uint8_t *mac, const void *frame, size_t size);
	void (*report)(struct fabric *fabric, const struct port *port, const char *what);
	__be64 guid;
	uint32_t run;		/* Random, so that adapters can recognise a restart */
	uint8_t nr_ports;
	uint8_t mtu;		/* 1 for 256 bytes, to 5 for 4,096; Omni-Path's are 6 and 7 */
	char description[IB_SMP_DATA_SIZE];

	uint64_t now;		/* In milliseconds */
	uint32_t routes;	/* The generation of the routes that adapters cache */
	bool routing;		/* A port has been active */
	bool routes_changed;	/* The next tick starts a new generation */
	bool ports_changed;	/* SwitchInfo's PortStateChange */
	uint64_t trap_deadline;	/* When to send trap 128 next, or 0 if none is pending */
	/* The manager's port by its hello, for traps until it sets our SM LID */
	uint8_t sm_port;
	uint16_t sm_port_lid;
	uint16_t mkey_violations;
	__be64 refused[MAX_PORTS];	/* The latest old adapters that we have reported */
	unsigned int nr_refused;
	uint8_t info[IB_SMP_DATA_SIZE];	/* The SwitchInfo that the subnet manager last set */
	__be16 pkeys[PKEYS];
	struct port ports[MAX_PORTS + 1];
	uint8_t unicast[UNICAST_LIDS];	/* The linear forwarding table */
	/* A mask of ports for each multicast LID */
	uint16_t multicast[MULTICAST_LIDS][(MAX_PORTS + PORTS_PER_MASK) / PORTS_PER_MASK];
};

/* A packet that has passed its CRCs, in its receive buffer. A response is built in place. */
struct packet {
	size_t size;		/* From the LRH to the end of the ICRC */
	struct shca_lrh *lrh;
	uint8_t *grh;		/* Or NULL */
	struct datagram *datagram;	/* NULL unless the packet is a UD send of a MAD's size */
	uint8_t in;		/* The port on which it arrived */
};

static inline uint16_t fabric_lid(const struct fabric *fabric)
{
	return field_get(fabric->ports[0].info, IB_PORT_LID_F);
}

static inline uint16_t fabric_sm_lid(const struct fabric *fabric)
{
	return field_get(fabric->ports[0].info, IB_PORT_SMLID_F);
}

/* crc.c */
void packet_put_icrc(uint8_t *packet, size_t size);
size_t frame_tail(const struct ethhdr *header, const uint8_t *frame, size_t size, uint8_t *tail);
size_t frame_check(const struct ethhdr *header, const uint8_t *frame, size_t size);

/* links.c */
void fabric_start(struct fabric *fabric);
void fabric_receive(struct fabric *fabric, const struct ethhdr *header, uint8_t *frame,
		    size_t size);
void fabric_tick(struct fabric *fabric);
void port_set_state(struct fabric *fabric, struct port *port, uint8_t state);
void port_restart(struct fabric *fabric, struct port *port);

/* forward.c */
void packet_receive(struct fabric *fabric, uint8_t in, uint8_t *frame, size_t size);
void route_send(struct fabric *fabric, uint8_t in, uint16_t lid);
void trap_send(struct fabric *fabric);

/* sma.c, pma.c: these turn a Get or a Set into its response's data, and return its status. */
#define NO_RESPONSE	(-1)
int sma_process_mad(struct fabric *fabric, uint8_t *mad, uint8_t in);
int pma_process_mad(struct fabric *fabric, uint8_t *mad);

#endif
