/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Hosts that run ib_cm's own code, and the network between them. */
#ifndef SIM_FABRIC_H
#define SIM_FABRIC_H

#include "compat/mra.h"
#include "device.h"
#include "id.h"
#include "main.h"
#include "peer.h"
#include "port.h"
#include "tx.h"
#include "wire.h"

#define SERVICE		cpu_to_be64(0x1060009)
#define MICROSECOND	1000L
#define RING		512

/**
 * struct host - an adapter
 * @ib: the device that ib_cm sees
 * @lid: its address, from 1
 * @cost: the time that it takes to handle one received MAD
 * @busy_until: when its receive queue will be empty
 * @overruns: MADs that were dropped because the receive queue was full
 */
struct host {
	struct ib_device ib;
	u16 lid;
	ktime_t cost;
	ktime_t busy_until;
	unsigned long overruns;
};

/**
 * struct fabric - the network; probabilities are in percent
 * @hosts: the hosts, indexed by LID
 * @loss: probability that a packet is lost
 * @copies: probability that a packet is duplicated; applies to each duplicate again
 * @refusals: probability that the adapter refuses a post, and that it fails a send
 * @ignores_pings: no host responds to pings, like a CM that has no SIDR
 * @delay: the shortest time that a packet takes
 * @jitter: upper bound on the random time that is added to @delay
 * @on_wire: called for each packet that is sent, which it may change; or NULL
 * @on_send: called for each message that is sent, by itself or in a bundle; or NULL
 * @on_arrival: the same for each message that reaches a CM
 * @reasons: how often each failure reason was recorded
 */
extern struct fabric {
	struct host *hosts;
	unsigned int loss;
	unsigned int copies;
	unsigned int refusals;
	bool ignores_pings;
	ktime_t delay;
	ktime_t jitter;
	void (*on_wire)(union cm_mad *mad);
	void (*on_send)(struct host *from, const union cm_mad *mad);
	void (*on_arrival)(struct host *to, const union cm_mad *mad);
	unsigned long reasons[CM_NR_REASONS];
} fabric;

/* Start a run with a lossless network and the module's default parameters. */
void fabric_begin(u64 seed, unsigned int hosts);
/* Remove every adapter and check for leaks. The caller must have destroyed all ids. */
void fabric_end(void);
void host_receive(struct host *host, u16 from, const union cm_mad *mad, u32 length);
struct cm_port *host_port(const struct host *host);
long host_counter(const struct host *host, enum cm_counter counter, enum cm_type type);

/* Send a REQ, or for UD a SIDR REQ, with rdma_cm's timeouts and @tag as its private data. */
int connect_to(struct ib_cm_id *id, u16 lid, enum ib_qp_type type, u32 tag);
int connect_with(struct ib_cm_id *id, u16 lid, __be64 service, u32 qpn, u32 tag);
#define CONNECT_TIMEOUT		(16 * 4608 * NSEC_PER_MSEC)

static inline bool chance(unsigned int percent)
{
	return percent && sim_random(100) < percent;
}

#define ONE_OF(...)	({ const long of[] = { __VA_ARGS__ }; of[sim_random(ARRAY_SIZE(of))]; })

#endif
